# The paper's second experiment, second scenario. While the person is seated, the face is visible but most joints
# are occluded by the desk or outside the Kinect's field of view. The body is tracked after they step out.
extends: parts/paper.yaml
description: A person sits close behind a desk, then stands up and steps out. The face is observed first and the body later.

seed: 2
duration: 7 s
deadline: 6.5 s

perception:
  modalities: [face, body]

world:
  building:
    furniture:   # merged with the furniture of parts/lab.yaml
      desk: {at: [2.95, 2.45], size: [1.1, 0.6, 0.75]}
      chair: {at: [3.1, 3.3], size: [0.45, 0.45, 0.44], colour: [0.2, 0.2, 0.25]}
  robot: {at: [3.5, 1.3], heading: 90 deg}
  cast:
    subject:
      room: robotics
      start:
        at: [{uniform: [3.05, 3.15]}, 3.3]   # 2 m away
        heading: {uniform: [-100 deg, -70 deg]}
        seated: true
        head:
          yaw: {normal: [0, 6 deg]}
          pitch: {normal: [0, 4 deg]}
          smile: {uniform: [0, 0.5]}
      script:
        - wait: {uniform: [0.3 s, 0.7 s]}
        - stand: {uniform: [1.4 s, 2 s]}
        - walk: [3.65, 3.05]   # out between the desk and the chair
          speed: 1 m/s
        - walk: [{uniform: [3.95, 4.1]}, {uniform: [3.9, 4.1]}]   # far enough to be fully in view
          speed: {uniform: [0.9 m/s, 1.2 m/s]}
        - turn: 0 deg
          over: 0.7 s

expect:   # limits for `python -m sim check`
  rank1: {at_least: 70 %}
  latency_mean: {at_most: 5.5 s}
