"""Whitening of high-dimensional vectors by the covariance of a few enrolled samples."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from perception.common.arrays import Floats, Ints

_BETWEEN_WEIGHT = 0.2
"""Fraction of the between-person covariance to whiten, so that no common trait dominates."""
_RIDGE = 0.25
"""Weight of the identity matrix beside the scatter matrix of unit vectors."""
_MAX_RANK = 512
_MIN_EIGENVALUE = 1e-3


@dataclass(frozen=True, eq=False)
class Whitening:
    """The precision matrix P = I - directionsᵀ directions, with `directions` of shape (rank, dimension)."""

    directions: Floats

    @classmethod
    def from_samples(cls, vectors: Floats, labels: Ints) -> Self:
        """Fit centred unit `vectors` of shape (sample_count, dimension), whose `labels` run from 0."""
        counts = np.bincount(labels).astype(np.float32)
        means = (labels == np.arange(len(counts))[:, None]) @ vectors / counts[:, None]
        # A person's residuals are scaled by their degrees of freedom, so that everybody counts alike.
        residual_scales = 1 / np.sqrt(np.maximum(counts - 1, 1) / 2)[labels, None]
        rows = (vectors - means[labels]) * residual_scales + np.float32(_BETWEEN_WEIGHT**0.5) * means[labels]
        eigenvalues, eigenvectors = np.linalg.eigh(rows @ rows.T)
        rank = min(int(np.count_nonzero(eigenvalues > _MIN_EIGENVALUE)), _MAX_RANK)
        start = len(eigenvalues) - rank
        return cls((eigenvectors[:, start:] / np.sqrt(eigenvalues[start:] + _RIDGE)).T @ rows)

    def apply_precision(self, vectors: Floats) -> Floats:
        """Return P x for every row x."""
        return np.asarray(vectors - (vectors @ self.directions.T) @ self.directions)

    def compute_norms(self, vectors: Floats) -> Floats:
        """Return sqrt(xᵀ P x) for every row x."""
        projections = vectors @ self.directions.T
        return np.asarray(
            np.sqrt(np.maximum(np.vecdot(vectors, vectors) - np.vecdot(projections, projections), 1e-9))
        )
