# The system and the protocol of Al-Qaderi and Rad (2018): 87 people enrolled, 8 of whom have 10 trials each.
extends: lab.yaml

trials: 10
population: {size: 87, subjects: 8}
perception: {preset: paper}
