"""Anti-aliased cropping of rotated square regions, and colour conversion.

Image points are complex numbers, column + i row, with pixel centres at integers. A similarity transform
is then one multiplication and one addition.
"""

import math
from dataclasses import dataclass
from typing import Self

import cv2
import numpy as np

from perception.common.arrays import Array, Floats, Pixels


def to_complex(points_px: Floats) -> Array:
    """Convert points of shape (..., 2) or (..., 3) to column + i row."""
    return points_px[..., 0] + 1j * points_px[..., 1]


def to_grey(pixels: Pixels) -> Pixels:
    """Convert an RGB image to greyscale; return a greyscale image unchanged."""
    return pixels if pixels.ndim == 2 else np.asarray(cv2.cvtColor(pixels, cv2.COLOR_RGB2GRAY))


def to_rgb(pixels: Pixels) -> Pixels:
    """Convert a greyscale image to RGB; return an RGB image unchanged."""
    return pixels if pixels.ndim == 3 else np.asarray(cv2.cvtColor(pixels, cv2.COLOR_GRAY2RGB))


@dataclass(frozen=True)
class RotatedRoi:
    """A square region of interest.

    `edge_px` is the vector along the top edge, from left to right: its modulus is the side length and its
    argument is the roll. Normalised coordinates run from 0 at the top left to 1 + i at the bottom right.
    """

    centre_px: complex
    edge_px: complex

    @classmethod
    def from_points(cls, points_px: Array, normalised_points: Array) -> Self:
        """Fit the ROI that maps `points_px` to `normalised_points` with the least squared error."""
        centred_px = points_px - points_px.mean()
        edge_px = np.vdot(centred_px, centred_px) / np.vdot(centred_px, normalised_points)
        centre_px = points_px.mean() + (0.5 + 0.5j - normalised_points.mean()) * edge_px
        return cls(complex(centre_px), complex(edge_px))

    def to_image(self, normalised_points: Array) -> Array:
        """Convert normalised coordinates to image coordinates."""
        return self.centre_px + (normalised_points - (0.5 + 0.5j)) * self.edge_px

    def to_normalised(self, points_px: Array) -> Array:
        """Convert image coordinates to normalised coordinates."""
        return (points_px - self.centre_px) / self.edge_px + (0.5 + 0.5j)

    def crop(self, pixels: Pixels, side_px: int, *, border_mode: int = cv2.BORDER_REPLICATE) -> Pixels:
        """Resample the ROI to an image of shape (side_px, side_px) or (side_px, side_px, 3)."""
        step = self.edge_px / side_px
        origin = self.centre_px - step * (1 + 1j) * (side_px - 1) / 2
        if (factor := min(int(abs(step) + 0.5), *pixels.shape[:2])) > 1:
            pixels, corner = self._downsample(pixels, factor)
            origin, step = (origin - corner - (1 + 1j) * (factor - 1) / 2) / factor, step / factor
        matrix = np.array([[step.real, -step.imag, origin.real], [step.imag, step.real, origin.imag]])
        flags = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
        size = (side_px, side_px)
        return np.asarray(cv2.warpAffine(pixels, matrix, size, flags=flags, borderMode=border_mode))

    def _downsample(self, pixels: Pixels, factor: int) -> tuple[Pixels, complex]:
        """Return the block means over the ROI's bounding box, and the top-left corner of that box."""
        half_extent = (abs(self.edge_px.real) + abs(self.edge_px.imag)) / 2 + factor

        def compute_block_range(centre: float, size: int) -> tuple[int, int]:
            start = min(max(math.floor(centre - half_extent), 0), size - factor)
            return start, max((min(math.ceil(centre + half_extent), size) - start) // factor, 1)

        top, row_count = compute_block_range(self.centre_px.imag, pixels.shape[0])
        left, column_count = compute_block_range(self.centre_px.real, pixels.shape[1])
        region = pixels[top : top + row_count * factor, left : left + column_count * factor]
        block_means = cv2.resize(region, (column_count, row_count), interpolation=cv2.INTER_AREA)
        return np.asarray(block_means), complex(left, top)
