"""Geometric moments of pressure frames: equations 1 to 4 of Zhou and Du (2016)."""

import numpy as np

from perception.common.arrays import Array, Floats

_CENTRAL_ORDERS = ((2, 0), (1, 1), (0, 2), (3, 0), (2, 1), (1, 2), (0, 3))


def compute_geometric_moments(frames: Array) -> Floats:
    """Return the moments (..., 10) of order 0 to 3 of `frames` (..., 8, 8). x is the column, y the row."""
    coordinates = np.arange(8, dtype=np.float32)
    mass = frames.sum(axis=(-2, -1), dtype=np.float32)
    density = frames / np.maximum(mass, 1e-6)[..., None, None]
    x, y = density.sum(axis=-2) @ coordinates, density.sum(axis=-1) @ coordinates
    dx, dy = coordinates - x[..., None], coordinates - y[..., None]
    central_moments = [np.einsum("...yx,...x,...y->...", density, dx**i, dy**j) for i, j in _CENTRAL_ORDERS]
    return np.stack([mass, x, y, *central_moments], axis=-1)
