"""Array type aliases and small array utilities."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

type Array = NDArray[Any]
type Floats = NDArray[np.floating[Any]]
type Ints = NDArray[np.integer[Any]]
type Bools = NDArray[np.bool_]
type Pixels = NDArray[np.uint8]


def subsample_evenly(values: Array, max_count: int) -> Array:
    """Return at most `max_count` rows of `values`, evenly spaced from the first to the last."""
    indices = np.linspace(0, len(values) - 1, min(max_count, len(values))).round().astype(int)
    return np.asarray(values[indices])
