"""Execution of a role's script."""

import math
from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np

from perception.clock import to_seconds
from sim.people.pose import Pose
from sim.robot.state import RobotState
from sim.scenario.cast import HeadPose, Look, Role, Sit, Speak, Stand, Step, Touch, Turn, Wait, Walk
from sim.scenario.distributions import draw_position, draw_value
from sim.world.environment import ProcessGenerator, SimulationEnvironment
from sim.world.motion import InPlaceMotion, Motion, WalkMotion, compute_smoothstep
from sim.world.physics import create_collision_proxy
from sim.world.scene import Box

_GAZE_TARGET_HEIGHT_M = 1.4  # the robot's screen
_MAX_GAZE_YAW_RAD, _MAX_GAZE_PITCH_RAD = 1.2, 0.5
_HEAD_PITCH_FRACTION = 0.6  # of the gaze elevation; eye rotation supplies the remainder
_CROWN_TO_EYES_M = 0.11
_SEAT_HEIGHT_M = 0.45
_SITTING_HEIGHT_RATIO = 0.52  # sitting height divided by stature
_SWAY_FREQUENCY_RANGE_HZ = (0.1, 0.6)
_SYLLABLE_RATE_HZ = 4.0


def _is_concurrent(step: Step) -> bool:
    return isinstance(step, Look | Speak | Touch) and step.meanwhile


