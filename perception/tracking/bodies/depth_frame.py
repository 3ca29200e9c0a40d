"""A depth frame that is addressed by the pixels of the colour frame, and its floor plane."""

import math
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np

from perception.common.arrays import Array, Floats
from perception.messages import CameraIntrinsics, DepthMessage, ImageMessage
from perception.observations import Depth

_MIN_DEPTH_M, _MAX_DEPTH_M = 0.1, 12.0
_ASPECT_RATIO_TOLERANCE = 0.01
_CROP_MARGIN_M = 0.5

_FLOOR_GRID_SIDE, _FLOOR_HYPOTHESIS_COUNT = 40, 200
_FLOOR_TOLERANCE_PER_M = 0.008  # in inverse depth, in which a triangulating sensor's noise is constant
_MIN_FLOOR_FRACTION, _MAX_BELOW_FLOOR_FRACTION = 0.05, 0.02
_MAX_TILT_RAD = math.radians(40)


@dataclass(frozen=True, eq=False)
class Floor:
    """`rotation` (3, 3) levels a `Skeleton`'s axes, after which the floor's y coordinate is `y_m`."""

    rotation: Floats
    y_m: float


@dataclass(frozen=True, eq=False)
class DepthFrame:
    """A depth image with both cameras' intrinsics. Points are the colour frame's column + i row.

    Unless `is_calibrated`, the intrinsics are placeholders that only map one frame onto the other.
    """

    depth_m: Floats
    colour_intrinsics: CameraIntrinsics
    depth_intrinsics: CameraIntrinsics
    is_calibrated: bool

    @classmethod
    def from_messages(cls, image: ImageMessage, depth: DepthMessage) -> Self:
        """Pair two frames. One without intrinsics is assumed to have the other's field of view."""
        colour, own = _select_valid(image.intrinsics), _select_valid(depth.intrinsics)
        scales = np.divide(depth.depth_m.shape[::-1], image.pixels.shape[1::-1])
        has_same_shape = math.isclose(scales[0], scales[1], rel_tol=_ASPECT_RATIO_TOLERANCE)
        if not colour and own and has_same_shape:
            colour = _scale_intrinsics(own, 1 / scales)
        if colour and own:
            return cls(depth.depth_m, colour, own, True)
        intrinsics = colour or CameraIntrinsics((1, 1), (0, 0))
        return cls(depth.depth_m, intrinsics, _scale_intrinsics(intrinsics, scales), colour is not None)

    def shift_columns(self, shift_px: float) -> Self:
        """Return a frame whose depth at a point is this frame's at that point + `shift_px`."""
        (column, row), focal_px = self.depth_intrinsics.centre_px, self.depth_intrinsics.focal_px
        column += shift_px * focal_px[0] / self.colour_intrinsics.focal_px[0]
        return replace(self, depth_intrinsics=CameraIntrinsics(focal_px, (column, row)))

    def compute_rays(self, points_px: Array) -> Array:
        """Return x + i y at a depth of 1, in optical axes."""
        (focal_x, focal_y), (column, row) = self.colour_intrinsics.focal_px, self.colour_intrinsics.centre_px
        return np.asarray((points_px.real - column) / focal_x + 1j * (points_px.imag - row) / focal_y)

    def sample_depth(self, points_px: Array) -> Floats:
        """Return the depth in metres at each point; NaN where there is none."""
        return self._sample_rays(self.compute_rays(points_px))

    def crop_person(self, joints_m: Floats, tick: int) -> Depth:
        """Return the mirrored region around `joints_m` (20, 3), resampled to square pixels."""
        (focal_px, focal_y), (column, row) = self.depth_intrinsics.focal_px, self.depth_intrinsics.centre_px
        x, y, z = joints_m[np.isfinite(joints_m[:, 2])].T
        margin_px, aspect = _CROP_MARGIN_M * focal_px / z.min(), focal_px / focal_y

        def select_offsets(joints_px: Floats, centre_px: float, size: float) -> Floats:
            start = max(math.floor(centre_px + joints_px.min() - margin_px), 0)
            return np.arange(start, min(centre_px + joints_px.max() + margin_px, size - 0.5)) - centre_px

        columns = select_offsets(-focal_px * x / z, column, self.depth_m.shape[1])[::-1]
        rows = select_offsets(-focal_px * y / z, row * aspect, self.depth_m.shape[0] * aspect)
        depth_m = np.nan_to_num(self._sample_rays((columns + 1j * rows[:, None]) / focal_px))
        return Depth(depth_m, float(focal_px), (float(columns[0]), -float(rows[0])), joints_m, tick=tick)

    @cached_property
    def floor(self) -> Floor | None:
        """The largest roughly level plane that has almost nothing below it, found by RANSAC."""
        (focal_x, focal_y), (column, row) = self.depth_intrinsics.focal_px, self.depth_intrinsics.centre_px
        rows, columns = (np.linspace(0, size - 1, _FLOOR_GRID_SIDE).round() for size in self.depth_m.shape)
        rays = ((columns - column) / focal_x + 1j * (rows[:, None] - row) / focal_y).ravel()
        inverse_depths = 1 / self._sample_rays(rays)
        rays, inverse_depths = rays[np.isfinite(inverse_depths)], inverse_depths[np.isfinite(inverse_depths)]
        if len(rays) < 3:
            return None
        # On a plane, the inverse depth is directions @ (downward normal / distance).
        directions = np.column_stack([-rays.real, -rays.imag, np.ones(len(rays))])
        samples = np.random.default_rng(0).integers(len(rays) // 2, len(rays), (_FLOOR_HYPOTHESIS_COUNT, 3))
        planes = (np.linalg.pinv(directions[samples]) @ inverse_depths[samples, None])[..., 0]
        planes = planes[-planes[:, 1] > math.cos(_MAX_TILT_RAD) * np.linalg.norm(planes, axis=1)]
        errors = (inverse_depths - planes @ directions.T) / _FLOOR_TOLERANCE_PER_M
        counts = (abs(errors) < 1).sum(axis=1) * ((errors < -3).mean(axis=1) < _MAX_BELOW_FLOOR_FRACTION)
        if counts.max(initial=0) < _MIN_FLOOR_FRACTION * _FLOOR_GRID_SIDE**2:
            return None
        plane = planes[counts.argmax()]
        for _ in range(3):
            is_inlier = abs(inverse_depths - directions @ plane) < _FLOOR_TOLERANCE_PER_M
            plane = np.linalg.lstsq(directions[is_inlier], inverse_depths[is_inlier])[0]
        up = -plane / np.linalg.norm(plane)
        left = np.cross(up, (0, 0, 1)) / math.hypot(up[0], up[1])
        return Floor(np.array([left, up, np.cross(left, up)]), -1 / float(np.linalg.norm(plane)))

    def _sample_rays(self, rays: Array) -> Floats:
        (focal_x, focal_y), (column, row) = self.depth_intrinsics.focal_px, self.depth_intrinsics.centre_px
        rows, columns = np.rint(row + focal_y * rays.imag), np.rint(column + focal_x * rays.real)
        height, width = self.depth_m.shape
        is_inside = (rows >= 0) & (rows < height) & (columns >= 0) & (columns < width)
        depths_m = self.depth_m[(rows * is_inside).astype(int), (columns * is_inside).astype(int)]
        is_valid = is_inside & (depths_m > _MIN_DEPTH_M) & (depths_m < _MAX_DEPTH_M)
        return np.where(is_valid, depths_m, np.nan).astype(np.float32)


def compute_median(values: Floats) -> float:
    """Return the median of the values that are not NaN, or NaN if there are none."""
    values = values[~np.isnan(values)]
    return float(np.median(values)) if len(values) else math.nan


def _select_valid(intrinsics: CameraIntrinsics | None) -> CameraIntrinsics | None:
    """Return None in place of the zeros that an uncalibrated camera reports."""
    if intrinsics and min(intrinsics.focal_px) > 0:
        return intrinsics if np.isfinite([intrinsics.focal_px, intrinsics.centre_px]).all() else None
    return None


def _scale_intrinsics(intrinsics: CameraIntrinsics, scales: Floats) -> CameraIntrinsics:
    focal_px, centre_px = scales * intrinsics.focal_px, scales * np.add(intrinsics.centre_px, 0.5) - 0.5
    return CameraIntrinsics(tuple(focal_px.tolist()), tuple(centre_px.tolist()))
