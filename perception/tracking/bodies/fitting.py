"""Pose estimation that uses depth to separate people who overlap, and to reject what is no body."""

import numpy as np

from perception.common.arrays import Bools, Floats, Pixels
from perception.face.alignment import RotatedRoi
from perception.tracking.bodies.depth_frame import DepthFrame, compute_median
from perception.tracking.bodies.landmarks import PoseEstimate, compute_face_size, fit_pose
from perception.tracking.bodies.lifting import align_depth

_DEPTH_TOLERANCE_M = 0.5
_BACKGROUND_OFFSET_M = 2.0
"""Depth this far behind a body, within its mask, shows that the frames are not registered."""
_MAX_FOREIGN_FRACTION = 0.1
_MAX_FACE_SIZE_M = 0.25  # beyond it, the range is that of the background
_MAX_ROLL_RAD = np.radians(110)
_ABOVE_CROWN_FACES = 1.5  # from the centre of the head
_MIN_CLEARANCE_M = 0.16  # a wall that a head touches is 0.19 m behind the face
_SAMPLE_OFFSETS = (np.arange(-2, 3) + 1j * np.arange(-2, 3)[:, None]).ravel() / 10


def compute_head_depth(frame: DepthFrame, centre_px: complex, face_size_px: float) -> float:
    """Return the depth of a head's surface in metres, or NaN."""
    # Half of a profile's box can be background, so take the median of the nearer half.
    depths_m = frame.sample_depth(centre_px + face_size_px * _SAMPLE_OFFSETS)
    return compute_median(depths_m[depths_m <= compute_median(depths_m)])


def fit_body(pixels: Pixels, frame: DepthFrame, roi: RotatedRoi, range_m: float) -> PoseEstimate | None:
    """Fit the person in `roi` who is at about `range_m`, which may be NaN; return None if there is none."""

    pose = fit_pose(pixels, roi)
    face_size_m = compute_face_size(roi) * range_m / frame.colour_intrinsics.focal_px[0]
    if pose and frame.is_calibrated and face_size_m < _MAX_FACE_SIZE_M:
        offsets_m = align_depth(pose, frame, range_m).sample_depth(pose.grid_px[pose.mask]) - range_m
        is_registered = (offsets_m >= _BACKGROUND_OFFSET_M).mean() < _MAX_FOREIGN_FRACTION
        if is_registered and _is_foreign(offsets_m).mean() > _MAX_FOREIGN_FRACTION:
            # The model merges people who overlap, or prefers the nearer one.
            pose = (
                fit_pose(pixels, roi, lambda points_px: _is_foreign(frame.sample_depth(points_px) - range_m))
                or pose
            )
    # The model takes a pair of legs alone for somebody who is upside down.
    is_upright = pose and abs(np.angle(pose.roi.edge_px)) < _MAX_ROLL_RAD
    return pose if pose and is_upright and _has_free_head(pose, frame) else None


def _is_foreign(offsets_m: Floats) -> Bools:
    """Return whether each depth, relative to the body's, is that of an occluder or a person behind it."""
    return np.asarray((abs(offsets_m) > _DEPTH_TOLERANCE_M) & (offsets_m < _BACKGROUND_OFFSET_M))


def _has_free_head(pose: PoseEstimate, frame: DepthFrame) -> bool:
    """Return False if the head's surface continues above it, as on a poster or a screen."""
    size_px, upward = pose.face_size_px, -1j * pose.roi.edge_px / abs(pose.roi.edge_px)
    head_depth_m, above_depth_m = (
        compute_head_depth(frame, pose.head_px + distance * size_px * upward, size_px)
        for distance in (0, _ABOVE_CROWN_FACES)
    )
    return not abs(above_depth_m - head_depth_m) < _MIN_CLEARANCE_M