class Actor:
    """A scripted person.

    The callbacks `on_speech` and `on_touch` receive the start tick and the duration in seconds of each
    `speak` and `touch` step.
    """

    def __init__(
        self,
        name: str,
        role: Role,
        environment: SimulationEnvironment,
        rng: np.random.Generator,
        *,
        stature_m: float,
        get_robot_state: Callable[[], RobotState],
    ) -> None:
        self.name, self.role = name, role
        self.on_speech: Callable[[int, float], None] = lambda tick, duration_s: None
        self.on_touch: Callable[[int, float], None] = lambda tick, duration_s: None
        self._environment, self._rng = environment, rng
        self._stature_m, self._get_robot_state = stature_m, get_robot_state
        start = role.start
        pose = Pose(
            *draw_position(start.at, rng), draw_value(start.heading, rng), sitting=float(start.seated)
        )
        # Angular frequency and phase of the head's sway in yaw, pitch and roll.
        self._sway_oscillators = [
            (rng.uniform(*_SWAY_FREQUENCY_RANGE_HZ) * math.tau, rng.uniform(0, math.tau)) for _ in range(3)
        ]
        self._motion: Motion = InPlaceMotion(replace(pose, walked_m=rng.uniform(0, 2)))
        self._initial_head = self._target_head = self._draw_head_parameters(start.head)
        self._motion_start_s = self._look_start_s = self._look_duration_s = self._speech_end_s = 0.0

    def run_script(self) -> ProcessGenerator:
        script = self.role.script
        for index, step in enumerate(script):
            duration_s = self._start_step(step, script[index + 1 :])
            if not _is_concurrent(step):
                yield self._environment.wait_seconds(duration_s)

    def compute_pose(self) -> Pose:
        """Return the pose of the body and head at the current tick."""
        time_s = self._time_s
        body = self._motion.compute_pose(time_s - self._motion_start_s)
        gaze_weight, yaw, pitch, roll, smile, sway_sd = self._interpolate_head_parameters()
        gaze_yaw, gaze_pitch = self._compute_gaze_angles(body)
        sway_yaw, sway_pitch, sway_roll = (
            math.sqrt(2) * sway_sd * math.sin(frequency * time_s + phase)
            for frequency, phase in self._sway_oscillators
        )
        is_speaking = time_s < self._speech_end_s
        return replace(
            body,
            head_yaw_rad=max(-math.pi / 2, min(gaze_weight * gaze_yaw + yaw + sway_yaw, math.pi / 2)),
            head_pitch_rad=gaze_weight * gaze_pitch + pitch + sway_pitch,
            head_roll_rad=roll + sway_roll,
            smile=smile,
            mouth_open=0.5 * math.sin(math.pi * _SYLLABLE_RATE_HZ * time_s) ** 2 if is_speaking else 0.0,
        )

    def create_collision_proxy(self) -> Box:
        body = self._motion.compute_pose(self._time_s - self._motion_start_s)
        return create_collision_proxy(body.x_m, body.y_m, body.heading_rad, self._compute_height(body))

    @property
    def _time_s(self) -> float:
        return to_seconds(self._environment.tick)

    def _start_step(self, step: Step, remaining_steps: Sequence[Step]) -> float:
        """Start a script step, and return its duration in seconds."""
        rng, log_event, body = self._rng, self._environment.log_event, self._motion.compute_pose(math.inf)
        match step:
            case Walk():
                target_m, speed_m_s = draw_position(step.walk, rng), draw_value(step.speed, rng)
                next_step = next((other for other in remaining_steps if not _is_concurrent(other)), None)
                final_speed_m_s = speed_m_s if isinstance(next_step, Walk) else 0
                log_event(f"{self.name} walks to ({target_m[0]:.1f}, {target_m[1]:.1f})")
                return self._start_motion(
                    WalkMotion(body, target_m, cruise_speed_m_s=speed_m_s, final_speed_m_s=final_speed_m_s)
                )
            case Turn():
                reference_rad = self._compute_robot_bearing(body) if step.relative_to == "robot" else 0
                heading_rad = draw_value(step.turn, rng) + reference_rad
                log_event(f"{self.name} turns")
                return self._start_motion(
                    InPlaceMotion.from_target_heading(body, heading_rad, draw_value(step.over, rng))
                )
            case Sit():
                log_event(f"{self.name} sits down")
                return self._start_motion(InPlaceMotion(body, draw_value(step.sit, rng), sitting_change=1))
            case Stand():
                log_event(f"{self.name} stands up")
                return self._start_motion(InPlaceMotion(body, draw_value(step.stand, rng), sitting_change=-1))
            case Look():
                self._initial_head = self._interpolate_head_parameters()
                self._target_head = self._draw_head_parameters(step.look)
                self._look_start_s, self._look_duration_s = self._time_s, draw_value(step.over, rng)
                return self._look_duration_s
            case Speak():
                duration_s = draw_value(step.speak, rng)
                log_event(f"{self.name} speaks")
                self.on_speech(self._environment.tick, duration_s)
                self._speech_end_s = max(self._speech_end_s, self._time_s + duration_s)
                return duration_s
            case Touch():
                duration_s = draw_value(step.touch, rng)
                log_event(f"{self.name} reaches for the robot's skin")
                self.on_touch(self._environment.tick, duration_s)
                return duration_s
            case Wait():
                return draw_value(step.wait, rng)

    def _start_motion(self, motion: Motion) -> float:
        self._motion, self._motion_start_s = motion, self._time_s
        return motion.duration_s

    def _draw_head_parameters(self, head: HeadPose) -> list[float]:
        """Return the weight of gazing at the robot, followed by yaw, pitch, roll, smile and sway."""
        distributions = (head.yaw, head.pitch, head.roll, head.smile, head.sway)
        values = (draw_value(distribution, self._rng) for distribution in distributions)
        return [float(head.at == "robot"), *values]

    def _interpolate_head_parameters(self) -> list[float]:
        progress = compute_smoothstep(self._time_s - self._look_start_s, self._look_duration_s)
        return [
            initial + (target - initial) * progress
            for initial, target in zip(self._initial_head, self._target_head, strict=True)
        ]

    def _compute_robot_bearing(self, body: Pose) -> float:
        robot = self._get_robot_state()
        return math.atan2(robot.y_m - body.y_m, robot.x_m - body.x_m)

    def _compute_height(self, body: Pose) -> float:
        seated_height_m = _SEAT_HEIGHT_M + _SITTING_HEIGHT_RATIO * self._stature_m
        return self._stature_m + (seated_height_m - self._stature_m) * body.sitting

    def _compute_gaze_angles(self, body: Pose) -> tuple[float, float]:
        """Return the head yaw and pitch towards the robot. Yaw falls to 0 for a robot directly behind."""
        robot = self._get_robot_state()
        bearing = math.remainder(self._compute_robot_bearing(body) - body.heading_rad, math.tau)
        rise_m = _GAZE_TARGET_HEIGHT_M - (self._compute_height(body) - _CROWN_TO_EYES_M)
        range_m = math.hypot(robot.x_m - body.x_m, robot.y_m - body.y_m)
        pitch = _HEAD_PITCH_FRACTION * math.atan2(rise_m, range_m)
        yaw = math.copysign(min(abs(bearing), _MAX_GAZE_YAW_RAD, math.pi - abs(bearing)), bearing)
        return yaw, math.copysign(min(abs(pitch), _MAX_GAZE_PITCH_RAD), pitch)
