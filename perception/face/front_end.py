"""Base class of the face pathways: finding faces, and rating their quality."""

import math
from abc import abstractmethod
from collections.abc import Collection, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import ClassVar

import cv2
import numpy as np

from perception.common.arrays import Floats, Pixels
from perception.common.errors import InputError
from perception.common.threads import limit_blas_threads
from perception.contracts import Detection, Extraction, Features, Pathway
from perception.face.mesh import FaceMesh
from perception.face.networks import MODEL_PATHS
from perception.face.prominence import clip_bounds, has_clear_subject
from perception.face.search import MIN_WIDTH_PX, search_faces
from perception.face.visibility import OCCLUSION_PATH, estimate_visibility
from perception.face.warp import BACKGROUND_PATH, HEAD_GRID, load_frontaliser
from perception.observations import Observation, Photo

_FULL_QUALITY_WIDTH_PX = 60.0
_MIN_QUALITY = 0.02
_PRESENCE_QUALITY = ((0, 12), (0.4, 1))
"""Presence logits of the landmark model, and the quality factor at each."""
_OCCLUSION_QUALITY = ((0, 0.75, 0.92), (0.05, 0.5, 1))
"""Uncovered fractions, and the quality factor at each. A mask or sunglasses leave less than 0.75."""
_SHARPNESS_WIDTH_PX = ((0.3, 0.38, 0.48, 0.55), (8, 12, 24, 60))
"""Ratios of the contrast in two octaves, and the width of a sharp face that has about that ratio."""


@dataclass(frozen=True, eq=False)
class TrackedFace(Photo):
    """A window around a face whose landmarks a tracker has found, in the window's coordinates."""

    face: FaceMesh


class FacePathway(Pathway):
    """Find faces and rate their quality. Subclasses compute the descriptors.

    By default no face is refused: a small, turned or partly hidden one has a low quality.

    Parameters
    ----------
    min_width_px : float, optional
        Search for faces down to this width in pixels, in [12, 1000], and refuse narrower ones.
    max_turn_deg : float, default=90
        Refuse faces beyond this angle from frontal in degrees, yaw and pitch combined, in (0, 90].
    """

    modality: ClassVar[str] = "face"
    reads: ClassVar[type[Observation]] = Photo

    def __init__(self, *, min_width_px: float | None = None, max_turn_deg: float = 90) -> None:
        if min_width_px is not None and not MIN_WIDTH_PX <= min_width_px <= 1000:
            raise InputError(f"min_width_px must be in [12, 1000], got {min_width_px}")
        if not 0 < max_turn_deg <= 90:
            raise InputError(f"max_turn_deg must be in (0, 90], got {max_turn_deg}")
        self._min_width_px = min_width_px or 0
        self._max_turn_deg = max_turn_deg

    @abstractmethod
    def compute_descriptor(self, feature_name: str, pixels: Pixels, face: FaceMesh) -> Floats:
        """Compute the values of the feature `feature_name`, which is one of `produces`."""

    def compute_quality(self, pixels: Pixels, face: FaceMesh) -> float:
        """Return the quality in (0, 1], which falls for a small, blurred, turned or covered face."""
        head_image = load_frontaliser(HEAD_GRID).warp(pixels, face)
        uncovered_fraction = estimate_visibility(pixels, face, head_image).uncovered_fraction
        occlusion_quality = float(np.interp(uncovered_fraction, *_OCCLUSION_QUALITY))
        return compute_view_quality(face, head_image) * occlusion_quality

    def extract(self, observation: Photo, requested_features: Collection[str]) -> Extraction:
        if isinstance(observation, TrackedFace):
            face = self._check_limits(observation.face) or observation.face
        else:
            face = self.find_face(observation.pixels)
        if isinstance(face, str):
            return Extraction(why=face)
        return Extraction(self.describe_face(observation.pixels, face, requested_features))

    def extract_all(self, observation: Photo, requested_features: Collection[str]) -> list[Detection] | None:
        if isinstance(observation, TrackedFace):
            return None
        pixels = observation.pixels
        faces = self._search_faces(pixels, subject_only=False)
        # A face that is refused still makes the subject ambiguous.
        return [
            Detection(
                clip_bounds(face, pixels.shape),
                self.describe_face(pixels, face, requested_features),
                is_subject=index == 0 and has_clear_subject(faces, pixels.shape),
            )
            for index, face in enumerate(faces)
            if not self._check_limits(face)
        ]

    def get_model_files(self) -> Mapping[str, Path]:
        return {**MODEL_PATHS, "face_background": BACKGROUND_PATH, "face_occlusion": OCCLUSION_PATH}

    def find_faces(self, pixels: Pixels) -> list[FaceMesh]:
        """Return every face within the limits on size and pose, the most prominent first."""
        faces = self._search_faces(pixels, subject_only=False)
        return [face for face in faces if not self._check_limits(face)]

    def find_face(self, pixels: Pixels) -> FaceMesh | str:
        """Return the most prominent face, or the failure reason if there is none or it is refused."""
        faces = self._search_faces(pixels, subject_only=True)
        return (self._check_limits(faces[0]) or faces[0]) if faces else "no face found"

    @limit_blas_threads()
    def describe_face(
        self, pixels: Pixels, face: FaceMesh, requested_features: Collection[str]
    ) -> tuple[Features, ...]:
        """Compute `requested_features` for one face of `pixels`."""
        names = [name for name in self.produces if name in requested_features]
        quality = self.compute_quality(pixels, face) if names else 1
        return tuple(Features(name, self.compute_descriptor(name, pixels, face), quality) for name in names)

    def _search_faces(self, pixels: Pixels, *, subject_only: bool) -> list[FaceMesh]:
        check_pixels(pixels)
        return search_faces(pixels, min_width_px=self._min_width_px or None, subject_only=subject_only)

    def _check_limits(self, face: FaceMesh) -> str:
        """Return the failure reason, or an empty string if the face is within the limits."""
        if face.width_px < self._min_width_px:
            return self._format_width_failure()
        if _compute_frontality(face) < math.cos(math.radians(self._max_turn_deg)):
            return f"the face is turned away by more than {self._max_turn_deg:g}°"
        return ""

    def _format_width_failure(self) -> str:
        return f"the face is under {self._min_width_px:g} px wide"


