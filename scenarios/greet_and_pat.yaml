# Two concurrent tasks. The main report covers identification from face, body and voice. Gesture classification
# from the skin has a separate report in the subdirectory gesture/.
extends: parts/lab.yaml
description: A person walks up to the robot, greets it, and pats, strokes or tickles it.

seed: 12
trials: 9        # three of each gesture for every subject
duration: 9 s
deadline: 8.5 s

population: {size: 24, subjects: 8}

world:
  robot: {at: [3.5, 2], heading: 90 deg}
  cast:
    subject:
      room: robotics
      start:
        at: [{uniform: [3, 4]}, {uniform: [5.2, 5.6]}]
        heading: -90 deg
      script:
        - {speak: 2.5 s, meanwhile: true}
        - walk: [{uniform: [3.4, 3.6]}, {uniform: [2.65, 2.8]}]   # to within reach of the skin
        - touch: 5 s

sensors:
  skin:
    gestures: [pat, stroke, tickle]

perception:
  modalities: [face, body, voice, touch]

expect:   # limits for `python -m sim check`
  correct: {at_least: 75 %}
