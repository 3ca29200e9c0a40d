"""k-nearest-neighbour scoring with the paper's three distance measures."""

from collections.abc import Mapping
from typing import Literal, get_args

import numpy as np

from perception.common.arrays import Floats, Ints
from perception.common.errors import InputError, suggest_name
from perception.contracts import Enrolment, Features, Model
from perception.units.calibration import Calibrated, ScorePrior

Measure = Literal["l2", "mahalanobis", "cosine"]

_EPSILON = 1e-6


class NearestNeighbours(Calibrated):
    """Score by a distance-weighted vote of the nearest enrolled samples.

    Features have shape (parts, dimension) or (dimension,). Distances are computed per part and averaged
    (the paper's equations 5 and 6). Candidates without a vote rank last, ordered by their nearest sample.

    Parameters
    ----------
    measure : {"l2", "mahalanobis", "cosine"}, default="l2"
        Distance measure.
    k : int, default=7
        Number of neighbours that vote, at least 1.
    steepness : float, default=8
        A vote has the weight ``distance ** -steepness``. Must be in (0, 20].
    typical : mapping, optional
        Prior of the raw scores, with the keys `genuine`, `impostor` and `sd`.
    correlation : float, default=0.8
        Correlation of score errors between the frames of one encounter.
    """

    def __init__(
        self,
        *,
        measure: Measure = "l2",
        k: int = 7,
        steepness: float = 8,
        typical: Mapping[str, float] | None = None,
        correlation: float = 0.8,
    ) -> None:
        if measure not in get_args(Measure):
            raise InputError(f"unknown measure '{measure}': {suggest_name(measure, get_args(Measure))}")
        if k < 1:
            raise InputError(f"k must be at least 1, got {k}")
        if not 0 < steepness <= 20:
            raise InputError(f"steepness must be in (0, 20], got {steepness}")
        self._measure, self._neighbour_count, self._exponent = measure, k, steepness
        self.typical = ScorePrior(**typical) if typical else None
        self.correlation = correlation

    def learn(self, enrolment: Enrolment) -> Model:
        order = np.argsort(enrolment.labels, kind="stable")
        samples = np.stack([_get_parts(enrolment.samples[index]) for index in order], axis=1)
        model = {"whitening": _compute_whitening(samples)} if self._measure == "mahalanobis" else {}
        samples = self._transform_samples(model, samples)
        labels = enrolment.labels[order]
        return {**model, "samples": samples, "energies": (samples**2).sum(axis=2), "labels": labels}

    def similarity(self, model: Model, features: Features, candidates: Ints) -> Floats:
        distances, labels = self.compute_distances(model, features), model["labels"]
        weights = distances**-self._exponent
        neighbour_count = min(self._neighbour_count, len(distances))
        neighbours = np.argpartition(distances, neighbour_count - 1)[:neighbour_count]
        max_weights = np.maximum.reduceat(weights, np.flatnonzero(np.diff(labels, prepend=-1)))
        votes = np.bincount(labels[neighbours], weights[neighbours], minlength=len(max_weights))
        return np.asarray(np.log(np.maximum(votes, max_weights)[candidates]) / self._exponent)

    def compute_distances(self, model: Model, features: Features) -> Floats:
        """Return the distance to each enrolled sample, averaged over parts. Cosine distance is 1 - cosine."""
        probe = self._transform_samples(model, _get_parts(features)[:, None])
        products = (model["samples"] @ probe.mT)[..., 0]
        if self._measure == "cosine":
            part_distances = 1 - products
        else:
            part_distances = np.sqrt(np.maximum(model["energies"] - 2 * products + (probe**2).sum(axis=2), 0))
        return np.asarray(np.maximum(part_distances.mean(axis=0), _EPSILON), dtype=float)

    def _transform_samples(self, model: Model, samples: Floats) -> Floats:
        """Normalise or whiten samples of shape (parts, samples, dimension), as the measure requires."""
        if self._measure == "cosine":
            return np.asarray(samples / np.maximum(np.linalg.norm(samples, axis=2, keepdims=True), _EPSILON))
        return samples @ model["whitening"] if self._measure == "mahalanobis" else samples


def _get_parts(features: Features) -> Floats:
    return np.atleast_2d(features.values).astype(np.float32)


def _compute_whitening(samples: Floats) -> Floats:
    """Return one whitening matrix per part, with the covariance shrunk toward a multiple of the identity."""
    _, sample_count, dimension = samples.shape
    centred = (samples - samples.mean(axis=1, keepdims=True)).astype(float)
    eigenvalues, eigenvectors = np.linalg.eigh(centred.mT @ centred / sample_count)
    relative_variances = eigenvalues / np.maximum(eigenvalues.mean(axis=1, keepdims=True), _EPSILON)
    shrunk_variances = (sample_count * relative_variances + dimension) / (sample_count + dimension)
    return np.asarray(eigenvectors / np.sqrt(shrunk_variances[:, None]), dtype=np.float32)
