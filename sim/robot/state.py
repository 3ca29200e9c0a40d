"""The planar state of the mobile base."""

import math
from dataclasses import dataclass, replace
from typing import Self


@dataclass(frozen=True)
class RobotState:
    """Ground-truth pose in the world frame, with linear and angular velocity."""

    x_m: float = 0.0
    y_m: float = 0.0
    heading_rad: float = 0.0
    speed_m_s: float = 0.0
    turn_rad_s: float = 0.0

    def extrapolate_pose(self, duration_s: float) -> Self:
        """Return the state after one Euler step of `duration_s` at constant velocity."""
        return replace(
            self,
            x_m=self.x_m + self.speed_m_s * duration_s * math.cos(self.heading_rad),
            y_m=self.y_m + self.speed_m_s * duration_s * math.sin(self.heading_rad),
            heading_rad=self.heading_rad + self.turn_rad_s * duration_s,
        )
