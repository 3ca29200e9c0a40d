"""Per-frame features of a touch: pressure, contact area and motion."""

from typing import NamedTuple

import numpy as np

from perception.common.arrays import Floats

CELL_COORDINATES = np.indices((8, 8), np.float32).reshape(2, 64).T - np.float32(3.5)
"""(64, 2) row and column of each cell, relative to the centre of the array."""
_IDENTITY = np.eye(8, dtype=np.float32)
_CENTRING = _IDENTITY - np.float32(1 / 8)
DOUBLE_CENTRING = np.kron(_CENTRING, _CENTRING)
"""(64, 64) operator that removes the row and column means of a frame."""
_CENTRAL_DIFFERENCE = np.eye(8, k=1, dtype=np.float32) - np.eye(8, k=-1, dtype=np.float32)
GRADIENT_OPERATORS = np.stack(
    [np.kron(_CENTRAL_DIFFERENCE, _IDENTITY), np.kron(_IDENTITY, _CENTRAL_DIFFERENCE)]
)
"""(2, 64, 64) central differences between rows and between columns."""


class FrameFeatures(NamedTuple):
    """Time series of shape (frames,). Field order determines the layout of stored feature vectors.

    Pressures are logarithmic, so sensor gain only adds an offset. `major` and `minor` are the principal axes
    of the flow, which makes the features invariant to rotation and reflection of the array.
    """

    log_total: Floats
    log_load: Floats
    """Total pressure above the baseline of each cell."""
    log_peak: Floats
    log_residual_peak: Floats
    """Peak pressure after removal of row and column crosstalk."""
    log_median: Floats
    log_peak_ratio: Floats
    """Ratio of the highest load to the eighth highest."""
    log_area: Floats
    standardised_mean: Floats
    """Spatial mean of the pressure, as a z-score over time."""
    log_mean_change: Floats
    log_max_change: Floats
    change_coherence: Floats
    """1 when all cells increase, -1 when all decrease."""
    cosine_lag_1: Floats
    """Cosine similarity to the previous frame."""
    cosine_lag_4: Floats
    flow_major: Floats
    flow_minor: Floats
    centroid_major: Floats
    centroid_minor: Floats
    spread_major: Floats
    spread_minor: Floats
    flow_magnitude: Floats


def compute_frame_features(counts: Floats, deviations: Floats, baseline: Floats) -> FrameFeatures:
    """Compute the series from `counts` (frames, 64) and the no-load counts `baseline` (64,).

    `deviations` (frames, 64) is the square root of the counts, centred per cell. The small additive constants
    are noise floors for a sensor with about one count of noise.
    """
    load = np.maximum(counts - (baseline + 1), 0)
    total_load, sorted_load = load.sum(axis=1), np.sort(load, axis=1)
    energy = np.einsum("tc,tc->t", deviations, deviations) + 2
    flow, principal_axes = _compute_flow(deviations, energy)
    weights, coordinates = load * load + 0.05, CELL_COORDINATES @ principal_axes
    mass = weights.sum(axis=1)
    centroid = (weights @ coordinates).T / mass
    spread = np.sqrt(np.abs((weights @ coordinates**2).T / mass - centroid**2))
    centroid -= centroid.mean(axis=1, keepdims=True)
    changes = deviations - _delay_series(deviations, 1)
    changes[0] = changes[1]
    abs_changes, spatial_mean = np.abs(changes), deviations.mean(axis=1)
    total_change = abs_changes.sum(axis=1)
    cosine_lag_1, cosine_lag_4 = (
        np.einsum("tc,tc->t", deviations, _delay_series(deviations, lag))
        / np.sqrt(energy * _delay_series(energy, lag))
        for lag in (1, 4)
    )
    return FrameFeatures(
        log_total=np.log(counts.sum(axis=1) + 20),
        log_load=np.log(total_load + 10),
        log_peak=np.log(sorted_load[:, -1] + 2),
        log_residual_peak=np.log((DOUBLE_CENTRING @ counts.T).max(axis=0) + 2),
        log_median=np.log(sorted_load[:, 32] + 1),
        log_peak_ratio=np.log((sorted_load[:, -1] + 2) / (sorted_load[:, -8] + 2)),
        log_area=np.log((total_load + 5) ** 2 / (mass + 5)),
        standardised_mean=spatial_mean / (spatial_mean.std() + 0.03),
        log_mean_change=np.log(total_change / 64 + 0.05),
        log_max_change=np.log(abs_changes.max(axis=1) + 0.1),
        change_coherence=changes.sum(axis=1) / (total_change + 1),
        cosine_lag_1=cosine_lag_1,
        cosine_lag_4=cosine_lag_4,
        flow_major=flow[0],
        flow_minor=flow[1],
        centroid_major=centroid[0],
        centroid_minor=centroid[1],
        spread_major=spread[0],
        spread_minor=spread[1],
        flow_magnitude=np.hypot(*flow),
    )


def _delay_series(values: Floats, lag: int) -> Floats:
    return np.concatenate([values[:1].repeat(lag, axis=0), values[:-lag]])


def _compute_flow(deviations: Floats, energy: Floats) -> tuple[Floats, Floats]:
    """Return the Reichardt detector output (2, frames) on its principal axes, and those axes (2, 2).

    Each axis is oriented so that the mean flow along it is non-negative.
    """
    flow = np.einsum("dtc,tc->dt", _delay_series(deviations, 2) @ GRADIENT_OPERATORS, deviations)
    flow = flow / (energy + _delay_series(energy, 2))
    axes = np.linalg.eigh(flow @ flow.T)[1][:, ::-1]
    axes = np.where(flow.sum(axis=1) @ axes < 0, -axes, axes)
    return axes.T @ flow, axes
