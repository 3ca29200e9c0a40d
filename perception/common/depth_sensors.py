"""Pinhole intrinsics of depth images, and presets for common sensors."""

from dataclasses import dataclass
from typing import Self

_ASPECT_RATIO_TOLERANCE = 0.01


@dataclass(frozen=True)
class Intrinsics:
    """An image's (width, height), focal length and principal point as (column, row), in pixels."""

    size: tuple[int, int]
    focal_px: float
    centre_px: tuple[float, float]

    @classmethod
    def from_focal_length(cls, width: int, height: int, focal_px: float) -> Self:
        """Place the principal point at the centre of the image."""
        return cls((width, height), focal_px, ((width - 1) / 2, (height - 1) / 2))

    def resize(self, size: tuple[int, int]) -> Self | None:
        """Return the intrinsics of the image resampled to `size`; None if the aspect ratio differs."""
        scale = size[0] / self.size[0]
        if abs(size[1] / self.size[1] / scale - 1) > _ASPECT_RATIO_TOLERANCE:
            return None
        column, row = ((coordinate + 0.5) * scale - 0.5 for coordinate in self.centre_px)
        return type(self)(size, self.focal_px * scale, (column, row))


DEPTH_SENSORS = {
    "kinect_v1": (Intrinsics.from_focal_length(320, 240, 285.6),),
    "kinect_v2": (Intrinsics.from_focal_length(512, 424, 365.0),),
    "azure_kinect": (Intrinsics.from_focal_length(640, 576, 504.0),),  # narrow mode, not undistorted
    "realsense_d435": (
        Intrinsics.from_focal_length(848, 480, 424.0),
        Intrinsics.from_focal_length(640, 480, 385.0),
    ),
    "oak_d": (Intrinsics.from_focal_length(1280, 800, 880.0),),
}
"""Typical intrinsics of each sensor's own depth image, not registered to colour, for each aspect ratio."""

# Azure Kinect is absent, because undistorting its image changes the focal length but not the size.
_SENSOR_BY_SIZE = {
    (512, 424): "kinect_v2",
    (848, 480): "realsense_d435",
    (424, 240): "realsense_d435",
    (1280, 800): "oak_d",
    (640, 400): "oak_d",
}


def infer_depth_sensor(size: tuple[int, int]) -> str | None:
    """Return the sensor that an image's (width, height) implies, if any. All 4:3 sizes are Kinect v1's."""
    return "kinect_v1" if 3 * size[0] == 4 * size[1] else _SENSOR_BY_SIZE.get(size)
