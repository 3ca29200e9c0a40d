"""Conversion of image landmarks and a depth frame to `Skeleton` and `Depth` observations in metres."""

import cv2
import numpy as np

from perception.common.arrays import Array, Bools, Floats
from perception.common.joint_sets import convert_joints
from perception.observations import Depth, Skeleton
from perception.tracking.bodies.depth_frame import DepthFrame, compute_median
from perception.tracking.bodies.landmarks import EARS, HIPS, SHOULDERS, PoseEstimate, get_landmark_indices

# How far a joint lies behind the surface: about half the thickness of a clothed adult there.
_SURFACE_OFFSETS_M = {
    "Ear*": 0.09,
    "Shoulder*": 0.05,
    "Elbow*": 0.04,
    "Wrist*": 0.025,
    "Pinky* Index*": 0.015,
    "Hip*": 0.1,
    "Knee*": 0.055,
    "Ankle*": 0.04,
    "FootIndex*": 0.01,
}
_LIFTED = get_landmark_indices(" ".join(_SURFACE_OFFSETS_M))
_OFFSETS_M = np.concatenate(
    [np.full(len(get_landmark_indices(names)), offset_m) for names, offset_m in _SURFACE_OFFSETS_M.items()]
)
_TOES = get_landmark_indices("FootIndex*")
_LIMB_STARTS = get_landmark_indices("Elbow* Wrist* Hip* Knee*")
_LIMB_ENDS = get_landmark_indices("Wrist* Index* Knee* Ankle*")
_LIMB_IDS = np.zeros(33, int)
_LIMB_IDS[get_landmark_indices("Elbow* Wrist* Pinky* Index*").reshape(-1, 2)] = 1, 2
_LIMB_IDS[get_landmark_indices("Hip* Knee* Ankle* FootIndex*").reshape(-1, 2)] = 3, 4

_MIN_VISIBILITY = 0.5
_SAMPLE_RADIUS_M, _MIN_SAMPLE_COUNT = 0.04, 3
_LIMB_RADIUS_M = 0.05
_MAX_REACH_M = 0.75
"""Maximum difference in depth between the chest and any other part of the body."""
_MAX_AXIAL_OFFSET_M = 0.35
"""The same for the head and the hips. A table that touches the chest is continuous with it."""
_MAX_SURFACE_STEP_M = 0.07
"""A larger difference in depth between adjacent cells is the edge of another surface."""
_SHIFTS_M = np.array(sorted(np.arange(-7, 8) * 0.02, key=abs))
_MAX_BACKGROUND_FRACTION = 0.2
_MIN_SHOULDER_SPAN = 0.4
"""In the image, relative to the trunk's length. It is about 0.65 in a frontal view."""
_SHOULDER_WIDTHS_M = (0.15, 0.6)


def compute_range(pose: PoseEstimate, frame: DepthFrame) -> float:
    """Return the depth of the surface of the chest in metres, or NaN."""
    return compute_median(frame.sample_depth(pose.grid_px[pose.select_cells(pose.chest_px, 1)]))


def lift_pose(pose: PoseEstimate, frame: DepthFrame, tick: int) -> list[Skeleton | Depth]:
    """Return the `Skeleton` and the `Depth` of a pose, or [] if it cannot be measured."""
    range_m = compute_range(pose, frame)
    if not frame.is_calibrated or np.isnan(range_m) or _is_side_view(pose):
        return []
    floor, frame = frame.floor, align_depth(pose, frame, range_m)
    depths_m = frame.sample_depth(pose.grid_px)
    range_m = compute_median(depths_m[pose.select_cells(pose.chest_px, 1)])
    head_offset_m = compute_median(depths_m[pose.select_cells(pose.head_px, 0.5)]) - range_m
    is_background = depths_m[pose.mask] > range_m + _MAX_REACH_M
    # Such a pose joins parts of two people, or the depth frame is not registered to the colour frame.
    if (
        np.isnan(range_m)
        or abs(head_offset_m) > _MAX_AXIAL_OFFSET_M
        or is_background.mean() > _MAX_BACKGROUND_FRACTION
    ):
        return []
    landmarks_m = _lift_landmarks(pose, frame, _segment_surface(pose, depths_m, range_m), range_m)
    shoulder_width_m = np.linalg.norm(np.subtract(*landmarks_m[SHOULDERS]))
    if not _SHOULDER_WIDTHS_M[0] < shoulder_width_m < _SHOULDER_WIDTHS_M[1]:
        return []
    joints_m = convert_joints(landmarks_m, "mediapipe", axes="optical")
    skeleton = Skeleton(joints_m, tick=tick)
    if floor:
        skeleton = Skeleton(joints_m @ floor.rotation.T, floor.y_m, tick=tick)
    return [skeleton, frame.crop_person(joints_m, tick)]


