"""The paper's face descriptors: distance ratios and Gabor jets at 13 fiducial points."""

from collections.abc import Mapping
from functools import cache
from pathlib import Path
from typing import ClassVar

import cv2
import numpy as np

from perception.common.arrays import Array, Floats, Pixels
from perception.face.detector import detect_faces
from perception.face.front_end import FacePathway, check_pixels, compute_geometric_quality
from perception.face.mesh import FaceMesh, fit_mesh
from perception.face.networks import MODEL_PATHS

FIDUCIAL_POINTS = {
    "A": (33,), "B": (33, 133, 159, 145), "C": (133,),
    "D": (362,), "E": (263, 362, 386, 374), "F": (263,),
    "G": (33, 133, 159, 145, 263, 362, 386, 374),
    "H": (129,), "I": (358,), "J": (234,), "K": (1,), "L": (152,), "M": (454,),
}  # fmt: skip
"""The points of the paper's Figure 13, each defined as the mean of the listed landmarks."""

RATIOS = ("HI/GK", "GK/GL", "JM/CD", "EB/GK", "JM/CK", "CD/HI", "CD/AF", "KD/KF", "LD/LF")
"""The distance ratios of the paper's Table 1."""

WAVELENGTHS_PX = 3 * np.sqrt(2) ** np.arange(6)
ORIENTATION_COUNT = 8
_FACE_HEIGHT_PX = 64
"""Height to which the face is scaled before filtering."""
_KERNEL_SIDE_PX = 65
_EARLY_REJECTION_FRACTION = 0.9
"""A box narrower than this fraction of `min_width_px` is rejected without fitting landmarks."""
_LANDMARK_INDICES = np.concatenate(list(FIDUCIAL_POINTS.values()))
_LANDMARK_COUNTS = np.array([len(indices) for indices in FIDUCIAL_POINTS.values()])


class PaperPathway(FacePathway):
    """Extract `face_geometry`, of shape (9,), and `face_gabor`, of shape (13, 48).

    As in the paper, a face must be upright, large enough and nearly frontal. The options are those of
    `FacePathway`, with `min_width_px` 30 and `max_turn_deg` 45 by default.
    """

    produces: ClassVar[tuple[str, ...]] = ("face_geometry", "face_gabor")

    def __init__(self, *, min_width_px: float = 30, max_turn_deg: float = 45) -> None:
        super().__init__(min_width_px=min_width_px, max_turn_deg=max_turn_deg)

    def find_face(self, pixels: Pixels) -> FaceMesh | str:
        """Return the first detection that the landmark model confirms, or the failure reason."""
        check_pixels(pixels)
        min_box_px = _EARLY_REJECTION_FRACTION * self._min_width_px
        if min(pixels.shape[:2]) < min_box_px:
            return self._format_width_failure()
        for box in detect_faces(pixels, min_width_px=self._min_width_px):
            if abs(box.edge_px) < min_box_px:
                return self._format_width_failure()
            if face := fit_mesh(pixels, box):
                return self._check_limits(face) or face
        return "no face found"

    def compute_quality(self, pixels: Pixels, face: FaceMesh) -> float:
        return compute_geometric_quality(face)

    def get_model_files(self) -> Mapping[str, Path]:
        return dict(MODEL_PATHS)

    def compute_descriptor(self, feature_name: str, pixels: Pixels, face: FaceMesh) -> Floats:
        if feature_name == "face_geometry":
            return compute_distance_ratios(compute_fiducial_points(face.points_px))
        chip, landmarks_px = face.crop_chip(pixels, 2 * _FACE_HEIGHT_PX)
        interior = slice(_FACE_HEIGHT_PX // 2, -_FACE_HEIGHT_PX // 2)
        normalised_chip = chip / (chip[interior, interior].std() + 1)
        return compute_gabor_jets(normalised_chip, compute_fiducial_points(landmarks_px))


def compute_fiducial_points(landmarks_px: Array) -> Array:
    """Compute the points A to M from the 468 landmarks, both as column + i row."""
    starts = _LANDMARK_COUNTS.cumsum() - _LANDMARK_COUNTS
    return np.asarray(np.add.reduceat(landmarks_px[_LANDMARK_INDICES], starts) / _LANDMARK_COUNTS)


def compute_distance_ratios(points_px: Array) -> Floats:
    """Compute `RATIOS` from the points A to M."""
    points = dict(zip(FIDUCIAL_POINTS, points_px.tolist(), strict=True))
    return np.array(
        [abs(points[a] - points[b]) / abs(points[c] - points[d]) for a, b, _, c, d in map(tuple, RATIOS)]
    )


def compute_gabor_jets(image: Floats, points_px: Array) -> Floats:
    """Compute the magnitudes of the paper's equation 2, of shape (points, wavelengths × orientations)."""
    kernels_x, kernels_y = _build_gabor_bank()
    size = (_KERNEL_SIDE_PX, _KERNEL_SIDE_PX)
    patches = [cv2.getRectSubPix(image, size, (point.real, point.imag)) for point in points_px.tolist()]
    filtered_rows = (np.concatenate(patches) @ kernels_x.view(np.float32)).view(np.complex64)
    responses = (filtered_rows.reshape(-1, *kernels_y.shape) * kernels_y).sum(axis=1)
    responses = responses.reshape(len(patches), len(WAVELENGTHS_PX), -1)
    dc_gains = (kernels_x.sum(axis=0) * kernels_y.sum(axis=0)).reshape(responses.shape[1:])
    # Subtracting the scaled response of the envelope removes each kernel's DC component.
    ac_responses = responses[..., :-1] - responses[..., -1:] * (dc_gains[:, :-1] / dc_gains[:, -1:])
    return np.asarray(np.abs(ac_responses).reshape(len(patches), -1))


@cache
def _build_gabor_bank() -> tuple[Array, Array]:
    """Build the separable x and y factors of the paper's equation 1, each of shape (side, kernels).

    The Gaussian envelope has unit area and an SD of one wavelength. For each wavelength, the oriented
    kernels are followed by the unmodulated envelope.
    """
    offsets = (np.arange(_KERNEL_SIDE_PX) - _KERNEL_SIDE_PX // 2)[:, None, None]
    wavelengths = WAVELENGTHS_PX[:, None]
    directions = np.append(np.exp(1j * np.pi * np.arange(ORIENTATION_COUNT) / ORIENTATION_COUNT), 0)
    envelope = np.exp(-np.minimum((offsets / wavelengths) ** 2, 40) / 2) / (np.sqrt(2 * np.pi) * wavelengths)
    kernels_x, kernels_y = (
        (envelope * np.exp(2j * np.pi * offsets * component / wavelengths))
        .reshape(_KERNEL_SIDE_PX, -1)
        .astype(np.complex64)
        for component in (directions.real, directions.imag)
    )
    return kernels_x, kernels_y
