"""Calibration of raw scores to log-likelihood ratios, by cross-validation on the enrolment."""

from abc import abstractmethod
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from scipy.special import expit

from perception.common.arrays import Bools, Floats, Ints, subsample_evenly
from perception.contracts import Enrolment, Features, Model, Unit
from perception.units.label_errors import drop_label_errors

FOLD_COUNT = 5
_MAX_PROBES_PER_FOLD = 60  # applies to enrolled and stranger probes separately
_PRIOR_TRIAL_COUNT = 3  # weight of the score prior, in independent trials
_DEFAULT_D_PRIME = 3.0  # assumed separation in SDs when there are only genuine or only impostor trials
_TARGET_PRIOR = 0.05  # weights the fit toward the operating point, odds of about 20 to 1
_RIDGE = np.array([1e-7, 1e-9])  # on slope and offset; keeps them finite when the trials are separable
_COMPRESSION_SCALE_NATS = 12.0  # no enrolment has enough trials to support larger ratios


@dataclass(frozen=True)
class ScorePrior:
    """Prior distribution of a unit's raw scores.

    Attributes
    ----------
    genuine : float
        Mean score of the true identity.
    impostor : float
        Mean score of any other identity.
    sd : float
        Standard deviation about either mean.
    """

    genuine: float
    impostor: float
    sd: float


@dataclass(frozen=True, eq=False)
class Fold:
    """A training enrolment and held-out probes.

    `probe_labels` are labels in `enrolment`, or -1 if absent. `source_labels` and `probe_source_labels` are
    the labels of its candidates and of the probes in the enrolment that was split.
    """

    enrolment: Enrolment
    probes: list[Features]
    probe_labels: Ints
    source_labels: Ints
    probe_source_labels: Ints


@dataclass(frozen=True, eq=False)
class TrialScores:
    """Raw scores of either genuine or impostor trials, and the equivalent number of independent trials."""

    scores: Floats
    effective_count: float


def select_samples(enrolment: Enrolment, mask: Bools) -> Enrolment:
    """Return the samples selected by `mask`, with their labels renumbered from 0 in order."""
    labels = np.unique(enrolment.labels[mask], return_inverse=True)[1]
    samples = [enrolment.samples[index] for index in np.flatnonzero(mask).tolist()]
    return Enrolment(samples, labels, enrolment.sessions[mask])


def iterate_folds(enrolment: Enrolment) -> Iterator[Fold]:
    """Yield folds that each hold out a fifth of the sessions, and a fifth of the candidates as strangers."""
    labels = enrolment.labels
    _, first_indices, session_indices = np.unique(enrolment.sessions, return_index=True, return_inverse=True)
    # Round-robin assignment in label order stratifies the sessions by candidate.
    sample_folds = np.argsort(np.argsort(labels[first_indices], kind="stable"))[session_indices] % FOLD_COUNT
    for fold_index in range(FOLD_COUNT):
        is_enrolled = (labels % FOLD_COUNT != fold_index) | (enrolment.candidates == 1)
        is_training = (sample_folds != fold_index) & is_enrolled
        if is_training.all() or not is_training.any():
            continue
        training_labels = np.unique(labels[is_training])
        fold_labels = np.where(np.isin(labels, training_labels), np.searchsorted(training_labels, labels), -1)
        probe_masks = (~is_training & (fold_labels >= 0), fold_labels < 0)
        probe_indices = np.concatenate(
            [subsample_evenly(np.flatnonzero(mask), _MAX_PROBES_PER_FOLD) for mask in probe_masks]
        )
        probes = [enrolment.samples[index] for index in probe_indices]
        yield Fold(
            select_samples(enrolment, is_training),
            probes,
            fold_labels[probe_indices],
            training_labels,
            labels[probe_indices],
        )


