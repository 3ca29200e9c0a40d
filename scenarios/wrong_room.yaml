# The door's QR code selects the room's residents, but the person inside may be a visitor or a stranger.
# To find the fraction of visitors at which the code stops improving the results:
#
#   python -m sim sweep wrong_room --vary population.visitors=0:1:5 --vary perception.topdown.qr=true,false
extends: parts/entering.yaml
description: The robot reads a lab's QR code and enters. Half of the enrolled people whom it meets there are visitors.

seed: 6
duration: 8.5 s
deadline: 4 s

population: {strangers: 4, visitors: 50 %}
perception: {preset: adaptive}

world:
  cast:
    subject:
      start:
        at: [{uniform: [3.1, 3.9]}, {uniform: [4.2, 4.5]}]
        heading: -90 deg
        head:
          yaw: {normal: [0, 6 deg]}
          smile: {uniform: [0, 0.5]}
      script:
        - wait: {uniform: [0.2 s, 0.5 s]}
        - speak: 3 s
          meanwhile: true
        - walk: [{uniform: [3.3, 3.7]}, {uniform: [1.7, 2]}]
          speed: {uniform: [0.9 m/s, 1.4 m/s]}

expect:   # limits for `python -m sim check`
  correct: {at_least: 75 %}
  stranger_named: {at_most: 5 %}
