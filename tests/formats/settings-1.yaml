# Percept Twin settings. Tuned in the twin.
format: 1
deadline: 3.0
perception:
  binder: {threshold: 0.97}
  costs:
    pathways: {face_adaptive: 0.02}
