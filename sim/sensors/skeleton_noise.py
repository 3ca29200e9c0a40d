"""An error model of the Kinect's closed-source skeleton tracker, fitted to real recordings."""

import numpy as np

from perception.common.arrays import Floats
from perception.common.skeleton import (
    JOINTS,
    LATERAL_PAIRS,
    compute_pair_vectors,
    get_joint_indices,
    get_joint_pairs,
)
from sim.scenario.kinect import TrackerSettings

# Per-axis standard deviations of (bias, jitter) in millimetres, for a person who stands facing the sensor.
# They reproduce the between-clip and within-clip variation of bone lengths in UTKinect.
_JOINT_SDS_MM = {
    "HipCenter": (16, 3),
    "Spine": (2.5, 0.8),
    "ShoulderCenter": (8, 5),
    "Head": (6, 4),
    "Shoulder*": (11, 7),
    "Elbow*": (13, 8),
    "Wrist*": (10, 8),
    "Hand*": (11, 8),
    "Hip*": (5.5, 3),
    "Knee*": (20, 5),
    "Ankle*": (11, 4),
    "Foot*": (6, 2),
}
_PARENT_CHILD_PAIRS = get_joint_pairs(
    "HipCenter Spine", "HipCenter Hip*", "ShoulderCenter Head", "Wrist* Hand*", "Ankle* Foot*"
)
"""Each child is estimated relative to its parent, and inherits the parent's error."""
_SCALE_SD = 0.025  # relative error in the size of the whole skeleton
_FLOOR_SD_M = 0.01
_SIDE_VIEW_GAIN = np.array([0.6, 2.0])  # relative increase of (bias, jitter)
_SEATED_GAIN = np.array([0.3, 2.0])
_JITTER_DEGREES_OF_FREEDOM = 4  # of Student's t distribution


def _build_joint_sds() -> Floats:
    """Return the standard deviations (2, 20, 1) of bias and jitter per joint, in metres."""
    sds_m = np.zeros((len(JOINTS), 2))
    for pattern, sds_mm in _JOINT_SDS_MM.items():
        sds_m[get_joint_indices(pattern)] = np.divide(sds_mm, 1000)
    return sds_m.T[..., None]


_BIAS_SD_M, _JITTER_SD_M = _build_joint_sds()


class SkeletonNoiseModel:
    """The tracking errors of one encounter: a bias that varies smoothly with view angle, plus jitter."""

    def __init__(self, settings: TrackerSettings, rng: np.random.Generator) -> None:
        self._rng = rng
        self._gains = np.array([settings.bias, settings.jitter])
        self._bias_coefficients = rng.normal(size=(len(JOINTS), 3, 3))
        self._scale_coefficients = _SCALE_SD * rng.normal(size=3)
        self.floor_error_m = settings.bias * _FLOOR_SD_M * rng.normal()

    def add_noise(self, joints_m: Floats, *, sitting: float) -> Floats:
        """Return noisy joints for true `joints_m` (20, 3), with y up and z away from the sensor."""
        lateral_axis = compute_pair_vectors(joints_m, LATERAL_PAIRS).sum(axis=0)
        view_rad = np.arctan2(lateral_axis[2], lateral_axis[0]) + np.arctan2(joints_m[0, 0], joints_m[0, 2])
        view_basis = np.array([1, np.cos(view_rad), np.sin(view_rad)]) / np.sqrt(2)
        pose_gains = 1 + _SIDE_VIEW_GAIN * np.sin(view_rad) ** 2 + _SEATED_GAIN * sitting
        bias_gain, jitter_gain = self._gains * pose_gains
        jitter = self._rng.standard_t(_JITTER_DEGREES_OF_FREEDOM, size=joints_m.shape)
        errors_m = bias_gain * _BIAS_SD_M * (self._bias_coefficients @ view_basis)
        errors_m += jitter_gain * _JITTER_SD_M * jitter
        errors_m[_PARENT_CHILD_PAIRS[:, 1]] += errors_m[_PARENT_CHILD_PAIRS[:, 0]]
        scale_error = bias_gain * (self._scale_coefficients @ view_basis)
        return np.asarray(joints_m + errors_m + scale_error * (joints_m - joints_m[0]))
