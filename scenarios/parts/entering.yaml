# The base of the three scenarios of the paper's first experiment. The robot drives past the lab's QR code
# and stops just inside the door, which triggers the onset.
extends: paper.yaml

duration: 8 s
deadline: 3 s

world:
  robot:
    at: [{uniform: [3.4, 3.6]}, {uniform: [-2.1, -1.8]}]
    heading: 90 deg
    speed: {uniform: [0.8 m/s, 1 m/s]}
    route:
      - {to: [3.5, 0.5], heading: 90 deg, name: inside}
  cast:
    subject:
      room: robotics
      onset: {stop: inside}
