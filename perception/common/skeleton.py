"""Joint names, bone topology and joint-pair geometry of the Kinect v1 skeleton."""

import numpy as np

from perception.common.arrays import Floats, Ints

JOINTS = (
    "HipCenter", "Spine", "ShoulderCenter", "Head",
    "ShoulderLeft", "ElbowLeft", "WristLeft", "HandLeft",
    "ShoulderRight", "ElbowRight", "WristRight", "HandRight",
    "HipLeft", "KneeLeft", "AnkleLeft", "FootLeft",
    "HipRight", "KneeRight", "AnkleRight", "FootRight",
)  # fmt: skip
"""Joint names, in the order of every joint array."""


def expand_joint_names(names: str) -> tuple[str, ...]:
    """Split space-separated joint names. `Knee*` expands to `KneeLeft KneeRight`."""
    return tuple(
        name.replace("*", side)
        for name in names.split()
        for side in (("Left", "Right") if "*" in name else ("",))
    )


def get_joint_indices(names: str) -> Ints:
    """Return the indices of the joints in `expand_joint_names(names)`."""
    return np.array([JOINTS.index(name) for name in expand_joint_names(names)])


def get_joint_pairs(*pairs: str) -> Ints:
    """Return joint indices of shape (pairs, 2). `Hip* Knee*` and `Spine Hip*` expand to one pair per side."""
    endpoints = (np.broadcast_arrays(*map(get_joint_indices, pair.split())) for pair in pairs)
    return np.concatenate([np.column_stack(indices) for indices in endpoints])


BONES = get_joint_pairs(
    "HipCenter Spine", "Spine ShoulderCenter", "ShoulderCenter Head",
    "ShoulderCenter Shoulder*", "Shoulder* Elbow*", "Elbow* Wrist*", "Wrist* Hand*",
    "HipCenter Hip*", "Hip* Knee*", "Knee* Ankle*", "Ankle* Foot*",
)  # fmt: skip
"""(parent, child) pairs in topological order."""
LONG_BONES = get_joint_pairs("Shoulder* Elbow*", "Elbow* Wrist*", "Hip* Knee*", "Knee* Ankle*")
LATERAL_PAIRS = get_joint_pairs("ShoulderLeft ShoulderRight", "HipLeft HipRight")
TRUNK = get_joint_indices("HipCenter Spine ShoulderCenter")
FEET = get_joint_indices("Foot*")


def compute_pair_vectors(joints_m: Floats, pairs: Ints) -> Floats:
    """Return the vector from the first joint of each pair to the second, of shape (..., pairs, 3)."""
    return joints_m[..., pairs[:, 1], :] - joints_m[..., pairs[:, 0], :]


def compute_pair_lengths(joints_m: Floats, pairs: Ints) -> Floats:
    """Return the distance within each pair, of shape (..., pairs); NaN where a joint is lost."""
    return np.asarray(np.sqrt((compute_pair_vectors(joints_m, pairs) ** 2).sum(axis=-1)))


def format_lost_joints(count: int) -> str:
    """Format the failure reason for `count` untracked joints."""
    return f"{count} joint{'s' * (count != 1)} lost"
