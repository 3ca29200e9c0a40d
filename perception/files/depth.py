"""Reader of depth frames, which are aligned with the skeleton captured at the same time."""

import warnings
from dataclasses import replace
from pathlib import Path

import numpy as np
from PIL import Image

from perception.common.arrays import Bools, Floats
from perception.common.depth_sensors import DEPTH_SENSORS, Intrinsics, infer_depth_sensor
from perception.common.errors import InputError
from perception.common.skeleton import get_joint_indices
from perception.files.camera_info import CAMERA_INFO_NAME, CameraInfo
from perception.observations import Depth, Skeleton

MAX_DEPTH_PIXELS = 4_000_000

_SURFACE_TOLERANCE_M = 0.25  # between a joint and the surface that its pixel shows
_HEAD, _CROWN_CLEARANCE_M = get_joint_indices("Head")[0], 0.25
_MIRROR_MARGIN = 0.25  # in the fraction of joints on the surface
# Focal length scales of a D435 at 640 x 480 and of one registered to colour at 848 x 480, and the gain in
# overlap that each needs. A shorter focal length draws every joint toward the trunk, so it needs more.
_ALTERNATIVE_FOCAL_SCALES = ((0.67, 0.35), (1.45, 0.0))
_MIN_ALTERNATIVE_OVERLAP = 0.85
_HINT = (
    f"add the depth camera's ROS calibration file as {CAMERA_INFO_NAME} beside the frames, or one with the "
    f"line 'sensor: NAME' ({', '.join(DEPTH_SENSORS)})"
)


def read_depth(path: Path, skeleton: Skeleton, camera_info: CameraInfo | None, *, mirror: bool) -> Depth:
    """Read a frame of 16-bit millimetres, with 0 for no reading.

    `mirror` says whether the columns are expected to run against the skeleton's x. It is overruled if the
    joints clearly fit the image the other way round.
    """
    depth_m = _read_image(path)
    intrinsics = _select_intrinsics(path, depth_m.shape[::-1], camera_info)
    depth = Depth(depth_m, intrinsics.focal_px, intrinsics.centre_px, skeleton.joints_m, tick=skeleton.tick)
    column, row = depth.centre_px
    mirrored = replace(depth, depth_m=depth_m[:, ::-1], centre_px=(depth_m.shape[1] - 1 - column, row))
    expected, opposite = (mirrored, depth) if mirror else (depth, mirrored)
    depth = opposite if _compute_overlap(opposite) > _compute_overlap(expected) + _MIRROR_MARGIN else expected
    if camera_info is None and _fits_other_focal_length(depth, (expected, opposite)):
        raise InputError(
            f"{path}: the skeleton does not fit the image with the focal length of "
            f"{infer_depth_sensor(intrinsics.size)}, which its size implies; {_HINT}"
        )
    return depth


def _read_image(path: Path) -> Floats:
    try:
        with warnings.catch_warnings(action="ignore"), Image.open(path, formats=["PNG"]) as image:
            is_valid = image.width * image.height <= MAX_DEPTH_PIXELS and image.mode.startswith("I")
            depth_mm = np.asarray(image, dtype=np.float32) if is_valid else None
    except (OSError, SyntaxError, ValueError, Image.DecompressionBombError) as error:
        raise InputError(f"{path} cannot be read as a depth image: {error}") from None
    if depth_mm is None:
        raise InputError(
            f"{path} must be a 16-bit greyscale PNG in millimetres, of at most {MAX_DEPTH_PIXELS // 10**6} "
            f"megapixels, got mode {image.mode} and size {image.width} x {image.height}"
        )
    return depth_mm / 1000


def _select_intrinsics(path: Path, size: tuple[int, int], camera_info: CameraInfo | None) -> Intrinsics:
    modes = camera_info.modes if camera_info else DEPTH_SENSORS.get(infer_depth_sensor(size) or "", ())
    for mode in modes:
        if intrinsics := mode.resize(size):
            return intrinsics
    if camera_info is None:
        raise InputError(f"{path}: a size of {size[0]} x {size[1]} does not identify the sensor; {_HINT}")
    sizes = " or ".join(f"{mode.size[0]} x {mode.size[1]}" for mode in modes)
    raise InputError(
        f"{path} is {size[0]} x {size[1]}, but {camera_info.path} describes images of {sizes}, or of the "
        "same aspect ratio"
    )


def _fits_other_focal_length(depth: Depth, orientations: tuple[Depth, Depth]) -> bool:
    """Return whether the joints and the crown fit the image at another focal length, and not at its own."""
    if _fits_crown(depth):
        return False
    overlap = _compute_overlap(depth)
    alternatives = (
        (replace(oriented, focal_px=scale * depth.focal_px), max(overlap + gain, _MIN_ALTERNATIVE_OVERLAP))
        for scale, gain in _ALTERNATIVE_FOCAL_SCALES
        for oriented in orientations
    )
    return any(_compute_overlap(other) >= minimum and _fits_crown(other) for other, minimum in alternatives)


def _fits_crown(depth: Depth) -> bool:
    """Return whether the Head joint is on a surface that ends a little above it."""
    points_m = depth.joints_m[_HEAD] + np.array([(0, 0, 0), (0, _CROWN_CLEARANCE_M, 0)])
    return bool(_locate_points(depth, points_m)[1].tolist() == [True, False])


def _compute_overlap(depth: Depth) -> float:
    """Return the fraction of the joints in view, or of half the joints if more, that are on a surface."""
    in_view, on_surface = _locate_points(depth, depth.joints_m)
    return float(on_surface.sum() / max(int(in_view.sum()), len(in_view) / 2))


def _locate_points(depth: Depth, points_m: Floats) -> tuple[Bools, Bools]:
    """Return masks of the points that project into the image, and onto a surface at their own depth."""
    x, y, z = np.where(points_m[:, 2:] > 0.1, points_m, np.nan).T
    columns = np.rint(depth.centre_px[0] + depth.focal_px * x / z)
    rows = np.rint(depth.centre_px[1] - depth.focal_px * y / z)
    height, width = depth.depth_m.shape
    in_view = (columns >= 0) & (columns < width) & (rows >= 0) & (rows < height)
    surface_m = np.full(len(z), np.nan)
    surface_m[in_view] = depth.depth_m[rows[in_view].astype(int), columns[in_view].astype(int)]
    return in_view, abs(surface_m - z) < _SURFACE_TOLERANCE_M
