"""Coarse-to-fine face detection with MediaPipe's BlazeFace models."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace

import cv2
import numpy as np

from perception.common.arrays import Array, Pixels
from perception.face.alignment import RotatedRoi, to_complex
from perception.face.networks import FULL_RANGE_MODEL, SHORT_RANGE_MODEL, build_anchors, load_model

_MAX_BOXES_PER_LEVEL = 6
_MIN_UNREFINED_FRACTION = 0.28
"""Fraction of the frame above which a box from the first level needs no refinement."""
_REFINEMENT_SCALE = 2.5
"""Side of the ROI in which a detection is confirmed and refined, in box widths."""
_LEVEL_SCALE = 2.5
"""Ratio of tile sizes between consecutive pyramid levels."""
_MAX_SCALE = 16
"""Maximum ratio of frame size to tile size, which bounds the cost of a large frame."""


@dataclass(frozen=True)
class _DetectorConfig:
    model_name: str
    side_px: int
    anchor_layers: tuple[tuple[int, int], ...]
    """Stride in pixels and anchors per cell, for each layer."""
    max_width_ratio: float
    """Ratio of the input width to the width of the smallest detectable face."""
    logit_threshold: float


_SHORT_RANGE = _DetectorConfig(
    SHORT_RANGE_MODEL, 128, ((8, 2), (16, 6)), max_width_ratio=6.5, logit_threshold=0
)
_CLOSE_RANGE = replace(_SHORT_RANGE, side_px=96, max_width_ratio=4.8)
"""The short-range model at a lower resolution, which halves its cost."""
_FULL_RANGE = _DetectorConfig(FULL_RANGE_MODEL, 192, ((4, 1),), max_width_ratio=15, logit_threshold=-1)


@dataclass(frozen=True)
class FaceBox(RotatedRoi):
    """A detection, whose roll is that of the eyes.

    Attributes
    ----------
    logit : float
        The detector's confidence. An upright face gives 1 to 4, and an inverted one about 0.6.
    downward_px : complex
        The vector from between the eyes to the mouth, which gives the roll of a profile too.
    """

    logit: float
    downward_px: complex


def detect_faces(pixels: Pixels, *, min_width_px: float) -> Iterator[FaceBox]:
    """Yield candidate face boxes, large and central ones first. Pyramid levels are searched lazily."""
    height, width = pixels.shape[:2]
    centre_px = complex(width - 1, height - 1) / 2
    for level in iterate_levels(height, width, min_width_px):
        boxes = level.detect_boxes(pixels)
        boxes.sort(
            key=lambda box: abs(box.edge_px) * (abs(box.centre_px - centre_px) / abs(centre_px + 1) - 3)
        )
        for box in boxes[:_MAX_BOXES_PER_LEVEL]:
            yield from level.confirm_box(pixels, box)


def refine_box(pixels: Pixels, box: RotatedRoi) -> Iterator[FaceBox]:
    """Detect again around `box` and at its roll, and yield the detections that are centred within it."""
    tile = RotatedRoi(box.centre_px, box.edge_px * _REFINEMENT_SCALE)
    for refined_box in _detect_in_tile(_CLOSE_RANGE, pixels, tile):
        if abs(refined_box.centre_px - box.centre_px) < abs(box.edge_px) / 2:
            yield refined_box


@dataclass(frozen=True)
class PyramidLevel:
    """One detector, and tiles of one size that cover the frame."""

    config: _DetectorConfig
    tiles: list[RotatedRoi]

    @property
    def min_width_px(self) -> float:
        """The width of the smallest face that this level finds reliably."""
        return abs(self.tiles[0].edge_px) / self.config.max_width_ratio

    def detect_boxes(self, pixels: Pixels, *, rotation: complex = 1) -> list[FaceBox]:
        """Run the detector on every tile, after multiplying the tile's edge by the unit vector `rotation`."""
        tiles = (RotatedRoi(tile.centre_px, tile.edge_px * rotation) for tile in self.tiles)
        return [box for tile in tiles for box in _detect_in_tile(self.config, pixels, tile)]

    def confirm_box(self, pixels: Pixels, box: FaceBox) -> Iterator[FaceBox]:
        """Yield the refinements of one of this level's boxes, or the box itself if it is large enough."""
        if self.config is _CLOSE_RANGE and abs(box.edge_px) > _MIN_UNREFINED_FRACTION * max(pixels.shape[:2]):
            yield box
        else:
            yield from refine_box(pixels, box)


def iterate_levels(height: int, width: int, min_width_px: float) -> Iterator[PyramidLevel]:
    """Yield the levels from coarse to fine, down to faces of `min_width_px`."""
    side_px = float(max(height, width))
    full_frame = [RotatedRoi(complex(width - 1, height - 1) / 2, side_px)]
    for config in (_CLOSE_RANGE, _SHORT_RANGE, _FULL_RANGE):
        yield PyramidLevel(config, full_frame)
        if side_px <= config.max_width_ratio * min_width_px:
            return
    min_side_px = max(_FULL_RANGE.max_width_ratio * min_width_px, side_px / _MAX_SCALE)
    while side_px > 1.1 * min_side_px:
        side_px = max(side_px / _LEVEL_SCALE, min_side_px)
        rows, columns = _compute_tile_centres(height, side_px), _compute_tile_centres(width, side_px)
        tiles = [RotatedRoi(complex(column, row), side_px) for row in rows for column in columns]
        yield PyramidLevel(_FULL_RANGE, tiles)


def _compute_tile_centres(length_px: int, side_px: float) -> Array:
    """Space tiles along one axis so that their overlap covers any face too small for the previous level."""
    excess_px = max(length_px - side_px, 0)
    tile_count = 1 + math.ceil(excess_px / (side_px * (1 - _LEVEL_SCALE / _FULL_RANGE.max_width_ratio)))
    return (length_px - 1) / 2 + np.linspace(-excess_px / 2, excess_px / 2, tile_count)


def _detect_in_tile(config: _DetectorConfig, pixels: Pixels, tile: RotatedRoi) -> Iterator[FaceBox]:
    """Yield one box per face, by confidence-weighted non-maximum suppression."""
    model = load_model(config.model_name, config.side_px)
    crop = tile.crop(pixels, model.side_px, border_mode=cv2.BORDER_CONSTANT)
    regressions, logits = model.run_inference(crop, black_level=-1)
    (indices,) = np.nonzero(logits[:, 0] > config.logit_threshold)
    # Each anchor regresses the box offset, the box size, both eyes, the nose, the mouth and both ears.
    points = to_complex(regressions[indices, :12].reshape(-1, 6, 2)).T / model.side_px
    offsets, sizes, left_eyes, right_eyes, _, mouths = points
    centres = build_anchors(config.side_px, config.anchor_layers)[indices] + offsets
    eye_vectors = right_eyes - left_eyes
    confidences = 1 / (1 + np.exp(-logits[indices, 0]))
    while confidences.any():
        best_index = confidences.argmax()
        weights = confidences * (abs(centres - centres[best_index]) <= 0.5 * abs(sizes[best_index].real))
        confidences = confidences - weights
        weights = weights / weights.sum()
        edge = (weights @ sizes.real) * np.exp(1j * np.angle(weights @ eye_vectors))
        yield FaceBox(
            complex(tile.to_image(weights @ centres)),
            complex(edge * tile.edge_px),
            float(logits[indices[best_index], 0]),
            complex(weights @ (mouths - (left_eyes + right_eyes) / 2) * tile.edge_px),
        )
