"""The `paper` spike code: a candidate's spike latency grows with its margin below the best candidate."""

import math
from functools import cached_property

import numpy as np
from scipy.special import softmax

from perception.binding.circuit import SETTLING_S, Volley, fit_first_stage_threshold
from perception.binding.encoder import MIN_PROBABILITY, SpikeEncoder
from perception.common.arrays import Bools, Floats

_MIN_THRESHOLD = 0.02
"""Lower bound on the threshold, so that a threshold of 0 still requires a first-stage spike."""
_NOISE_BOUND_SD = 40
"""Upper bound on the last stage's noise, in SDs of the first stage's."""


class PaperEncoder(SpikeEncoder):
    """Encodes softmax-normalised scores as latencies. It is closed-set: UNKNOWN has no neuron.

    Inactive and unscored candidates enter a unit's softmax as one background class with a score of 0. That
    class has no neuron either, but delays all spikes when it has the highest probability.
    """

    @cached_property
    def _included(self) -> Bools:
        """(units, candidates) mask of the active candidates that a unit has scored."""
        included: Bools = (self.snapshot.age < np.inf) & self.search_state.active
        return included

    @cached_property
    def _modality_age(self) -> Floats:
        age: Floats = np.minimum.reduceat(self.snapshot.age.min(axis=1), self.snapshot.layout.modality_starts)
        return age

    @cached_property
    def _softmax_sums(self) -> Floats:
        """(features, candidates + 1) sums of the units' softmax (equation 8); the background is last."""
        snapshot, layout, included = self.snapshot, self.snapshot.layout, self._included
        logits = np.full((len(included), included.shape[1] + 1), -np.inf)
        if not included.all():
            prior = self.search_state.prior[:-1]
            mean_prior = (included @ prior + MIN_PROBABILITY) / (included.sum(axis=1) + MIN_PROBABILITY)
            background_weight = ~included @ (prior + MIN_PROBABILITY) / mean_prior
            np.log(background_weight, out=logits[:, -1], where=background_weight > 0)
        log_decay = self._modality_age[layout.modality_of_unit, None] - snapshot.age
        np.multiply(snapshot.accumulated_llr, np.exp(log_decay), out=logits[:, :-1], where=included)
        sums: Floats = np.add.reduceat(softmax(logits, axis=1), layout.feature_starts)
        return sums

    @cached_property
    def _llr_margins(self) -> Floats:
        """(features, candidates) margins below the best class, in nats."""
        log_sums = np.log(np.maximum(self._softmax_sums, MIN_PROBABILITY))
        margins: Floats = log_sums.max(axis=1, keepdims=True) - log_sums[:, :-1]
        return margins

    @cached_property
    def _weights_a(self) -> Floats:
        return np.array([self.settings.weights.get_weight(name) for name in self.snapshot.layout.modalities])

    @cached_property
    def _drive_a(self) -> Floats:
        """(modalities,) weight times the fraction of features received, decayed by age."""
        layout = self.snapshot.layout
        rows = zip(layout.modalities, layout.features_per_modality.tolist(), self._modality_age, strict=True)
        return np.array(
            [
                self.settings.weights.get_weight(modality)
                * min(feature_count / self.expected_feature_counts.get(modality, 1), 1.0)
                * math.exp(-age)
                for modality, feature_count, age in rows
            ]
        )

    @cached_property
    def _max_drive_a(self) -> float:
        modalities = self.expected_feature_counts or self.snapshot.layout.modalities
        return sum(map(self.settings.weights.get_weight, modalities))

    @cached_property
    def _modality_evidence(self) -> Floats:
        """Negated sums of margins. A feature that has not scored a candidate has the margin `span`."""
        layout = self.snapshot.layout
        included = np.logical_or.reduceat(self._included, layout.feature_starts)
        margins = np.where(included, self._llr_margins, self.settings.span)
        evidence: Floats = -np.add.reduceat(margins, np.flatnonzero(layout.index_in_modality == 0))
        return evidence

    def _compute_total_evidence(self) -> Floats:
        weights = self._weights_a / self._weights_a.max()
        evidence: Floats = (weights[:, None] * self._modality_evidence).sum(axis=0)
        return evidence

    def _divide_among_features(self, modality_values: Floats) -> Floats:
        layout = self.snapshot.layout
        return (modality_values / layout.features_per_modality)[layout.modality_of_feature]

    @cached_property
    def confidence(self) -> Floats:
        """Weighted mean of the softmax outputs (equation 9). It is not a calibrated probability."""
        if self.is_empty:
            return self.search_state.prior
        weights = self._divide_among_features(self._weights_a) / self.snapshot.layout.units_per_feature
        mean = (weights[:, None] * self._softmax_sums).sum(axis=0) / self._weights_a.sum()
        # The background's mass is distributed over the candidates that it represents, by their priors.
        background = np.where(self._included.all(axis=0), 0.0, self.search_state.prior[:-1] + MIN_PROBABILITY)
        return np.append(mean[:-1] + mean[-1] * (background / max(background.sum(), MIN_PROBABILITY)), 0.0)

    @cached_property
    def ranking_scores(self) -> Floats:
        feature_drive_a = self._divide_among_features(self._drive_a)
        weighted_margins: Floats = (feature_drive_a[:, None] * self._llr_margins).sum(axis=0)
        return -weighted_margins

    def can_reach_threshold(self, thresholds: Floats) -> bool:
        membrane = self.membrane
        noise_a = _NOISE_BOUND_SD * membrane.compute_noise_v(self.settings.noise) / membrane.spike_gain_ohm
        required_a = self.relax_thresholds(thresholds).min(initial=1.0) * self._max_drive_a
        return bool(self._drive_a.sum() + noise_a >= required_a)

    def encode_volley(self) -> Volley:
        layout, settings = self.snapshot.layout, self.settings
        weight_a, v_init = settings.membrane.weight, settings.membrane.v_init
        neurons = self.search_state.active.nonzero()[0]
        input_counts = layout.features_per_modality.tolist()
        arrivals_s = np.full((len(input_counts), len(neurons), max(input_counts)), np.inf)
        spike_times = self.encode_spike_times(self._llr_margins.take(neurons, axis=1))
        arrivals_s[layout.modality_of_feature, :, layout.index_in_modality] = spike_times
        fits = [fit_first_stage_threshold(self.membrane, count * weight_a, v_init) for count in input_counts]
        threshold_v, earliest_s = map(np.array, zip(*fits, strict=True))
        return Volley(
            neurons=neurons,
            arrivals_s=arrivals_s,
            weight_a=weight_a,
            v_init=v_init,
            threshold_v=threshold_v,
            earliest_s=earliest_s,
            drive_window_s=self.membrane.tau_s,
            drive_a=self._drive_a,
            rest_v=np.zeros(len(neurons)),
            duration_s=settings.spike_window + SETTLING_S,
        )

    def relax_thresholds(self, thresholds: Floats) -> Floats:
        return np.maximum(super().relax_thresholds(thresholds), _MIN_THRESHOLD)

    def compute_firing_levels(self, thresholds: Floats) -> Floats:
        max_v = self._max_drive_a * self.membrane.spike_gain_ohm
        return self.relax_thresholds(thresholds) * (max_v * (1 + 1e-9))  # margin against rounding error

    def normalise_potentials(self, potentials_v: Floats, threshold: float) -> Floats:
        return potentials_v / self.compute_firing_levels(np.array([threshold]))

    def encode_reservoir_inputs(self) -> Floats:
        """Return earliness as in the LIF circuit: 1 for the best candidate, 0 for a spike `tau_s` later."""
        return np.maximum(1 - self.encode_spike_times(self._llr_margins) / self.membrane.tau_s, 0.0)

    def combine_readouts(self, readouts: Floats, weights: Floats) -> Floats:
        feature_drive_a = self._divide_among_features(self._drive_a)
        mean = np.average(readouts, axis=0, weights=weights * feature_drive_a + MIN_PROBABILITY)
        return np.append(mean * feature_drive_a.sum() / self._max_drive_a, 0.0)

    def compute_required_support(self, support: Floats, leader: int, thresholds: Floats) -> Floats:
        return self.relax_thresholds(thresholds)
