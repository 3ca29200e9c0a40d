"""The pinhole camera model. The camera frame has x right, y down and z forward."""

import math
from dataclasses import dataclass
from typing import Self

import numpy as np

from perception.common.arrays import Bools, Floats
from sim.robot.state import RobotState


@dataclass(frozen=True)
class Roi:
    """A rectangular region of interest of an image, in pixels."""

    left: int
    top: int
    columns: int
    rows: int


@dataclass(frozen=True, eq=False)
class PinholeCamera:
    """Camera extrinsics and intrinsics. Pixel centres have integer coordinates."""

    origin_m: Floats
    axes: Floats
    """Rotation (3, 3) whose rows are the camera's axes in world coordinates."""
    focal_px: float
    columns: int
    rows: int

    @classmethod
    def from_mount(
        cls, robot: RobotState, *, height_m: float, tilt_rad: float, fov_rad: float, columns: int, rows: int
    ) -> Self:
        """Create a camera above the robot's centre. Positive tilt is upward; `fov_rad` is horizontal."""
        cos_yaw, sin_yaw = math.cos(robot.heading_rad), math.sin(robot.heading_rad)
        cos_tilt, sin_tilt = math.cos(tilt_rad), math.sin(tilt_rad)
        axes = np.array(
            [
                [sin_yaw, -cos_yaw, 0],
                [cos_yaw * sin_tilt, sin_yaw * sin_tilt, -cos_tilt],
                [cos_yaw * cos_tilt, sin_yaw * cos_tilt, sin_tilt],
            ]
        )
        focal_px = columns / 2 / math.tan(fov_rad / 2)
        return cls(np.array([robot.x_m, robot.y_m, height_m]), axes, focal_px, columns, rows)

    @property
    def full_roi(self) -> Roi:
        return Roi(0, 0, self.columns, self.rows)

    def get_principal_point(self, roi: Roi) -> tuple[float, float]:
        """Return the (column, row) of the optical axis relative to `roi`."""
        return (self.columns - 1) / 2 - roi.left, (self.rows - 1) / 2 - roi.top

    def transform_points(self, points_m: Floats) -> Floats:
        """Transform world points (..., 3) to the camera frame."""
        return (points_m - self.origin_m) @ self.axes.T

    def project_points(self, points_m: Floats) -> Floats:
        """Project world points (..., 3) to (column, row, depth in metres); valid where depth is positive."""
        projected = self.transform_points(points_m)
        projected[..., :2] *= self.focal_px / np.maximum(projected[..., 2:], 1e-6)
        projected[..., :2] += self.get_principal_point(self.full_roi)
        return projected

    def contains_points(self, points_m: Floats) -> Bools:
        """Return whether each world point (..., 3) lies in the field of view."""
        projected = self.project_points(points_m)
        within_columns, within_rows = (
            abs(projected[..., axis] - (size - 1) / 2) <= size / 2
            for axis, size in enumerate((self.columns, self.rows))
        )
        return np.asarray(within_columns & within_rows & (projected[..., 2] > 0))

    def compute_roi(self, points_m: Floats, *, margin_m: float = 0.0) -> Roi | None:
        """Return the bounding box of world points (n, 3), clipped to the image, or None if it is empty."""
        projected = self.project_points(points_m)
        projected = projected[projected[:, 2] > 0]
        if len(projected) == 0:
            return None
        margin_px = margin_m * self.focal_px / projected[:, 2:]
        start = np.maximum(np.floor((projected[:, :2] - margin_px).min(axis=0)), 0)
        stop = np.minimum(np.ceil((projected[:, :2] + margin_px).max(axis=0)) + 1, (self.columns, self.rows))
        if (stop <= start).any():
            return None
        return Roi(int(start[0]), int(start[1]), int(stop[0] - start[0]), int(stop[1] - start[1]))
