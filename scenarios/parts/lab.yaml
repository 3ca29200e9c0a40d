# One lab on a corridor, with office lighting. Scenarios inherit it with `extends`.
# In plan view, x points east and y north. Numbers without a unit are metres, seconds and radians.
#
#   y = 8   +---------------------+
#           |                     |
#           |      robotics       |
#           |                     |
#   y = 0   +--------    Q--------+      Q: the QR code, beside the door at x = 3.5
#           |      corridor       |
#   y = -3  +---------------------+
#         x = 0                 x = 7
format: 1

world:
  building:
    corridor: {x: [0, 7], y: [-3, 0]}
    rooms:
      robotics:
        x: [0, 7]
        y: [0, 8]
        door: {wall: south, width: 1 m}
        sign: {size: 20 cm, height: 1.4 m}
        residents: 8                  # enrolled people assigned to this room
    furniture:                        # boxes, given by their centre and their extent in x, y and z
      bench: {at: [0.5, 4.5], size: [0.8, 4, 0.9]}
      cabinet: {at: [5.2, 7.7], size: [1.6, 0.5, 1.9], colour: [0.45, 0.5, 0.55]}

  # A value written as {uniform: [low, high]}, {normal: [mean, sd]} or {choice: [a, b]} is sampled in each trial.
  light:
    level: {uniform: [250 lx, 600 lx]}
    azimuth: {uniform: [-180 deg, 180 deg]}
    elevation: {uniform: [30 deg, 70 deg]}
    directional: {uniform: [20 %, 50 %]}
  acoustics:
    reverberation: 0.45 s
    noise: {uniform: [35 dB, 45 dB]}
