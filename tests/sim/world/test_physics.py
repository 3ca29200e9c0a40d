import math
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

from sim.robot.state import RobotState
from sim.scenario.building import Building
from sim.world.floor_plan import build_floor_plan
from sim.world.physics import PhysicsWorld
from sim.world.pinhole import PinholeCamera

PINHOLE = PinholeCamera.from_mount(
    RobotState(-1.5, 0.6, 0.1), height_m=1.45, tilt_rad=0, fov_rad=math.radians(85), columns=1328, rows=1048
)
BUILD_AND_DRIVE = """
from sim.robot.pioneer import Pioneer
from sim.scenario.building import Building
from sim.world.floor_plan import build_floor_plan
from sim.world.physics import PhysicsWorld

building = Building.model_validate({"rooms": {"lab": {"x": [-2, 2], "y": [-2, 2]}}})
Pioneer(PhysicsWorld(build_floor_plan(building), person_count=1).client).apply_velocity(0.1, 0)
"""


@pytest.fixture(scope="module")
def physics():
    """One poster on a wall at x = 0, facing west."""
    rooms = {"hall": {"x": [-12, 0.05], "y": [-6, 6], "sign": {"posted": False}}}
    posters = {"notice": {"at": [0, 0], "facing": "180 deg", "height": 1.45, "text": "Läbor 7 <b>"}}
    building = Building.model_validate({"rooms": rooms, "posters": posters})
    return PhysicsWorld(build_floor_plan(building), person_count=0)


def render_poster(physics):
    roi = PINHOLE.compute_roi(physics.floor_plan.signs[0].corners_m, margin_m=0.05)
    return roi, physics.render_albedo(PINHOLE, roi, samples=(1, 1), far_plane_m=5)


def test_rendered_sign_is_upright_unmirrored_and_matches_the_pinhole_projection(physics):
    roi, pixels = render_poster(physics)
    is_dark = pixels[..., 1] < 100
    half_size_m = 0.1 * 21 / 29  # 21 modules inside a quiet zone of 4 on each side
    corners_m = np.array([[0, 1, 1], [0, -1, -1]]) * half_size_m + (-0.003, 0, 1.45)
    (left, top, _), (right, bottom, _) = PINHOLE.project_points(corners_m)
    rows, columns = np.nonzero(is_dark)
    bounds = [columns.min() + roi.left, columns.max() + roi.left, rows.min() + roi.top, rows.max() + roi.top]
    assert bounds == pytest.approx([left, right, top, bottom], abs=1.5)
    top_edge, left_edge = is_dark[rows.min() + 1], is_dark[:, columns.min() + 1]
    for edge in (top_edge, left_edge):  # each starts and ends with a finder pattern of 7 modules
        assert edge[np.flatnonzero(edge)[0] :][:20].all()
        assert edge[: np.flatnonzero(edge)[-1]][-20:].all()


def test_rendering_supports_pybullet_built_without_numpy(physics, monkeypatch):
    _, expected = render_poster(physics)
    get_camera_image = physics.client.getCameraImage

    def get_camera_image_as_tuples(*args, **kwargs):
        width, height, *buffers = get_camera_image(*args, **kwargs)
        return width, height, *(tuple(np.ravel(buffer).tolist()) for buffer in buffers)

    monkeypatch.setattr(physics.client, "getCameraImage", get_camera_image_as_tuples)
    np.testing.assert_array_equal(render_poster(physics)[1], expected, strict=True)


def test_building_and_stepping_the_world_prints_nothing():
    command = [sys.executable, "-c", BUILD_AND_DRIVE]
    result = subprocess.run(command, capture_output=True, cwd=Path(__file__).parents[3])
    assert (result.returncode, result.stdout, result.stderr) == (0, b"", b"")
