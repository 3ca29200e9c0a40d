"""The decaying accumulator of log-likelihood ratios (LLRs) that all binders share."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from perception.clock import TICKS_PER_SECOND
from perception.common.arrays import Floats, Ints
from perception.common.errors import InputError
from perception.pipeline.scores import MatchScores, UnitInfo


@dataclass(frozen=True, eq=False)
class UnitLayout:
    """Group indices for rows of units sorted by modality and feature, as `ufunc.reduceat` takes them."""

    modalities: tuple[str, ...]
    modality_starts: Ints
    """(modalities,) row of the first unit of a modality."""
    feature_starts: Ints
    """(features,) row of the first unit of a feature."""
    units_per_feature: Ints
    modality_of_unit: Ints
    modality_of_feature: Ints
    index_in_modality: Ints
    """(features,) index of a feature within its modality."""
    features_per_modality: Ints
    features_newest_first: Ints
    """(features,) feature indices in reverse order of first arrival."""

    @classmethod
    def from_units(cls, sorted_units: Sequence[UnitInfo], units_by_arrival: Sequence[UnitInfo]) -> Self:
        modalities, modality_starts, modality_of_unit = np.unique(
            np.array([unit.modality for unit in sorted_units], str), return_index=True, return_inverse=True
        )
        unit_keys = [(unit.modality, unit.feature) for unit in sorted_units]
        feature_keys = list(dict.fromkeys(unit_keys))
        feature_starts = np.array([unit_keys.index(key) for key in feature_keys], int)
        modality_of_feature = modality_of_unit[feature_starts]
        first_feature_of_modality = np.searchsorted(modality_of_feature, modality_of_feature)
        arrival_order = dict.fromkeys(
            feature_keys.index((unit.modality, unit.feature)) for unit in units_by_arrival
        )
        return cls(
            modalities=tuple(modalities.tolist()),
            modality_starts=modality_starts,
            feature_starts=feature_starts,
            units_per_feature=np.diff(feature_starts, append=len(sorted_units)),
            modality_of_unit=modality_of_unit,
            modality_of_feature=modality_of_feature,
            index_in_modality=np.arange(len(feature_starts)) - first_feature_of_modality,
            features_per_modality=np.bincount(modality_of_feature),
            features_newest_first=np.array(list(reversed(arrival_order)), int),
        )


@dataclass(frozen=True, eq=False)
class EvidenceSnapshot:
    """The accumulator's state at one tick. Both arrays are (units, candidates)."""

    layout: UnitLayout
    accumulated_llr: Floats
    """In nats, as of the latest observation; 0 if there is none."""
    age: Floats
    """Time since the latest observation, in decay time constants; inf if there is none."""


class EvidenceAccumulator:
    """Accumulates scores per unit and candidate, in memory that is constant in the number of observations.

    llr = mean(scores) * n / (1 + (n - 1) * correlation). An observation's weight in the mean and in the
    effective sample count n is its quality, decayed by its age. A score already accounts for its quality,
    so n is clipped below at 1.
    """

    def __init__(self, candidate_count: int, time_constant_s: float) -> None:
        self._time_constant_ticks = time_constant_s * TICKS_PER_SECOND
        self._units_by_arrival: list[UnitInfo] = []
        self._row_by_unit: dict[str, int] = {}
        self._layout = UnitLayout.from_units([], [])
        self._mean, self._sample_count, self._llr, self._update_time = np.zeros((4, 0, candidate_count))

    def update(self, tick: int, match_scores: Iterable[MatchScores]) -> EvidenceSnapshot:
        """Add the scores that arrive at `tick`, and return a snapshot that later updates do not modify."""
        time = tick / self._time_constant_ticks
        for unit_scores in match_scores:
            self._add_scores(time, unit_scores)
        return EvidenceSnapshot(self._layout, self._llr.copy(), time - self._update_time)

    def _add_scores(self, time: float, unit_scores: MatchScores) -> None:
        unit_info, scored, quality = unit_scores.unit_info, unit_scores.scored, unit_scores.quality
        mask = True if scored.all() else scored  # masked ufuncs are slow, and usually unnecessary
        scores = unit_scores.scores if mask is True else np.where(scored, unit_scores.scores, 0.0)
        if not math.isfinite(scores.sum()):
            indices = np.flatnonzero(~np.isfinite(scores)).tolist()
            raise InputError(
                f"unit '{unit_info.unit}' returned non-finite scores at candidate indices {indices}"
            )
        if not 0 < quality < math.inf:
            raise InputError(f"unit '{unit_info.unit}': quality must be finite and above 0, got {quality}")
        if not (mask is True or scored.any()):
            return
        if unit_info.unit not in self._row_by_unit:
            self._insert_unit(unit_info)
        row = self._row_by_unit[unit_info.unit]
        if unit_info.cumulative:
            np.copyto(self._llr[row], scores, where=mask)
        else:
            sample_count = self._sample_count[row] * np.exp(self._update_time[row] - time) + quality
            mean = self._mean[row] + (scores - self._mean[row]) * (quality / sample_count)
            correlation = unit_info.correlation
            relative_variance = correlation + (1 - correlation) / np.maximum(sample_count, 1.0)
            np.copyto(self._sample_count[row], sample_count, where=mask)
            np.copyto(self._mean[row], mean, where=mask)
            np.divide(mean, relative_variance, out=self._llr[row], where=mask)
        np.copyto(self._update_time[row], time, where=mask)

    def _insert_unit(self, unit_info: UnitInfo) -> None:
        self._units_by_arrival.append(unit_info)
        units = sorted(self._units_by_arrival, key=lambda info: (info.modality, info.feature, info.unit))
        self._row_by_unit = {info.unit: row for row, info in enumerate(units)}
        self._layout = UnitLayout.from_units(units, self._units_by_arrival)
        row = self._row_by_unit[unit_info.unit]
        state = np.insert([self._mean, self._sample_count, self._llr, self._update_time], row, 0.0, axis=1)
        self._mean, self._sample_count, self._llr, self._update_time = state
        self._update_time[row] = -np.inf
