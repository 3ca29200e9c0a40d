"""Motion primitives of a person, each a function from elapsed time to a pose."""

import math
from dataclasses import dataclass, replace
from typing import Self

from sim.people.pose import Pose

_RAMP_S = 0.5  # time to accelerate, stop or change direction: about one step
_SEAT_OFFSET_M = 0.3  # from the feet back to the centre of the seat


def compute_smoothstep(elapsed_s: float, duration_s: float) -> float:
    """Return the smoothstep progress in [0, 1]; 1 if `duration_s` is 0."""
    fraction = min(elapsed_s / duration_s, 1.0) if duration_s > 0 else 1.0
    return fraction * fraction * (3 - 2 * fraction)


def _compute_shortest_turn(pose: Pose, heading_rad: float) -> float:
    return math.remainder(heading_rad - pose.heading_rad, math.tau)


@dataclass(frozen=True)
class InPlaceMotion:
    """A change of heading or posture without walking. The defaults hold `start` constant."""

    start: Pose
    duration_s: float = 0.0
    turn_rad: float = 0.0
    sitting_change: float = 0.0
    """1 to sit down, -1 to stand up."""

    @classmethod
    def from_target_heading(cls, start: Pose, heading_rad: float, duration_s: float) -> Self:
        return cls(start, duration_s, turn_rad=_compute_shortest_turn(start, heading_rad))

    def compute_pose(self, elapsed_s: float) -> Pose:
        start, progress = self.start, compute_smoothstep(elapsed_s, self.duration_s)
        backward_m = _SEAT_OFFSET_M * self.sitting_change * progress
        return replace(
            start,
            x_m=start.x_m - backward_m * math.cos(start.heading_rad),
            y_m=start.y_m - backward_m * math.sin(start.heading_rad),
            heading_rad=start.heading_rad + self.turn_rad * progress,
            sitting=start.sitting + self.sitting_change * progress,
            speed_m_s=0.0,
        )


class WalkMotion:
    """A straight walk with a trapezoidal speed profile: initial, cruise and final speed."""

    def __init__(
        self, start: Pose, target_m: tuple[float, float], *, cruise_speed_m_s: float, final_speed_m_s: float
    ) -> None:
        self._start, self._cruise_speed_m_s, self._final_speed_m_s = start, cruise_speed_m_s, final_speed_m_s
        length_m = math.dist((start.x_m, start.y_m), target_m)
        bearing_rad = math.atan2(target_m[1] - start.y_m, target_m[0] - start.x_m)
        self._course_rad = bearing_rad if length_m else start.heading_rad
        ramp_speed_sum_m_s = (
            start.speed_m_s + final_speed_m_s
        ) / 2 + cruise_speed_m_s  # of both ramps' means
        self._ramp_s = min(_RAMP_S, length_m / ramp_speed_sum_m_s)
        self.duration_s = 2 * self._ramp_s + (length_m - self._ramp_s * ramp_speed_sum_m_s) / cruise_speed_m_s

    def compute_pose(self, elapsed_s: float) -> Pose:
        start, ramp_s, elapsed_s = self._start, self._ramp_s, min(elapsed_s, self.duration_s)
        if ramp_s == 0:
            return replace(start, speed_m_s=self._final_speed_m_s)
        accelerating_s, decelerating_s = (
            min(elapsed_s, ramp_s),
            max(elapsed_s - (self.duration_s - ramp_s), 0),
        )
        acceleration = (self._cruise_speed_m_s - start.speed_m_s) / ramp_s
        deceleration = (self._cruise_speed_m_s - self._final_speed_m_s) / ramp_s
        distance_m = (
            self._cruise_speed_m_s * elapsed_s
            - acceleration * accelerating_s * (ramp_s - accelerating_s / 2)
            - deceleration * decelerating_s**2 / 2
        )
        turn_progress = compute_smoothstep(elapsed_s, min(_RAMP_S, self.duration_s))
        return replace(
            start,
            x_m=start.x_m + distance_m * math.cos(self._course_rad),
            y_m=start.y_m + distance_m * math.sin(self._course_rad),
            heading_rad=start.heading_rad + _compute_shortest_turn(start, self._course_rad) * turn_progress,
            walked_m=start.walked_m + distance_m,
            speed_m_s=max(
                start.speed_m_s + acceleration * accelerating_s - deceleration * decelerating_s, 0.0
            ),
        )


type Motion = InPlaceMotion | WalkMotion
