"""Effects of a sweep's keys on its metrics, adjusted for the other keys and paired by trial."""

import functools
import itertools
import json
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from perception.common.arrays import Floats, Ints, subsample_evenly
from perception.metrics.intervals import (
    Estimate,
)
from perception.metrics.outcomes import RATES, Outcomes
from sim.report.adjustment import Covariate, fit_adjustment, is_full_grid
from sim.report.levels import LevelEstimator

type OutcomeBlock = tuple[Ints, Outcomes]
"""The indices of points that have the same trials, and their stacked outcomes (points, trials)."""

LATENCY = "latency_mean_s"
MAX_EFFECT_LEVELS = 10  # more would widen the joint intervals of a main effect or a heat map
_MAX_BIN_COUNT = 6


@dataclass(frozen=True, eq=False)
class Factor:
    """The values of one key, grouped into levels.

    `point_levels` (points,) is each point's level, or -1 if it is omitted. `positions` (levels,) holds the
    numeric value of each level, and is None for a categorical key.
    """

    key: str
    point_levels: Ints
    labels: Sequence[str]
    positions: Floats | None

    def group_points(self) -> list[Ints]:
        """Return the point indices of each level."""
        return [np.flatnonzero(self.point_levels == level) for level in range(len(self.labels))]


def format_value(value: object) -> str:
    if isinstance(value, float):
        return f"{value:.6g}"
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False, default=str)


