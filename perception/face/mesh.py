"""MediaPipe's 468-landmark face mesh, and the size and pose derived from it."""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import cast

import numpy as np

from perception.common.arrays import Array, Floats, Pixels
from perception.face.alignment import RotatedRoi, to_complex, to_grey
from perception.face.networks import LANDMARK_MODEL, load_model

# Landmark indices as (image left, image right): eye corners, cheeks, mouth corners and face edges.
_SYMMETRIC_PAIRS = np.array([(33, 263), (133, 362), (50, 280), (61, 291), (234, 454)])
_FOREHEAD, _CHIN = 10, 152
_CROP_SCALE = 1.5
"""Ratio of crop size to face size in the landmark model's training data."""
_REFIT_TOLERANCE = 0.25
"""Error of a box in size, roll or position, relative to the face size, that triggers a second fit."""


@dataclass(frozen=True, eq=False)
class FaceMesh:
    """Landmarks of one face.

    Attributes
    ----------
    mesh_px : ndarray of shape (468, 3)
        Column, row and depth from the camera, in pixels.
    presence_logit : float, default=inf
        The landmark model's confidence: about 20 for a clear face, and below 10 for one that is tiny, in
        profile or inverted. Below 0 the landmarks are a rough estimate.
    """

    mesh_px: Floats
    presence_logit: float = math.inf

    @cached_property
    def points_px(self) -> Array:
        """The landmarks as column + i row, of shape (468,)."""
        return to_complex(self.mesh_px)

    @cached_property
    def lateral_axis(self) -> Floats:
        """The unit vector from ear to ear, towards the right of the image."""
        differences = self.mesh_px[_SYMMETRIC_PAIRS[:, 1]] - self.mesh_px[_SYMMETRIC_PAIRS[:, 0]]
        axis: Floats = differences.sum(axis=0)
        return axis / np.linalg.norm(axis)

    @cached_property
    def width_px(self) -> float:
        """The 3D distance between the face edges, which is invariant to pose."""
        return math.dist(*self.mesh_px[_SYMMETRIC_PAIRS[-1]])

    @cached_property
    def yaw_rad(self) -> float:
        """The yaw angle, positive when the nose points to the right of the image."""
        return math.asin(self.lateral_axis[2])

    @cached_property
    def pitch_rad(self) -> float:
        """The pitch angle, positive when the nose points down."""
        vertical_axis = self.mesh_px[_CHIN] - self.mesh_px[_FOREHEAD]
        return math.asin(vertical_axis[2] / np.linalg.norm(vertical_axis))

    @cached_property
    def box(self) -> RotatedRoi:
        """The smallest square that contains the landmarks and is parallel to the lateral axis."""
        rotation = cast(complex, np.exp(1j * np.angle(to_complex(self.lateral_axis))))
        points = self.points_px / rotation
        top_left = complex(points.real.min(), points.imag.min())
        bottom_right = complex(points.real.max(), points.imag.max())
        size = bottom_right - top_left
        return RotatedRoi((top_left + bottom_right) / 2 * rotation, max(size.real, size.imag) * rotation)

    @cached_property
    def bounds_px(self) -> tuple[float, float, float, float]:
        """The x, y, width and height of the landmarks' axis-aligned bounding box."""
        (left, top), (right, bottom) = self.mesh_px[:, :2].min(axis=0), self.mesh_px[:, :2].max(axis=0)
        return float(left), float(top), float(right - left), float(bottom - top)

    def crop_chip(self, pixels: Pixels, side_px: int) -> tuple[Floats, Array]:
        """Return an upright greyscale crop of twice the size of `box`, and the landmarks in that crop."""
        roi = RotatedRoi(self.box.centre_px, 2 * self.box.edge_px)
        chip = to_grey(roi.crop(pixels, side_px)).astype(np.float32)
        return chip, roi.to_normalised(self.points_px) * side_px - (0.5 + 0.5j)

    def compute_frontal_shape(self) -> Floats:
        """Project the centred landmarks onto the frontal plane; the result is (468, 2), in face widths."""
        vertical_axis = self.mesh_px[_CHIN] - self.mesh_px[_FOREHEAD]
        vertical_axis = vertical_axis - self.lateral_axis * (vertical_axis @ self.lateral_axis)
        axes = np.column_stack([self.lateral_axis, vertical_axis / np.linalg.norm(vertical_axis)])
        return np.asarray((self.mesh_px - self.mesh_px.mean(axis=0)) @ axes / self.width_px)


def fit_mesh(pixels: Pixels, box: RotatedRoi) -> FaceMesh | None:
    """Fit landmarks to the face in `box`; return None if the landmark model reports no face."""
    face = estimate_mesh(pixels, box)
    return face if face.presence_logit >= 0 else None


def estimate_mesh(pixels: Pixels, box: RotatedRoi) -> FaceMesh:
    """Fit landmarks to `box`, whether or not the landmark model reports a face."""
    face = _predict_landmarks(pixels, box)
    error_px = max(abs(face.box.edge_px - box.edge_px), 2 * abs(face.box.centre_px - box.centre_px))
    if face.presence_logit < 0 or error_px < _REFIT_TOLERANCE * abs(face.box.edge_px):
        return face
    return _predict_landmarks(pixels, face.box)


def _predict_landmarks(pixels: Pixels, box: RotatedRoi) -> FaceMesh:
    model = load_model(LANDMARK_MODEL, 192)
    roi = RotatedRoi(box.centre_px, box.edge_px * _CROP_SCALE)
    landmarks, presence_logit = model.run_inference(roi.crop(pixels, model.side_px), black_level=0)
    normalised = landmarks.reshape(-1, 3).astype(float) / model.side_px
    points_px = roi.to_image(to_complex(normalised))
    mesh_px = np.column_stack([points_px.real, points_px.imag, normalised[:, 2] * abs(roi.edge_px)])
    return FaceMesh(mesh_px, presence_logit.item())
