"""Body proportions and posture from a fully or partially tracked skeleton."""

from collections.abc import Collection, Sequence

import numpy as np

from perception.body.covariates import compute_covariates, compute_lateral_axis
from perception.common.arrays import Floats, subsample_evenly
from perception.common.skeleton import (
    BONES,
    FEET,
    LATERAL_PAIRS,
    TRUNK,
    compute_pair_lengths,
    compute_pair_vectors,
    format_lost_joints,
    get_joint_indices,
    get_joint_pairs,
)
from perception.contracts import Extraction, Features, Pathway
from perception.observations import Skeleton

_MAX_ENROLMENT_FRAMES = 40
_MIN_TRACKED_JOINTS = 6
_DISTANCE_PAIRS = np.vstack([
    BONES, LATERAL_PAIRS,
    get_joint_pairs(
        "Spine Shoulder*", "Spine Head", "Head Shoulder*", "KneeLeft KneeRight", "AnkleLeft AnkleRight",
        "Head Elbow*", "Head Knee*", "ShoulderCenter Elbow*", "ShoulderCenter Knee*", "HipCenter Elbow*",
        "HipCenter Knee*", "ShoulderLeft Hip*", "ShoulderRight Hip*", "Shoulder* Wrist*", "Hip* Ankle*",
    ),
])  # fmt: skip
_HEIGHT_JOINTS = get_joint_indices("Head ShoulderCenter HipCenter Shoulder*")
_LONGITUDINAL_BONES = get_joint_pairs(
    "Spine ShoulderCenter", "ShoulderCenter Head", "Hip* Knee*", "Knee* Ankle*", "Ankle* Foot*"
)
_GIRDLE_BONES = get_joint_pairs("ShoulderCenter Shoulder*", "HipCenter Hip*")
_ARM_BONES = get_joint_pairs("Shoulder* Elbow*", "Elbow* Wrist*", "Wrist* Hand*")
# Posture is the components of these bones along the person's lateral, vertical and sagittal axes.
_LATERAL_BONES = np.vstack([_LONGITUDINAL_BONES, _ARM_BONES])
_VERTICAL_BONES = np.vstack([_GIRDLE_BONES, _ARM_BONES])
_SAGITTAL_BONES = np.vstack(
    [_LONGITUDINAL_BONES, _GIRDLE_BONES, get_joint_pairs("HipCenter Spine"), _ARM_BONES]
)
_HIPS, _SHOULDERS = get_joint_indices("Hip*"), get_joint_indices("Shoulder*")
_INTERPOLATION_TOLERANCE_M = 1e-5


def compute_skeleton_features(joints_m: Floats, floor_y_m: float | None = None) -> Floats:
    """Return the covariates followed by 96 measurements in metres; those that need a lost joint are NaN."""
    covariates, lateral_axis = compute_covariates(joints_m), compute_lateral_axis(joints_m)
    joints_m = _mask_interpolated_trunk(joints_m)
    if floor_y_m is None:
        floor_y_m = np.fmin(*joints_m[FEET, 1])
    return np.concatenate([
        covariates,
        compute_pair_lengths(joints_m, _DISTANCE_PAIRS),
        joints_m[_HEIGHT_JOINTS, 1] - floor_y_m,
        compute_pair_vectors(joints_m, _LATERAL_BONES) @ lateral_axis,
        compute_pair_vectors(joints_m, _VERTICAL_BONES)[:, 1],
        compute_pair_vectors(joints_m, _SAGITTAL_BONES) @ (lateral_axis[2], 0, -lateral_axis[0]),
    ])  # fmt: skip


def _mask_interpolated_trunk(joints_m: Floats) -> Floats:
    """Set trunk joints that are midpoints of the hips and shoulders to NaN, since they were not measured."""
    hip_m, shoulder_m = joints_m[_HIPS].sum(axis=0) / 2, joints_m[_SHOULDERS].sum(axis=0) / 2
    errors_m = abs(joints_m[TRUNK] - (hip_m, (hip_m + shoulder_m) / 2, shoulder_m)).max(axis=1)
    masked_m = joints_m.copy()
    masked_m[TRUNK[errors_m < _INTERPOLATION_TOLERANCE_M]] = np.nan
    return masked_m


class SkeletonPathway(Pathway):
    """Extract `body_build`, of shape (103,), from a skeleton with at least 6 joints tracked."""

    modality = "body"
    reads = Skeleton
    produces = ("body_build",)

    def extract(self, observation: Skeleton, requested_features: Collection[str]) -> Extraction:
        if self.produces[0] not in requested_features:
            return Extraction()
        is_tracked = np.isfinite(observation.joints_m.sum(axis=1, keepdims=True))
        if is_tracked.sum() < _MIN_TRACKED_JOINTS:
            return Extraction(why=format_lost_joints(int((~is_tracked).sum())))
        joints_m = np.where(is_tracked, observation.joints_m, np.nan)
        values = compute_skeleton_features(joints_m, observation.floor_y_m)
        return Extraction((Features(self.produces[0], values),))

    def enrol(self, recording: Sequence[Skeleton]) -> Sequence[Features]:
        is_usable = [np.isfinite(frame.joints_m[:, 0]).sum() >= _MIN_TRACKED_JOINTS for frame in recording]
        indices = subsample_evenly(np.flatnonzero(is_usable), _MAX_ENROLMENT_FRAMES)
        return super().enrol([recording[index] for index in indices])
