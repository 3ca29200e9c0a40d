"""Warps of a face to the mean shape, which remove most of its pose and expression."""

from dataclasses import dataclass
from functools import cache

import cv2
import numpy as np

from perception.common.arrays import Array, Floats, Pixels
from perception.face.mesh import FaceMesh
from perception.locations import ASSETS

BACKGROUND_PATH = ASSETS / "face" / "background.npz"

_LENGTH_SCALE = 0.19
"""Length scale of the Gaussian process kernel, in face widths."""
_REGULARISATION = 0.3


@dataclass(frozen=True)
class Grid:
    """A square raster on the mean shape.

    Attributes
    ----------
    side_px : int
    extent : float
        Side length in face widths.
    rise : float
        Height of the centre above the centre of the landmarks, in face widths.
    chip_side_px : int
        Size of the upright crop from which the raster is sampled, which sets the anti-aliasing.
    """

    side_px: int
    extent: float
    rise: float
    chip_side_px: int

    def compute_axes(self, count: int) -> tuple[Floats, Floats]:
        """Return the x and y coordinates in face widths of `count` evenly spaced cells."""
        centres = ((np.arange(count) + 0.5) / count - 0.5) * self.extent
        return centres, centres - self.rise


HEAD_GRID = Grid(64, 1.35, 0.08, 150)
"""Includes the ears and the hairline."""
FACE_GRID = Grid(96, 1.05, 0, 256)


class Frontaliser:
    """Warp faces to `mean_shape`, (468, 2), by an affine map plus a Gaussian process on its residuals."""

    def __init__(self, mean_shape: Floats, grid: Grid) -> None:
        self._chip_side_px = grid.chip_side_px
        grid_x, grid_y = grid.compute_axes(grid.side_px)
        self._grid_x, self._grid_y = grid_x, grid_y[:, None]
        x, y = mean_shape.T
        self._basis_x = evaluate_gaussian(x[:, None] - self._grid_x, _LENGTH_SCALE)
        self._basis_y = evaluate_gaussian(self._grid_y - y, _LENGTH_SCALE)
        design = np.column_stack([x, y, np.ones(len(x))])
        self._affine_solver = np.linalg.pinv(design)
        kernel_x = evaluate_gaussian(x[:, None] - x, _LENGTH_SCALE)
        kernel_y = evaluate_gaussian(y[:, None] - y, _LENGTH_SCALE)
        kernel = kernel_x * kernel_y + _REGULARISATION * np.eye(len(x))
        residual_projection = np.eye(len(x)) - design @ self._affine_solver
        self._residual_solver = np.linalg.solve(kernel, residual_projection).astype(np.float32)

    def compute_source_map(self, coordinates_px: Floats) -> Floats:
        """Interpolate one coordinate of the 468 landmarks to every pixel of the grid."""
        slope_x, slope_y, intercept = self._affine_solver @ coordinates_px
        coefficients = self._residual_solver @ coordinates_px.astype(np.float32)
        residual = (self._basis_y * coefficients) @ self._basis_x
        return np.asarray(
            slope_x * self._grid_x + slope_y * self._grid_y + intercept + residual, dtype=np.float32
        )

    def warp(self, pixels: Pixels, face: FaceMesh) -> Floats:
        """Return the frontalised greyscale face."""
        chip, landmarks_px = face.crop_chip(pixels, self._chip_side_px)
        map_x, map_y = self.compute_source_map(landmarks_px.real), self.compute_source_map(landmarks_px.imag)
        smoothed = cv2.GaussianBlur(chip, (3, 3), 0.6)
        warped = cv2.remap(smoothed, map_x, map_y, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REPLICATE)
        return np.asarray(warped, dtype=np.float32)


@cache
def load_frontaliser(grid: Grid) -> Frontaliser:
    """Return the warp of `grid` to the bundled mean shape."""
    with np.load(BACKGROUND_PATH) as arrays:
        return Frontaliser(arrays["shape"].astype(np.float32), grid)


def evaluate_gaussian(distances: Array, sd: float) -> Floats:
    """Return exp(-distances² / (2 sd²)), truncated because denormal numbers slow matrix products."""
    squared_distances = (distances / sd) ** 2
    return np.where(squared_distances < 30, np.exp(-squared_distances / 2), 0).astype(np.float32)
