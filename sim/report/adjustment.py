"""Regression adjustment of group means for a sweep's other keys (analysis of covariance).

In a full grid every group of points has the same values of the other keys. In a space-filling sample it does
not, so a group's plain mean includes their effects. The adjusted mean is a weighted sum of the points.
"""

import math
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy.special import stdtrit

from perception.common.arrays import Floats, Ints

_MAX_DEGREE = 5
_RANK_TOLERANCE = 1e-8


@dataclass(frozen=True, eq=False)
class Covariate:
    """One key's value at each point, as `codes` (points,) from 0 that follow the order of a numeric key."""

    codes: Ints
    is_numeric: bool

    def build_basis(self, max_degree: int) -> Floats:
        """Return (points, terms): polynomials of a numeric key's rank, or indicators of categories."""
        max_code = int(self.codes.max())
        if not self.is_numeric:
            return np.asarray(self.codes[:, None] == np.arange(1, max_code + 1), dtype=float)
        ranks = 2 * self.codes / max(max_code, 1) - 1
        return np.polynomial.legendre.legvander(ranks, min(max_degree, max_code))[:, 1:]


@dataclass(frozen=True, eq=False)
class Adjustment:
    """`weights` (groups, points) give the adjusted means; an empty group's are NaN.

    `point_variances` (points,) estimates the variation that the regression leaves unexplained, such as
    interactions between keys: point by point (HC3), and pooled in `pooled_variance`.
    """

    weights: Floats
    point_variances: Floats
    pooled_variance: float
    degrees_of_freedom: int

    def compute_margins(self, weights: Floats, tail: float) -> Floats:
        """Return the margin (rows,) that the choice of points adds to each weighted sum (rows, points)."""
        squares = weights**2
        if self.degrees_of_freedom < 1:
            return np.where(squares.any(axis=1), np.inf, 0.0)
        variances = np.maximum(squares @ self.point_variances, squares.sum(axis=1) * self.pooled_variance)
        return np.asarray(stdtrit(self.degrees_of_freedom, 1 - tail) * np.sqrt(variances))


def is_full_grid(covariates: Sequence[Covariate]) -> bool:
    """Return whether every combination of the keys' values occurs equally often."""
    counts = Counter(zip(*(covariate.codes.tolist() for covariate in covariates), strict=True))
    combination_count = math.prod(int(covariate.codes.max()) + 1 for covariate in covariates)
    return len(counts) == combination_count and len(set(counts.values())) == 1


def fit_adjustment(
    point_means: Floats,
    groups: Sequence[Ints],
    covariates: Sequence[Covariate],
    binned_covariates: Sequence[Covariate],
) -> Adjustment:
    """Regress `point_means` (points,) on disjoint `groups` and on additive functions of `covariates`.

    `binned_covariates` are the keys that define the groups. Their slopes within the groups only reduce the
    residuals. Polynomials take at most half of the residual degrees of freedom. NaN points are left out.
    """
    membership = np.zeros((len(groups), len(point_means)))
    for index, points in enumerate(groups):
        membership[index, points] = np.isfinite(point_means[points])
    is_used, sizes = membership.any(axis=0), membership.sum(axis=1, keepdims=True)
    averaging = membership / np.maximum(sizes, 1)
    spare_count = int(is_used.sum()) - np.count_nonzero(sizes)
    slopes = _stack_bases(binned_covariates, 1, len(point_means))
    for degree in range(_MAX_DEGREE, 0, -1):
        terms = _stack_bases(covariates, degree, len(point_means))
        if terms.shape[1] + slopes.shape[1] <= spare_count / 2:
            break
    terms = np.hstack([terms - terms.mean(axis=0), slopes - membership.T @ (averaging @ slopes)])
    imbalances = averaging @ terms
    within_terms = is_used[:, None] * terms - membership.T @ imbalances
    within_terms[np.abs(within_terms) < _RANK_TOLERANCE] = 0
    solver = np.linalg.pinv(within_terms, rtol=_RANK_TOLERANCE)
    within_means = np.where(is_used, point_means, 0)
    within_means -= membership.T @ (averaging @ within_means)
    squares = (within_means - within_terms @ (solver @ within_means)) ** 2
    leverages = averaging.sum(axis=0) + (within_terms * solver.T).sum(axis=1)
    # A key that is constant within every group cannot be separated from the groups.
    is_confounded = not np.allclose(imbalances @ solver @ within_terms, imbalances, atol=1e-6)
    degrees_of_freedom = 0 if is_confounded else round(is_used.sum() - leverages.sum())
    pooled_variance = float(squares.sum()) / max(degrees_of_freedom, 1)
    has_residual = leverages < 1 - 1e-6
    point_variances = np.where(
        has_residual, squares / np.where(has_residual, 1 - leverages, 1) ** 2, pooled_variance
    )
    weights = np.where(sizes > 0, averaging - imbalances @ solver, np.nan)
    return Adjustment(weights, point_variances, pooled_variance, degrees_of_freedom)


def _stack_bases(covariates: Sequence[Covariate], max_degree: int, point_count: int) -> Floats:
    bases = (covariate.build_basis(max_degree) for covariate in covariates)
    return np.hstack([np.empty((point_count, 0)), *bases])
