"""The building in PyBullet: collision geometry, ray casting and the rendering of signs."""

import tempfile
from collections.abc import Sequence
from functools import lru_cache
from pathlib import Path

import cv2
import numpy as np
import segno

from perception.common.arrays import Bools, Floats, Pixels
from perception.locations import ASSETS
from sim.robot.bullet import (
    IDENTITY_QUATERNION,
    PERSON_GROUP,
    ROBOT_GROUP,
    STATIC_GROUP,
    BulletClient,
    convert_yaw_to_quaternion,
)
from sim.world.floor_plan import FloorPlan, Sign
from sim.world.pinhole import PinholeCamera, Roi
from sim.world.scene import Box

_ALL_GROUPS = -1
_PROXY_SIZE_M = (0.24, 0.4, 2.4)  # depth, breadth and height; the excess height lies below the floor
_PROXY_COLOUR = (0.3, 0.3, 0.35)
_UNUSED_PROXY_POSITION_M = (0.0, 0.0, -10.0)
_SIGN_WALL_OFFSET_M = 0.003
_DARK_MODULE_LEVEL, _LIGHT_MODULE_LEVEL = 20, 230
_NEAR_PLANE_M = 0.1


@lru_cache(maxsize=1024)
def render_qr_code(text: str) -> Pixels:
    """Return a greyscale QR code with one pixel per module, including the quiet zone."""
    is_dark = np.array(list(segno.make_qr(text, error="m").matrix_iter()), dtype=bool)
    return np.where(is_dark, _DARK_MODULE_LEVEL, _LIGHT_MODULE_LEVEL).astype(np.uint8)


def create_collision_proxy(x_m: float, y_m: float, heading_rad: float, height_m: float) -> Box:
    """Return the box that represents a person as an obstacle and as an occluder."""
    return Box((x_m, y_m, height_m - _PROXY_SIZE_M[2] / 2), _PROXY_SIZE_M, heading_rad, _PROXY_COLOUR)


class PhysicsWorld:
    """A PyBullet world with a floor plan's geometry and `person_count` movable collision proxies."""

    def __init__(self, floor_plan: FloorPlan, *, person_count: int) -> None:
        self.floor_plan = floor_plan
        self.client = client = BulletClient()
        client.setGravity(0, 0, -9.81)
        floor_id = client.createMultiBody(0, client.createCollisionShape(client.GEOM_PLANE))
        client.changeDynamics(floor_id, -1, lateralFriction=1.0)
        client.changeVisualShape(floor_id, -1, rgbaColor=(0, 0, 0, 0))
        client.setCollisionFilterGroupMask(floor_id, -1, STATIC_GROUP, _ALL_GROUPS)
        for sign in floor_plan.signs:  # drawn first, so that the depth test skips the wall behind them
            self._add_sign(sign)
        for box in floor_plan.boxes:
            self._add_box(box, STATIC_GROUP, collision_mask=_ALL_GROUPS)
        self._proxy_ids = [
            self._add_box(create_collision_proxy(0, 0, 0, 0), PERSON_GROUP, collision_mask=~ROBOT_GROUP)
            for _ in range(person_count)
        ]

    def set_person_proxies(self, proxies: Sequence[Box]) -> None:
        """Move one proxy body to each of `proxies`, and the remaining bodies below the floor."""
        set_pose = self.client.resetBasePositionAndOrientation
        for body_id, proxy in zip(self._proxy_ids, proxies, strict=False):
            set_pose(body_id, proxy.centre_m, convert_yaw_to_quaternion(proxy.heading_rad))
        for body_id in self._proxy_ids[len(proxies) :]:
            set_pose(body_id, _UNUSED_PROXY_POSITION_M, IDENTITY_QUATERNION)

    def cast_rays(self, starts_m: Floats, ends_m: Floats) -> Floats:
        """Return the hit fraction of each ray from `starts_m` (n, 3) to `ends_m` (n, 3); 1 for a miss."""
        hits = self.client.rayTestBatch(
            starts_m.tolist(), ends_m.tolist(), collisionFilterMask=STATIC_GROUP | PERSON_GROUP
        )
        return np.array([hit[2] for hit in hits])

    def check_occlusion(self, origin_m: Floats, points_m: Floats) -> Bools:
        """Return whether the line of sight from `origin_m` (3,) to each of `points_m` (n, 3) is blocked."""
        return self.cast_rays(np.broadcast_to(origin_m, points_m.shape), points_m) < 1

    def render_albedo(
        self, pinhole: PinholeCamera, roi: Roi, *, samples: tuple[int, int], far_plane_m: float
    ) -> Pixels:
        """Render the unlit RGB colours in `roi`, with (horizontal, vertical) `samples` per pixel."""
        client, metres_per_px = self.client, _NEAR_PLANE_M / pinhole.focal_px
        principal_column, principal_row = pinhole.get_principal_point(roi)
        left, top = -0.5 - principal_column, principal_row + 0.5
        frustum_m = np.array([left, left + roi.columns, top - roi.rows, top]) * metres_per_px
        _, down, forward = pinhole.axes
        columns, rows = roi.columns * samples[0], roi.rows * samples[1]
        rgba = client.getCameraImage(
            columns,
            rows,
            client.computeViewMatrix(pinhole.origin_m, pinhole.origin_m + forward, -down),
            client.computeProjectionMatrix(*frustum_m, _NEAR_PLANE_M, far_plane_m),
            lightAmbientCoeff=1,
            lightDiffuseCoeff=0,
            lightSpecularCoeff=0,
            renderer=client.ER_TINY_RENDERER,
            flags=client.ER_NO_SEGMENTATION_MASK,
        )[2]
        # `rgba` is a flat tuple if PyBullet was built without NumPy support.
        return np.asarray(rgba, np.uint8).reshape(rows, columns, 4)[..., :3]

    def _add_box(self, box: Box, collision_group: int, *, collision_mask: int) -> int:
        client, half_extents_m = self.client, [length / 2 for length in box.size_m]
        body_id: int = client.createMultiBody(
            0,
            client.createCollisionShape(client.GEOM_BOX, halfExtents=half_extents_m),
            client.createVisualShape(client.GEOM_BOX, halfExtents=half_extents_m, rgbaColor=(*box.colour, 1)),
            box.centre_m,
            convert_yaw_to_quaternion(box.heading_rad),
        )
        client.setCollisionFilterGroupMask(body_id, -1, collision_group, collision_mask)
        return body_id

    def _add_sign(self, sign: Sign) -> None:
        client = self.client
        shape_id = client.createVisualShape(
            client.GEOM_MESH, fileName=str(ASSETS / "signs" / "sheet.obj"), meshScale=[sign.size_m] * 3
        )
        position_m = np.add(sign.centre_m, _SIGN_WALL_OFFSET_M * sign.normal)
        body_id = client.createMultiBody(
            0, -1, shape_id, position_m, convert_yaw_to_quaternion(sign.facing_rad)
        )
        with tempfile.TemporaryDirectory() as directory:
            texture_path = str(Path(directory) / "code.png")
            cv2.imwrite(texture_path, render_qr_code(sign.text))
            client.changeVisualShape(
                body_id, -1, textureUniqueId=client.loadTexture(texture_path), rgbaColor=(1, 1, 1, 1)
            )