def check_pixels(pixels: Pixels) -> None:
    """Raise `InputError` unless `pixels` is an 8-bit greyscale or RGB image."""
    if pixels.dtype != np.uint8 or pixels.ndim < 2 or pixels.shape[2:] not in ((), (3,)):
        raise InputError(
            f"Photo.pixels must be 8-bit grey or RGB, got dtype {pixels.dtype} and shape {pixels.shape}"
        )


def _compute_frontality(face: FaceMesh) -> float:
    """Return cos(yaw) × cos(pitch)."""
    return math.cos(face.yaw_rad) * math.cos(face.pitch_rad)


def compute_geometric_quality(face: FaceMesh, max_width_px: float = _FULL_QUALITY_WIDTH_PX) -> float:
    """Return sqrt(min(width, `max_width_px`) / 60 px) × cos(yaw) × cos(pitch)."""
    return math.sqrt(min(face.width_px, max_width_px) / _FULL_QUALITY_WIDTH_PX) * _compute_frontality(face)


def compute_view_quality(face: FaceMesh, head_image: Floats) -> float:
    """Rate size, blur, pose and the landmark model's confidence. `head_image` is the warp to `HEAD_GRID`."""
    fine, medium, coarse = (cv2.GaussianBlur(head_image, (0, 0), sd)[16:52, 14:50] for sd in (0.7, 1.4, 2.8))
    sharpness = np.std(fine - medium) / (np.std(medium - coarse) + 1e-3)
    quality = compute_geometric_quality(face, float(np.interp(sharpness, *_SHARPNESS_WIDTH_PX)))
    return max(quality * float(np.interp(face.presence_logit, *_PRESENCE_QUALITY)), _MIN_QUALITY)
