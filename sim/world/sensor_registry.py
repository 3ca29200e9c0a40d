"""The interface between an episode and its sensors, and the registry of its implementations.

Implementations are registered by import path and resolved on first use, so `sim.world` does not depend on
`sim.sensors`.
"""

import pkgutil
from collections.abc import Callable, Collection, Iterable, Iterator
from dataclasses import dataclass
from typing import Protocol

import numpy as np

from sim.people.population import Person
from sim.randomness import create_rng
from sim.robot.state import RobotState
from sim.scenario.camera import CameraSettings
from sim.scenario.microphone import Acoustics
from sim.scenario.sensors import Sensors
from sim.world.actor import Actor
from sim.world.physics import PhysicsWorld
from sim.world.scene import Box, Reading, Scene

STREAM_FACTORY_PATHS = {
    "face": "sim.sensors.rig:create_camera_streams",
    "body": "sim.sensors.rig:create_kinect_streams",
    "voice": "sim.sensors.rig:create_microphone_streams",
    "touch": "sim.sensors.rig:create_skin_streams",
}
"""The `StreamFactory` of each modality, in the order in which streams are read within a tick."""

SIGN_SENSOR_PATH = "sim.sensors.signs:SignCamera"
"""The `SignSensorFactory`."""


@dataclass(frozen=True)
class SensorStream:
    """A periodic source of readings for one track. `sensor` is the name that its readings carry."""

    sensor: str
    period_s: float
    read: Callable[[Scene], Reading]


@dataclass(frozen=True, eq=False)
class TrackContext:
    """The inputs from which one track's sensors are created at its onset."""

    sensors: Sensors
    actor: Actor
    person: Person
    room: Box
    """The interior of the room in which the person starts."""
    acoustics: Acoustics
    seed: int
    episode_key: tuple[int, ...]
    track: int

    def create_rng(self, purpose: str) -> np.random.Generator:
        return create_rng(self.seed, *self.episode_key, self.track, purpose)


type StreamFactory = Callable[[TrackContext], Iterable[SensorStream]]


class SignSensor(Protocol):
    def read_signs(self, tick: int, robot: RobotState) -> list[Reading]:
        """Return one reading per visible sign, the nearest last, or one reading with a failure reason."""


class SignSensorFactory(Protocol):
    def __call__(
        self, settings: CameraSettings, physics: PhysicsWorld, rng: np.random.Generator, *, lux: float
    ) -> SignSensor: ...


def create_sensor_streams(modalities: Collection[str], context: TrackContext) -> Iterator[SensorStream]:
    """Yield the streams that `modalities` require, in registry order."""
    for modality, import_path in STREAM_FACTORY_PATHS.items():
        if modality in modalities:
            create_streams: StreamFactory = pkgutil.resolve_name(import_path)
            yield from create_streams(context)


def create_sign_sensor(
    settings: CameraSettings, physics: PhysicsWorld, rng: np.random.Generator, *, lux: float
) -> SignSensor:
    """Create the registered sign sensor for one episode."""
    factory: SignSensorFactory = pkgutil.resolve_name(SIGN_SENSOR_PATH)
    return factory(settings, physics, rng, lux=lux)
