"""The Kinect v1 skeleton and depth sensor, and the body enrolment protocol."""

import math
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from perception.clock import to_ticks
from perception.common.arrays import Floats
from perception.common.skeleton import TRUNK
from perception.observations import Depth, Observation, Skeleton
from sim.people.human_model import HumanModel
from sim.people.population import Person
from sim.people.pose import Pose
from sim.scenario.kinect import FOV_RAD, KinectSettings
from sim.sensors import raster
from sim.sensors.skeleton_noise import SkeletonNoiseModel
from sim.world.pinhole import PinholeCamera
from sim.world.scene import Reading, Scene

MAX_LOST_JOINTS = 6
"""Tracking tolerates the loss of both knees, ankles and feet, and fails if more joints are lost."""

_COLUMNS, _ROWS = 320, 240
# Depth is this constant divided by an integer disparity: 580 px * 7.5 cm baseline * 8 subpixel steps.
_DISPARITY_SCALE_M = 348.0
_ROI_MARGIN_M = 0.22
_CAMERA_TO_KINECT = np.array([-1, -1, 1])  # the Kinect frame has x left and y up, and its images are mirrored

# The paper's four walks as (heading, arms out, speed in m/s). The robot is at the origin and faces +x.
_ENROLMENT_WALKS = ((math.pi, 1.0, 0.6), (math.pi, 0.0, 1.1), (0.0, 0.0, 1.1), (math.pi / 2, 0.0, 1.1))
_SAMPLES_PER_WALK = 3
_WALK_MIDPOINT_RANGE_M, _SAMPLE_SPACING_M = 3.1, 0.4


@dataclass(frozen=True, eq=False)
class _TrackingResult:
    """The tilt-compensated joints (20, 3) of one scene, or None and a failure reason."""

    scene: Scene
    pinhole: PinholeCamera
    joints_m: Floats | None
    failure_reason: str = ""


