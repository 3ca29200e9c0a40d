"""The adaptive voice unit: channel-compensated embedding and supervector scores, calibrated jointly."""

from collections.abc import Mapping
from pathlib import Path

import numpy as np

from perception.common.arrays import Floats, Ints
from perception.common.threads import limit_blas_threads
from perception.contracts import Enrolment, Features, Model, Unit
from perception.units.calibration import apply_calibration
from perception.voice.calibration import compute_cohort_statistics, stack_columns
from perception.voice.mixture import BACKGROUND_FILES
from perception.voice.spaces import SpaceName, load_space
from perception.voice.statistics import CONDITION_COUNT
from perception.voice.templates import Comparison, build_templates, compare_templates
from perception.voice.weights import SCORING_PATH, load_parameters

_DURATION_RANGE_S = (0.3, 3.0)  # of the probes on which the calibration was trained
_MIN_ENROLMENT_S = 3.0
_MATCHED_CHANNEL_DISTANCE, _TYPICAL_NOVELTY = 0.3, 0.3  # squared distances between unit vectors

# The calibration's speakers were recorded in one session each, so it is overconfident elsewhere. These
# corrections were chosen on the development sets.
_NEGATIVE_EVIDENCE_SCALE = 0.6
_BASE_MARGIN_NATS = 1.3
_MAX_CALIBRATED_NOVELTY, _NOVELTY_MARGIN_NATS = 0.38, 25.0
_MAX_CALIBRATED_RESIDUAL, _RESIDUAL_MARGIN_NATS = 0.1, 80.0
_MISMATCH_MARGIN_NATS = (0.3, 0.6), (0.0, 0.7)  # channel distances, and the margin at each
_MIN_EMBEDDING_S, _SHORT_PROBE_MARGIN_NATS = 1.8, 1.15  # all single words have similar embeddings
_MIN_CALIBRATED_SNR_DB, _NOISE_MARGIN_NATS_PER_DB = 18.0, 0.3
_HALF_MARGIN_GALLERY_SIZE = 16  # a gallery's own scores measure what noise and short probes add
_MIN_POSITIVE_SCALE = 0.05  # preserves the ranking within the margin
_ORDINARY_CHANNEL_REFUND_NATS = 4.5


def build_design_matrix(comparison: Comparison) -> Floats:
    """Return the (candidates, terms) regressors of the calibration."""
    log_duration = np.log(np.clip(comparison.probe_duration_s, *_DURATION_RANGE_S))
    channel_match = np.exp(-comparison.channel_distances / _MATCHED_CHANNEL_DISTANCE)
    excess_novelty = np.maximum(comparison.shared_novelty - _TYPICAL_NOVELTY, 0)
    terms = [log_duration, excess_novelty, channel_match, channel_match * comparison.scores["supervector"]]
    for scores in comparison.scores.values():
        # If the rest of the gallery also beats the background cohort, the cohort does not cover this domain.
        gallery = compute_cohort_statistics(scores, np.arange(len(scores)))
        gallery_excess = gallery.shrinkage_weight * np.maximum(gallery.mean + gallery.sd, 0)
        terms += [scores, scores * log_duration, gallery_excess]
    return stack_columns(*terms)


def compute_llrs(weights: Floats, comparison: Comparison) -> Floats:
    """Return every candidate's log-likelihood ratio, shrunk toward 0 outside the calibrated conditions."""
    llrs = build_design_matrix(comparison) @ weights[:-1] + weights[-1] + _compute_refunds(comparison)
    discounted = (llrs - _compute_margins(comparison)) * (1 - comparison.shared_interference) ** 2
    # A mismatched channel is not evidence of a stranger.
    mismatch = np.maximum(comparison.channel_distances / _MATCHED_CHANNEL_DISTANCE, 1)
    shrunk = np.where(
        llrs > 0,
        np.maximum(discounted, _MIN_POSITIVE_SCALE * llrs),
        _NEGATIVE_EVIDENCE_SCALE * llrs / mismatch,
    )
    coverage = np.minimum(comparison.template_durations_s / _MIN_ENROLMENT_S, 1)
    coverage = coverage * min(comparison.probe_duration_s / _DURATION_RANGE_S[0], 1)
    return apply_calibration(np.array([1.0, 0.0]), shrunk * np.sqrt(coverage))


