"""Person detection and 33 body landmarks, with MediaPipe's BlazePose models."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cache, cached_property
from pathlib import Path
from typing import Self

import cv2
import numpy as np
from scipy.special import expit

from perception.common.arrays import Array, Bools, Floats, Ints, Pixels
from perception.common.joint_sets import JOINT_SETS
from perception.common.skeleton import expand_joint_names
from perception.face.alignment import RotatedRoi, to_complex
from perception.face.networks import LiteRtModel, build_anchors
from perception.locations import ASSETS
from perception.tracking.boxes import Box, compute_centre, compute_size

DETECTOR_PATH = ASSETS / "pose" / "pose_detection.tflite"
LANDMARK_PATH = ASSETS / "pose" / "pose_landmark_full.tflite"

# The sizes, anchors, thresholds and ROI scale are those of MediaPipe's graph.
_DETECTOR_SIDE_PX, _LANDMARK_SIDE_PX = 224, 256
_ANCHOR_LAYERS = ((8, 2), (16, 2), (32, 6))
_ROI_SCALE = 1.25
_MIN_PRESENCE = 0.5
_HEATMAP_OFFSETS = np.arange(-3, 4)

_LANDMARK_COUNT = 33
_EXCLUDED_LEVEL = 160
_MASK_STRIDE_PX = 2
_MASK_COORDINATES = (np.arange(0, _LANDMARK_SIDE_PX, _MASK_STRIDE_PX) + 0.5) / _LANDMARK_SIDE_PX
_MASK_GRID = _MASK_COORDINATES + 1j * _MASK_COORDINATES[:, None]
# For a standing adult, in face sizes: from the face down to the hips, and from the hips up past the crown.
_FACE_TO_HIPS, _HIPS_TO_TOP = 4.4, 5.8
_REFIT_TOLERANCE = 0.1
"""Error of an ROI in position, size or roll, relative to its side, that triggers a second fit."""


def get_landmark_indices(names: str) -> Ints:
    """Return the indices of the landmarks in `expand_joint_names(names)`."""
    return np.array([JOINT_SETS["mediapipe"].names.index(name) for name in expand_joint_names(names)])


NOSE_AND_EYES, EARS = get_landmark_indices("Nose Eye*"), get_landmark_indices("Ear*")
SHOULDERS, HIPS = get_landmark_indices("Shoulder*"), get_landmark_indices("Hip*")


@dataclass(frozen=True, eq=False)
class PoseEstimate:
    """One person's landmarks in an image. Points are column + i row.

    Attributes
    ----------
    points_px : ndarray of shape (33,)
    visibility : ndarray of shape (33,)
        The model's probability that each landmark is in frame and not occluded.
    relative_depths : ndarray of shape (33,)
        The model's guess of each landmark's depth relative to the hips. Only the order is usable.
    mask : ndarray of bool, shape (128, 128)
        The cells that show the person.
    grid_px : ndarray of shape (128, 128)
        The centres of those cells.
    roi : RotatedRoi
        The region in which to fit this pose again.
    """

    points_px: Array
    visibility: Floats
    relative_depths: Floats
    mask: Bools
    grid_px: Array
    roi: RotatedRoi

    @cached_property
    def face_size_px(self) -> float:
        return compute_face_size(self.roi)

    @cached_property
    def head_px(self) -> complex:
        return complex(self.points_px[EARS].mean())

    @cached_property
    def chest_px(self) -> complex:
        return complex(0.75 * self.points_px[SHOULDERS].mean() + 0.25 * self.points_px[HIPS].mean())

    def translate(self, shift_px: complex) -> Self:
        roi = RotatedRoi(self.roi.centre_px + shift_px, self.roi.edge_px)
        return replace(self, points_px=self.points_px + shift_px, grid_px=self.grid_px + shift_px, roi=roi)

    def select_cells(self, centre_px: complex, radius_faces: float) -> Bools:
        """Return the cells of `mask` that are within `radius_faces` times `face_size_px` of `centre_px`."""
        return self.mask & (abs(self.grid_px - centre_px) < radius_faces * self.face_size_px)


def compute_face_size(roi: RotatedRoi) -> float:
    """Return the size in pixels of a face that is in proportion to the body in `roi`."""
    return abs(roi.edge_px) / (2 * _ROI_SCALE * _HIPS_TO_TOP)


def _is_in_frame(points_px: Array, pixels: Pixels) -> Bools:
    height, width = pixels.shape[:2]
    offsets_px = points_px - complex(width - 1, height - 1) / 2
    return np.asarray((abs(offsets_px.real) < width / 2) & (abs(offsets_px.imag) < height / 2))


@cache
def _load_model(path: Path, side_px: int) -> LiteRtModel:
    return LiteRtModel(path, side_px)


def _create_roi(hips_px: complex, top_px: complex) -> RotatedRoi:
    return RotatedRoi(complex(hips_px), complex(2j * _ROI_SCALE * (top_px - hips_px)))


def create_roi_from_face(face_box: Box) -> RotatedRoi:
    """Return the ROI of an upright body below a face."""
    size_px = compute_size(face_box)
    hips_px = compute_centre(face_box) + 1j * _FACE_TO_HIPS * size_px
    return _create_roi(hips_px, hips_px - 1j * _HIPS_TO_TOP * size_px)


def detect_people(pixels: Pixels, tile: RotatedRoi) -> list[tuple[complex, RotatedRoi]]:
    """Return the head's centre and the body's ROI of each person in `tile`, the most confident first."""
    crop = tile.crop(pixels, _DETECTOR_SIDE_PX, border_mode=cv2.BORDER_CONSTANT)
    regressions, logits = _load_model(DETECTOR_PATH, _DETECTOR_SIDE_PX).run_inference(crop, black_level=-1)
    (indices,) = np.nonzero(logits[:, 0] > 0)
    # Each anchor regresses the head's offset and size, the hips, and a point above the crown.
    heads, sizes, hips, tops = to_complex(regressions[indices, :8].reshape(-1, 4, 2)).T / _DETECTOR_SIDE_PX
    points = (
        np.column_stack([heads, hips, tops]) + build_anchors(_DETECTOR_SIDE_PX, _ANCHOR_LAYERS)[indices, None]
    )
    confidences, people = expit(logits[indices, 0]), []
    while confidences.any():
        best_index = confidences.argmax()
        weights = confidences * (abs(points[:, 0] - points[best_index, 0]) <= abs(sizes[best_index].real) / 2)
        confidences = confidences - weights
        head_px, hips_px, top_px = tile.to_image(weights @ points / weights.sum())
        people.append((complex(head_px), _create_roi(hips_px, top_px)))
    return people


def fit_pose(
    pixels: Pixels, roi: RotatedRoi, find_excluded: Callable[[Array], Bools] | None = None
) -> PoseEstimate | None:
    """Fit landmarks to the person in `roi`; return None if the model reports nobody.

    `find_excluded` maps image points to whether they are to be hidden from the model.
    """
    pose = _predict_pose(pixels, roi, find_excluded)
    if pose is None:
        return None
    error_px = max(abs(pose.roi.centre_px - roi.centre_px), abs(pose.roi.edge_px - roi.edge_px) / 2)
    return (
        pose
        if error_px < _REFIT_TOLERANCE * abs(pose.roi.edge_px)
        else _predict_pose(pixels, pose.roi, find_excluded)
    )


def _predict_pose(
    pixels: Pixels, roi: RotatedRoi, find_excluded: Callable[[Array], Bools] | None
) -> PoseEstimate | None:
    crop = roi.crop(pixels, _LANDMARK_SIDE_PX, border_mode=cv2.BORDER_CONSTANT)
    grid_px = roi.to_image(_MASK_GRID)
    is_excluded = np.zeros(grid_px.shape, bool)
    if find_excluded:
        # Erosion spares the outline, where depth and colour disagree.
        is_excluded = cv2.erode(find_excluded(grid_px).astype(np.uint8), np.ones((3, 3), np.uint8)) > 0
        crop[is_excluded.repeat(_MASK_STRIDE_PX, 0).repeat(_MASK_STRIDE_PX, 1)] = _EXCLUDED_LEVEL
    model = _load_model(LANDMARK_PATH, _LANDMARK_SIDE_PX)
    landmarks, presence, mask_logits, heatmap_logits, world_landmarks = model.run_inference(
        crop, black_level=0
    )
    if presence.item() < _MIN_PRESENCE:
        return None
    # The rows hold x, y, z and the logits of visibility and presence. The two after the 33 define the ROI.
    landmarks = landmarks.reshape(-1, 5).astype(float)
    points_px = roi.to_image(_refine_points(to_complex(landmarks) / _LANDMARK_SIDE_PX, heatmap_logits))
    mask = (
        (mask_logits[::_MASK_STRIDE_PX, ::_MASK_STRIDE_PX, 0] > 0)
        & _is_in_frame(grid_px, pixels)
        & ~is_excluded
    )
    visibility = expit(landmarks[:, 3:].min(axis=1)) * _is_in_frame(points_px, pixels)
    pose = PoseEstimate(
        points_px[:_LANDMARK_COUNT],
        visibility[:_LANDMARK_COUNT],
        world_landmarks.reshape(-1, 3)[:_LANDMARK_COUNT, 2],
        mask,
        grid_px,
        _create_roi(*points_px[_LANDMARK_COUNT : _LANDMARK_COUNT + 2]),
    )
    return pose if pose.select_cells(pose.chest_px, 1).any() else None


def _refine_points(points: Array, heatmap_logits: Floats) -> Array:
    """Move each normalised point to the centroid of its heatmap around it, if that has a clear peak."""
    side = len(heatmap_logits)
    rows = np.floor(side * points.imag).astype(int)[:, None, None] + _HEATMAP_OFFSETS[:, None]
    columns = np.floor(side * points.real).astype(int)[:, None, None] + _HEATMAP_OFFSETS
    channels = np.arange(len(points))[:, None, None]
    weights = expit(heatmap_logits[rows % side, columns % side, channels])
    weights = weights * ((rows >= 0) & (rows < side) & (columns >= 0) & (columns < side))
    centroids = (weights * (columns + 1j * rows)).sum(axis=(1, 2)) / (weights.sum(axis=(1, 2)) + 1e-9) / side
    return np.where(weights.max(axis=(1, 2)) > 0.5, centroids, points)
