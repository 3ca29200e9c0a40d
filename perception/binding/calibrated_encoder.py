"""The `calibrated` spike code: a neuron fires when its candidate's posterior exceeds the threshold."""

from functools import cached_property

import numpy as np
from scipy.special import softmax

from perception.binding.circuit import SETTLING_S, Volley, fit_first_stage_threshold
from perception.binding.encoder import MIN_PROBABILITY, SpikeEncoder
from perception.common.arrays import Bools, Floats
from perception.common.labels import UNKNOWN

_VOLTS_PER_NAT = 0.01
_RESERVOIR_SCALE_NATS = 8.0
"""A reservoir input is (1 + tanh(llr / scale)) / 2."""
_MIN_REJECTION_THRESHOLD = 0.95
"""Lower bound on the threshold for UNKNOWN, so that a low threshold does not cause false rejections."""
_TIE_TOLERANCE_NATS = 1e-6


def compute_posterior(llr: Floats, prior: Floats) -> Floats:
    """Return the (..., candidates + 1) posterior for `llr` (..., candidates); a stranger's LLR is 0."""
    logits = np.log(np.maximum(prior, MIN_PROBABILITY)) + _append_stranger_llr(llr)
    return softmax(logits, axis=-1)


def _compute_log_odds(probability: Floats, competitor_probability: Floats) -> Floats:
    log_odds: Floats = np.log((probability + MIN_PROBABILITY) / (competitor_probability + MIN_PROBABILITY))
    return log_odds


def _append_stranger_llr(llr: Floats) -> Floats:
    padded = np.zeros((*llr.shape[:-1], llr.shape[-1] + 1))
    padded[..., :-1] = llr
    return padded


class CalibratedEncoder(SpikeEncoder):
    """Encodes log-likelihood ratios so that a last-stage potential rises to its posterior log-odds.

    A first-stage neuron has one input, whose earliness is its modality's LLR. The last stage sums these,
    starting from the prior minus an inhibition pooled over all competitors.
    """

    @cached_property
    def decayed_llr(self) -> Floats:
        """(modalities, candidates) in nats."""
        llr: Floats = np.add.reduceat(self._compute_decayed_unit_llr(), self.snapshot.layout.modality_starts)
        return llr

    def _compute_decayed_unit_llr(self) -> Floats:
        llr: Floats = self.snapshot.accumulated_llr * np.exp(-self.snapshot.age)
        return llr

    @cached_property
    def _modality_evidence(self) -> Floats:
        llr: Floats = np.add.reduceat(self.snapshot.accumulated_llr, self.snapshot.layout.modality_starts)
        return llr

    def _compute_total_evidence(self) -> Floats:
        llr: Floats = self.snapshot.accumulated_llr.sum(axis=0)
        return llr

    @cached_property
    def confidence(self) -> Floats:
        return compute_posterior(self.decayed_llr.sum(axis=0), self.search_state.prior)

    @property
    def ranking_scores(self) -> Floats:
        return self.confidence

    @cached_property
    def _log_odds(self) -> Floats:
        """(candidates + 1,) log-odds against all other hypotheses, inactive candidates included."""
        posterior = self.confidence
        competitor_probability, best = 1 - posterior, posterior.argmax()
        # For the best hypothesis, 1 - posterior can round to 0.
        competitor_probability[best] = posterior[:best].sum() + posterior[best + 1 :].sum()
        return _compute_log_odds(posterior, competitor_probability)

    @property
    def _min_winning_log_odds(self) -> float:
        """Just above the runner-up's log-odds, so that only the leader can win at any threshold."""
        return float(np.partition(self._log_odds, -2)[-2] + _TIE_TOLERANCE_NATS)

    @property
    def leader_mask(self) -> Bools:
        """(candidates + 1,) mask of the most probable hypothesis; all false if it is tied."""
        return self._log_odds > self._min_winning_log_odds

    @property
    def _leader(self) -> int:
        leader = int(self.confidence.argmax())
        return leader if leader < len(self.search_state.active) else UNKNOWN

    def can_reach_threshold(self, thresholds: Floats) -> bool:
        if self.settings.noise:
            return True
        return bool(self.confidence.max() >= self.relax_thresholds(thresholds).min(initial=1.0))

    def encode_volley(self) -> Volley:
        settings = self.settings
        neurons = np.concatenate((self.search_state.active.nonzero()[0], (UNKNOWN,)))
        llr = _append_stranger_llr(self.decayed_llr).take(neurons, axis=1)
        llr_margins = llr.max(axis=1, keepdims=True) - llr
        excitation = np.maximum(settings.span - llr_margins, 0.0).sum(axis=0)
        threshold_v, earliest_s = fit_first_stage_threshold(self.membrane, settings.membrane.weight, 0.0)
        modality_count = len(llr)
        return Volley(
            neurons=neurons,
            arrivals_s=self.encode_spike_times(llr_margins)[..., None],
            weight_a=settings.membrane.weight,
            v_init=0.0,
            threshold_v=np.full(modality_count, threshold_v),
            earliest_s=np.full(modality_count, earliest_s),
            drive_window_s=settings.spike_window,
            drive_a=np.full(modality_count, settings.span * _VOLTS_PER_NAT / self.membrane.spike_gain_ohm),
            rest_v=(self._log_odds[neurons] - excitation) * _VOLTS_PER_NAT,
            duration_s=settings.spike_window + SETTLING_S,
        )

    def compute_firing_levels(self, thresholds: Floats) -> Floats:
        required = self.compute_required_support(self.confidence, self._leader, thresholds)
        log_odds = np.maximum(
            _compute_log_odds(required, np.maximum(1 - required, 0)), self._min_winning_log_odds
        )
        return np.where(required < 1, log_odds * _VOLTS_PER_NAT, np.inf)

    def normalise_potentials(self, potentials_v: Floats, threshold: float) -> Floats:
        probabilities = (1 + np.tanh(potentials_v / (2 * _VOLTS_PER_NAT))) / 2
        required = self.compute_required_support(self.confidence, self._leader, np.array([threshold]))
        runner_up = max(np.partition(self.confidence, -2)[-2], MIN_PROBABILITY)
        normalised: Floats = probabilities / np.maximum(required, runner_up)
        return normalised

    def encode_reservoir_inputs(self) -> Floats:
        llr = np.add.reduceat(self._compute_decayed_unit_llr(), self.snapshot.layout.feature_starts)
        inputs: Floats = (1 + np.tanh(llr / _RESERVOIR_SCALE_NATS)) / 2
        return inputs

    def combine_readouts(self, readouts: Floats, weights: Floats) -> Floats:
        llr = _RESERVOIR_SCALE_NATS * np.arctanh(np.clip(2 * readouts - 1, -0.95, 0.95))
        return compute_posterior((weights[:, None] * llr).sum(axis=0), self.search_state.prior)

    def compute_required_support(self, support: Floats, leader: int, thresholds: Floats) -> Floats:
        """Relax a threshold only if the active candidates' total support exceeds its unrelaxed value."""
        if leader == UNKNOWN:
            return np.maximum(thresholds, _MIN_REJECTION_THRESHOLD)
        # The total probability after weighting the stranger's, by which the leader's is divided.
        thresholds = thresholds * (1 + (self.search_state.stranger_weight - 1) * float(support[UNKNOWN]))
        if not self.search_state.threshold_relaxation:
            return thresholds
        active_support = support[:-1].sum(where=self.search_state.active)
        return np.where(active_support > thresholds, self.relax_thresholds(thresholds), thresholds)
