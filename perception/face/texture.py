"""Histograms of oriented edges and ridges on a frontalised face."""

from functools import cache

import cv2
import numpy as np

from perception.common.arrays import Floats
from perception.face.warp import evaluate_gaussian

CELLS_PER_SIDE = 16
CHANNEL_COUNT = 8

_LOG_OFFSET = 10
"""Grey levels added before the logarithm, which suppresses gradients due to noise in shadows."""
_POOLING_SD = 0.45
"""In cells."""
_RIDGE_SD_PX = 1.4
_RIDGE_ANGLES_RAD = np.arange(CHANNEL_COUNT // 2) * np.pi / (CHANNEL_COUNT // 2)
_ISOTROPIC_FRACTION = 0.35
"""Fraction of the Laplacian that is subtracted from a second derivative, to sharpen its orientation."""
_RIDGE_STEERING = np.column_stack(
    [
        np.cos(_RIDGE_ANGLES_RAD) ** 2 - _ISOTROPIC_FRACTION,
        np.sin(_RIDGE_ANGLES_RAD) ** 2 - _ISOTROPIC_FRACTION,
        np.sin(2 * _RIDGE_ANGLES_RAD),
    ]
).astype(np.float32)


def compute_edge_histograms(
    image: Floats, *, orientation_count: int = CHANNEL_COUNT, window_sd_px: float = 4, floor: float = 0.5
) -> Floats:
    """Pool the gradient orientations of a square image.

    Gradients of the log image, divided by their local mean magnitude, are nearly illumination-invariant.

    Parameters
    ----------
    image : ndarray of float32, shape (side, side)
    orientation_count : int, default=8
    window_sd_px : float, default=4
        Size of the Gaussian window of the local mean.
    floor : float, default=0.5
        Fraction of the image's mean magnitude that is added to the local mean.

    Returns
    -------
    histograms : ndarray of shape (2, orientation_count, CELLS_PER_SIDE, CELLS_PER_SIDE / 2)
        The left half of the image, and the left half of its mirror image.
    """
    log_image = np.log(image + _LOG_OFFSET)
    gradient_x, gradient_y = cv2.Sobel(log_image, -1, 1, 0, ksize=1), cv2.Sobel(log_image, -1, 0, 1, ksize=1)
    magnitudes, angles = np.asarray(cv2.cartToPolar(gradient_x, gradient_y), np.float32)
    magnitudes = (magnitudes / _compute_local_contrast(magnitudes, window_sd_px, floor)).ravel()
    # Each magnitude is split linearly between the two nearest orientation bins.
    bin_positions = angles.ravel() * np.float32(orientation_count / (2 * np.pi))
    lower_bins, pixel_indices = bin_positions.astype(int), np.arange(bin_positions.size)
    upper_votes = magnitudes * (bin_positions - np.floor(bin_positions))
    votes = np.zeros((orientation_count + 2, bin_positions.size), np.float32)
    votes[lower_bins, pixel_indices] = magnitudes - upper_votes
    votes[lower_bins + 1, pixel_indices] = upper_votes
    votes[:2] += votes[orientation_count:]
    cells = _pool_cells(votes[:orientation_count].reshape(-1, *image.shape))
    return split_halves(cells, cells[orientation_count // 2 - np.arange(orientation_count)])


def compute_ridge_histograms(image: Floats) -> Floats:
    """Pool dark and light lines at 4 orientations. The result is laid out as `compute_edge_histograms`'s."""
    log_image = cv2.GaussianBlur(np.log(image + _LOG_OFFSET), (0, 0), _RIDGE_SD_PX)
    hessian = np.array([cv2.Sobel(log_image, -1, *orders) for orders in ((2, 0), (0, 2), (1, 1))])
    responses = np.tensordot(_RIDGE_STEERING, hessian, axes=1)
    responses /= _compute_local_contrast(np.sqrt(np.square(responses).mean(axis=0)), 3, 0.2)
    cells = _pool_cells(np.maximum(np.concatenate([responses, -responses]), 0))
    return split_halves(cells, cells[[0, 3, 2, 1, 4, 7, 6, 5]])


def split_halves(cells: Floats, mirrored_channels: Floats) -> Floats:
    """Stack the left half of `cells` and the flipped right half of `mirrored_channels`."""
    return np.array([cells, mirrored_channels[..., ::-1]])[..., : CELLS_PER_SIDE // 2]


def _compute_local_contrast(magnitudes: Floats, window_sd_px: float, floor: float) -> Floats:
    return np.asarray(cv2.GaussianBlur(magnitudes, (0, 0), window_sd_px) + floor * magnitudes.mean() + 1e-6)


def _pool_cells(planes: Floats) -> Floats:
    pooling = _build_pooling_matrix(planes.shape[-1])
    return np.asarray(np.sqrt(pooling @ planes @ pooling.T))


@cache
def _build_pooling_matrix(side_px: int) -> Floats:
    """Return each cell's Gaussian weights along one axis, of shape (CELLS_PER_SIDE, side_px)."""
    cell_px = side_px / CELLS_PER_SIDE
    cell_centres = (np.arange(CELLS_PER_SIDE)[:, None] + 0.5) * cell_px - 0.5
    weights = evaluate_gaussian(cell_centres - np.arange(side_px), _POOLING_SD * cell_px)
    return np.asarray(weights / weights.sum(axis=1, keepdims=True))
