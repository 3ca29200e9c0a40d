# The robot visits three labs, reads the QR code at each door and meets one person in each. It must ignore
# a poster whose QR code contains a URL. For a ten-minute patrol:
#
#   python -m sim run patrol --set world.robot.laps=8 --set "duration=10 min" --trials 1
#
#   y = 8   +----------------+----------------+----------------+
#           |    robotics    |     vision     |     speech     |
#   y = 0   +------    Q-----+------    Q-----+------    Q-----+
#           | >                   corridor                     |
#   y = -3  +--------------------------------------------------+
#         x = 0              7               14               21
extends: parts/lab.yaml
description: The robot patrols a corridor and three labs, and meets one person in each.

seed: 7
trials: 3
duration: 62 s
deadline: 5 s   # measured from each role's onset

population: {size: 87, subjects: 12, strangers: 12}   # each episode uses three people, one per role

world:
  building:
    corridor: {x: [0, 21]}
    rooms:   # robotics is inherited from parts/lab.yaml
      vision: {x: [7, 14], y: [0, 8]}
      speech: {x: [14, 21], y: [0, 8]}
    furniture:
      desk: {at: [9.95, 1.85], size: [1.1, 0.6, 0.75]}
      chair: {at: [10.1, 2.7], size: [0.45, 0.45, 0.44], colour: [0.2, 0.2, 0.25]}
    posters:
      seminar: {text: "https://example.org/seminar", at: [9.6, -0.05], facing: -90 deg, size: 25 cm}

  robot:
    at: [2, -1.6]
    heading: 0 deg
    speed: {uniform: [1.1 m/s, 1.3 m/s]}
    route:   # stop in front of each door, enter, wait and leave
      - to: [3.5, -1.6]
      - {to: [3.5, 0.6], heading: 90 deg, wait: 4 s}
      - to: [3.5, -1.6]
      - to: [10.5, -1.6]
      - {to: [10.5, 0.6], heading: 90 deg, wait: 5 s, name: vision lab}
      - to: [10.5, -1.6]
      - to: [17.5, -1.6]
      - {to: [17.5, 0.6], heading: 90 deg, wait: 5 s, name: speech lab}
      - to: [17.5, -1.6]

  cast:
    walker:   # approaches when the robot enters the room
      room: robotics
      onset: {door: robotics}
      sensed_for: 5 s
      start:
        at: [{uniform: [3.1, 3.9]}, {uniform: [4, 4.2]}]
        heading: -90 deg
        head: {yaw: {normal: [0, 6 deg]}, smile: {uniform: [0, 0.5]}}
      script:
        - wait: {uniform: [0.5 s, 1 s]}
        - walk: [{uniform: [3.3, 3.7]}, {uniform: [1.8, 2.1]}]
          speed: {uniform: [0.9 m/s, 1.4 m/s]}
        - speak: 2 s
    sitter:   # looks up from the desk and speaks
      room: vision
      onset: {stop: vision lab}
      sensed_for: 5 s
      start:
        at: [10.1, 2.7]
        heading: {uniform: [-100 deg, -70 deg]}
        seated: true
        head: {at: ahead, pitch: -35 deg}
      script:
        - wait: {uniform: [0.3 s, 1 s]}
        - look: {at: robot, yaw: {normal: [0, 6 deg]}, smile: {uniform: [0, 0.5]}}
        - speak: 3 s
    talker:   # faces away from the door, and turns toward the robot while speaking
      room: speech
      onset: {stop: speech lab}
      sensed_for: 5 s
      start:
        at: [{uniform: [17.1, 17.9]}, {uniform: [3.1, 3.5]}]
        heading: {uniform: [60 deg, 120 deg]}
        head: {at: ahead}
      script:
        - wait: {uniform: [0.2 s, 0.5 s]}
        - speak: 4 s
          meanwhile: true
        - wait: {uniform: [0.5 s, 1.5 s]}
        - look: {at: robot, yaw: {normal: [0, 6 deg]}}
          meanwhile: true
        - turn: 0 deg
          over: 1.2 s

expect:   # limits for `python -m sim check`
  correct: {at_least: 75 %}
  stranger_named: {at_most: 5 %}
