"""Waypoint following by odometry, with a stop for obstacles that the range sensors detect."""

import math
from collections.abc import Callable

import numpy as np

from perception.common.arrays import Floats
from sim.robot.pioneer import CONTROL_PERIOD_S, Pioneer
from sim.scenario.distributions import draw_position, draw_value
from sim.scenario.world import Robot, Waypoint
from sim.world.environment import ProcessGenerator, SimulationEnvironment

_MAX_ACCELERATION_M_S2 = 1.0  # half the tip-over limit of the base with its sensor stand
_MAX_ANGULAR_ACCELERATION_RAD_S2 = 4.0
_BRAKING_FRACTION = 0.85  # of the acceleration limits; the remainder is a margin for corrections
_FRONT_OFFSET_M = 0.255  # from the robot's centre to its front
_PATH_HALF_WIDTH_M = 0.27  # half the robot's width plus 8 cm of clearance
_CONTROL_STEPS_PER_SCAN = 4
_POSITION_TOLERANCE_M, _HEADING_TOLERANCE_RAD = 0.01, 0.01
_RESUME_DISTANCE_M = 0.1  # hysteresis: the free distance needed to leave an obstacle stop
_MAX_STEERING_ERROR_RAD = 0.15  # a larger heading error is corrected by turning in place
_LOOKAHEAD_M, _STEERING_GAIN_PER_S = 0.8, 3.0


def _compute_braking_speed(distance: float, max_acceleration: float) -> float:
    """Return the highest linear or angular speed from which discrete control stops within `distance`."""
    deceleration, distance = _BRAKING_FRACTION * max_acceleration, max(distance, 0)
    half_step = deceleration * CONTROL_PERIOD_S / 2
    return min(math.sqrt(2 * deceleration * distance + half_step**2) - half_step, distance / CONTROL_PERIOD_S)


def _clip_magnitude(value: float, limit: float) -> float:
    return max(-limit, min(value, limit))


class WaypointFollower:
    """Drives the base along the route in `settings`.

    `scan_obstacles` returns echo points (n, 2) in the robot frame. `on_progress` is called with None at the
    start and after each control step, and with a waypoint's name on arrival at a named waypoint.
    """

    def __init__(
        self,
        settings: Robot,
        base: Pioneer,
        environment: SimulationEnvironment,
        rng: np.random.Generator,
        *,
        scan_obstacles: Callable[[], Floats],
        on_progress: Callable[[str | None], None],
    ) -> None:
        self._settings, self._base, self._environment, self._rng = settings, base, environment, rng
        self._scan_obstacles, self._on_progress = scan_obstacles, on_progress
        base.reset_pose(*draw_position(settings.at, rng), draw_value(settings.heading, rng))
        self._cruise_speed_m_s = draw_value(settings.speed, rng)
        self._speed_m_s = self._turn_rad_s = 0.0

    def follow_route(self) -> ProcessGenerator:
        self._on_progress(None)
        for _ in range(self._settings.laps):
            for waypoint in self._settings.route:
                yield from self._visit_waypoint(waypoint)

    def _visit_waypoint(self, waypoint: Waypoint) -> ProcessGenerator:
        target_x, target_y = draw_position(waypoint.to, self._rng)
        x, y, heading = self._base.odometry
        if math.hypot(target_x - x, target_y - y) > 5 * _POSITION_TOLERANCE_M:
            course_rad = math.atan2(target_y - y, target_x - x)
            if abs(math.remainder(course_rad - heading, math.tau)) > _MAX_STEERING_ERROR_RAD:
                yield from self._turn_to_heading(course_rad)
            yield from self._drive_to_position(target_x, target_y, course_rad)
        if waypoint.heading is not None:
            yield from self._turn_to_heading(draw_value(waypoint.heading, self._rng))
        yield from self._stop_base()
        if waypoint.name:
            self._environment.log_event(f"robot arrives at {waypoint.name}")
            self._on_progress(waypoint.name)
        yield self._environment.wait_seconds(draw_value(waypoint.wait, self._rng))

    def _turn_to_heading(self, heading_rad: float) -> ProcessGenerator:
        while True:
            error_rad = math.remainder(heading_rad - self._base.odometry[2], math.tau)
            if abs(error_rad) <= _HEADING_TOLERANCE_RAD:
                return
            braking_rad_s = _compute_braking_speed(abs(error_rad), _MAX_ANGULAR_ACCELERATION_RAD_S2)
            turn_rad_s = math.copysign(min(self._settings.turn_rate, braking_rad_s), error_rad)
            yield from self._run_control_step(0, turn_rad_s)

    def _drive_to_position(self, target_x: float, target_y: float, course_rad: float) -> ProcessGenerator:
        cos, sin = math.cos(course_rad), math.sin(course_rad)
        step_count, is_blocked, obstacle_to_target_m = 0, False, -math.inf
        while True:
            x, y, heading = self._base.odometry
            remaining_m = (target_x - x) * cos + (target_y - y) * sin
            cross_track_m = (target_y - y) * cos - (target_x - x) * sin
            if remaining_m < _POSITION_TOLERANCE_M:
                return
            if step_count % _CONTROL_STEPS_PER_SCAN == 0:
                obstacle_to_target_m = remaining_m - self._measure_clearance()
            free_m = remaining_m
            if obstacle_to_target_m > -5 * _POSITION_TOLERANCE_M:  # ignore obstacles beyond the target
                free_m = remaining_m - obstacle_to_target_m - self._settings.keep_clear
            if is_blocked != (free_m < (_RESUME_DISTANCE_M if is_blocked else _POSITION_TOLERANCE_M)):
                is_blocked = not is_blocked
                self._environment.log_event(
                    "robot stops: something is in its way" if is_blocked else "robot moves on"
                )
            if is_blocked:
                yield from self._run_control_step(0, 0)
            else:
                braking_m_s = _compute_braking_speed(min(free_m, remaining_m), _MAX_ACCELERATION_M_S2)
                target_heading = course_rad + math.atan2(cross_track_m, _LOOKAHEAD_M)
                turn_rad_s = _STEERING_GAIN_PER_S * math.remainder(target_heading - heading, math.tau)
                yield from self._run_control_step(min(self._cruise_speed_m_s, braking_m_s), turn_rad_s)
            step_count += 1

    def _measure_clearance(self) -> float:
        """Return the distance from the robot's front to the nearest echo in its path, or `inf`."""
        forward_m, lateral_m = self._scan_obstacles().T
        is_in_path = (forward_m > 0) & (abs(lateral_m) < _PATH_HALF_WIDTH_M)
        return float(forward_m[is_in_path].min(initial=math.inf)) - _FRONT_OFFSET_M

    def _stop_base(self) -> ProcessGenerator:
        while self._speed_m_s or self._turn_rad_s:
            yield from self._run_control_step(0, 0)
        yield from self._run_control_step(0, 0)

    def _run_control_step(self, speed_m_s: float, turn_rad_s: float) -> ProcessGenerator:
        """Move the velocity command towards the target within the acceleration limits, and apply it."""
        self._speed_m_s += _clip_magnitude(
            speed_m_s - self._speed_m_s, _MAX_ACCELERATION_M_S2 * CONTROL_PERIOD_S
        )
        self._turn_rad_s += _clip_magnitude(
            turn_rad_s - self._turn_rad_s, _MAX_ANGULAR_ACCELERATION_RAD_S2 * CONTROL_PERIOD_S
        )
        yield self._environment.wait_seconds(CONTROL_PERIOD_S)
        self._base.apply_velocity(self._speed_m_s, self._turn_rad_s)
        self._on_progress(None)
