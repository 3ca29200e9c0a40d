"""The input and output of a sensor: a snapshot of the world, and a reading."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from perception.common.arrays import Bools, Floats
from perception.observations import Observation
from sim.people.pose import Pose
from sim.robot.state import RobotState

if TYPE_CHECKING:
    from sim.people.human_model import HumanModel

NO_TRACK = -1
"""The track of a reading that belongs to no person."""


@dataclass(frozen=True)
class Box:
    """A cuboid rotated about the vertical axis. `colour` is RGB in [0, 1]."""

    centre_m: tuple[float, float, float]
    size_m: tuple[float, float, float]
    heading_rad: float = 0.0
    colour: tuple[float, float, float] = (0.8, 0.8, 0.8)


@dataclass(frozen=True)
class Light:
    """Illumination, of which `directional_fraction` comes from (azimuth, elevation); the rest is ambient."""

    lux: float = 400.0
    azimuth_rad: float = 0.0
    elevation_rad: float = 0.8
    directional_fraction: float = 0.4


def _report_no_occlusion(origin_m: Floats, points_m: Floats) -> Bools:
    return np.zeros(len(points_m), dtype=bool)


@dataclass(frozen=True, eq=False)
class Scene:
    """A snapshot of one tracked person, the robot and their surroundings."""

    tick: int
    track: int
    human_model: HumanModel
    pose: Pose
    robot: RobotState = RobotState()
    light: Light = Light()
    boxes: tuple[Box, ...] = ()
    """Occluders and background: walls, furniture and the collision proxies of other people."""
    check_occlusion: Callable[[Floats, Floats], Bools] = _report_no_occlusion
    """Maps an origin (3,) and points (n, 3) to whether each line of sight is blocked."""


@dataclass(frozen=True, eq=False)
class Reading:
    """One sample of a sensor.

    Attributes
    ----------
    sensor : {"signs", "camera", "skeleton", "depth", "microphone", "skin"}
        Name of the sensor stream.
    tick : int
        Capture time.
    track : int
        Index of the sensed role, or -1 for signs.
    observation : Observation or None
        The raw data, or None if acquisition failed.
    why : str
        Human-readable failure reason; empty if there is an observation.
    """

    sensor: str
    tick: int
    track: int
    observation: Observation | None
    why: str = ""
