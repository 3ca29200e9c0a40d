"""The default face pathway: edge and ridge histograms of the visible regions, whitened."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import ClassVar

import numpy as np

from perception.common.arrays import Floats, Pixels
from perception.face.front_end import FacePathway, compute_view_quality
from perception.face.mesh import FaceMesh
from perception.face.texture import (
    compute_edge_histograms,
    compute_ridge_histograms,
    split_halves,
)
from perception.face.visibility import estimate_visibility
from perception.face.warp import BACKGROUND_PATH, FACE_GRID, HEAD_GRID, Grid, load_frontaliser
from perception.locations import ASSETS

PROJECTION_PATH = ASSETS / "face" / "projection.npz"

_YAW_GAIN = 2.0
"""Log of the ratio of the weights of the near and far halves, per radian of yaw."""
_REGION_SIDE = 4
"""In cells."""
_FORMAT_1_GRID = Grid(64, 1.27, 0.04, 160)


@dataclass(frozen=True, eq=False)
class NuisanceProjection:
    """Background model that attenuates variation due to illumination, pose and expression.

    `scripts/bake_face_background.py` fits it to synthetic faces. The field names are the keys of its file.

    Attributes
    ----------
    mean : ndarray of shape (dimension,)
        Mean descriptor.
    nuisances : ndarray of shape (rank, dimension)
        Principal directions of within-person variation. The squared norm of a row is the fraction of that
        component to remove.
    scale : ndarray of shape ()
        Factor that gives the whitened training descriptors a mean norm of 1.
    """

    mean: Floats
    nuisances: Floats
    scale: Floats

    def whiten(self, histograms: Floats, visibility: Floats) -> Floats:
        """Centre, project and scale `histograms`. Hidden cells neither affect the others nor get a value."""
        centred = ((histograms - self.mean.reshape(histograms.shape)) * visibility).ravel()
        whitened = (centred - (self.nuisances @ centred) @ self.nuisances) * self.scale
        return np.asarray(whitened.reshape(histograms.shape) * visibility)


class TexturePathway(FacePathway):
    """Extract `face_texture`, of shape (24, 128). The options are those of `FacePathway`.

    A row describes one of 8 regions of the folded face in one of 3 layers. Its norm is proportional to the
    region's visibility.
    """

    produces: ClassVar[tuple[str, ...]] = ("face_texture",)

    def compute_descriptor(self, feature_name: str, pixels: Pixels, face: FaceMesh) -> Floats:
        histograms, visibility = compute_histograms(pixels, face)
        regions = _group_regions(_load_projection(PROJECTION_PATH).whiten(histograms, visibility))
        weights = _group_regions(visibility).mean(axis=1, keepdims=True)
        # Equal norms stop an unusual region from dominating. Their common value measures background mismatch.
        norm = np.linalg.norm(regions) / (np.sqrt(np.mean(visibility**4)) + 1e-3)
        return np.asarray(
            regions * (norm * weights / (np.linalg.norm(regions, axis=1, keepdims=True) + 1e-9))
        )

    def compute_quality(self, pixels: Pixels, face: FaceMesh) -> float:
        """Return the quality without the factor for occlusion, which the descriptor itself records."""
        return compute_view_quality(face, load_frontaliser(HEAD_GRID).warp(pixels, face))

    def get_model_files(self) -> Mapping[str, Path]:
        return {**super().get_model_files(), "face_projection": PROJECTION_PATH}


class Format1TexturePathway(FacePathway):
    """Extract the `face_texture` that format 1 galleries hold: one layer of edges, of shape (1536,)."""

    produces: ClassVar[tuple[str, ...]] = ("face_texture",)

    def compute_descriptor(self, feature_name: str, pixels: Pixels, face: FaceMesh) -> Floats:
        image = load_frontaliser(_FORMAT_1_GRID).warp(pixels, face)
        histograms, visibility = _fold_halves(
            compute_edge_histograms(image, orientation_count=12),
            estimate_visibility(pixels, face).resample(_FORMAT_1_GRID),
            face.yaw_rad,
        )
        return _load_projection(BACKGROUND_PATH).whiten(histograms, visibility).ravel()


def compute_histograms(pixels: Pixels, face: FaceMesh) -> tuple[Floats, Floats]:
    """Describe the folded face by edges of the whole head, and by finer edges and ridges of the face.

    Returns
    -------
    histograms : ndarray of shape (3, 8, 16, 8)
        By layer, channel, row and column.
    visibility : ndarray of shape (3, 1, 16, 8)
        Whether either half of the face shows the cell, from 0 to 1.
    """
    head_image, face_image = (load_frontaliser(grid).warp(pixels, face) for grid in (HEAD_GRID, FACE_GRID))
    visibility = estimate_visibility(pixels, face, head_image)
    head_visibility, face_visibility = visibility.resample(HEAD_GRID), visibility.resample(FACE_GRID)
    layers = (
        (compute_edge_histograms(head_image), head_visibility),
        (compute_edge_histograms(face_image, window_sd_px=3, floor=0.2), face_visibility),
        (compute_ridge_histograms(face_image), face_visibility),
    )
    histograms, visibilities = zip(*(_fold_halves(*layer, face.yaw_rad) for layer in layers), strict=True)
    return np.array(histograms), np.array(visibilities)


def _fold_halves(halves: Floats, visibility: Floats, yaw_rad: float) -> tuple[Floats, Floats]:
    """Average the two halves of the face by their visibility, which counters side light and yaw."""
    half_visibility = split_halves(visibility[None], visibility[None])
    weights = half_visibility + np.float32(1e-3)
    weights[0] *= math.exp(_YAW_GAIN * yaw_rad)
    return (halves * weights).sum(axis=0) / weights.sum(axis=0), half_visibility.max(axis=0)


def _group_regions(cells: Floats) -> Floats:
    """Rearrange (layers, channels, rows, columns) to one row for each square region of each layer."""
    layer_count, channel_count, row_count, _ = cells.shape
    blocks = cells.reshape(
        layer_count, channel_count, row_count // _REGION_SIDE, _REGION_SIDE, -1, _REGION_SIDE
    )
    return blocks.transpose(0, 2, 4, 1, 3, 5).reshape(-1, channel_count * _REGION_SIDE**2)


@cache
def _load_projection(path: Path) -> NuisanceProjection:
    with np.load(path) as arrays:
        return NuisanceProjection(*(arrays[key].astype(np.float32) for key in ("mean", "nuisances", "scale")))
