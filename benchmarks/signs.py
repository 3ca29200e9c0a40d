"""Decode rate of a 20 cm door sign with the default camera: `python -m benchmarks.signs`."""

import math

import numpy as np

from perception.codes import format_room_code, read_codes
from perception.observations import Photo
from sim.randomness import create_rng
from sim.robot.state import RobotState
from sim.scenario.building import Building
from sim.scenario.camera import CameraSettings
from sim.sensors.signs import SignCamera
from sim.world.floor_plan import build_floor_plan
from sim.world.physics import PhysicsWorld

FRAME_COUNT = 40
DEFAULT_CONDITIONS = {"range_m": 1.8, "angle_deg": 0.0, "turn_deg_s": 0.0, "lux": 400.0}
SWEPT_VALUES = {
    "range_m": (1, 2, 2.5, 3, 3.5),
    "angle_deg": (20, 40, 50, 60, 70),
    "turn_deg_s": (5, 10, 20, 40, 80),
    "lux": (100, 10, 3, 1, 0.3),
}


def measure_decode_rate(
    physics: PhysicsWorld, *, range_m: float, angle_deg: float, turn_deg_s: float, lux: float
) -> float:
    """Return the fraction of frames, from randomly perturbed poses, in which the sign is decoded."""
    rng = create_rng("signs benchmark")
    camera = SignCamera(CameraSettings(), physics, rng, lux=lux)
    sign_x_m, sign_y_m, _ = physics.floor_plan.signs[0].centre_m
    decoded = []
    for _ in range(FRAME_COUNT):
        distance_m = range_m * rng.uniform(0.97, 1.03)
        bearing_rad = math.radians(90 + angle_deg + rng.uniform(-3, 3))
        x_m, y_m = (
            sign_x_m - distance_m * math.cos(bearing_rad),
            sign_y_m - distance_m * math.sin(bearing_rad),
        )
        robot = RobotState(
            x_m, y_m, bearing_rad + rng.uniform(-0.1, 0.1), turn_rad_s=math.radians(turn_deg_s)
        )
        photo = camera.read_signs(0, robot)[0].observation
        decoded.append(
            isinstance(photo, Photo) and read_codes(photo.pixels) == [format_room_code("robotics")]
        )
    return float(np.mean(decoded))


def main() -> None:
    building = Building.model_validate({"rooms": {"robotics": {"x": [-5, 5], "y": [0, 5]}}})
    physics = PhysicsWorld(build_floor_plan(building), person_count=0)
    print(f"Decode rate over {FRAME_COUNT} frames; default conditions: {DEFAULT_CONDITIONS}")
    for name, values in SWEPT_VALUES.items():
        rates = {
            value: measure_decode_rate(physics, **DEFAULT_CONDITIONS | {name: value}) for value in values
        }
        print(f"{name:>12}", *(f"{value:g}: {rate:.0%}" for value, rate in rates.items()), sep="   ")


if __name__ == "__main__":
    main()
