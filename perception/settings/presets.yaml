# The differences of each preset from the schema's defaults. A preset also selects the method of the same
# name from every modality's methods.yaml, or else `adaptive`.
adaptive: {}
learned: {}
paper:
  binder: {code: paper, threshold: 0.9, span: 15, noise: 50 nA}
  topdown: {relax: 0.6, patience: 0}  # it never rejects, so it needs no minimum time to a rejection
