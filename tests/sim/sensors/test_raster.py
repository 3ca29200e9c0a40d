import math
from dataclasses import replace

import numpy as np
import pytest
from scipy.spatial.transform import Rotation

from sim.people.human_model import HumanModel
from sim.people.population import draw_person
from sim.people.pose import Pose
from sim.robot.state import RobotState
from sim.scenario.population import PopulationSettings
from sim.sensors.raster import render_colour, render_depth
from sim.world.pinhole import PinholeCamera, Roi
from sim.world.scene import Box, Light, Scene

HUMAN_MODEL = HumanModel(draw_person(0, 2, PopulationSettings()), np.random.default_rng(0))
SCENE = Scene(0, 0, HUMAN_MODEL, Pose(2.5, 0, math.pi))
EMPTY_SCENE = replace(SCENE, pose=Pose(-5, 0, 0))  # the person is behind the camera


def create_pinhole(heading_rad=0.0, tilt_rad=0.0, columns=80):
    robot, resolution = RobotState(heading_rad=heading_rad), {"columns": columns, "rows": columns * 3 // 4}
    return PinholeCamera.from_mount(robot, height_m=1, tilt_rad=tilt_rad, fov_rad=math.pi / 2, **resolution)


def compute_ray_directions(pinhole):
    """Return each pixel's direction in the world frame, scaled to a depth of 1."""
    columns, rows = np.meshgrid(np.arange(pinhole.columns), np.arange(pinhole.rows))
    x = (columns - (pinhole.columns - 1) / 2) / pinhole.focal_px
    y = (rows - (pinhole.rows - 1) / 2) / pinhole.focal_px
    return np.dstack([x, y, np.ones_like(x)]) @ pinhole.axes


def test_box_depth_matches_the_slab_method_for_boxes_extending_behind_the_camera():
    boxes = (Box((0, 1.5, 1.2), (9, 0.1, 2.4)), Box((2, -0.3, 0.4), (0.8, 1.4, 0.8), 0.6))
    pinhole = create_pinhole(heading_rad=0.2, tilt_rad=-0.2)
    directions = compute_ray_directions(pinhole)
    expected = np.where(directions[..., 2] < 0, -1 / directions[..., 2], np.inf)
    for box in boxes:
        rotation = Rotation.from_euler("z", box.heading_rad).as_matrix()
        origin, half_size = (pinhole.origin_m - box.centre_m) @ rotation, np.divide(box.size_m, 2)
        crossings = [(sign * half_size - origin) / (directions @ rotation) for sign in (-1, 1)]
        entry_depth, exit_depth = (
            np.min(crossings, axis=0).max(axis=-1),
            np.max(crossings, axis=0).min(axis=-1),
        )
        is_hit = (entry_depth > 0) & (entry_depth <= exit_depth)
        expected = np.where(is_hit, np.minimum(expected, entry_depth), expected)
    actual = render_depth(replace(EMPTY_SCENE, boxes=boxes), pinhole, pinhole.full_roi)
    np.testing.assert_allclose(actual, np.nan_to_num(expected, posinf=0), rtol=1e-3)


def test_mesh_depth_matches_brute_force_ray_casting():
    pinhole, roi = create_pinhole(columns=120), Roi(54, 26, 12, 20)
    vertices, triangles = HUMAN_MODEL.build_coarse_mesh(SCENE.pose)
    a, b, c = (vertices - pinhole.origin_m)[triangles.T]
    directions = compute_ray_directions(pinhole)[26:46, 54:66].reshape(-1, 3)
    is_hit = np.all([directions @ np.cross(q, p).T > 0 for p, q in ((a, b), (b, c), (c, a))], axis=0)
    normals = np.cross(b - a, c - a)
    depths = np.divide(
        (a * normals).sum(axis=1), directions @ normals.T, where=is_hit, out=np.full(is_hit.shape, 99.0)
    )
    expected, actual = depths.min(axis=1), render_depth(SCENE, pinhole, roi).ravel()
    assert (expected < 3).sum() > 80
    np.testing.assert_array_equal((actual > 0) & (actual < 3), expected < 3)
    np.testing.assert_allclose(actual[expected < 3], expected[expected < 3], atol=1e-3)


def test_roi_render_equals_the_crop_of_the_full_image():
    pinhole = create_pinhole(columns=400)
    roi_image = render_colour(SCENE, pinhole, Roi(170, 70, 50, 60))
    full_image = render_colour(SCENE, pinhole, pinhole.full_roi)
    assert roi_image.std() > 0.05
    assert abs(roi_image - full_image[70:130, 170:220]).mean() < 1e-4


@pytest.mark.parametrize(("box_x_m", "expected_depth_m"), [(1.5, 1.45), (4, 2.38)])
def test_box_occludes_the_person_only_if_it_is_nearer(box_x_m, expected_depth_m):
    scene, chest_roi = replace(SCENE, boxes=(Box((box_x_m, 0, 1), (0.1, 2, 2)),)), Roi(39, 24, 2, 2)
    np.testing.assert_allclose(render_depth(scene, create_pinhole(), chest_roi), expected_depth_m, atol=0.06)


def test_wall_radiance_follows_lamberts_law():
    wall = Box((3, 0, 1), (0.1, 9, 9), colour=(0.5, 0.5, 0.5))
    scene = replace(EMPTY_SCENE, boxes=(wall,), light=Light(400, math.pi * 2 / 3, 0, 1))
    radiance = render_colour(scene, create_pinhole(), Roi(30, 10, 2, 2))
    np.testing.assert_allclose(radiance, 0.25 * 1.5 * 0.5, rtol=1e-5)


@pytest.mark.parametrize("azimuth_rad", [math.pi / 2, -math.pi / 2])
def test_side_facing_the_light_is_brighter(azimuth_rad):
    scene = replace(SCENE, light=Light(400, azimuth_rad, 0, 0.8))
    chest_image = render_colour(scene, create_pinhole(columns=400), Roi(190, 120, 20, 20))
    assert (chest_image[:, :10].mean() > chest_image[:, 10:].mean()) == (azimuth_rad > 0)
