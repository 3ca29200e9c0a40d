import math

import numpy as np

from sim.robot.state import RobotState
from sim.world.pinhole import PinholeCamera, Roi


def create_pinhole(robot):
    return PinholeCamera.from_mount(robot, height_m=1, tilt_rad=0, fov_rad=math.pi / 2, columns=80, rows=60)


def test_projection_has_x_right_and_y_down():
    pinhole = create_pinhole(RobotState(1, 1, math.pi / 2))
    np.testing.assert_allclose(pinhole.project_points(np.array([0.0, 3, 1.5])), (39.5 - 20, 29.5 - 10, 2))
    points_m = np.array([(1.0, 3, 1), (1, -3, 1), (4, 3, 1)])
    assert pinhole.contains_points(points_m).tolist() == [True, False, False]


def test_roi_is_clipped_to_the_image_and_none_if_empty():
    pinhole = create_pinhole(RobotState())
    assert pinhole.compute_roi(np.array([(2.0, 2, 1)]), margin_m=0.5) == Roi(0, 19, 11, 22)
    assert pinhole.compute_roi(np.array([(-2.0, 0, 1)]), margin_m=0.5) is None
