"""Intervals for a metric at the levels of a sweep's keys, and for the differences between levels."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from perception.common.arrays import Floats, Ints
from perception.metrics.intervals import (
    TAIL_PROBABILITY,
    Estimate,
    estimate_mean,
    estimate_rate,
    estimate_rate_difference,
)
from sim.report.adjustment import Adjustment


@dataclass(frozen=True, eq=False)
class LevelEstimator:
    """A metric's `values` (levels, trials), averaged over the other keys; NaN where a level lacks a trial.

    Intervals allow for the sampling of subjects and, with an `adjustment`, for the sampling of points.
    """

    values: Floats
    clusters: Ints
    is_latency: bool
    adjustment: Adjustment | None = None

    def estimate_means(self) -> Estimate:
        """Estimate the metric (levels,)."""
        estimator, maximum = (estimate_mean, np.inf) if self.is_latency else (estimate_rate, 1.0)
        estimates = []
        for values in self.values:
            is_present = np.isfinite(values)
            # An adjusted trial may lie outside the metric's range, which the estimator of a rate requires.
            estimate = estimator(values[is_present].clip(0, maximum), self.clusters[is_present])
            shift = values[is_present].mean() - estimate.value if is_present.any() else np.nan
            estimates.append(Estimate(estimate.value + shift, estimate.low + shift, estimate.high + shift))
        means = _stack_estimates(estimates)
        if self.adjustment:
            means = _widen(means, self.adjustment.compute_margins(self.adjustment.weights, TAIL_PROBABILITY))
        return Estimate(*(bound.clip(0, maximum) for bound in (means.value, means.low, means.high)))

    def estimate_differences(self, baseline: int) -> Estimate:
        """Estimate each level's paired difference (levels,) from the level `baseline`.

        The baseline is chosen from the data, so the intervals hold jointly for all pairs (Bonferroni).
        """
        level_count = np.count_nonzero(np.isfinite(self.values).any(axis=1))
        tail = TAIL_PROBABILITY / max(math.comb(level_count, 2), 1)
        baseline_values, estimates = self.values[baseline], []
        for level, values in enumerate(self.values):
            is_shared = np.isfinite(values - baseline_values)
            pair, clusters = (values[is_shared], baseline_values[is_shared]), self.clusters[is_shared]
            if self.is_latency or level == baseline:  # the baseline's own interval is [0, 0]
                estimates.append(estimate_mean(np.subtract(*pair), clusters, tail=tail))
            else:
                estimates.append(estimate_rate_difference(*pair, clusters, tail=tail))
        differences = _stack_estimates(estimates)
        if self.adjustment:
            weights = self.adjustment.weights - self.adjustment.weights[baseline]
            differences = _widen(differences, self.adjustment.compute_margins(weights, tail))
        if self.is_latency:
            return differences
        return Estimate(
            *(bound.clip(-1, 1) for bound in (differences.value, differences.low, differences.high))
        )


def _widen(estimate: Estimate, margins: Floats) -> Estimate:
    """Add an independent source of error to the interval, in quadrature."""
    value = estimate.value
    return Estimate(
        value,
        value - np.hypot(value - estimate.low, margins),
        value + np.hypot(estimate.high - value, margins),
    )


def _stack_estimates(estimates: Sequence[Estimate]) -> Estimate:
    return Estimate(*np.array([(estimate.value, estimate.low, estimate.high) for estimate in estimates]).T)
