import math

import numpy as np
import pytest

from perception.codes import read_codes
from sim.robot.state import RobotState
from sim.scenario.building import Building
from sim.scenario.camera import CameraSettings
from sim.sensors.signs import SignCamera
from sim.world.floor_plan import build_floor_plan
from sim.world.physics import PhysicsWorld, create_collision_proxy

SIGN_TEXT = "Läbor 7 <b>"


def create_physics(**posters):
    """Create a world with posters on a wall at x = 0, facing west."""
    defaults = {"at": [0, 0], "facing": "180 deg", "height": 1.45}
    posters = {name: defaults | poster for name, poster in posters.items()}
    rooms = {"hall": {"x": [-12, 0.05], "y": [-6, 6], "sign": {"posted": False}}}
    building = Building.model_validate({"rooms": rooms, "posters": posters})
    return PhysicsWorld(build_floor_plan(building), person_count=1)


@pytest.fixture(scope="module")
def physics():
    return create_physics(notice={"text": SIGN_TEXT})


def read_signs(physics, *, range_m=1.8, angle_deg=0, turn_rad_s=0, lux=400, proxies=(), **settings):
    angle_rad = math.radians(angle_deg)
    x_m, y_m = -range_m * math.cos(angle_rad), -range_m * math.sin(angle_rad)
    physics.set_person_proxies(proxies)
    camera = SignCamera(CameraSettings(**settings), physics, np.random.default_rng(0), lux=lux)
    return camera.read_signs(0, RobotState(x_m, y_m, angle_rad, turn_rad_s=turn_rad_s))


def decode_readings(readings):
    photos = [reading.observation for reading in readings if reading.observation]
    return [text for photo in photos for text in read_codes(photo.pixels)]


def test_near_sign_is_decoded_from_an_roi_at_the_camera_pixel_pitch(physics):
    (reading,) = read_signs(physics)
    focal_px = 1328 / 2 / math.tan(math.radians(85 / 2))
    assert reading.observation.pixels.shape == pytest.approx([0.2 * focal_px / 1.8] * 2, abs=3)
    assert (reading.sensor, reading.track, decode_readings([reading])) == ("signs", -1, [SIGN_TEXT])


@pytest.mark.parametrize(
    "conditions",
    [
        {"range_m": 4.5},
        {"angle_deg": 68},
        {"turn_rad_s": 1.5},
        {"lux": 0.1},
        {"proxies": [create_collision_proxy(-0.3, 0.19, 0, 1.8)]},
    ],
    ids=["range", "angle", "motion blur", "low light", "partial occlusion"],
)
def test_degraded_sign_is_imaged_but_not_decoded(physics, conditions):
    readings = read_signs(physics, **conditions)
    assert readings[0].observation is not None
    assert decode_readings(readings) == []


def test_narrower_field_of_view_extends_the_decoding_range(physics):
    assert decode_readings(read_signs(physics, range_m=4.5, fov="45 deg")) == [SIGN_TEXT]


@pytest.mark.parametrize(
    ("conditions", "expected_reason"),
    [
        ({"range_m": 9}, "sign too far or too oblique"),
        ({"angle_deg": 180}, "no sign in view"),
        ({"proxies": [create_collision_proxy(-1, 0, 0, 1.8)]}, "no sign in view"),
    ],
)
def test_failed_acquisition_has_a_reason(physics, conditions, expected_reason):
    readings = read_signs(physics, **conditions)
    assert [(reading.observation, reading.why) for reading in readings] == [(None, expected_reason)]


def test_readings_are_ordered_by_decreasing_range():
    physics = create_physics(a={"text": "near"}, b={"text": "far", "at": [0, 0.8]})
    assert decode_readings(read_signs(physics)) == ["far", "near"]
