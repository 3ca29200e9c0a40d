# The paper's first experiment, scenario a. To measure the effect of the door's QR code:
#
#   python -m sim sweep exp1a_far --vary perception.topdown.qr=true,false
extends: parts/entering.yaml
description: The robot enters a lab with a person 4 m away, beyond face recognition range. Only the body is usable.

seed: 3

perception:
  modalities: [face, body]
  expected: [body]   # the threshold is a fraction of the maximum drive from the body alone

world:
  cast:
    subject:
      start:
        at: [{uniform: [3.1, 3.9]}, {uniform: [4.4, 4.55]}]
        heading: {normal: [-90 deg, 7 deg]}
        head: {yaw: {normal: [0, 6 deg]}}
      script:
        - wait: {uniform: [0.5 s, 1.5 s]}
        - turn: {normal: [0, 7 deg]}   # a small postural adjustment

expect:   # limits for `python -m sim check`
  rank1: {at_least: 30 %}
