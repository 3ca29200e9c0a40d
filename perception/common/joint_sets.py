"""The joint sets of common skeleton trackers, and their conversion to the 20 joints of `JOINTS`."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from perception.common.arrays import Floats
from perception.common.errors import InputError, suggest_name
from perception.common.skeleton import JOINTS, expand_joint_names


@dataclass(frozen=True, eq=False)
class JointSet:
    """A tracker's joints.

    Parameters
    ----------
    names : tuple of str
        In the order of the tracker's arrays.
    sources : mapping of str to tuple of str
        For a joint of `JOINTS` that is not in `names`, its definitions in order of preference. Each is a
        space-separated list of the tracker's joints, which are averaged.
    """

    names: tuple[str, ...]
    sources: Mapping[str, tuple[str, ...]]

    def select_joints(self, joints: Floats) -> Floats:
        """Map (..., len(names), 3) to (..., 20, 3), with NaN where no definition's joints are all tracked."""
        selected = np.full((*joints.shape[:-2], len(JOINTS), 3), np.nan)
        for index, name in enumerate(JOINTS):
            for source in reversed((name,) if name in self.names else self.sources.get(name, ())):
                indices = [self.names.index(source_name) for source_name in expand_joint_names(source)]
                position = joints[..., indices, :].mean(axis=-2)
                is_tracked = np.isfinite(position).all(axis=-1, keepdims=True)
                np.copyto(selected[..., index, :], position, where=is_tracked)
        return selected


def _expand_limb(names: str) -> str:
    """List all of a limb's joints on the left, then on the right."""
    return " ".join(name + side for side in ("Left", "Right") for name in names.split())


# Image keypoints lie on the limbs and face only, so the trunk is interpolated.
_KEYPOINT_SOURCES = {
    "HipCenter": ("Hip*",),
    "Spine": ("Hip* Shoulder*",),
    "ShoulderCenter": ("Shoulder*",),
    "Head": ("Ear*", "Nose"),
}

JOINT_SETS = {
    "kinect_v1": JointSet(JOINTS, {}),
    "kinect_v2": JointSet(
        expand_joint_names(
            f"SpineBase SpineMid Neck Head {' '.join(JOINTS[4:])} "
            f"SpineShoulder {_expand_limb('HandTip Thumb')}"
        ),
        {"HipCenter": ("SpineBase",), "Spine": ("SpineMid",), "ShoulderCenter": ("SpineShoulder", "Neck")},
    ),
    "azure_kinect": JointSet(
        expand_joint_names(
            "Pelvis SpineNavel SpineChest Neck "
            f"{_expand_limb('Clavicle Shoulder Elbow Wrist Hand HandTip Thumb')} "
            f"{_expand_limb('Hip Knee Ankle Foot')} Head Nose {_expand_limb('Eye Ear')}"
        ),
        {"HipCenter": ("Pelvis",), "Spine": ("SpineNavel", "SpineChest"), "ShoulderCenter": ("Neck",)},
    ),
    "coco": JointSet(
        expand_joint_names("Nose Eye* Ear* Shoulder* Elbow* Wrist* Hip* Knee* Ankle*"), _KEYPOINT_SOURCES
    ),
    "mediapipe": JointSet(
        expand_joint_names(
            f"Nose {_expand_limb('EyeInner Eye EyeOuter')} Ear* Mouth* Shoulder* Elbow* Wrist* "
            "Pinky* Index* Thumb* Hip* Knee* Ankle* Heel* FootIndex*"
        ),
        {
            **_KEYPOINT_SOURCES,
            "HandLeft": ("PinkyLeft IndexLeft", "IndexLeft"),
            "HandRight": ("PinkyRight IndexRight", "IndexRight"),
            "FootLeft": ("FootIndexLeft",),
            "FootRight": ("FootIndexRight",),
        },
    ),
}
"""The supported joint sets by name. No two have the same number of joints."""

_AXES = {
    "kinect": np.eye(3),
    "optical": np.diag([-1.0, -1.0, 1.0]),
    "body": np.array([[0.0, 1.0, 0.0], [0.0, 0.0, 1.0], [1.0, 0.0, 0.0]]),
}


def convert_joints(joints: ArrayLike, joint_set: str, *, axes: str = "kinect", unit_m: float = 1.0) -> Floats:
    """Convert a tracker's joints to the `joints_m` of a `Skeleton` or `Depth`.

    Parameters
    ----------
    joints : array-like of shape (..., joint_count, 3)
        Positions relative to the sensor, in the tracker's order. A joint is lost if a coordinate is not
        finite, or if all three are equal, as in (0, 0, 0).
    joint_set : {"kinect_v1", "kinect_v2", "azure_kinect", "mediapipe", "coco"}
        Of 20, 25, 32, 33 and 17 joints.
    axes : {"kinect", "optical", "body"}, default="kinect"
        The directions of x, y and z as the sensor sees them: left, up and forward for "kinect"; right, down
        and forward for "optical"; forward, left and up for "body" (REP-103).
    unit_m : float, default=1.0
        The length unit in metres, such as 0.001 for Azure Kinect's millimetres.

    Returns
    -------
    ndarray of shape (..., 20, 3)
        Kinect v1's joints in metres and "kinect" axes. A lost or unavailable joint is NaN.

    Raises
    ------
    InputError
        If a name is unknown, `unit_m` is not positive, or the shape of `joints` does not match `joint_set`.

    Notes
    -----
    A `Depth` image's column index increases with the converted x. Mirror an ordinary camera image with
    ``depth_m[:, ::-1]``, and replace the principal point's column c by ``width - 1 - c``.
    """
    for parameter, value, choices in (("joint_set", joint_set, JOINT_SETS), ("axes", axes, _AXES)):
        if value not in choices:
            raise InputError(f"unknown {parameter} '{value}'; {suggest_name(value, choices)}")
    if not 0 < unit_m < np.inf:
        raise InputError(f"unit_m must be a finite number above 0, got {unit_m}")
    positions, joint_count = np.asarray(joints, dtype=float), len(JOINT_SETS[joint_set].names)
    if positions.shape[-2:] != (joint_count, 3):
        raise InputError(
            f"joints must have shape (..., {joint_count}, 3) for '{joint_set}', got {positions.shape}"
        )
    is_lost = ~np.isfinite(positions).all(axis=-1) | (positions == positions[..., :1]).all(axis=-1)
    selected = JOINT_SETS[joint_set].select_joints(np.where(is_lost[..., None], np.nan, positions))
    return np.asarray(selected @ _AXES[axes].T * unit_m)