def fit_calibration(genuine: TrialScores, impostor: TrialScores, prior: ScorePrior | None = None) -> Floats:
    """Fit the affine map from raw scores to log-likelihood ratios.

    The fit is a logistic regression on the trials, mixed with a predictive Gaussian for each class. With few
    trials the Gaussians are wide and close to `prior`, so a small separable sample gives a small slope.

    Parameters
    ----------
    genuine, impostor : TrialScores
        Cross-validated raw scores. Either may be empty.
    prior : ScorePrior, optional
        Estimated from the trials by default.

    Returns
    -------
    calibration : ndarray of shape (2,)
        Slope and offset, in nats. Both are 0 if there is no `prior` and the trials have no variance.
    """
    effective_count = genuine.effective_count + impostor.effective_count
    prior = prior or _estimate_prior(genuine.scores, impostor.scores, effective_count)
    if prior is None:
        return np.zeros(2)
    genuine_scores, genuine_weights = _smooth_trials(genuine, prior.genuine, prior.sd)
    impostor_scores, impostor_weights = _smooth_trials(impostor, prior.impostor, prior.sd)
    centre, scale = (prior.genuine + prior.impostor) / 2, prior.sd
    slope, offset = _fit_logistic_regression(
        (np.concatenate([genuine_scores, impostor_scores]) - centre) / scale,
        np.repeat([1.0, 0.0], [len(genuine_scores), len(impostor_scores)]),
        np.concatenate([_TARGET_PRIOR * genuine_weights, (1 - _TARGET_PRIOR) * impostor_weights]),
    )
    if slope < 1e-3:  # no better than chance: preserve the ranking, with ratios near 0
        return np.array([1e-3 / scale, -1e-3 * centre / scale])
    prior_log_odds = np.log(_TARGET_PRIOR / (1 - _TARGET_PRIOR))
    return np.array([slope / scale, offset - slope * centre / scale - prior_log_odds])


def apply_calibration(calibration: Floats, scores: Floats, quality: float = 1.0) -> Floats:
    """Convert raw scores to log-likelihood ratios, preserving their order.

    Parameters
    ----------
    calibration : ndarray of shape (2,)
        Slope and offset, as returned by `fit_calibration`.
    scores : ndarray
        Raw scores.
    quality : float, default=1.0
        Sample quality, which multiplies the result.

    Returns
    -------
    log_likelihood_ratios : ndarray
        In nats, with the shape of `scores`. Magnitudes beyond about 12 nats grow logarithmically.
    """
    slope, offset = calibration
    return quality * compress_llr(slope * scores + offset)


def compress_llr(log_likelihood_ratios: Floats) -> Floats:
    """Return ratios that grow only logarithmically beyond about 12 nats."""
    return np.asarray(_COMPRESSION_SCALE_NATS * np.arcsinh(log_likelihood_ratios / _COMPRESSION_SCALE_NATS))


class Calibrated(Unit):
    """Base class for units that compute a similarity on an arbitrary scale.

    A subclass implements `learn` and `similarity`. The inherited `fit` and `score` calibrate the
    similarities to log-likelihood ratios by 5-fold cross-validation on the enrolment.

    Attributes
    ----------
    typical : ScorePrior or None
        Prior of the raw similarities, which stabilises the calibration of small galleries. Without it, a
        gallery of one candidate with one recording scores 0.
    """

    typical: ScorePrior | None = None

    @abstractmethod
    def learn(self, enrolment: Enrolment) -> Model:
        """Fit the uncalibrated model. This is called once per fold, and once for the full enrolment.

        Parameters
        ----------
        enrolment : Enrolment
            Training samples, at least one for each of at least one candidate.

        Returns
        -------
        model : mapping of str to ndarray
            The arrays that `similarity` needs. The key `calibration` is reserved.
        """

    @abstractmethod
    def similarity(self, model: Model, features: Features, candidates: Ints) -> Floats:
        """Compute the raw similarity of a probe to each candidate.

        Parameters
        ----------
        model : mapping of str to ndarray
            The result of `learn`.
        features : Features
            The probe.
        candidates : ndarray of int
            Labels of the candidates to score.

        Returns
        -------
        similarities : ndarray of shape (len(candidates),)
            Finite values on any scale. Higher means more similar.
        """

    def fit(self, enrolment: Enrolment) -> Model:
        """Return the model of `learn`, with the fitted slope and offset under the key `calibration`."""
        model = dict(self.learn(enrolment))  # copied before the folds call `learn` again
        return model | {"calibration": fit_calibration(*self.collect_trials(enrolment), self.typical)}

    def score(self, model: Model, features: Features, candidates: Ints) -> Floats:
        """Return the calibrated `similarity` of each candidate in nats, scaled by `features.quality`."""
        similarities = self.similarity(model, features, candidates)
        return apply_calibration(model["calibration"], similarities, features.quality)

    def score_fold(self, fold: Fold) -> Floats:
        """Train on a fold and return the raw scores of its probes, of shape (probes, candidates)."""
        model, candidates = self.learn(fold.enrolment), np.arange(fold.enrolment.candidates)
        return np.array([self.similarity(model, probe, candidates) for probe in fold.probes])

    def collect_trials(self, enrolment: Enrolment) -> tuple[TrialScores, TrialScores]:
        """Return the cross-validated genuine and impostor trials.

        Impostor probes come only from held-out candidates, since scores of trained ones are biased low.
        Trials that look like a label error are left out.
        """
        genuine_blocks: list[Floats] = [np.empty(0)]
        impostor_blocks: list[Floats] = [np.empty(0)]
        pair_blocks: list[Ints] = [np.empty(0, int)]
        candidate_count = enrolment.candidates
        for fold in iterate_folds(enrolment):
            scores, is_enrolled = self.score_fold(fold), fold.probe_labels >= 0
            genuine_blocks.append(scores[is_enrolled, fold.probe_labels[is_enrolled]])
            impostor_blocks.append(scores[~is_enrolled].ravel())
            pair = np.meshgrid(fold.source_labels, fold.probe_source_labels[~is_enrolled])
            pair_blocks.append((np.minimum(*pair) * candidate_count + np.maximum(*pair)).ravel())
        genuine_scores, impostor_scores = drop_label_errors(
            np.concatenate(genuine_blocks),
            np.concatenate(impostor_blocks),
            np.concatenate(pair_blocks),
            candidate_count,
        )
        repeat_session_count = len(np.unique(enrolment.sessions)) - candidate_count
        return (
            TrialScores(genuine_scores, min(len(genuine_scores), max(repeat_session_count, 1))),
            TrialScores(impostor_scores, candidate_count * (candidate_count - 1) / 2),
        )


