"""One-versus-rest RBF support vector machines, the paper's unit for low-dimensional features."""

from dataclasses import dataclass
from itertools import product

import numpy as np

from perception.common.arrays import Bools, Floats, Ints, subsample_evenly
from perception.contracts import Enrolment, Features, Model, Unit
from perception.units.calibration import (
    Calibrated,
    Fold,
    ScorePrior,
    apply_calibration,
    iterate_folds,
    select_samples,
)

# The search grid; ties go to the earliest point. Gamma is per dimension, on standardised features.
_COSTS = (4.0, 1.0, 16.0)
_GAMMAS = (1.0, 0.3, 3.0)
_MAX_SEARCH_CANDIDATES = 20
_MAX_POSITIVES = 100
_HARD_NEGATIVES_PER_POSITIVE = 8
_HARD_NEGATIVE_BOUNDS = (64, 300)
_COHORT_SIZE = 64  # evenly sampled negatives, without which a wide kernel accepts distant regions
_PRIOR_RELATIVE_SD = 0.05  # most lengths and ratios vary by about 5 % between people


class RbfSvm(Unit):
    """Score with one RBF SVM per candidate, choosing cost and gamma by a 5-fold grid search.

    Each SVM is trained against a bounded set of negatives, so the total size of the dual problems is linear
    in the number of candidates. The intercept is fixed at -1, so a probe far from all samples scores as a
    negative, and a single candidate can be enrolled.

    Parameters
    ----------
    correlation : float, default=0.8
        Correlation of score errors between the frames of one encounter.
    """

    def __init__(self, *, correlation: float = 0.8) -> None:
        self.correlation = correlation

    def fit(self, enrolment: Enrolment) -> Model:
        search_labels = subsample_evenly(np.arange(enrolment.candidates), _MAX_SEARCH_CANDIDATES)
        folds = list(iterate_folds(select_samples(enrolment, np.isin(enrolment.labels, search_labels))))
        grid = [FixedParameterSvm(cost, gamma) for cost, gamma in product(_COSTS, _GAMMAS)]
        return max(grid, key=lambda svm: sum(map(svm.count_correct, folds))).fit(enrolment)

    def score(self, model: Model, features: Features, candidates: Ints) -> Floats:
        decision_values = _compute_decision_values(model, features, candidates)
        return apply_calibration(model["calibration"], decision_values, features.quality)


@dataclass
class FixedParameterSvm(Calibrated):
    """The one-versus-rest SVMs at one point of the search grid."""

    cost: float
    gamma: float
    typical = ScorePrior(genuine=0.1, impostor=-0.8, sd=0.45)

    def learn(self, enrolment: Enrolment) -> Model:
        from perception.units.svm_solver import solve_svm_dual

        groups = [np.flatnonzero(enrolment.labels == label) for label in range(enrolment.candidates)]
        sample_indices = np.concatenate([subsample_evenly(group, _MAX_POSITIVES) for group in groups])
        values = np.array([enrolment.samples[index].values.ravel() for index in sample_indices])
        labels = enrolment.labels[sample_indices]
        mean = values.mean(axis=0, dtype=float)
        prior_variance = (_PRIOR_RELATIVE_SD * mean) ** 2 / len(groups) ** 2 + 1e-12
        scale = np.sqrt(self.gamma / (values.shape[1] * (values.var(axis=0) + prior_variance)))
        points = (values - mean) * scale
        squared_norms = (points**2).sum(axis=1)
        cohort = subsample_evenly(np.arange(len(points)), _COHORT_SIZE)
        support_indices, dual_coefficients = [], []
        for label in range(len(groups)):
            is_positive = labels == label
            rows = np.union1d(_select_nearest_rows(points, squared_norms, is_positive), cohort)
            kernel = np.exp(
                2 * points[rows] @ points[rows].T - squared_norms[rows] - squared_norms[rows, None]
            )
            coefficients = solve_svm_dual(kernel, np.where(is_positive[rows], 1.0, -1.0), self.cost)
            support_indices.append(rows[coefficients != 0])
            dual_coefficients.append(coefficients[coefficients != 0])
        return {
            "mean": mean,
            "scale": scale,
            "points": points,
            "norms": squared_norms,
            "support": np.concatenate(support_indices),
            "weights": np.concatenate(dual_coefficients),
            "starts": np.cumsum([0, *map(len, support_indices[:-1])]),
        }

    def similarity(self, model: Model, features: Features, candidates: Ints) -> Floats:
        return _compute_decision_values(model, features, candidates)

    def count_correct(self, fold: Fold) -> int:
        """Count the probes of `fold` whose true label has the highest score."""
        return int((self.score_fold(fold).argmax(axis=1) == fold.probe_labels).sum())


def _select_nearest_rows(points: Floats, squared_norms: Floats, is_positive: Bools) -> Ints:
    """Return the indices of the positives and of the negatives nearest to their mean."""
    distances = np.where(
        is_positive, -np.inf, squared_norms - 2 * (points @ points[is_positive].mean(axis=0))
    )
    positive_count = int(is_positive.sum())
    negative_count = int(np.clip(_HARD_NEGATIVES_PER_POSITIVE * positive_count, *_HARD_NEGATIVE_BOUNDS))
    row_count = min(positive_count + negative_count, len(points))
    return np.argpartition(distances, row_count - 1)[:row_count]


def _compute_decision_values(model: Model, features: Features, candidates: Ints) -> Floats:
    probe = (features.values.ravel() - model["mean"]) * model["scale"]
    kernel = np.exp(2 * (model["points"] @ probe) - model["norms"] - probe @ probe)
    sums = np.add.reduceat(model["weights"] * kernel[model["support"]], model["starts"])
    return np.asarray(sums[candidates] - 1)
