"""Colour and depth frames of the twin's people from one viewpoint, with their true joints."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from perception.common.arrays import Floats
from perception.messages import CameraIntrinsics, DepthMessage, ImageMessage
from scripts.bake_sample_clip import LIGHT, CrowdModel, build_lobby
from sim.people.human_model import HumanModel
from sim.people.population import draw_person
from sim.people.pose import Pose
from sim.randomness import create_rng
from sim.robot.state import RobotState
from sim.scenario.camera import CameraSettings
from sim.scenario.population import PopulationSettings
from sim.sensors import raster
from sim.sensors.camera import create_pinhole
from sim.sensors.exposure import apply_sensor_model
from sim.world.pinhole import PinholeCamera
from sim.world.scene import Box, Scene

COLOUR_CAMERA = CameraSettings(columns=640, rows=480, fov=math.radians(69), height=1.05, blur=0.5)
DEPTH_CAMERA = CameraSettings(columns=424, rows=320, fov=math.radians(80))
_DEPTH_SD_PER_M2 = 0.003  # a stereo camera's error grows with the square of the range: 12 mm at 2 m
_LOBBY = build_lobby()


def create_model(index: int, *, outfit: int = 0, seed: int = 0) -> HumanModel:
    """Return person `index` of the population of `seed`. Each `outfit` has other clothes."""
    return HumanModel(draw_person(seed, index, PopulationSettings()), create_rng(seed, index, outfit, "rgbd"))


def create_walk(start: Pose, count: int, interval_s: float) -> list[Pose]:
    """Return `count` poses along a straight line, at the heading and speed of `start`."""
    cos, sin = math.cos(start.heading_rad), math.sin(start.heading_rad)
    return [
        replace(
            start,
            x_m=start.x_m + cos * step_m,
            y_m=start.y_m + sin * step_m,
            walked_m=start.walked_m + step_m,
        )
        for step_m in (start.speed_m_s * interval_s * np.arange(count)).tolist()
    ]


def get_intrinsics(pinhole: PinholeCamera) -> CameraIntrinsics:
    return CameraIntrinsics(
        (pinhole.focal_px, pinhole.focal_px), pinhole.get_principal_point(pinhole.full_roi)
    )


@dataclass(eq=False)
class RgbdScene:
    """People in a lobby. The camera is at the origin and faces +x, with +y to its left."""

    models: Sequence[HumanModel]
    camera: CameraSettings = COLOUR_CAMERA
    obstacles: tuple[Box, ...] = ()
    rng: np.random.Generator = field(default_factory=lambda: create_rng("rgbd noise"))

    def __post_init__(self) -> None:
        self._crowd = CrowdModel(self.models)
        self.pinhole = create_pinhole(self.camera, RobotState())
        mount = {"height": self.camera.height, "tilt": self.camera.tilt}
        self._depth_pinhole = create_pinhole(DEPTH_CAMERA.model_copy(update=mount), RobotState())

    def render_image(self, poses: Sequence[Pose], tick: int = 0) -> ImageMessage:
        scene = Scene(tick, 0, self._crowd, poses, light=LIGHT, boxes=_LOBBY + self.obstacles)
        radiance = raster.render_colour(scene, self.pinhole, self.pinhole.full_roi, samples=(1, 1))
        pixels = apply_sensor_model(radiance, self.camera, lux=LIGHT.lux, motion_px_s=(0, 0), rng=self.rng)
        return ImageMessage(pixels, get_intrinsics(self.pinhole), tick=tick)

    def render_depth(self, poses: Sequence[Pose], tick: int = 0) -> DepthMessage:
        pinhole, boxes = self._depth_pinhole, _LOBBY + self.obstacles
        layers_m = [
            raster.render_depth(Scene(tick, 0, model, pose, boxes=boxes), pinhole, pinhole.full_roi)
            for model, pose in zip(self.models, poses, strict=True)
        ]
        depth_m = np.min(
            [np.where((layer_m > 0) & (layer_m < 10), layer_m, np.inf) for layer_m in layers_m], 0
        )
        depth_m[np.isinf(depth_m)] = 0
        depth_m += _DEPTH_SD_PER_M2 * depth_m**2 * self.rng.standard_normal(depth_m.shape, np.float32)
        return DepthMessage(depth_m, get_intrinsics(pinhole), tick=tick)

    def render_frames(self, poses: Sequence[Pose], tick: int = 0) -> tuple[ImageMessage, DepthMessage]:
        return self.render_image(poses, tick), self.render_depth(poses, tick)

    def compute_joints(self, index: int, pose: Pose) -> Floats:
        """Return the true joints of `models[index]` in a `Skeleton`'s axes, after levelling."""
        return (self.models[index].compute_joints(pose) - self.pinhole.origin_m)[:, [1, 2, 0]]

    def compute_face_box(self, index: int, pose: Pose) -> tuple[float, float, float, float]:
        """Return the box that a face tracker would report for a face that looks along the pose's heading."""
        centre_m = self.models[index].compute_mouth_position(pose) + np.array([0, 0, 0.045])
        column, row, depth_m = self.pinhole.project_points(centre_m).tolist()
        width_px, height_px = (size_m * self.pinhole.focal_px / depth_m for size_m in (0.14, 0.17))
        return column - width_px / 2, row - height_px / 2, width_px, height_px
