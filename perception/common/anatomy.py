"""Inference of a skeleton recording's length unit and axes from human anatomy, and checks of plausibility."""

from dataclasses import dataclass

import numpy as np

from perception.common.arrays import Floats
from perception.common.errors import InputError
from perception.common.skeleton import (
    BONES,
    JOINTS,
    LATERAL_PAIRS,
    LONG_BONES,
    compute_pair_lengths,
    compute_pair_vectors,
    get_joint_indices,
    get_joint_pairs,
)

# An adult's typical length, and the range that any tracker's median stays within at that stature, in metres.
_SEGMENT_LENGTHS_M = {
    "Shoulder* Elbow*": (0.27, 0.1, 0.5),
    "Elbow* Wrist*": (0.25, 0.1, 0.5),
    "Hip* Knee*": (0.44, 0.15, 0.8),
    "Knee* Ankle*": (0.4, 0.1, 0.7),
    "Shoulder* Hip*": (0.44, 0.15, 0.8),
    "ShoulderLeft ShoulderRight": (0.35, 0, 0.65),
    "HipLeft HipRight": (np.nan, 0, 0.55),
    "HipCenter Spine": (np.nan, 0, 0.45),
    "Spine ShoulderCenter": (np.nan, 0, 0.7),
    "ShoulderCenter Head": (np.nan, 0, 0.45),
    "ShoulderCenter Shoulder*": (np.nan, 0, 0.45),
    "HipCenter Hip*": (np.nan, 0, 0.35),
    "Wrist* Hand*": (np.nan, 0, 0.3),
    "Ankle* Foot*": (np.nan, 0, 0.35),
}
_SEGMENTS = get_joint_pairs(*_SEGMENT_LENGTHS_M)
_TYPICAL_M, _MIN_M, _MAX_M = np.array(
    [lengths for pair, lengths in _SEGMENT_LENGTHS_M.items() for _ in get_joint_pairs(pair)]
).T
_MAX_ASYMMETRY_M, _MIN_SYMMETRY_FRAMES = 0.2, 3  # real recordings reach 0.12 m
_LIKELY_CAUSES = "the columns may be shifted against the header, or a joint's axes swapped"
# Metric units come first, because a small child in centimetres is as long as a tall adult in inches.
_LENGTH_UNITS_M = {"m": 1.0, "cm": 0.01, "mm": 0.001, "in": 0.0254, "ft": 0.3048, "dm": 0.1}
_RELATIVE_SIZE_RANGE = (0.52, 1.5)
_ADULT_SIZE_RANGE, _SENSOR_RANGE_M = (0.75, 1.35), (0.8, 12)

_UPWARD_PAIRS = get_joint_pairs(
    "Ankle* Knee*", "Knee* Hip*", "Hip* Shoulder*", "HipCenter ShoulderCenter", "ShoulderCenter Head"
)
_MIN_UPRIGHTNESS = 0.4  # cosine from the vertical; a recording of picking something up has 0.53
_X, _Y, _Z = np.eye(3)
# Rotations to the Kinect's axes, whose rows are left, up and forward.
_ROTATIONS = np.array([
    (np.cross(up, forward), up, forward)
    for forward, ups in ((_Z, _Y), (-_Z, _Y), (_X, _Z), (-_X, _Z), (_Y, _Z), (-_Y, _Z))
    for up in (ups, -ups)
])  # fmt: skip
# The second joint of each pair lies ahead of the first. Knees bend forward, and elbows backward.
_FOOT_PAIRS = get_joint_pairs("Ankle* Foot*")
_POSTURE_PAIRS = get_joint_pairs(
    "Hip* Knee*", "Ankle* Knee*", "Elbow* Wrist*", "Elbow* Shoulder*", "Shoulder* Head"
)
_LEFT_BONES, _RIGHT_BONES = (
    BONES[[JOINTS[child].endswith(side) for child in BONES[:, 1]]] for side in ("Left", "Right")
)
_HIPS = get_joint_indices("Hip*")


