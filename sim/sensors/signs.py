"""Camera images of QR signs. The decoder, not this model, determines whether a sign is legible."""

import math

import cv2
import numpy as np

from perception.common.arrays import Floats
from perception.observations import Photo
from sim.robot.state import RobotState
from sim.scenario.camera import CameraSettings
from sim.sensors.camera import MOTION_STEP_S, create_pinhole
from sim.sensors.exposure import apply_sensor_model
from sim.world.floor_plan import Sign
from sim.world.physics import PhysicsWorld, render_qr_code
from sim.world.pinhole import PinholeCamera, Roi
from sim.world.scene import NO_TRACK, Reading

# Smaller modules are supersampled, because point sampling would make a distant code unrealistically sharp.
_MIN_POINT_SAMPLED_MODULE_PX = 2.0
_SYMBOL_FRACTION = 0.75  # of a sign's side length, excluding the quiet zone


class SignCamera:
    """The colour camera's images of the signs in one episode. It implements `SignSensor`."""

    def __init__(
        self, settings: CameraSettings, physics: PhysicsWorld, rng: np.random.Generator, *, lux: float
    ) -> None:
        self._settings, self._physics, self._rng, self._lux = settings, physics, rng, lux

    def read_signs(self, tick: int, robot: RobotState) -> list[Reading]:
        """Return one reading per visible sign, the nearest last, or one reading with a failure reason."""
        pinhole, readings, failure_reason = create_pinhole(self._settings, robot), [], "no sign in view"
        signs = [sign for sign in self._physics.floor_plan.signs if self._is_visible(sign, pinhole)]
        for sign in sorted(signs, key=lambda sign: -math.dist(sign.centre_m, pinhole.origin_m)):
            roi = pinhole.compute_roi(sign.corners_m)
            module_count = len(render_qr_code(sign.text))
            if roi is None or min(roi.columns, roi.rows) < module_count:
                failure_reason = "sign too far or too oblique"
                continue
            pixels = apply_sensor_model(
                self._render_radiance(pinhole, roi, sign),
                self._settings,
                lux=self._lux,
                motion_px_s=self._compute_image_velocity(pinhole, robot, sign),
                rng=self._rng,
            )
            readings.append(Reading("signs", tick, NO_TRACK, Photo(pixels, tick=tick, track=NO_TRACK)))
        return readings or [Reading("signs", tick, NO_TRACK, None, failure_reason)]

    def _is_visible(self, sign: Sign, pinhole: PinholeCamera) -> bool:
        """Return whether the sign faces the camera, lies in its field of view, and is not fully occluded."""
        offset_m = pinhole.origin_m - sign.centre_m
        if not (offset_m @ sign.normal > 0 and offset_m @ pinhole.axes[2] < 0):
            return False
        corners_m = sign.centre_m + _SYMBOL_FRACTION * (sign.corners_m - sign.centre_m) + 0.01 * sign.normal
        if not pinhole.contains_points(corners_m).all():
            return False
        return not self._physics.check_occlusion(pinhole.origin_m, corners_m).all()

    def _render_radiance(self, pinhole: PinholeCamera, roi: Roi, sign: Sign) -> Floats:
        min_size_px = _MIN_POINT_SAMPLED_MODULE_PX * len(render_qr_code(sign.text))
        samples = 1 + (roi.columns < min_size_px), 1 + (roi.rows < min_size_px)
        far_plane_m = float(pinhole.transform_points(sign.corners_m)[:, 2].max()) + 0.1
        albedo = self._physics.render_albedo(pinhole, roi, samples=samples, far_plane_m=far_plane_m)
        grey = albedo[..., 1] / np.float32(255)
        return np.asarray(cv2.resize(grey, (roi.columns, roi.rows), interpolation=cv2.INTER_AREA))

    def _compute_image_velocity(
        self, pinhole: PinholeCamera, robot: RobotState, sign: Sign
    ) -> tuple[float, float]:
        next_pinhole = create_pinhole(self._settings, robot.extrapolate_pose(MOTION_STEP_S))
        centre_m = np.array(sign.centre_m)
        velocity = (next_pinhole.project_points(centre_m) - pinhole.project_points(centre_m)) / MOTION_STEP_S
        return velocity[0], velocity[1]
