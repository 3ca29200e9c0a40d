# The paper's first experiment, scenario c. All three modalities are enabled, but a screen occludes face and body.
extends: parts/entering.yaml
description: The robot enters a lab, where a person speaks from behind a screen.

seed: 4

perception:
  expected: [voice]   # the threshold is a fraction of the maximum drive from the voice alone

world:
  building:
    furniture:
      screen: {at: [3.5, 2.2], size: [2, 0.06, 2.1], colour: [0.35, 0.45, 0.55]}
  cast:
    subject:
      start:
        at: [{uniform: [3.1, 3.9]}, {uniform: [2.7, 3.1]}]
        heading: {normal: [-90 deg, 20 deg]}
      script:
        - wait: {uniform: [0.1 s, 0.3 s]}
        - speak: 5 s   # strings of digits, as in the paper

expect:   # limits for `python -m sim check`
  rank1: {at_least: 60 %}
