from dataclasses import replace

import numpy as np
import pytest

from perception.observations import Depth


@pytest.fixture
def joints_m():
    """Return an upright skeleton 3 m from the sensor, with its feet 0.9 m below the optical axis."""
    arm = np.array([(-0.2, 1.35), (-0.2, 1.05), (-0.2, 0.8), (-0.2, 0.7)])
    leg = np.array([(-0.1, 0.9), (-0.1, 0.5), (-0.1, 0.1), (-0.1, 0)])
    xy_m = np.vstack([(0, 1), (0, 1.1), (0, 1.5), (0, 1.7), arm, arm * (-1, 1), leg, leg * (-1, 1)])
    return np.column_stack([xy_m - (0, 0.9), np.full(20, 3.0)])


@pytest.fixture
def planar_depth(joints_m):
    """Return the depth image of a 0.5 m by 1.8 m rectangle at the skeleton's position, at 1 px per cm."""
    depth_m = np.zeros((240, 320))
    depth_m[30:210, 135:185] = 3.0
    return Depth(depth_m, 300.0, (159.5, 119.5), joints_m)


@pytest.fixture(params=[(0, 0, 0), (9, 0, 0), (0, 0, -3), (0, 0, -6), (np.nan,) * 3])
def depth_without_body(request, planar_depth):
    """Return an empty depth image, or one whose skeleton is displaced from the surface."""
    offset_m = request.param
    depth_m = planar_depth.depth_m * any(offset_m)
    return replace(planar_depth, depth_m=depth_m, joints_m=planar_depth.joints_m + offset_m)


@pytest.fixture
def rotate_joints():
    """Return a function that rotates joints about the vertical axis through HipCenter."""

    def rotate_about_hip(joints_m, angle_rad):
        cos, sin = np.cos(angle_rad), np.sin(angle_rad)
        return (joints_m - joints_m[0]) @ np.array([[cos, 0, sin], [0, 1, 0], [-sin, 0, cos]]) + joints_m[0]

    return rotate_about_hip
