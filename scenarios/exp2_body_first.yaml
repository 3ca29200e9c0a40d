# The paper's second experiment, first scenario. The order of the modalities follows from the geometry: at 4 m
# the Kinect sees the whole body but the face is too small, and at close range only the face is usable.
#
#   python -m sim run exp2_body_first --set perception.binder.threshold=0.8
extends: parts/paper.yaml   # the lab, its lighting, the gallery of 87 and the paper preset
description: A person walks toward the stationary robot from 4 m. The body is observed first and the face later.

seed: 1         # determines the encounters; population.seed determines the people
duration: 5 s   # duration of each episode
deadline: 4 s   # time allowed for a decision

perception:
  modalities: [face, body]

world:
  robot: {at: [3.5, 1], heading: 90 deg}   # no route, so it is stationary, facing north
  cast:
    subject:            # a role, which is run for each subject
      room: robotics
      start:
        at: [{uniform: [3.1, 3.9]}, 5]     # 4 m away, and up to 40 cm to either side
        heading: -90 deg
        head:           # approximately toward the robot
          yaw: {normal: [0, 6 deg]}
          pitch: {normal: [0, 4 deg]}
          smile: {uniform: [0, 0.5]}
      script:
        - wait: {uniform: [0.2 s, 0.5 s]}
        - walk: [{uniform: [3.3, 3.7]}, {uniform: [2.1, 2.4]}]   # to conversation distance
          speed: {uniform: [0.9 m/s, 1.4 m/s]}
        - turn: 0 deg   # to face the robot

expect:   # limits for `python -m sim check`
  rank1: {at_least: 70 %}
  latency_mean: {at_most: 3.5 s}
