"""Closed-form 95 % confidence intervals for trials that are clustered by subject.

Values are (..., trials), and `subjects` (trials,) holds the cluster labels. Estimates keep the leading axes.
"""

from dataclasses import dataclass
from typing import Any, Literal

import numpy as np
from scipy.special import betaincinv, ndtri, stdtrit

from perception.common.arrays import Array, Bools, Floats

TAIL_PROBABILITY = 0.025
PSEUDO_SUBJECT_CORRELATION = 0.25
"""Assumed intraclass correlation of an unobserved subject's trials: 0 is independent, 1 identical."""


@dataclass(frozen=True, eq=False)
class Estimate:
    """A point estimate and its confidence bounds. All three are NaN if there are no trials."""

    value: Floats
    low: Floats
    high: Floats

    def __getitem__(self, index: Any) -> Estimate:
        return Estimate(self.value[index], self.low[index], self.high[index])

    @property
    def direction(self) -> Literal["higher", "lower", "unclear"]:
        """For a scalar difference, whether the interval lies above zero, lies below it, or contains it."""
        return "higher" if self.low > 0 else "lower" if self.high < 0 else "unclear"


def estimate_rate(hits: Bools | Floats, subjects: Array, *, tail: float = TAIL_PROBABILITY) -> Estimate:
    """Estimate the mean of `hits`, which may be fractional. A bound errs with probability at most ~`tail`.

    With one trial per subject this is the Clopper-Pearson interval. For clusters, a bound is a quantile of
    the Dirichlet-weighted mean over subjects, with one pseudo-subject that always fails (lower bound) or
    always succeeds (upper bound). The interval for 80 of 80 from eight subjects thus allows for a ninth.
    """
    if not len(subjects):
        return _create_missing_estimate(hits)
    totals, sizes = _sum_by_subject(hits, subjects)
    low, high = (
        _compute_lower_bound(totals, sizes, tail),
        1 - _compute_lower_bound(sizes - totals, sizes, tail),
    )
    return Estimate(totals.sum(axis=-1) / sizes.sum(), low, high)


def estimate_mean(
    values: Array, subjects: Array, *, tail: float = TAIL_PROBABILITY, extra_sum_of_squares: float = 0.0
) -> Estimate:
    """Estimate the mean, with Student's t interval over subjects. One subject gives infinite bounds.

    The interval is never narrower than for independent trials.
    """
    if not len(subjects):
        return _create_missing_estimate(values)
    totals, sizes = _sum_by_subject(values, subjects)
    mean = totals.sum(axis=-1) / sizes.sum()
    if len(sizes) == 1:
        return Estimate(mean, mean - np.inf, mean + np.inf)
    leverage = sizes / sizes.sum()
    clustered_squares = ((totals - sizes * mean[..., None]) ** 2 / (1 - leverage)).sum(axis=-1)
    independent_squares = ((values - mean[..., None]) ** 2).sum(axis=-1)
    sum_of_squares = np.maximum(clustered_squares, independent_squares) + extra_sum_of_squares
    degrees_of_freedom = max(1 / (leverage**2).sum() - 1, 1.0)
    margin = stdtrit(degrees_of_freedom, 1 - tail) * np.sqrt(sum_of_squares) / sizes.sum()
    return Estimate(mean, mean - margin, mean + margin)


def estimate_rate_difference(
    hits: Bools | Floats, baseline_hits: Bools | Floats, subjects: Array, *, tail: float = TAIL_PROBABILITY
) -> Estimate:
    """Estimate the paired difference between the rates of `hits` and `baseline_hits`.

    Two discordant pseudo-trials, one per direction, give identical runs an interval of non-zero width. A
    difference is often due to a few subjects that a small study may lack, so the bound farther from zero
    also includes one pseudo-subject.
    """
    differences = np.subtract(hits, baseline_hits, dtype=float)
    mean_size = len(subjects) / max(len(np.unique(subjects)), 1)
    pseudo_subject_squares = (PSEUDO_SUBJECT_CORRELATION * (mean_size - 1)) ** 2
    narrow = estimate_mean(differences, subjects, tail=tail, extra_sum_of_squares=2.0)
    wide = estimate_mean(differences, subjects, tail=tail, extra_sum_of_squares=2.0 + pseudo_subject_squares)
    low = np.where(narrow.value > 0, narrow.low, wide.low)
    high = np.where(narrow.value < 0, narrow.high, wide.high)
    return Estimate(narrow.value, np.maximum(low, -1.0), np.minimum(high, 1.0))


def _sum_by_subject(values: Array, subjects: Array) -> tuple[Floats, Floats]:
    """Return the (..., subjects) sums of `values` and the (subjects,) trial counts."""
    order = np.argsort(subjects, kind="stable")
    _, starts, sizes = np.unique(subjects[order], return_index=True, return_counts=True)
    return np.add.reduceat(values[..., order], starts, axis=-1, dtype=float), sizes.astype(float)


def _compute_lower_bound(totals: Floats, sizes: Floats, tail: float) -> Floats:
    """Return a quantile of the beta distribution with the Dirichlet-weighted mean's first two moments."""
    effective_size = (sizes**2).sum() / sizes.sum()
    cluster_count = sizes.sum() / effective_size
    pseudo_weight = 1 / effective_size + PSEUDO_SUBJECT_CORRELATION * (1 - 1 / effective_size)
    total_weight = cluster_count + pseudo_weight
    mean = np.maximum(totals.sum(axis=-1) / effective_size / total_weight, 1e-12)
    max_variance = mean * (1 - mean) / (total_weight + 1)  # if every subject always fails or always succeeds
    variance = max_variance
    if cluster_count >= 2:
        rate = totals.sum(axis=-1, keepdims=True) / sizes.sum()
        residuals = (totals - sizes * rate) / effective_size
        sample_variance = (residuals**2).sum(axis=-1) / (cluster_count * (cluster_count - 1))
        t_inflation = (stdtrit(cluster_count - 1, tail) / ndtri(tail)) ** 2  # the variance is an estimate
        pseudo_variance = (
            pseudo_weight * cluster_count * rate[..., 0] ** 2 / (total_weight**2 * (total_weight + 1))
        )
        min_variance = mean * (1 - mean) / (sizes.sum() + 2)  # if all trials are independent
        variance = np.clip(t_inflation * sample_variance + pseudo_variance, min_variance, max_variance)
    concentration = mean * (1 - mean) / variance - 1
    quantile = betaincinv(mean * concentration, (1 - mean) * concentration, tail)
    return np.where(totals.any(axis=-1), quantile, 0.0)


def _create_missing_estimate(values: Array) -> Estimate:
    missing = np.full(values.shape[:-1], np.nan)
    return Estimate(missing, missing, missing)
