"""Sentinel values that replace a candidate's index."""

UNKNOWN = -1
"""A stranger. As an index, it selects the stranger's entry of a (candidates + 1,) array."""
NO_DECISION = -2
"""Neither a candidate nor a stranger reached the threshold."""
