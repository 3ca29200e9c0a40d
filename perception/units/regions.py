"""Feature vectors that consist of regions, each of which may be hidden."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from perception.common.arrays import Floats
from perception.contracts import Features
from perception.units.embeddings import l2_normalise


@dataclass(frozen=True, eq=False)
class RegionVectors:
    """A batch of flattened features.

    Attributes
    ----------
    values : ndarray of shape (count, dimension)
    visibility : ndarray of shape (count, region_count)
        From 0 for a hidden region to 1 for the most visible one.
    """

    values: Floats
    visibility: Floats

    @classmethod
    def from_samples(cls, samples: Sequence[Features]) -> Self:
        """Normalise features of shape (region_count, size), or (size,) for one region."""
        regions = np.array([np.atleast_2d(sample.values) for sample in samples], np.float32)
        norms = np.sqrt(np.vecdot(regions, regions))
        visibility = norms / np.maximum(norms.max(axis=1, keepdims=True), 1e-12)
        return cls(l2_normalise(regions.reshape(len(regions), -1)), visibility)

    def subtract_centre(self, centre: Floats) -> Self:
        """Subtract `centre`, of shape (dimension,), from the visible regions only, and normalise."""
        region_count = self.visibility.shape[1]
        weights = l2_normalise(self.visibility)[..., None] * np.float32(region_count**0.5)
        offsets = (weights * centre.reshape(region_count, -1)).reshape(self.values.shape)
        return type(self)(l2_normalise(self.values - offsets), self.visibility)

    def compute_means(self, weights: Floats) -> Self:
        """Return one weighted mean for each row of `weights`, which has shape (mean_count, count)."""
        weights = (weights / weights.sum(axis=1, keepdims=True)).astype(np.float32)
        return type(self)(weights @ self.values, weights @ self.visibility)


def compute_impostor_spreads(probe_visibility: Floats, template_visibility: Floats) -> Floats:
    """Return the SD of the cosine of independent vectors, relative to that of complete ones.

    The result has shape (probe_count, template_count). It is at least 1, and exceeds 1 if both vectors lack
    the same regions, because the rest has fewer dimensions.
    """
    probe_energy, template_energy = probe_visibility**2, template_visibility**2
    overlaps = probe_energy @ template_energy.T / probe_energy.shape[1]
    independent_overlaps = np.outer(probe_energy.mean(axis=1), template_energy.mean(axis=1))
    return np.asarray(np.sqrt(np.maximum(overlaps / (independent_overlaps + 1e-9), 1)))
