import math

import numpy as np
import pytest

from sim.robot.pioneer import CONTROL_PERIOD_S, Pioneer
from sim.scenario.building import Building
from sim.world.floor_plan import build_floor_plan
from sim.world.physics import PhysicsWorld


def create_pioneer():
    building = Building.model_validate({"rooms": {"hall": {"x": [-2, 6], "y": [-4, 4]}}})
    return Pioneer(PhysicsWorld(build_floor_plan(building), person_count=0).client)


@pytest.fixture(scope="module")
def pioneer():
    return create_pioneer()


def drive_base(pioneer, speed_m_s, turn_rad_s, duration_s):
    """Return the true poses (steps, 3). The velocity command ramps up during the first second."""
    pioneer.reset_pose(0, 0, 0)
    poses = []
    for step in range(round(duration_s / CONTROL_PERIOD_S)):
        ramp = min(step * CONTROL_PERIOD_S, 1)
        pioneer.apply_velocity(ramp * speed_m_s, ramp * turn_rad_s)
        poses.append((pioneer.state.x_m, pioneer.state.y_m, pioneer.state.heading_rad))
    return np.array(poses)


def test_turning_radius_is_speed_divided_by_turn_rate(pioneer):
    poses = drive_base(pioneer, 0.3, 0.5, 1.5 + math.tau / 0.5)
    radii_m = np.hypot(poses[:, 0], poses[:, 1] - 0.6)
    assert radii_m == pytest.approx(0.6, abs=0.01)
    assert poses[-1, 2] > math.tau


def test_caster_causes_no_drift_over_four_metres(pioneer):
    x, y, heading = drive_base(pioneer, 0.5, 0, 8.5)[-1]
    assert x == pytest.approx(4, abs=0.03)
    assert abs(y) < 0.002
    assert abs(heading) < 0.001


def test_odometry_matches_ground_truth_and_is_quantised_to_encoder_counts(pioneer):
    true_pose = drive_base(pioneer, 0.5, 0, 4)[-1]
    assert pioneer.odometry == pytest.approx(true_pose, abs=0.01)
    half_counts = pioneer.odometry[0] / (math.pi * 0.195 / 500 / 2)
    assert half_counts == pytest.approx(round(half_counts), abs=0.01)


def test_motor_torque_limits_acceleration(pioneer):
    pioneer.reset_pose(0, 0, 0)
    pioneer.apply_velocity(1.6, 0)
    force_n, mass_kg = 2 * 4 / 0.0975, 16
    assert 0 < pioneer.state.speed_m_s < force_n / mass_kg * CONTROL_PERIOD_S


def test_wall_stops_the_base_and_wheel_slip_corrupts_odometry(pioneer):
    x, _, _ = drive_base(pioneer, 0.6, 0, 14)[-1]
    assert x == pytest.approx(6 - 0.05 - 0.255, abs=0.03)
    assert pioneer.odometry[0] > x + 1


def test_trajectory_after_reset_is_independent_of_previous_motion(pioneer):
    drive_base(pioneer, 1.2, 0.05, 7)
    assert np.array_equal(drive_base(pioneer, 0.4, -0.3, 3), drive_base(create_pioneer(), 0.4, -0.3, 3))