def _compute_margins(comparison: Comparison) -> Floats:
    """Return the nats of positive evidence that the conditions alone could explain."""
    shortness = max(1 - comparison.probe_duration_s / _MIN_EMBEDDING_S, 0)
    short_probe_margins = (
        _SHORT_PROBE_MARGIN_NATS * shortness * np.maximum(comparison.scores.get("embedding", 0), 0)
    )
    noise_margins = _NOISE_MARGIN_NATS_PER_DB * np.maximum(
        _MIN_CALIBRATED_SNR_DB - comparison.best_snrs_db, 0
    )
    novelty_margins = _NOVELTY_MARGIN_NATS * np.maximum(
        comparison.shared_novelty - _MAX_CALIBRATED_NOVELTY, 0
    )
    residual_margins = _RESIDUAL_MARGIN_NATS * (comparison.shared_residual - _MAX_CALIBRATED_RESIDUAL)
    channel_margins = np.maximum(novelty_margins, residual_margins * (1 - shortness) ** 2)
    channel_margins += np.interp(comparison.channel_distances, *_MISMATCH_MARGIN_NATS)
    gallery_scale = 1 / (1 + (len(noise_margins) - 1) / _HALF_MARGIN_GALLERY_SIZE)
    return np.asarray(
        _BASE_MARGIN_NATS + channel_margins + gallery_scale * (short_probe_margins + noise_margins)
    )


def _compute_refunds(comparison: Comparison) -> Floats:
    """Return part of the calibration's penalty for a shared channel, where every space finds a match.

    Most shared channels in the calibration are degraded. The refund applies to a clean and ordinary one.
    """
    ramps = (
        np.interp(np.min(list(comparison.scores.values()), axis=0), (3, 4), (0, 1)),
        np.interp(comparison.channel_distances, (0.07, 0.15), (1, 0)),
        np.interp(comparison.shared_novelty, (_TYPICAL_NOVELTY, _MAX_CALIBRATED_NOVELTY), (1, 0)),
        np.interp(comparison.best_snrs_db, (15, _MIN_CALIBRATED_SNR_DB), (0, 1)),
    )
    duration_ramp = np.interp(comparison.probe_duration_s, (1, 2), (0, 1))
    return np.asarray(_ORDINARY_CHANNEL_REFUND_NATS * duration_ramp * np.prod(ramps, axis=0))


class SpeakerUnit(Unit):
    """Stores a template per candidate and enrolment condition, from that candidate's recordings alone.

    Parameters
    ----------
    use_embedding : bool, default=True
        Whether feature rows end with the bundled encoder's embedding. Those of format 1 galleries do not.
    """

    def __init__(self, *, use_embedding: bool = True) -> None:
        self._space_names: tuple[SpaceName, ...] = (
            ("embedding", "supervector") if use_embedding else ("supervector",)
        )

    def fit(self, enrolment: Enrolment) -> Model:
        return self._fit_candidates(enrolment, np.arange(enrolment.candidates))

    def update(self, model: Model, enrolment: Enrolment, fitted_count: int) -> Model:
        labels = np.unique(enrolment.labels[fitted_count:])
        if not len(labels):
            return model
        updated = {}
        for key, templates in self._fit_candidates(enrolment, labels).items():
            updated[key] = np.empty_like(
                templates, shape=(enrolment.candidates, *templates.shape[1:]), order="C"
            )
            updated[key][: len(model[key])] = model[key]
            updated[key][labels] = templates
        return updated

    @limit_blas_threads()
    def score(self, model: Model, features: Features, candidates: Ints) -> Floats:
        weights = load_parameters(SCORING_PATH)[f"{self._space_names[0]}.calibration"]
        return compute_llrs(weights, compare_templates(model, self._build_templates(features.values[:1])))[
            candidates
        ]

    def get_model_files(self) -> Mapping[str, Path]:
        return {**BACKGROUND_FILES, "voice_scoring": SCORING_PATH}

    def _fit_candidates(self, enrolment: Enrolment, labels: Ints) -> Model:
        """Return the templates of the sorted `labels`, from the sum of each one's samples."""
        rows = np.zeros((len(labels), CONDITION_COUNT, enrolment.samples[0].values.shape[1]), np.float32)
        for index in np.flatnonzero(np.isin(enrolment.labels, labels)).tolist():
            # A probe that is enrolled has one row, which stands for every condition.
            rows[np.searchsorted(labels, enrolment.labels[index])] += enrolment.samples[index].values
        templates = self._build_templates(np.concatenate(rows))
        return {key: array.reshape(*rows.shape[:2], *array.shape[1:]) for key, array in templates.items()}

    def _build_templates(self, rows: Floats) -> Model:
        return build_templates(
            rows.astype(np.float32), {name: load_space(name) for name in self._space_names}
        )
