"""Baseline fusion rules. They treat the accumulated scores as calibrated log-likelihood ratios."""

from collections.abc import Mapping, Sequence

import numpy as np

from perception.binding.calibrated_encoder import CalibratedEncoder, compute_posterior
from perception.binding.contracts import FusionResult
from perception.binding.decision_rules import NullDecisionRule, ThresholdDecisionRule
from perception.clock import to_ticks
from perception.common.arrays import Floats, Ints
from perception.common.errors import InputError

_L2_PENALTY = 0.1
"""Shrinks fusion weights toward 1, which keeps them finite when the trials are separable."""


def fuse_by_first_modality(tick: int, encoder: CalibratedEncoder) -> FusionResult:
    """Threshold every modality's posterior separately; the first to exceed the threshold decides."""
    posteriors = compute_posterior(encoder.decayed_llr, encoder.search_state.prior)
    eligible = np.append(encoder.search_state.active, True)
    return ThresholdDecisionRule(encoder, posteriors[posteriors[:, eligible].max(axis=1).argmax()])


def fuse_by_sum_rule(tick: int, encoder: CalibratedEncoder) -> FusionResult:
    """Threshold the mean of the modalities' posteriors; a missing expected modality contributes 0."""
    modalities = {*encoder.expected_feature_counts, *encoder.snapshot.layout.modalities}
    posteriors = compute_posterior(encoder.decayed_llr, encoder.search_state.prior)
    return ThresholdDecisionRule(encoder, posteriors.sum(axis=0) / len(modalities))


class FixedWindowFusion:
    """Logistic fusion that decides once, at the first update at least `wait` after the first evidence."""

    def __init__(self) -> None:
        self._window_end_tick: int | None = None
        self._decision_tick: int | None = None

    def __call__(self, tick: int, encoder: CalibratedEncoder) -> FusionResult:
        settings = encoder.settings
        if self._window_end_tick is None:
            self._window_end_tick = tick + to_ticks(settings.wait)
        if self._decision_tick is None and tick >= self._window_end_tick:
            self._decision_tick = tick
        weights = np.array([settings.fusion.get_weight(name) for name in encoder.snapshot.layout.modalities])
        fused_llr = (weights[:, None] * encoder.decayed_llr).sum(axis=0)
        posterior = compute_posterior(fused_llr, encoder.search_state.prior)
        if tick == self._decision_tick:
            return ThresholdDecisionRule(encoder, posterior)
        return NullDecisionRule(encoder, posterior)


def fit_fusion(
    evidence: Sequence[Mapping[str, Floats]], truth: Ints, *, stranger_prior: float = 0.5
) -> dict[str, float]:
    """Fit the modality weights of the `window` model by multinomial logistic regression.

    Parameters
    ----------
    evidence : sequence of mapping from str to ndarray of shape (candidates,)
        Per trial, every modality's log-likelihood ratios in nats at the end of the window. A missing
        modality and a score of -inf count as 0.
    truth : ndarray of shape (trials,)
        Index of the true candidate, or -1 for a stranger.
    stranger_prior : float, default=0.5
        Fraction of strangers in the population from which the trials were drawn.

    Returns
    -------
    dict of str to float
        Weight per modality, from 0 to 100, for the setting `perception.binder.fusion`.

    Raises
    ------
    InputError
        If `evidence` contains no modality, or differs from `truth` in length.
    """
    from scipy.optimize import minimize

    modalities = sorted({modality for trial in evidence for modality in trial})
    if not modalities:
        raise InputError("evidence must contain the scores of at least one modality, got none")
    if len(evidence) != len(truth):
        raise InputError(f"evidence and truth must have equal lengths, got {len(evidence)} and {len(truth)}")
    candidate_count = next(len(scores) for trial in evidence for scores in trial.values())
    rows = [[trial.get(modality, np.zeros(candidate_count)) for trial in evidence] for modality in modalities]
    scores = np.nan_to_num(np.array(rows), neginf=0.0)
    prior = np.append(np.full(candidate_count, (1 - stranger_prior) / candidate_count), stranger_prior)
    one_hot = np.arange(candidate_count + 1) == (np.asarray(truth) % (candidate_count + 1))[:, None]

    def compute_loss_and_gradient(weights: Floats) -> tuple[float, Floats]:
        posterior = compute_posterior(np.tensordot(weights, scores, 1), prior)
        loss = -np.log(posterior[one_hot] + 1e-300).sum() + _L2_PENALTY * ((weights - 1) ** 2).sum()
        gradient = np.tensordot(scores, (posterior - one_hot)[:, :-1], 2) + 2 * _L2_PENALTY * (weights - 1)
        return float(loss), gradient

    bounds = [(0, 100)] * len(modalities)
    solution = minimize(compute_loss_and_gradient, np.ones(len(modalities)), jac=True, bounds=bounds)
    return dict(zip(modalities, solution.x.tolist(), strict=True))