def _is_side_view(pose: PoseEstimate) -> bool:
    """Return whether one side of the trunk hides the other, so that the depth of its joints is unknown."""
    shoulders_px = pose.points_px[SHOULDERS]
    trunk_length_px = abs(shoulders_px.mean() - pose.points_px[HIPS].mean())
    return bool(abs(shoulders_px[0] - shoulders_px[1]) < _MIN_SHOULDER_SPAN * trunk_length_px)


def align_depth(pose: PoseEstimate, frame: DepthFrame, range_m: float) -> DepthFrame:
    """Shift the depth sideways onto the mask, to undo the cameras' parallax and the time between them."""
    shifts_px = _SHIFTS_M * frame.colour_intrinsics.focal_px[0] / range_m
    depths_m = frame.sample_depth(pose.grid_px[pose.mask] + shifts_px[:, None])
    overlaps = (abs(depths_m - range_m) < _MAX_REACH_M).sum(axis=1)
    return frame.shift_columns(shifts_px[overlaps.argmax()])


def _segment_surface(pose: PoseEstimate, depths_m: Floats, range_m: float) -> Floats:
    """Return the depth of the mask's cells that are continuous with the chest, and NaN elsewhere."""
    is_candidate = pose.mask & (abs(depths_m - range_m) < _MAX_REACH_M)
    smoothed_m = cv2.medianBlur(np.nan_to_num(depths_m), 3)
    seed_errors = np.where(pose.select_cells(pose.chest_px, 1), abs(smoothed_m - range_m), np.inf)
    row, column = divmod(int(np.where(is_candidate, seed_errors, np.inf).argmin()), len(depths_m))
    labels = np.pad(~is_candidate, 1).astype(np.uint8)
    steps_m, flags = [_MAX_SURFACE_STEP_M], 8 | cv2.FLOODFILL_MASK_ONLY | 2 << 8
    cv2.floodFill(smoothed_m, labels, (column, row), [0], steps_m, steps_m, flags)
    return np.where(labels[1:-1, 1:-1] == 2, depths_m, np.nan)


def _lift_landmarks(pose: PoseEstimate, frame: DepthFrame, surface_m: Floats, range_m: float) -> Floats:
    """Return the landmarks (33, 3) in optical axes; NaN where one is unused, hidden or without depth."""
    rays = frame.compute_rays(pose.points_px)
    points_m = rays * range_m
    points_m[EARS] = points_m[EARS].mean()  # the ears are on the outline, where the depth is unreliable
    cells_m, cell_depths_m = frame.compute_rays(pose.grid_px[pose.mask]) * range_m, surface_m[pose.mask]
    is_visible = (pose.visibility > _MIN_VISIBILITY) & ~_find_self_occlusions(pose, points_m)
    left_shoulder_px, right_shoulder_px = pose.points_px[SHOULDERS]
    if left_shoulder_px.real < right_shoulder_px.real:  # seen from behind, the heels hide the toes
        is_visible[_TOES] = False
    depths_m = np.full(len(rays), np.nan)
    for index, offset_m in zip(_LIFTED, _OFFSETS_M, strict=True):
        samples_m = cell_depths_m[abs(cells_m - points_m[index]) < _SAMPLE_RADIUS_M]
        if is_visible[index] and np.isfinite(samples_m).sum() >= max(_MIN_SAMPLE_COUNT, len(samples_m) / 2):
            depths_m[index] = compute_median(samples_m) + offset_m / np.hypot(abs(rays[index]), 1)
    depths_m[HIPS[abs(depths_m[HIPS] - range_m) > _MAX_AXIAL_OFFSET_M]] = np.nan
    return np.column_stack([rays.real * depths_m, rays.imag * depths_m, depths_m])


def _find_self_occlusions(pose: PoseEstimate, points_m: Array) -> Bools:
    """Return whether each landmark, at x + i y of `points_m`, is behind a bone of another limb."""
    starts_m, bones_m = points_m[_LIMB_STARTS], points_m[_LIMB_ENDS] - points_m[_LIMB_STARTS]
    offsets_m = points_m[:, None] - starts_m
    fractions = ((offsets_m * bones_m.conj()).real / (abs(bones_m) ** 2 + 1e-9)).clip(0, 1)
    depths = pose.relative_depths
    is_nearer = (1 - fractions) * depths[_LIMB_STARTS] + fractions * depths[_LIMB_ENDS] < depths[:, None]
    is_covered = abs(offsets_m - fractions * bones_m) < _LIMB_RADIUS_M
    return np.asarray((is_covered & is_nearer & (_LIMB_IDS[:, None] != _LIMB_IDS[_LIMB_STARTS])).any(axis=1))
