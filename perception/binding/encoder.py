"""The base class of the score-to-spike encoders."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from perception.binding.accumulator import EvidenceSnapshot
from perception.binding.circuit import Volley
from perception.binding.contracts import SearchState
from perception.binding.membrane import Membrane
from perception.common.arrays import Bools, Floats, Ints
from perception.common.labels import NO_DECISION
from perception.settings.binder import BinderSettings

MIN_PROBABILITY = 1e-300
"""Replaces a probability of 0 in logarithms and denominators."""


@dataclass(frozen=True, eq=False)
class SpikeEncoder(ABC):
    """Encodes the evidence of one fusion update. Derived quantities are computed lazily."""

    snapshot: EvidenceSnapshot
    search_state: SearchState
    settings: BinderSettings
    membrane: Membrane
    expected_feature_counts: Mapping[str, int]
    """Number of features of every expected modality."""

    @cached_property
    def is_empty(self) -> bool:
        """Whether there is no evidence or no active candidate."""
        return not (self.snapshot.layout.modalities and self.search_state.active.any())

    @cached_property
    def evidence(self) -> Floats:
        if self.is_empty:
            return np.full(len(self.search_state.active), -np.inf)
        return np.where(self._rankable.any(axis=0), self._compute_total_evidence(), -np.inf)

    @cached_property
    def by_modality(self) -> Mapping[str, Floats]:
        if self.is_empty:
            return dict.fromkeys(self.snapshot.layout.modalities, self.evidence)
        rows = np.where(self._rankable, self._modality_evidence, -np.inf)
        return dict(zip(self.snapshot.layout.modalities, rows, strict=True))

    @cached_property
    def _rankable(self) -> Bools:
        """(modalities, candidates) mask of the active candidates that have been scored."""
        min_age = np.minimum.reduceat(self.snapshot.age, self.snapshot.layout.modality_starts)
        rankable: Bools = (min_age < np.inf) & self.search_state.active
        return rankable

    def relax_thresholds(self, thresholds: Floats) -> Floats:
        return thresholds * (1 - self.search_state.threshold_relaxation * (1 - self.settings.floor))

    def encode_spike_times(self, llr_margins: Floats) -> Floats:
        """Map margins below the best score (nats) linearly to spike times; inf from `span` nats on."""
        span = self.settings.span
        return np.where(llr_margins < span, llr_margins * (self.settings.spike_window / span), np.inf)

    def discard_tied_winners(self, winners: Ints) -> Ints:
        """Replace, in place, every winner whose ranking score is tied with NO_DECISION."""
        for winner in set(winners.tolist()) - {NO_DECISION}:
            if np.count_nonzero(self.ranking_scores == self.ranking_scores[winner]) > 1:
                winners[winners == winner] = NO_DECISION
        return winners

    @property
    @abstractmethod
    def _modality_evidence(self) -> Floats:
        """(modalities, candidates) undecayed evidence."""

    @abstractmethod
    def _compute_total_evidence(self) -> Floats:
        """Return (candidates,) undecayed evidence, combined over the modalities."""

    @property
    @abstractmethod
    def confidence(self) -> Floats:
        """(candidates + 1,) confidence in every candidate and, last, in a stranger."""

    @property
    @abstractmethod
    def ranking_scores(self) -> Floats:
        """Scores for detecting ties: one per candidate, and one for UNKNOWN if that can win."""

    @abstractmethod
    def can_reach_threshold(self, thresholds: Floats) -> bool:
        """Return False only if the volley would reach no threshold, so that it need not be simulated."""

    @abstractmethod
    def encode_volley(self) -> Volley:
        """Return the input of the LIF circuit."""

    @abstractmethod
    def compute_firing_levels(self, thresholds: Floats) -> Floats:
        """Return, per threshold, the potential in volts at which a last-stage neuron fires."""

    @abstractmethod
    def normalise_potentials(self, potentials_v: Floats, threshold: float) -> Floats:
        """Map last-stage potentials to a scale that starts at 0 and has the firing level at 1."""

    @abstractmethod
    def encode_reservoir_inputs(self) -> Floats:
        """Return (features, candidates) inputs of the liquid state machine, from 0 to 1."""

    @abstractmethod
    def combine_readouts(self, readouts: Floats, weights: Floats) -> Floats:
        """Return (candidates + 1,) support from `readouts` (features, candidates) and feature `weights`."""

    @abstractmethod
    def compute_required_support(self, support: Floats, leader: int, thresholds: Floats) -> Floats:
        """Return, per threshold, the support that `leader` must exceed; 1 or more if it cannot win."""
