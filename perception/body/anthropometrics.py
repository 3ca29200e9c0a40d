"""The anthropometric feature vector of the paper's Table 2."""

from collections.abc import Collection

import numpy as np

from perception.common.arrays import Floats
from perception.common.skeleton import (
    FEET,
    compute_pair_lengths,
    format_lost_joints,
    get_joint_indices,
    get_joint_pairs,
)
from perception.contracts import Extraction, Features, Pathway
from perception.observations import Skeleton

_HEIGHT_JOINTS = get_joint_indices("Head ShoulderCenter Hip*")
_SPINE, _HIPS = get_joint_indices("Spine")[0], get_joint_indices("Hip*")
_BILATERAL_PAIRS = get_joint_pairs(
    "ShoulderCenter Shoulder*", "Spine Shoulder*", "Hip* Knee*", "Knee* Foot*",
    "Shoulder* Elbow*", "Elbow* Hand*", "HipCenter Shoulder*",
)  # fmt: skip
_AXIAL_PAIRS = get_joint_pairs("Spine ShoulderCenter", "ShoulderCenter Head")


def compute_anthropometrics(skeleton: Skeleton) -> Floats:
    """Compute the 29 rows of Table 2 in metres. Its neck is ShoulderCenter and its torso is Spine."""
    joints_m = skeleton.joints_m
    floor_y_m = joints_m[FEET, 1].min() if skeleton.floor_y_m is None else skeleton.floor_y_m
    heights = joints_m[_HEIGHT_JOINTS, 1] - floor_y_m
    bilateral_lengths = compute_pair_lengths(joints_m, _BILATERAL_PAIRS).reshape(-1, 2)
    collar, chest, thigh, shin, upper_arm, forearm, flank = bilateral_lengths
    back, head = compute_pair_lengths(joints_m, _AXIAL_PAIRS)
    waist = np.linalg.norm(joints_m[_SPINE] - joints_m[_HIPS].mean(axis=0))
    torso, leg, arm = waist + back, thigh + shin, upper_arm + forearm
    return np.hstack([
        heights, heights[2:].mean(), collar, collar.mean(), torso / max(leg.mean(), 0.01), chest, waist, back,
        thigh, shin, leg, upper_arm, forearm, arm, torso, leg.mean() + torso + head, flank[::-1],
    ])  # fmt: skip


class AnthropometricPathway(Pathway):
    """Extract `body_anthropometrics`, of shape (29,), from a skeleton with all 20 joints tracked."""

    modality = "body"
    reads = Skeleton
    produces = ("body_anthropometrics",)

    def extract(self, observation: Skeleton, requested_features: Collection[str]) -> Extraction:
        if self.produces[0] not in requested_features:
            return Extraction()
        if lost_count := int((~np.isfinite(observation.joints_m)).any(axis=1).sum()):
            return Extraction(why=format_lost_joints(lost_count))
        return Extraction((Features(self.produces[0], compute_anthropometrics(observation)),))
