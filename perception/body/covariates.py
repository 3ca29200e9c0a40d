"""View and pose covariates, which affect body measurements independently of identity."""

import numpy as np

from perception.common.arrays import Floats
from perception.common.skeleton import (
    LATERAL_PAIRS,
    TRUNK,
    compute_pair_lengths,
    compute_pair_vectors,
    get_joint_pairs,
)

COVARIATE_COUNT = 7
FLEXION_SLICE = slice(1, 3)
"""Indices of the thigh and trunk flexion covariates, each 1 - cos of the angle from vertical."""

_VERTICAL_PAIRS = get_joint_pairs("Knee* Hip*", "HipCenter ShoulderCenter", "Elbow* Shoulder*")
# Between these ranges the frame clips the person, and the Kinect's skeleton shrinks as the range falls.
_CLIPPED_RANGE_M, _FULL_VIEW_RANGE_M = 1.8, 2.35
_RANGE_KNOTS_M = (1, _CLIPPED_RANGE_M, _FULL_VIEW_RANGE_M, 4)


def compute_lateral_axis(joints_m: Floats) -> Floats:
    """Return the horizontal unit vector from the person's left to their right, or NaN if undefined."""
    x, _, z = np.nansum(compute_pair_vectors(joints_m, LATERAL_PAIRS), axis=0)
    return np.asarray(np.array([x, 0, z]) / (np.hypot(x, z) or np.nan))


def compute_covariates(joints_m: Floats) -> Floats:
    """Compute sin² of the yaw, the thigh, trunk and arm flexion, and a 3-segment linear spline of range.

    All are 0 for an upright person who faces the sensor and just fits its frame. A covariate that depends
    on lost joints is also 0.
    """
    line_of_sight = np.nansum(joints_m[TRUNK], axis=0) * (1, 0, 1)
    yaw = (compute_lateral_axis(joints_m) @ line_of_sight) ** 2 / (line_of_sight @ line_of_sight or np.nan)
    vertical_m = compute_pair_vectors(joints_m, _VERTICAL_PAIRS)[:, 1]
    flexion = 1 - vertical_m / np.maximum(compute_pair_lengths(joints_m, _VERTICAL_PAIRS), 1e-3)
    clamped_ranges_m = joints_m[0, 2].clip(_RANGE_KNOTS_M[:-1], _RANGE_KNOTS_M[1:])
    range_terms = (clamped_ranges_m - (_CLIPPED_RANGE_M, _FULL_VIEW_RANGE_M, _FULL_VIEW_RANGE_M)) * (1, 3, 1)
    covariates = np.array(
        [yaw, (flexion[0] + flexion[1]) / 2, flexion[2], (flexion[3] + flexion[4]) / 2, *range_terms]
    )
    return np.where(np.isnan(covariates), 0.0, covariates)