class Kinect:
    """The Kinect for one track in one encounter."""

    def __init__(self, settings: KinectSettings, rng: np.random.Generator) -> None:
        self._settings = settings
        skeleton_rng, self._depth_rng = rng.spawn(2)
        self._noise_model = SkeletonNoiseModel(settings.tracker, skeleton_rng)
        self._cached_result: _TrackingResult | None = None
        cos, sin = math.cos(settings.tilt), math.sin(settings.tilt)
        self._tilt_rotation = np.array([[1, 0, 0], [0, cos, -sin], [0, sin, cos]])

    def read_skeleton(self, scene: Scene) -> Reading:
        """Return the tilt-compensated joints and the floor height, relative to the sensor."""
        result, skeleton = self._get_tracking_result(scene), None
        if result.joints_m is not None:
            floor_y_m = self._noise_model.floor_error_m - self._settings.height
            skeleton = Skeleton(result.joints_m, floor_y_m, tick=scene.tick, track=scene.track)
        return Reading("skeleton", scene.tick, scene.track, skeleton, result.failure_reason)

    def read_depth(self, scene: Scene) -> Reading:
        """Return the depth image around the tracked joints, and the joints in the tilted sensor frame."""
        result = self._get_tracking_result(scene)
        if result.joints_m is None:
            return Reading("depth", scene.tick, scene.track, None, result.failure_reason)
        pinhole, joints_m = result.pinhole, result.joints_m @ self._tilt_rotation.T
        tracked_joints_m = joints_m[np.isfinite(joints_m[:, 0])]
        world_joints_m = (tracked_joints_m * _CAMERA_TO_KINECT) @ pinhole.axes + pinhole.origin_m
        roi = pinhole.compute_roi(world_joints_m, margin_m=_ROI_MARGIN_M) or pinhole.full_roi
        depth_m = self._apply_depth_noise(raster.render_depth(scene, pinhole, roi)[:, ::-1])
        column, row = pinhole.get_principal_point(roi)
        centre_px = roi.columns - 1 - column, row
        depth = Depth(depth_m, pinhole.focal_px, centre_px, joints_m, tick=scene.tick, track=scene.track)
        return Reading("depth", scene.tick, scene.track, depth)

    def _apply_depth_noise(self, depth_m: Floats) -> Floats:
        """Add axial noise, quantise the disparity, and set out-of-range pixels to 0."""
        settings = self._settings
        sd_m = settings.depth_noise * (0.0012 + 0.0019 * (depth_m - 0.4) ** 2)
        noisy_m = np.clip(
            depth_m + sd_m * self._depth_rng.standard_normal(depth_m.shape, np.float32), 0.05, 100
        )
        quantised_m = _DISPARITY_SCALE_M / np.rint(_DISPARITY_SCALE_M / noisy_m)
        return np.asarray(quantised_m * ((depth_m >= settings.min_range) & (depth_m <= settings.max_range)))

    def _get_tracking_result(self, scene: Scene) -> _TrackingResult:
        """Track each scene once, so that its skeleton and depth readings have the same joints."""
        if self._cached_result is None or self._cached_result.scene is not scene:
            self._cached_result = self._track_skeleton(scene)
        return self._cached_result

    def _track_skeleton(self, scene: Scene) -> _TrackingResult:
        settings = self._settings
        mount = {"height_m": settings.height, "tilt_rad": settings.tilt, "fov_rad": FOV_RAD}
        pinhole = PinholeCamera.from_mount(scene.robot, columns=_COLUMNS, rows=_ROWS, **mount)
        world_joints_m = scene.human_model.compute_joints(scene.pose)
        sensor_joints_m = pinhole.transform_points(world_joints_m) * _CAMERA_TO_KINECT
        in_view, depths_m = pinhole.contains_points(world_joints_m), sensor_joints_m[:, 2]
        if not in_view.any():
            return _TrackingResult(scene, pinhole, None, "out of view")
        if depths_m[0] > settings.max_range:
            return _TrackingResult(scene, pinhole, None, f"beyond {settings.max_range:g} m")
        if depths_m[0] < settings.min_range:
            return _TrackingResult(scene, pinhole, None, f"nearer than {settings.min_range:g} m")
        in_range = in_view & (depths_m >= settings.min_range) & (depths_m <= settings.max_range)
        is_lost = ~in_range | scene.check_occlusion(pinhole.origin_m, world_joints_m)
        if is_lost.sum() > MAX_LOST_JOINTS or is_lost[TRUNK].any():
            masks = {
                "hidden": is_lost & in_range,
                "out of view": ~in_view,
                "out of range": in_view & ~in_range,
            }
            counts = {cause: int(mask.sum()) for cause, mask in masks.items()}
            reasons = (
                f"{count} joint{'s' * (count > 1)} {cause}" for cause, count in counts.items() if count
            )
            return _TrackingResult(scene, pinhole, None, ", ".join(reasons))
        joints_m = self._noise_model.add_noise(
            sensor_joints_m @ self._tilt_rotation, sitting=scene.pose.sitting
        )
        joints_m[is_lost] = np.nan
        return _TrackingResult(scene, pinhole, joints_m)


def record_enrolment(
    person: Person, settings: KinectSettings, rng: np.random.Generator
) -> Iterator[list[Observation]]:
    """Yield the paper's enrolment walks, of 3 samples each: arms out, approaching, receding and crossing."""
    human_model = HumanModel(person, rng)
    for heading_rad, arms_out, speed_m_s in _ENROLMENT_WALKS:
        kinect, observations = Kinect(settings, rng), []
        heading_rad += rng.normal(0, 0.08)
        midpoint_m = min(_WALK_MIDPOINT_RANGE_M, settings.max_range - 2 * _SAMPLE_SPACING_M)
        midpoint_m += rng.uniform(-0.1, 0.1)
        gait_offset_m = rng.uniform(0, 2)
        for sample_index in range(_SAMPLES_PER_WALK):
            offset_m = (sample_index - 1) * _SAMPLE_SPACING_M
            x_m, y_m = midpoint_m + offset_m * math.cos(heading_rad), offset_m * math.sin(heading_rad)
            pose = Pose(x_m, y_m, heading_rad, gait_offset_m + offset_m, speed_m_s, arms_out=arms_out)
            scene = Scene(to_ticks(sample_index * _SAMPLE_SPACING_M / speed_m_s), 0, human_model, pose)
            observations += [kinect.read_skeleton(scene).observation, kinect.read_depth(scene).observation]
        if recording := [observation for observation in observations if observation is not None]:
            yield recording
