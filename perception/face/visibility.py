"""Which regions of a face an image shows, given occluders, the head's pose and the image border."""

from dataclasses import dataclass, replace
from functools import cache

import cv2
import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from scipy.special import expit

from perception.common.arrays import Floats, Pixels
from perception.face.mesh import FaceMesh
from perception.face.warp import HEAD_GRID, Grid, load_frontaliser
from perception.locations import ASSETS

OCCLUSION_PATH = ASSETS / "face" / "occlusion.npz"
MAP_SIDE = 16
"""Cells per side of a visibility map, which covers `HEAD_GRID`."""

_INPUT_SIDE_PX = 32
_STRIDES = (2, 1, 2, 2)
_MAP_GRID = replace(HEAD_GRID, side_px=MAP_SIDE)
_OCCLUSION_RANGE = (0.3, 0.6)
"""Probabilities between which a cell goes from visible to hidden."""
_FORESHORTENING_RANGE = (0.15, 0.7)
"""A cell's area in the image, relative to a frontal view, between which it goes from hidden to visible."""
_EYE_ROWS, _MOUTH_ROWS, _INNER_COLUMNS = slice(4, 8), slice(8, 14), slice(4, 12)


@dataclass(frozen=True, eq=False)
class Visibility:
    """Maps of shape (MAP_SIDE, MAP_SIDE) on `HEAD_GRID`, from 0 for a hidden cell to 1 for a visible one.

    Attributes
    ----------
    uncovered : ndarray
        Whether the cell is inside the image, and not behind a mask, sunglasses, a hand or another object.
    facing : ndarray
        Whether it faces the camera.
    """

    uncovered: Floats
    facing: Floats

    @property
    def uncovered_fraction(self) -> float:
        """The mean of `uncovered` over the inner face, in which the eyes and the lower face count equally."""
        inner = self.uncovered[:, _INNER_COLUMNS]
        return float(inner[_EYE_ROWS].mean() + inner[_MOUTH_ROWS].mean()) / 2

    def resample(self, grid: Grid) -> Floats:
        """Return the visibility of MAP_SIDE × MAP_SIDE cells of `grid`, less a margin around occluders."""
        # An occluder's outline is a strong edge, which reaches the descriptors of the adjacent cells.
        eroded = cv2.erode(self.uncovered, cv2.getStructuringElement(cv2.MORPH_CROSS, (3, 3)))
        columns, rows = (
            np.interp(axis, head_axis, np.arange(MAP_SIDE)).astype(np.float32)
            for axis, head_axis in zip(
                grid.compute_axes(MAP_SIDE), HEAD_GRID.compute_axes(MAP_SIDE), strict=True
            )
        )
        map_x, map_y = np.meshgrid(columns, rows)
        return np.asarray(cv2.remap(eroded * self.facing, map_x, map_y, cv2.INTER_LINEAR), np.float32)


def estimate_visibility(pixels: Pixels, face: FaceMesh, head_image: Floats | None = None) -> Visibility:
    """Estimate which regions of `face` are visible. `head_image` is its warp to `HEAD_GRID`, if known."""
    if head_image is None:
        head_image = load_frontaliser(HEAD_GRID).warp(pixels, face)
    frontaliser = load_frontaliser(_MAP_GRID)
    x, y = (frontaliser.compute_source_map(coordinates) for coordinates in face.mesh_px.T[:2])
    (x_down, x_right), (y_down, y_right) = np.gradient(x), np.gradient(y)
    cell_px = face.width_px * HEAD_GRID.extent / MAP_SIDE
    areas = (x_right * y_down - x_down * y_right) / cell_px**2
    border_distances_px = np.minimum.reduce([x, y, pixels.shape[1] - 1 - x, pixels.shape[0] - 1 - y])
    inside = np.clip(border_distances_px / cell_px + 1.5, 0, 1)
    unoccluded = np.interp(predict_occlusion(head_image), _OCCLUSION_RANGE, (1, 0))
    facing = np.interp(areas, _FORESHORTENING_RANGE, (0, 1))
    return Visibility((inside * unoccluded).astype(np.float32), np.asarray(facing, np.float32))


def prepare_input(head_image: Floats) -> Floats:
    """Shrink a warp of `HEAD_GRID` to the network's input, and standardise it by the centre of the face."""
    image = np.sqrt(
        cv2.resize(head_image, (_INPUT_SIDE_PX, _INPUT_SIDE_PX), interpolation=cv2.INTER_AREA) + 8
    )
    centre = image[8:28, 7:25]
    return np.asarray(np.clip((image - centre.mean()) / (centre.std() + 0.1), -4, 4))


def predict_occlusion(head_image: Floats) -> Floats:
    """Return the probability that an object covers each cell, averaged with that of the mirror image."""
    image, layers = prepare_input(head_image), _load_layers()
    activations = np.array([image, image[:, ::-1]])[..., None]
    for (weights, biases), stride in zip(layers, _STRIDES, strict=False):
        padded = np.zeros(np.add(activations.shape, (0, 2, 2, 0)), np.float32)
        padded[:, 1:-1, 1:-1] = activations
        patches = sliding_window_view(padded, (3, 3), axis=(1, 2))[:, ::stride, ::stride]
        outputs = np.maximum(patches.reshape(-1, len(weights)) @ weights + biases, 0)
        activations = outputs.reshape(*patches.shape[:3], -1)
    (hidden_weights, hidden_biases), (output_weights, output_biases) = layers[len(_STRIDES) :]
    hidden = np.maximum(activations.transpose(0, 3, 1, 2).reshape(2, -1) @ hidden_weights + hidden_biases, 0)
    logits, mirrored_logits = (hidden @ output_weights + output_biases).reshape(2, MAP_SIDE, MAP_SIDE)
    return np.asarray(expit((logits + mirrored_logits[:, ::-1]) / 2))


@cache
def _load_layers() -> list[tuple[Floats, Floats]]:
    with np.load(OCCLUSION_PATH) as arrays:
        return [
            (arrays[f"weights_{index}"].astype(np.float32), arrays[f"biases_{index}"].astype(np.float32))
            for index in range(len(arrays) // 2)
        ]
