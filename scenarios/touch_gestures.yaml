# Touch is the only modality, so the candidates are gestures instead of people, with the same units and binder.
# Training uses ten synthetic people and the trials use eight others. No download is required.
extends: parts/lab.yaml
description: A person beside the robot performs each of seven gestures on its pressure skin.

seed: 11
trials: 14       # each subject cycles through the seven gestures twice
duration: 8.5 s
deadline: 8.25 s

population: {size: 8, subjects: 8}

world:
  robot: {at: [3.5, 3], heading: 90 deg}
  cast:
    subject:
      room: robotics
      start:
        at: [{uniform: [3.3, 3.7]}, {uniform: [3.6, 3.8]}]
        heading: -90 deg
      script:
        - touch: 8 s   # the duration of a HAART capture

sensors:
  skin:
    covers: [none, short, long, fur]   # one is drawn for each touch
    noise: 0.8                         # SD in counts; full scale is 1023
    # recordings: my_touches.csv       # real captures instead of the contact model

perception:
  modalities: [touch]

expect:   # limits for `python -m sim check`
  rank1: {at_least: 75 %}
