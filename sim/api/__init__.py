"""The Python API for studies, which the commands call. Its public names are attributes of `sim`.

These modules import NumPy, pandas and the simulator only after validating their arguments, so that invalid
input fails quickly. Their annotations are strings, so that `inspect.signature` need not resolve them.
"""
