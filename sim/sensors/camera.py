"""The colour camera, and the face enrolment protocol."""

import math
from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from perception.common.arrays import Floats
from perception.observations import Observation, Photo
from sim.people.human_model import HumanModel
from sim.people.population import Person
from sim.people.pose import Pose
from sim.people.recordings import find_recordings, list_media_files
from sim.robot.state import RobotState
from sim.scenario.camera import CameraSettings
from sim.sensors import raster
from sim.sensors.exposure import apply_sensor_model
from sim.sensors.portrait import Portrait
from sim.world.pinhole import PinholeCamera, Roi
from sim.world.scene import Box, Light, Reading, Scene

ROI_SIZE_M = 0.43
"""Side length of the rendered region at the head's depth: about three face widths."""
ENROLMENT_RANGE_M = 2.0
MOTION_STEP_S = 0.01
"""Finite-difference step for the image velocity that causes motion blur."""

_ROI_JITTER_M = 0.065
_MIN_HEAD_DEPTH_M = 0.3
# A pixel with a larger (horizontal, vertical) footprint is sampled twice on that axis. The vertical limit
# is lower because eyelids, lips and eyebrows are thin horizontal features.
_MAX_SAMPLE_PITCH_M = (0.004, 0.0024)
_MAX_PORTRAIT_YAW_RAD = math.radians(45)


def create_pinhole(settings: CameraSettings, robot: RobotState) -> PinholeCamera:
    return PinholeCamera.from_mount(
        robot,
        height_m=settings.height,
        tilt_rad=settings.tilt,
        fov_rad=settings.fov,
        columns=settings.columns,
        rows=settings.rows,
    )


class Camera:
    """The colour camera for one track in one encounter."""

    def __init__(self, settings: CameraSettings, rng: np.random.Generator) -> None:
        self._settings = settings
        self._rng = rng
        self._portrait: Portrait | None = None

    def read_frame(self, scene: Scene) -> Reading:
        """Capture a frame. A real person is represented by one probe photo for the whole encounter."""
        directories = None if self._portrait else find_recordings(scene.human_model.person, "faces")
        if directories:
            paths = list_media_files(directories.probe, "faces")
            self._portrait = Portrait.from_file(paths[scene.human_model.appearance_seed % len(paths)])
        return self.render_frame(scene, self._portrait)

    def render_frame(self, scene: Scene, portrait: Portrait | None) -> Reading:
        """Capture a frame of the synthetic person, or of `portrait` at the position of their head."""
        pinhole = create_pinhole(self._settings, scene.robot)
        head_px = pinhole.project_points(scene.human_model.compute_head_position(scene.pose))
        if failure_reason := _check_visibility(pinhole, head_px) or (portrait and _check_portrait_yaw(scene)):
            return Reading("camera", scene.tick, scene.track, None, failure_reason)
        px_per_m = pinhole.focal_px / head_px[2]
        roi = pinhole.full_roi if self._settings.whole_frame else self._draw_roi(pinhole, head_px, px_per_m)
        if portrait:
            radiance = portrait.render_colour(scene, pinhole, roi)
        else:
            samples_x, samples_y = (2 if pitch_m * px_per_m < 1 else 1 for pitch_m in _MAX_SAMPLE_PITCH_M)
            radiance = raster.render_colour(scene, pinhole, roi, samples=(samples_x, samples_y))
        velocity = (self._predict_head_projection(scene) - head_px) / MOTION_STEP_S
        pixels = apply_sensor_model(
            radiance,
            self._settings,
            lux=scene.light.lux,
            motion_px_s=(velocity[0], velocity[1]),
            rng=self._rng,
        )
        return Reading("camera", scene.tick, scene.track, Photo(pixels, tick=scene.tick, track=scene.track))

    def _draw_roi(self, pinhole: PinholeCamera, head_px: Floats, px_per_m: float) -> Roi:
        """Draw a square of random size and offset around the head, shifted to lie within the image."""
        size = round(ROI_SIZE_M * px_per_m * self._rng.uniform(0.92, 1.08))
        size = min(max(size, 16), pinhole.rows, pinhole.columns)
        column, row = head_px[:2] + self._rng.uniform(-_ROI_JITTER_M, _ROI_JITTER_M, 2) * px_per_m - size / 2
        left = min(max(int(column), 0), pinhole.columns - size)
        top = min(max(int(row), 0), pinhole.rows - size)
        return Roi(left, top, size, size)

    def _predict_head_projection(self, scene: Scene) -> Floats:
        """Project the head after `MOTION_STEP_S` of motion by both the person and the robot."""
        pose, distance_m = scene.pose, scene.pose.speed_m_s * MOTION_STEP_S
        pose = replace(
            pose,
            x_m=pose.x_m + distance_m * math.cos(pose.heading_rad),
            y_m=pose.y_m + distance_m * math.sin(pose.heading_rad),
            walked_m=pose.walked_m + distance_m,
        )
        pinhole = create_pinhole(self._settings, scene.robot.extrapolate_pose(MOTION_STEP_S))
        return pinhole.project_points(scene.human_model.compute_head_position(pose))


