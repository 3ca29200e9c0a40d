# A starter scenario: a person crosses an office, approaches the stationary robot and speaks.
#
#   python -m sim validate my_scenario.yaml
#   python -m sim run my_scenario.yaml
#
# In plan view, x points east and y north. Numbers without a unit are metres, seconds and radians; 150 ms and
# 30 deg are also accepted. {uniform: [low, high]} and {normal: [mean, sd]} are sampled in each trial.
# `python -m sim schema --markdown` lists every key.
format: 1
description: A person crosses an office, approaches the robot and speaks.

seed: 1         # determines the encounters
trials: 1       # trials per subject; adding subjects narrows the confidence intervals more than adding trials
duration: 5 s   # duration of each episode
deadline: 4 s   # time allowed for a decision

population:
  seed: 0       # determines the people
  size: 20      # number of enrolled people
  subjects: 20  # number of enrolled people who take part in trials
  strangers: 60 # number of people who take part in trials without being enrolled

world:
  building:
    corridor: {x: [0, 6], y: [-2, 0]}
    rooms:
      office: {x: [0, 6], y: [0, 6], door: {wall: south}}
    furniture:
      desk: {at: [0.7, 3], size: [0.8, 1.6, 0.75]}   # its centre, and its extent in x, y and z
  light:
    level: {uniform: [200 lx, 600 lx]}
  acoustics: {reverberation: 0.4 s, noise: 40 dB}
  robot: {at: [3, 1], heading: 90 deg}               # with no route, it is stationary
  cast:
    visitor:                                         # a role, which is run for each subject
      room: office
      start: {at: [{uniform: [2, 4]}, 5], heading: -90 deg}
      script:
        - walk: [3, {uniform: [2.3, 2.8]}]
          speed: {uniform: [0.9 m/s, 1.4 m/s]}
        - speak: 2 s

sensors:
  camera: {rate: 5 Hz}
  # outages:
  #   glare: {sensor: camera, start: 1 s, lasts: 2 s}

perception:
  preset: adaptive              # or paper
  modalities: [face, body, voice]
  binder: {threshold: 0.99}     # 1 minus the accepted risk of misidentification; the default is 0.95

expect:                         # limits for `python -m sim check`
  correct: {at_least: 80 %}
  stranger_named: {at_most: 5 %}
