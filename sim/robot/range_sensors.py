"""The laser scanner and the sonar ring, used for obstacle detection."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from perception.common.arrays import Floats
from sim.robot.state import RobotState

type RayCaster = Callable[[Floats, Floats], Floats]
"""Maps ray starts (n, 3) and ends (n, 3) to hit fractions (n,), which are 1 for a miss."""


@dataclass(frozen=True, eq=False)
class RangeSensor:
    """A fan of horizontal beams."""

    bearings_rad: Floats
    ray_offsets_rad: tuple[float, ...]
    """Angles of a beam's rays from its axis. The nearest hit gives the beam's range."""
    height_m: float
    mount_radius_m: float
    """Distance from the robot's centre to the origin of each beam."""
    range_limits_m: tuple[float, float]
    noise_sd_m: float

    def measure_ranges(self, cast_rays: RayCaster, robot: RobotState, rng: np.random.Generator) -> Floats:
        """Return one range in metres per bearing: at least the minimum range, and `inf` for no echo."""
        angles_rad = robot.heading_rad + np.add.outer(self.bearings_rad, self.ray_offsets_rad).ravel()
        directions = np.column_stack([np.cos(angles_rad), np.sin(angles_rad), np.zeros_like(angles_rad)])
        starts_m = (robot.x_m, robot.y_m, self.height_m) + self.mount_radius_m * directions
        min_range_m, max_range_m = self.range_limits_m
        hit_fractions = cast_rays(starts_m, starts_m + max_range_m * directions)
        hit_fractions = hit_fractions.reshape(-1, len(self.ray_offsets_rad)).min(axis=1)
        ranges_m = hit_fractions * max_range_m + rng.normal(0, self.noise_sd_m, len(hit_fractions))
        return np.where(hit_fractions < 1, np.maximum(ranges_m, min_range_m), np.inf)

    def compute_echo_points(self, ranges_m: Floats) -> Floats:
        """Convert the finite ranges to points (n, 2) in the robot frame: x forward, y left."""
        has_echo = np.isfinite(ranges_m)
        bearings_rad, distances_m = self.bearings_rad[has_echo], ranges_m[has_echo] + self.mount_radius_m
        # The bearing within a beam is unknown, so assume the worst case if the beam includes bearing 0.
        bearings_rad = np.where(abs(bearings_rad) <= max(self.ray_offsets_rad), 0, bearings_rad)
        return np.column_stack([distances_m * np.cos(bearings_rad), distances_m * np.sin(bearings_rad)])


LASER = RangeSensor(
    bearings_rad=np.radians(np.linspace(-90, 90, 361)),
    ray_offsets_rad=(0.0,),
    height_m=0.32,
    mount_radius_m=0.0,
    range_limits_m=(0.0, 8.0),
    noise_sd_m=0.005,
)
"""A SICK LMS-200: 180° in steps of 0.5°."""

_SONAR_BEARINGS_DEG = np.array([10, 30, 50, 90, 90, 130, 150, 170])
SONARS = RangeSensor(
    bearings_rad=np.radians([*-_SONAR_BEARINGS_DEG[::-1], *_SONAR_BEARINGS_DEG]),
    ray_offsets_rad=(-0.2, 0.0, 0.2),
    height_m=0.18,
    mount_radius_m=0.17,
    range_limits_m=(0.15, 5.0),
    noise_sd_m=0.01,
)
"""The Pioneer's ring of 16 sonars, which detect obstacles below the laser's plane."""