def _check_visibility(pinhole: PinholeCamera, head_px: Floats) -> str:
    """Return the reason why the head cannot be imaged, or an empty string."""
    column, row, depth_m = head_px.tolist()
    if not (0 <= column < pinhole.columns and 0 <= row < pinhole.rows and depth_m > 0):
        return "the head is out of frame"
    return "the head is too near the lens" if depth_m < _MIN_HEAD_DEPTH_M else ""


def _check_portrait_yaw(scene: Scene) -> str:
    """Return a failure reason if a flat photo cannot represent the head's yaw, or an empty string."""
    pose, robot = scene.pose, scene.robot
    yaw_rad = pose.heading_rad + pose.head_yaw_rad - math.atan2(robot.y_m - pose.y_m, robot.x_m - pose.x_m)
    exceeds_limit = abs(math.remainder(yaw_rad, math.tau)) > _MAX_PORTRAIT_YAW_RAD
    return "the head is turned away, and a photo cannot turn" if exceeds_limit else ""


def record_enrolment(
    person: Person, settings: CameraSettings, rng: np.random.Generator
) -> Iterator[list[Observation]]:
    """Yield the paper's enrolment recordings: 6 to 8 frontal photos at 2 m, varying light and expression.

    For a real person, up to 8 of their enrolment photos are rendered at the same range.
    """
    directories = find_recordings(person, "faces")
    portraits = (
        map(Portrait.from_file, list_media_files(directories.enroll, "faces")[:8])
        if directories
        else [None] * rng.integers(6, 9)
    )
    for portrait in portraits:
        scene = create_enrolment_scene(HumanModel(person, rng), settings, rng)
        if photo := Camera(settings, rng).render_frame(scene, portrait).observation:
            yield [photo]


def create_enrolment_scene(
    human_model: HumanModel, settings: CameraSettings, rng: np.random.Generator
) -> Scene:
    """Create a random scene in which the person stands in front of a wall and faces the camera."""
    yaw, pitch, roll = rng.normal(0, (0.1, 0.06, 0.04))
    camera_elevation_rad = math.atan2(settings.height - human_model.rest_joints_m[3, 2], ENROLMENT_RANGE_M)
    pose = Pose(
        ENROLMENT_RANGE_M,
        0,
        math.pi,
        head_yaw_rad=yaw,
        head_pitch_rad=camera_elevation_rad / 2 + pitch,
        head_roll_rad=roll,
        smile=max(rng.uniform(-0.7, 1), 0),
        mouth_open=max(rng.uniform(-1, 0.5), 0),
    )
    light = Light(
        rng.uniform(250, 700), math.pi + rng.uniform(-1.3, 1.3), *rng.uniform((0.3, 0.2), (1, 0.55))
    )
    grey = rng.uniform(0.5, 0.85)
    wall = Box((ENROLMENT_RANGE_M + 1, 0, 1.5), (0.1, 12, 3), colour=(grey, grey, grey))
    return Scene(0, 0, human_model, pose, light=light, boxes=(wall,))
