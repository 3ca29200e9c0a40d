# The paper's first experiment, scenario b: as scenario a, with the person closer but facing away.
# It inherits that scenario's seed, which allows a paired comparison of trials.
extends: exp1a_far.yaml
description: The robot enters a lab with a person in profile, looking away. Only a side view of the body is usable.

world:
  cast:
    subject:
      start:
        at: [{uniform: [3.1, 3.9]}, {uniform: [3.5, 3.9]}]
        heading: {uniform: [-25 deg, -5 deg]}   # nearly east, while the robot is to the south
        head: {at: ahead, yaw: {uniform: [15 deg, 35 deg]}}
      script:   # a list replaces the inherited list; mappings are merged
        - wait: {uniform: [0.5 s, 1.5 s]}
        - turn: {uniform: [65 deg, 85 deg]}
