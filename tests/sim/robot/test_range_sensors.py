import math

import numpy as np
import pytest

from sim.robot.pioneer import Pioneer
from sim.robot.range_sensors import LASER, SONARS
from sim.robot.state import RobotState
from sim.scenario.building import Building
from sim.world.floor_plan import build_floor_plan
from sim.world.physics import PhysicsWorld, create_collision_proxy

FACING_NORTH = RobotState(heading_rad=math.pi / 2)


@pytest.fixture(scope="module")
def physics():
    """Walls 2 m to the north and 1 m to the west; the other two are out of range."""
    building = Building.model_validate({"rooms": {"hall": {"x": [-1.05, 30], "y": [-30, 2.05]}}})
    physics = PhysicsWorld(build_floor_plan(building), person_count=1)
    Pioneer(physics.client)  # the robot's body must not block its rays
    return physics


def measure_ranges(sensor, physics, proxies=()):
    physics.set_person_proxies(proxies)
    return sensor.measure_ranges(physics.cast_rays, FACING_NORTH, np.random.default_rng(0))


def test_laser_scans_from_right_to_left_in_half_degree_steps(physics):
    ranges_m = measure_ranges(LASER, physics)
    assert len(ranges_m) == 361
    assert ranges_m[[0, 90, 180, 360]] == pytest.approx([math.inf, 2 * math.sqrt(2), 2, 1], abs=0.02)


def test_echo_points_lie_on_the_walls(physics):
    forward_m, left_m = LASER.compute_echo_points(measure_ranges(LASER, physics)).T
    assert np.maximum(forward_m - 2, left_m - 1) == pytest.approx(0, abs=0.02)


def test_sonar_ring_has_16_beams_and_no_echo_beyond_maximum_range(physics):
    bearings_deg = np.degrees(SONARS.bearings_rad).round().tolist()
    assert sorted(map(abs, bearings_deg))[::2] == [10, 30, 50, 90, 90, 130, 150, 170]
    ranges_m = dict(zip(bearings_deg, measure_ranges(SONARS, physics), strict=True))
    expected = [2 - 0.17, 1 - 0.17, math.inf]
    assert [ranges_m[10], ranges_m[90], ranges_m[-90]] == pytest.approx(expected, abs=0.03)


def test_sonar_range_is_clipped_at_15_cm(physics):
    assert measure_ranges(SONARS, physics, [create_collision_proxy(0.35, 0, 0, 1.7)]).min() == 0.15
