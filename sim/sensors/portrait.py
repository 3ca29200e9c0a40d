"""A real face photo, rendered as a billboard at the position of a person's head."""

from dataclasses import dataclass
from pathlib import Path
from typing import Self

import cv2
import numpy as np

from perception.common.arrays import Floats, Pixels
from perception.face.detector import detect_faces
from perception.face.mesh import FaceMesh, fit_mesh
from perception.files.photos import read_photo
from sim.sensors import raster
from sim.world.pinhole import PinholeCamera, Roi
from sim.world.scene import Scene

FACE_WIDTH_M = 0.14
"""Face width, as measured by the landmarks on synthetic people."""

_CROP_RADIUS_FACE_WIDTHS = 1.4
_MAX_FACE_WIDTH_PX = 256  # a larger face is downscaled on loading


def detect_face(pixels: Pixels) -> FaceMesh | None:
    """Return the mesh of the first detection to which one can be fitted, or None."""
    meshes = (fit_mesh(pixels, box) for box in detect_faces(pixels, min_width_px=24))
    return next(filter(None, meshes), None)


@dataclass(frozen=True, eq=False)
class Portrait:
    """A face crop in linear RGB (rows, columns, 3), with the face centred at (column, row) `centre_px`."""

    radiance: Floats
    centre_px: Floats
    face_width_px: float

    @classmethod
    def from_file(cls, path: Path) -> Self:
        """Load and crop a photo. Without a detectable face it stays uncropped, and fails downstream."""
        pixels = read_photo(path).pixels
        if face := detect_face(pixels):
            centre_px, face_width_px = face.mesh_px[:, :2].mean(axis=0), face.width_px
        else:
            centre_px = np.array(pixels.shape[1::-1]) / 2
            face_width_px = max(pixels.shape[:2]) / (2 * _CROP_RADIUS_FACE_WIDTHS)
        radius_px = _CROP_RADIUS_FACE_WIDTHS * face_width_px
        top_left = np.maximum(centre_px - radius_px, 0).astype(int)
        right, bottom = np.ceil(centre_px + radius_px).astype(int)
        crop = np.atleast_3d(pixels[top_left[1] : bottom, top_left[0] : right]) / np.full(3, 255, np.float32)
        return cls(crop**2, centre_px - top_left, face_width_px).limit_face_width(_MAX_FACE_WIDTH_PX)

    def limit_face_width(self, max_width_px: float) -> Self:
        """Return the portrait, downscaled by area averaging if its face is wider than `max_width_px`."""
        if max_width_px >= self.face_width_px:
            return self
        size = np.array(self.radiance.shape[1::-1])
        new_size = np.maximum(np.rint(size * max_width_px / self.face_width_px), 1).astype(int)
        radiance = cv2.resize(self.radiance, new_size.tolist(), interpolation=cv2.INTER_AREA)
        return type(self)(
            np.asarray(radiance, np.float32),
            (self.centre_px + 0.5) * new_size / size - 0.5,
            self.face_width_px * new_size[0] / size[0],
        )

    def render_colour(self, scene: Scene, pinhole: PinholeCamera, roi: Roi) -> Floats:
        """Render like `raster.render_colour`, with the photo replacing the person."""
        *head_px, depth_m = pinhole.project_points(scene.human_model.compute_head_position(scene.pose))
        face_width_px = FACE_WIDTH_M * pinhole.focal_px / depth_m
        source = self.limit_face_width(face_width_px)
        scale = face_width_px / source.face_width_px
        translation = np.subtract(head_px, (roi.left, roi.top)) - scale * source.centre_px
        transform, size = np.column_stack([scale * np.eye(2), translation]), (roi.columns, roi.rows)
        foreground = cv2.warpAffine(source.radiance, transform, size, borderMode=cv2.BORDER_REPLICATE)
        coverage = cv2.warpAffine(np.ones(source.radiance.shape[:2], np.float32), transform, size)
        background, inverse_depth = raster.render_background(scene, pinhole, roi)
        alpha = (coverage * (inverse_depth < 1 / depth_m))[..., None]
        return np.asarray(background + alpha * (foreground - background))