@dataclass(frozen=True, eq=False)
class CoordinateSystem:
    """A recording's length unit in metres, and the (3, 3) orthogonal matrix from its axes to the Kinect's."""

    unit_m: float
    axes: Floats

    def transform_joints(self, joints: Floats) -> Floats:
        """Convert (..., 3) positions to metres in the Kinect's axes."""
        return np.asarray(joints @ self.axes.T * self.unit_m)


def infer_coordinate_system(joints: Floats) -> CoordinateSystem | None:
    """Infer the unit and axes of `joints` (frames, 20, 3); return None if no limb is tracked.

    Raises
    ------
    InputError
        If the joints are not those of an upright person in any supported unit and axes.
    """
    lengths = _compute_median(compute_pair_lengths(joints, _SEGMENTS))
    size = float(_compute_median(lengths / _TYPICAL_M))
    if np.isnan(size):
        return None
    min_size, max_size = _RELATIVE_SIZE_RANGE
    unit_m = next((unit for unit in _LENGTH_UNITS_M.values() if min_size <= size * unit <= max_size), np.nan)
    up = _normalise(_compute_median(_sum_tracked(compute_pair_vectors(joints, _UPWARD_PAIRS))))
    position_m = _compute_median(joints.reshape(-1, 3)) * unit_m
    if up[1] < -_MIN_UPRIGHTNESS:
        _check_not_image_coordinates(joints, size * unit_m, position_m[2])
    _check_segment_lengths(lengths / (size or 1))
    _check_symmetry(joints / (size or 1))
    if np.isnan(unit_m):
        raise InputError(
            f"the length unit must be one of {', '.join(_LENGTH_UNITS_M)}, but the thigh is about "
            f"{0.44 * size:.3g} units long"
        )
    # The person is upright and in front of the sensor. Coordinates centred on the person keep their z axis.
    direction = position_m / max(float(np.linalg.norm(position_m)), 1)
    fits = _ROTATIONS[:, 1] @ up + 0.5 * _ROTATIONS[:, 2] @ direction + 0.15 * (_ROTATIONS[:, 2, 2] > 0)
    rotation = _ROTATIONS[fits.argmax()]
    if up.any() and rotation[1] @ up < _MIN_UPRIGHTNESS:
        raise InputError(
            "the body lies along the x axis, but must be upright along y or z; the person is lying down, "
            "or the columns are swapped or shifted against the header"
        )
    if rotation[1, 2]:
        _check_column_alignment(joints)
    is_mirrored = _is_mirrored(joints @ rotation.T * unit_m, direction @ rotation[2])
    return CoordinateSystem(unit_m, rotation * np.array([[-1 if is_mirrored else 1], [1], [1]]))


def is_centred_on_hips(joints_m: Floats) -> bool:
    """Return whether the origin of `joints_m` (frames, 20, 3) is between the hips, and not at a sensor."""
    return bool(_compute_median(np.linalg.norm(joints_m[:, _HIPS].mean(axis=1), axis=1)) < 0.05)


def _check_not_image_coordinates(joints: Floats, relative_size: float, range_m: float) -> None:
    """Refuse y-down joints that lie right of and below the origin, at an implausible size or range."""
    is_metric = _ADULT_SIZE_RANGE[0] <= relative_size <= _ADULT_SIZE_RANGE[1] and (
        _SENSOR_RANGE_M[0] <= range_m <= _SENSOR_RANGE_M[1]
    )
    xy = joints[np.isfinite(joints[..., 0])][:, :2]
    if not is_metric and (xy >= 0).all(axis=1).mean() > 0.8:
        kind = "normalised image" if np.median(xy) <= 1 else "pixel"
        raise InputError(
            f"x and y appear to be {kind} coordinates, which cannot measure a person; export 3-D positions "
            "relative to the sensor, in a length unit"
        )


def _check_segment_lengths(lengths_m: Floats) -> None:
    """Refuse impossible proportions. `lengths_m` are those of `_SEGMENTS`, scaled to a typical stature."""
    excess_m = np.nan_to_num(np.maximum(lengths_m - _MAX_M, _MIN_M - lengths_m))
    if excess_m.max() > 0:
        index = excess_m.argmax()
        first, second = (JOINTS[joint] for joint in _SEGMENTS[index])
        raise InputError(
            f"the skeleton is anatomically impossible: {first} to {second} is {lengths_m[index]:.2f} m at an "
            f"adult's scale, expected {_MIN_M[index]:g} to {_MAX_M[index]:g} m; {_LIKELY_CAUSES}"
        )