def _estimate_prior(genuine: Floats, impostor: Floats, effective_count: float) -> ScorePrior | None:
    """Estimate a prior from the trial scores, inflating the SD when `effective_count` is small."""
    variances = [float(scores.var()) for scores in (genuine, impostor) if len(scores) > 1]
    if not any(variances):
        return None
    sd = float(np.sqrt(np.mean(variances))) * (1 + (6 / max(effective_count, 1)) ** 2)
    genuine_mean = genuine.mean() if len(genuine) else impostor.mean() + _DEFAULT_D_PRIME * sd
    impostor_mean = impostor.mean() if len(impostor) else genuine.mean() - _DEFAULT_D_PRIME * sd
    return ScorePrior(float(genuine_mean), float(impostor_mean), sd)


def _smooth_trials(trials: TrialScores, prior_mean: float, prior_sd: float) -> tuple[Floats, Floats]:
    """Mix the trials with their discretised predictive Gaussian; return scores and weights that sum to 1."""
    scores = trials.scores
    count = trials.effective_count if len(scores) else 0
    data_weight = count / (count + _PRIOR_TRIAL_COUNT)
    mean, variance = (scores.mean(), scores.var()) if count else (0.0, 0.0)
    prior_variance = prior_sd**2 + data_weight * (mean - prior_mean) ** 2
    variance = data_weight * variance + (1 - data_weight) * prior_variance
    predictive_mean = data_weight * mean + (1 - data_weight) * prior_mean
    predictive_sd = np.sqrt(variance * (1 + 1 / (count + _PRIOR_TRIAL_COUNT)))
    grid = np.linspace(-7, 7, 113)
    density = np.exp(-(grid**2) / 2)
    empirical_fraction = count / (count + 20)
    trial_weights = np.full(len(scores), empirical_fraction / max(len(scores), 1))
    return (
        np.concatenate([scores, predictive_mean + predictive_sd * grid]),
        np.concatenate([trial_weights, (1 - empirical_fraction) * density / density.sum()]),
    )


def _fit_logistic_regression(x: Floats, y: Floats, weights: Floats) -> Floats:
    """Return the slope and offset of a weighted logistic regression."""
    from scipy.optimize import minimize  # scikit-learn's estimator would add 1 s of imports to `enroll`

    design = np.column_stack([x, np.ones_like(x)])

    def compute_loss_and_gradient(coefficients: Floats) -> tuple[float, Floats]:
        logits, penalty_gradient = design @ coefficients, _RIDGE * coefficients
        loss = weights @ (np.logaddexp(0, logits) - y * logits) + coefficients @ penalty_gradient / 2
        return float(loss), design.T @ (weights * (expit(logits) - y)) + penalty_gradient

    return np.asarray(minimize(compute_loss_and_gradient, np.zeros(2), jac=True, tol=1e-10).x)
