# An intermittently available modality. Initially a counter occludes the body and the face is out of range.
# The skeleton is tracked when the person steps out, and is lost briefly during a scripted outage.
extends: parts/lab.yaml
description: A person steps out from behind a counter that occluded their skeleton, approaches the robot and speaks.

seed: 5
duration: 7 s
deadline: 6.5 s

population: {size: 87, subjects: 8, strangers: 4}   # strangers are not enrolled and must not be identified

world:
  building:
    furniture:
      counter: {at: [3.3, 4], size: [1, 0.5, 1.15]}
  robot: {at: [3.5, 1], heading: 90 deg}
  cast:
    subject:
      room: robotics
      start:
        at: [{uniform: [3.1, 3.4]}, {uniform: [4.9, 5]}]
        heading: {uniform: [-90 deg, -40 deg]}
        head: {at: ahead}
      script:
        - wait: {uniform: [0.5 s, 1 s]}
        - walk: [{uniform: [4.4, 4.6]}, {uniform: [4.6, 4.8]}]
          speed: {uniform: [0.9 m/s, 1.4 m/s]}
        - look: {at: robot, yaw: {normal: [0, 6 deg]}, smile: {uniform: [0, 0.5]}}
          meanwhile: true   # concurrent with the next steps
        - speak: 3 s
          meanwhile: true
        - walk: [{uniform: [3.8, 4]}, {uniform: [2.2, 2.5]}]
          speed: {uniform: [0.9 m/s, 1.4 m/s]}

sensors:
  outages:
    dropout:
      sensor: skeleton
      start: {uniform: [2.2 s, 3 s]}
      lasts: 0.5 s
      why: the tracker lost its lock

expect:   # limits for `python -m sim check`
  correct: {at_least: 75 %}
  stranger_named: {at_most: 5 %}
