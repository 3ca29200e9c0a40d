"""Implementations of FusionResult: decision by the LIF circuit, and by a threshold on support."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from perception.binding.calibrated_encoder import CalibratedEncoder
from perception.binding.circuit import Engine
from perception.binding.encoder import MIN_PROBABILITY, SpikeEncoder
from perception.clock import to_seconds
from perception.common.arrays import Bools, Floats, Ints
from perception.common.labels import NO_DECISION, UNKNOWN


def _create_undecided(threshold_count: int) -> tuple[Ints, Ints]:
    return np.full(threshold_count, NO_DECISION), np.zeros(threshold_count, np.int64)


@dataclass(frozen=True, eq=False)
class _DecisionRule(ABC):
    encoder: SpikeEncoder

    @property
    def evidence(self) -> Floats:
        return self.encoder.evidence

    @property
    def by_modality(self) -> Mapping[str, Floats]:
        return self.encoder.by_modality

    @abstractmethod
    def compute_decisions(self, thresholds: Floats) -> tuple[Ints, Ints]: ...

    def compute_winners(self, thresholds: Floats) -> Ints:
        return self.compute_decisions(thresholds)[0]


@dataclass(frozen=True, eq=False)
class NullDecisionRule(_DecisionRule):
    """Ranks the candidates, but never decides."""

    confidence: Floats

    def compute_decisions(self, thresholds: Floats) -> tuple[Ints, Ints]:
        return _create_undecided(len(thresholds))

    def compute_potentials(self, threshold: float, after_s: Floats) -> Floats:
        return np.zeros((len(self.confidence), len(after_s)))


@dataclass(frozen=True, eq=False)
class ThresholdDecisionRule(_DecisionRule):
    """The hypothesis with the strictly highest support wins if that support exceeds the threshold."""

    support: Floats
    """(candidates + 1,) from 0 to 1."""
    latency_ticks: int = 0
    eligible: Bools | bool = True
    """(candidates + 1,) mask of the hypotheses that may win. A candidate must also be active."""

    @property
    def confidence(self) -> Floats:
        total = self.support.sum()
        return self.support / total if total else self.encoder.search_state.prior

    def compute_decisions(self, thresholds: Floats) -> tuple[Ints, Ints]:
        leader = self._find_leader()
        winners = np.full(len(thresholds), NO_DECISION)
        if leader != NO_DECISION:
            thresholds = np.asarray(thresholds, float)
            required = self.encoder.compute_required_support(self.support, leader, thresholds)
            winners[min(self.support[leader], 1.0) > required] = leader
        return winners, np.full(len(thresholds), self.latency_ticks)

    def compute_potentials(self, threshold: float, after_s: Floats) -> Floats:
        leader = self._find_leader()
        required = self.encoder.compute_required_support(self.support, leader, np.array([threshold]))
        step_response = np.asarray(after_s) >= to_seconds(self.latency_ticks)
        return np.outer(self._mask_support() / np.maximum(required, MIN_PROBABILITY), step_response)

    def _mask_support(self) -> Floats:
        return np.where(np.append(self.encoder.search_state.active, True) & self.eligible, self.support, 0.0)

    def _find_leader(self) -> int:
        support = self._mask_support()
        leaders = np.flatnonzero(support == support.max())
        if len(leaders) > 1:
            return NO_DECISION
        return int(leaders[0]) if leaders[0] < len(support) - 1 else UNKNOWN


@dataclass(frozen=True, eq=False)
class LifDecisionRule(_DecisionRule):
    """Winner-take-all on one volley: the first last-stage spike resets all other neurons."""

    engine: Engine
    noise_samples: Floats

    @property
    def confidence(self) -> Floats:
        return self.encoder.confidence

    def compute_decisions(self, thresholds: Floats) -> tuple[Ints, Ints]:
        encoder, thresholds = self.encoder, np.asarray(thresholds, float)
        if not encoder.can_reach_threshold(thresholds):
            return _create_undecided(len(thresholds))
        volley, levels_v = encoder.encode_volley(), encoder.compute_firing_levels(thresholds)
        winners, ticks = self.engine.simulate_volley(volley, self.noise_samples, levels_v)
        return encoder.discard_tied_winners(winners), ticks

    def compute_winners(self, thresholds: Floats) -> Ints:
        encoder = self.encoder
        if isinstance(encoder, CalibratedEncoder) and not encoder.settings.noise:
            # The potentials settle at the posterior log-odds, so the circuit determines only the latency.
            rule = ThresholdDecisionRule(encoder, encoder.confidence, eligible=encoder.leader_mask)
            return rule.compute_winners(thresholds)
        return super().compute_winners(thresholds)

    def compute_potentials(self, threshold: float, after_s: Floats) -> Floats:
        volley = self.encoder.encode_volley()
        potentials_v = self.engine.compute_potentials(volley, self.noise_samples, np.asarray(after_s, float))
        normalised = np.zeros((len(self.encoder.search_state.prior), len(after_s)))
        normalised[volley.neurons] = self.encoder.normalise_potentials(potentials_v, threshold)
        return normalised