def build_factor(key: str, values: Sequence[object], *, max_level_count: int, is_only_key: bool) -> Factor:
    """Group a key's `values` (points,) into at most `max_level_count` evenly spaced levels.

    The numeric values of a space-filling sample rarely repeat, so they are binned instead.
    """
    if not _is_numeric(values):
        texts = [format_value(value) for value in values]
        labels = list(dict.fromkeys(texts))[:max_level_count]
        return Factor(
            key, np.array([labels.index(text) if text in labels else -1 for text in texts]), labels, None
        )
    numbers = np.array(values, dtype=float)
    unique_numbers, point_levels, counts = np.unique(numbers, return_inverse=True, return_counts=True)
    is_grid = is_only_key or (counts.min() == counts.max() > 1)
    bin_count = min(max(len(values) // 8, 2), _MAX_BIN_COUNT)
    if not is_grid and len(unique_numbers) > bin_count:
        point_levels = point_levels * bin_count // len(unique_numbers)
        bin_means = np.bincount(point_levels, numbers) / np.bincount(point_levels)
        return Factor(key, point_levels, [f"≈{mean:.3g}" for mean in bin_means], bin_means)
    selected = subsample_evenly(np.arange(len(unique_numbers)), max_level_count)
    new_levels = np.full(len(unique_numbers), -1)
    new_levels[selected] = np.arange(len(selected))
    positions = unique_numbers[selected]
    return Factor(key, new_levels[point_levels], list(map(format_value, positions.tolist())), positions)


def collect_varied_values(
    points: Sequence[Mapping[str, object]], keys: Sequence[str]
) -> dict[str, list[object]]:
    """Return the value at every point of each of `keys` that takes more than one."""
    values_by_key = {key: [point[key] for point in points] for key in keys}
    return {key: values for key, values in values_by_key.items() if values.count(values[0]) < len(values)}


def build_factors(values_by_key: Mapping[str, Sequence[object]], max_level_count: int) -> list[Factor]:
    return [
        build_factor(key, values, max_level_count=max_level_count, is_only_key=len(values_by_key) == 1)
        for key, values in values_by_key.items()
    ]


class SweepMetric:
    """The per-trial values of one rate, or of LATENCY, at every point.

    Trials are matched across points by subject and repetition, so points with different populations are
    compared on the trials that they share. `values_by_key` holds each varied key's value at every point.
    """

    def __init__(
        self, name: str, blocks: Sequence[OutcomeBlock], values_by_key: Mapping[str, Sequence[object]]
    ) -> None:
        self.name = name
        self._covariates = {key: _encode_values(values) for key, values in values_by_key.items()}
        self._is_grid = len(values_by_key) < 2 or is_full_grid(list(self._covariates.values()))
        column_by_trial: dict[tuple[str, int], int] = {}
        assignments = []
        for points, outcomes in blocks:
            trials = np.flatnonzero(outcomes.get_trial_mask(name))
            repetitions: Counter[str] = Counter()
            columns = []
            for subject in (outcomes.subjects[trial] for trial in trials):
                repetitions[subject] += 1
                columns.append(
                    column_by_trial.setdefault((subject, repetitions[subject]), len(column_by_trial))
                )
            values = (
                outcomes.censored_latency_s[:, trials] if self.is_latency else outcomes.compute_hits(name)[0]
            )
            assignments.append((points[:, None], np.array(columns, dtype=int), values))
        point_count = sum(len(points) for points, _ in blocks)
        self._values = np.full((point_count, len(column_by_trial)), np.nan, np.float32)
        for row_indices, column_indices, values in assignments:
            self._values[row_indices, column_indices] = values
        self._clusters = np.unique([subject for subject, _ in column_by_trial], return_inverse=True)[1]
        if not self._is_grid:  # a regression across points needs the same trials at each
            is_present = np.isfinite(self._values)
            is_shared = is_present[is_present.any(axis=1)].all(axis=0)
            self._values, self._clusters = self._values[:, is_shared], self._clusters[is_shared]

    @property
    def is_latency(self) -> bool:
        return self.name == LATENCY

    @property
    def is_defined(self) -> bool:
        return bool(np.isfinite(self._values).any())

    def estimate_levels(self, *factors: Factor) -> LevelEstimator:
        """Return an estimator for each combination of the levels of `factors`, in row-major order."""
        groups = [
            functools.reduce(np.intersect1d, combination)
            for combination in itertools.product(*(factor.group_points() for factor in factors))
        ]
        if self._is_grid or not self.is_defined:
            return LevelEstimator(
                np.array(list(map(self._average_points, groups))), self._clusters, self.is_latency
            )
        keys = {factor.key for factor in factors}
        covariates = [covariate for key, covariate in self._covariates.items() if key not in keys]
        binned = [self._covariates[factor.key] for factor in factors if factor.positions is not None]
        adjustment = fit_adjustment(self._values.mean(axis=1, dtype=float), groups, covariates, binned)
        values = adjustment.weights @ np.nan_to_num(self._values)
        return LevelEstimator(values, self._clusters, self.is_latency, adjustment)

    def _average_points(self, points: Ints) -> Floats:
        """Return the mean (trials,) over `points`, with NaN for a trial that none of them has."""
        values = self._values[points]
        counts = np.isfinite(values).sum(axis=0)
        return np.asarray(np.nansum(values, axis=0, dtype=float) / np.where(counts, counts, np.nan))


@dataclass(frozen=True, eq=False)
class MainEffect:
    """The paired difference of a metric between the levels of a key that maximise and minimise it."""

    min_level: str
    max_level: str
    difference: Estimate


def compute_main_effect(metric: SweepMetric, factor: Factor) -> MainEffect:
    """Compute the main effect. If the two levels share no trial, the difference has no interval."""
    levels = metric.estimate_levels(factor)
    values = levels.estimate_means().value
    low, high = (
        int(np.nan_to_num(values, nan=np.inf).argmin()),
        int(np.nan_to_num(values, nan=-np.inf).argmax()),
    )
    difference = levels.estimate_differences(low)[high]
    if not np.isfinite(difference.value):
        difference = replace(difference, value=values[high] - values[low])
    return MainEffect(factor.labels[low], factor.labels[high], difference)


def list_main_effects(
    points: Sequence[Mapping[str, object]], blocks: Sequence[OutcomeBlock]
) -> Iterator[tuple[str, str, MainEffect]]:
    """Yield (key, metric, effect) for every varied key and every defined rate or LATENCY."""
    values_by_key = collect_varied_values(points, list(points[0]))
    factors = build_factors(values_by_key, MAX_EFFECT_LEVELS)
    for name in (*RATES, LATENCY):
        if (metric := SweepMetric(name, blocks, values_by_key)).is_defined:
            yield from ((factor.key, name, compute_main_effect(metric, factor)) for factor in factors)


def find_pareto_front(costs: Floats, accuracy: Floats) -> Ints:
    """Return the indices of the non-dominated points, in order of increasing cost."""
    order = np.lexsort((-accuracy, costs))
    running_max = np.maximum.accumulate(np.nan_to_num(accuracy[order], nan=-1))
    return np.asarray(order[np.diff(running_max, prepend=-1) > 0])


def _is_numeric(values: Sequence[object]) -> bool:
    return all(isinstance(value, int | float) and not isinstance(value, bool) for value in values)


def _encode_values(values: Sequence[object]) -> Covariate:
    is_numeric = _is_numeric(values)
    sortable = np.array(values if is_numeric else list(map(format_value, values)))
    return Covariate(np.unique(sortable, return_inverse=True)[1], is_numeric)