def _check_symmetry(joints_m: Floats) -> None:
    """Refuse a limb that is far longer on one side. `joints_m` are scaled to a typical stature."""
    left_m, right_m = _compute_median(compute_pair_lengths(joints_m, LONG_BONES)).reshape(-1, 2).T
    differences_m = np.nan_to_num(abs(left_m - right_m))
    # Single frames of a side view differ by more than this, so a few frames are no evidence.
    if differences_m.max() > _MAX_ASYMMETRY_M and len(joints_m) >= _MIN_SYMMETRY_FRAMES:
        index = differences_m.argmax()
        first, second = (JOINTS[joint].removesuffix("Left") for joint in LONG_BONES[2 * index])
        raise InputError(
            f"the skeleton is anatomically impossible: {first} to {second} is {left_m[index]:.2f} m on the "
            f"left and {right_m[index]:.2f} m on the right; {_LIKELY_CAUSES}"
        )


def _check_column_alignment(joints: Floats) -> None:
    """Refuse values that are one column to the right of their header, which resembles z-up axes."""
    realigned = np.roll(joints.reshape(len(joints), -1), -1, axis=1).reshape(joints.shape)
    if _compute_irregularity(realigned) < 0.8 * _compute_irregularity(joints):
        raise InputError(
            "the values appear to be shifted by one column against the header: the bones are more regular "
            "when every value is moved one column to the left"
        )


def _compute_irregularity(joints: Floats) -> float:
    """Return the root mean square of the bones' left-right differences and changes over time."""
    lengths = compute_pair_lengths(joints, BONES)
    asymmetry = compute_pair_lengths(joints, _LEFT_BONES) - compute_pair_lengths(joints, _RIGHT_BONES)
    deviations = _compute_median(np.hstack([asymmetry, lengths - _compute_median(lengths)]) ** 2)
    return float(np.sqrt(deviations.mean()))


def _is_mirrored(joints_m: Floats, frontality: float) -> bool:
    """Return whether the left and right labels contradict the direction that the feet and limbs point in.

    A Kinect labels a person who faces away as facing it, so its limbs can contradict its labels, though its
    feet seldom do. Labels that face the sensor therefore count against mirroring, in proportion to
    `frontality`, the cosine between the person's position and the z axis.
    """
    right = _normalise(_sum_tracked(compute_pair_vectors(joints_m, LATERAL_PAIRS)) * (1, 0, 1))
    forward = np.cross(_Y, right)[:, None]
    facing = float(_compute_median(np.where(right.any(axis=1), right[:, 0], np.nan))) * frontality
    foot_m, posture_m = (
        _compute_median((compute_pair_vectors(joints_m, pairs) * forward).sum(axis=2))
        for pairs in (_FOOT_PAIRS, _POSTURE_PAIRS)
    )
    mean_posture_m = np.nansum(posture_m) / len(posture_m)
    if np.isnan(foot_m).all():
        return bool(facing < 0 and mean_posture_m < 0)
    return bool(np.nanmean(foot_m) + 0.5 * mean_posture_m + 0.07 * facing < -0.01)


def _compute_median(values: Floats) -> Floats:
    """Return the median over the first axis, ignoring NaN; NaN, without a warning, where all values are."""
    is_empty = np.isnan(values).all(axis=0)
    return np.where(is_empty, np.nan, np.nanmedian(np.where(is_empty, 0, values), axis=0))


def _sum_tracked(vectors: Floats) -> Floats:
    """Sum (frames, pairs, 3) over the tracked pairs; NaN in a frame that has none."""
    return np.where(np.isnan(vectors).all(axis=1), np.nan, np.nansum(vectors, axis=1))


def _normalise(vectors: Floats) -> Floats:
    """Scale the last axis to unit length; a zero or NaN vector becomes 0."""
    return np.nan_to_num(vectors / np.maximum(np.linalg.norm(vectors, axis=-1, keepdims=True), 1e-12))
