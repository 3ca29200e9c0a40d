"""Base class of closed-set gesture units, with one calibrated classifier per observed duration."""

from abc import abstractmethod

import numpy as np
from scipy.special import log_softmax

from perception.common.arrays import Bools, Floats, Ints
from perception.contracts import Enrolment, Features, Model, Unit
from perception.touch.pathway import TRAINING_DURATIONS_FRAMES
from perception.touch.resampling import RATE_HZ

_LOG2_DURATIONS = np.log2(np.array(TRAINING_DURATIONS_FRAMES) / RATE_HZ)
_DURATION_TOLERANCE_OCTAVES = 0.75
_MAX_SAMPLES_PER_DURATION = 3000
_FOLD_COUNT = 4
_MAX_Z_SCORE = 6.0
_PROBABILITY_SMOOTHING = 0.003  # Additive: two gestures can be performed indistinguishably.
_SLOPE_GRID = np.geomspace(0.1, 4, 60)
_DEFAULT_SLOPE = 0.5  # Used when no session can be held out.


class DurationCalibratedUnit(Unit):
    """Scores a gesture by the log of its likelihood divided by the mean likelihood of all gestures.

    Element 0 of a feature vector must be the observed duration in seconds.

    Parameters
    ----------
    share : float, default=1.0
        Weight of the unit's scores. The binder sums the scores of all units, so the weights of units that
        read the same feature should add up to 1.
    """

    def __init__(self, *, share: float = 1.0) -> None:
        self._score_weight = share

    @abstractmethod
    def fit_classifier(self, values: Floats, labels: Ints) -> Model:
        """Fit to standardised `values` (samples, features). Every label has at least one sample."""

    @abstractmethod
    def predict_probabilities(self, model: Model, values: Floats) -> Floats:
        """Return uncalibrated class probabilities (samples, gestures)."""

    def fit(self, enrolment: Enrolment) -> Model:
        if enrolment.candidates == 1:
            return {}
        sample_log2_durations = np.log2([sample.values[0] for sample in enrolment.samples])
        log2_durations = [
            log2_duration
            for log2_duration in _LOG2_DURATIONS
            if np.abs(sample_log2_durations - log2_duration).min() < _DURATION_TOLERANCE_OCTAVES
        ] or [_LOG2_DURATIONS[0]]
        model = {"octaves": np.array(log2_durations)}
        for index, log2_duration in enumerate(log2_durations):
            rows = _select_samples(np.abs(sample_log2_durations - log2_duration), enrolment.labels)
            values = np.array([enrolment.samples[row].values for row in rows])
            is_original = np.array([enrolment.samples[row].quality == 1 for row in rows])
            classifier = self._fit_calibrated_classifier(
                values, enrolment.labels[rows], enrolment.sessions[rows], is_original
            )
            model |= {f"{index}/{name}": array for name, array in classifier.items()}
        return model

    def score(self, model: Model, features: Features, candidates: Ints) -> Floats:
        """Interpolate, in log duration, between the scores of the two nearest classifiers."""
        if not model:
            return np.zeros(len(candidates))
        log2_durations = model["octaves"]
        indices = np.arange(len(log2_durations))
        position = float(np.interp(np.log2(features.values[0]), log2_durations, indices))
        scores = np.zeros(len(candidates))
        for index in {int(np.floor(position)), int(np.ceil(position))}:
            prefix = f"{index}/"
            classifier = {
                name.removeprefix(prefix): array for name, array in model.items() if name.startswith(prefix)
            }
            logits = self._predict_logits(classifier, _standardise(classifier, features.values[None]))[0]
            log_posteriors = log_softmax(classifier["slope"] * logits, axis=-1)
            scores += (1 - abs(position - index)) * (log_posteriors[candidates] + np.log(len(log_posteriors)))
        return self._score_weight * scores

    def _fit_calibrated_classifier(
        self, values: Floats, labels: Ints, sessions: Ints, is_original: Bools
    ) -> Model:
        """Fit a classifier, and its calibration slope on held-out samples that are not augmented."""
        scaler = {"centre": values.mean(axis=0), "spread": values.std(axis=0) + np.float32(1e-3)}
        values = _standardise(scaler, values)
        test_logits, test_labels = [], []
        for held_out in _split_by_session(labels, sessions):
            if (test_mask := held_out & is_original).any():
                classifier = self.fit_classifier(values[~held_out], labels[~held_out])
                test_logits.append(self._predict_logits(classifier, values[test_mask]))
                test_labels.append(labels[test_mask])
        slope = _DEFAULT_SLOPE
        if test_logits:
            slope = fit_calibration_slope(np.concatenate(test_logits), np.concatenate(test_labels))
        return {**self.fit_classifier(values, labels), **scaler, "slope": np.array([slope])}

    def _predict_logits(self, model: Model, values: Floats) -> Floats:
        return np.asarray(np.log(self.predict_probabilities(model, values) + _PROBABILITY_SMOOTHING))


def fit_calibration_slope(logits: Floats, labels: Ints) -> float:
    """Return the inverse temperature of `logits` (samples, gestures) with minimum balanced cross-entropy.

    One pseudo-sample with a uniform label keeps the slope finite on a small set without errors.
    """
    log_posteriors = log_softmax(_SLOPE_GRID[:, None, None] * logits, axis=-1)
    weights = 1 / np.bincount(labels)[labels]
    mean_log_likelihood = log_posteriors[:, np.arange(len(labels)), labels] @ weights / weights.sum()
    return float(_SLOPE_GRID[np.argmax(len(labels) * mean_log_likelihood + log_posteriors.mean(axis=(1, 2)))])


def _standardise(scaler: Model, values: Floats) -> Floats:
    return np.asarray(np.clip((values - scaler["centre"]) / scaler["spread"], -_MAX_Z_SCORE, _MAX_Z_SCORE))


def _select_samples(distances_octaves: Floats, labels: Ints) -> Ints:
    """Return the indices of samples near a target duration. A class with none contributes its nearest."""
    class_count = labels.max() + 1
    max_per_class = max(_MAX_SAMPLES_PER_DURATION // class_count, 2)
    selected = []
    for label in range(class_count):
        rows = np.flatnonzero(labels == label)
        min_distance = distances_octaves[rows].min()
        offset = min_distance if min_distance > _DURATION_TOLERANCE_OCTAVES else 0
        rows = rows[distances_octaves[rows] <= _DURATION_TOLERANCE_OCTAVES + offset]
        selected.append(np.sort(np.random.default_rng(0).permutation(rows)[:max_per_class]))
    return np.concatenate(selected)


def _split_by_session(labels: Ints, sessions: Ints) -> list[Bools]:
    """Return held-out masks of whole sessions, omitting folds whose training set would lack a class."""
    unique_sessions, session_indices = np.unique(sessions, return_inverse=True)
    fold_indices = np.random.default_rng(0).permutation(len(unique_sessions))[session_indices] % _FOLD_COUNT
    masks = (fold_indices == fold for fold in range(_FOLD_COUNT))
    return [mask for mask in masks if mask.any() and set(labels[~mask]) == set(labels)]
