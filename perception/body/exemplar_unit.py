"""Exemplar-based likelihood ratios for body measurements.

The model's array keys are part of the gallery format:

==============  ===========================================================================================
centre          Population mean of the measurements.
slopes          Regression coefficients of the measurements on the covariates.
most_bent       Maximum enrolled value of each flexion covariate.
own             Whitening matrix of the within-person covariance.
looks, counts   Whitened exemplars, grouped by candidate, and the size of each group.
at_large        Whitening matrix of the population covariance.
looks_at_large  Whitened exemplars of the population model.
narrowing       Log-determinant of `own` minus that of `at_large`.
patterns        Distinct masks of the measurements that were observed at enrolment.
pattern         Each candidate's index into `patterns`.
refit_size      Number of samples above which `update` fits again. Format 1 models lack it.
==============  ===========================================================================================
"""

from collections.abc import Mapping

import numpy as np

from perception.body.covariates import COVARIATE_COUNT, FLEXION_SLICE
from perception.body.variance_model import (
    DEGREES_OF_FREEDOM,
    SharedParameters,
    VarianceModel,
    compute_whitening,
    find_mislabelled_sessions,
    fit_variance_model,
)
from perception.common.arrays import Bools, Floats, Ints, subsample_evenly
from perception.contracts import Enrolment, Features, Model
from perception.units.calibration import Calibrated, ScorePrior, apply_calibration, select_samples

_MAX_EXEMPLARS_PER_CANDIDATE = 320
_NEIGHBOUR_COUNT = 6
_RESIDUAL_PERSISTENCE = 0.5  # fraction of an exemplar's residual that recurs in a similar pose
_INVERSE_TEMPERATURE = 0.6  # of the log-mean-exp over the neighbours
_TAIL_ONSET = 0.7  # squared whitened error at which the tails of Student's t dominate
_FLEXION_TOLERANCE = 0.15
_COMPRESSION_SCALE = 12.0  # the measurements are redundant, so large raw ratios overcount the evidence
# The calibration pools all views, but strangers resemble a candidate most in the frontal view of an approach,
# and an encounter sums two correlated units. This discount keeps the mean ratio over impostors below 1.
_OFFSET_MARGIN_NATS, _POSITIVE_OFFSET_DISCOUNT = 0.2, 0.25
# Another tracker, a recalibrated one or other clothes make a person differ from their own enrolment. At this
# bound, both default units together give odds of under 19 to 1 against a candidate, over any encounter.
_MAX_NEGATIVE_NATS = 0.95
# The shared parameters of a small gallery change with every person, and those of a large one do not.
_LARGE_GALLERY_SIZE, _SMALL_REFIT_GROWTH, _LARGE_REFIT_GROWTH = 100, 1.1, 2.0


class ExemplarUnit(Calibrated):
    """Score a frame by the likelihood of each candidate's nearest exemplars against a population model.

    A skeleton tracker makes similar errors in similar poses, so the nearest enrolled frames predict a probe
    better than the candidate's mean does. The first `COVARIATE_COUNT` feature values are covariates, whose
    effect is regressed out of the remaining measurements. Errors follow Student's t in each whitened
    component. Measurements that are NaN, in the probe or for a candidate, are marginalised.

    `fit` leaves out sessions that are clearly mislabelled. `update` keeps the parameters that all candidates
    share, until the enrolment has grown by a tenth or, from 100 candidates, has doubled.

    Parameters
    ----------
    typical : mapping
        Prior of the raw scores, with the keys `genuine`, `impostor` and `sd`.
    rigid : int, default=0
        Number of leading measurements that are pose-invariant. Only these are used for a probe whose flexion
        exceeds that of every enrolled frame.
    correlation : float, default=0.8
        Correlation of score errors between the frames of one encounter.
    """

    def __init__(self, *, typical: Mapping[str, float], rigid: int = 0, correlation: float = 0.8) -> None:
        self.typical, self._rigid_count, self.correlation = ScorePrior(**typical), rigid, correlation

    def fit(self, enrolment: Enrolment) -> Model:
        labels, sessions = enrolment.labels, enrolment.sessions
        variance_model = _fit_variance_model(_stack_values(enrolment), enrolment)
        mislabelled = find_mislabelled_sessions(variance_model, labels, sessions)
        model = super().fit(select_samples(enrolment, ~np.isin(sessions, mislabelled)))
        return {**model, "refit_size": _compute_refit_size(len(labels), enrolment.candidates)}

    def update(self, model: Model, enrolment: Enrolment, fitted_count: int) -> Model:
        refit_size = model.get("refit_size", _compute_refit_size(fitted_count, len(model["counts"])))
        if len(enrolment.labels) > refit_size[0]:
            return self.fit(enrolment)
        updated = _fit_candidates(model, enrolment, np.unique(enrolment.labels[fitted_count:]))
        return {**updated, "refit_size": refit_size} if updated else self.fit(enrolment)

    def learn(self, enrolment: Enrolment) -> Model:
        values, labels, sessions = _stack_values(enrolment), enrolment.labels, enrolment.sessions
        variance_model = _fit_variance_model(values, enrolment)
        exemplar_groups = _select_exemplar_groups(labels)
        exemplar_indices = np.concatenate(exemplar_groups)
        counts = np.array([len(group) for group in exemplar_groups])

        within_covariance = _estimate_prediction_covariance(variance_model, exemplar_groups, sessions)
        within_whitening = compute_whitening(within_covariance)
        total_whitening = compute_whitening(within_covariance + variance_model.compute_between_covariance())
        log_determinant_ratio = np.linalg.slogdet(within_whitening)[1] - np.linalg.slogdet(total_whitening)[1]

        centre = variance_model.means.mean(axis=0)
        exemplars = _compute_exemplars(variance_model, labels, exemplar_indices, centre)
        population_indices = subsample_evenly(exemplar_indices, round(counts.mean()))
        population_exemplars = _RESIDUAL_PERSISTENCE * variance_model.residuals[population_indices]
        masks, mask_indices = np.unique(variance_model.observed, axis=0, return_inverse=True)
        return {
            "centre": centre,
            "slopes": variance_model.slopes,
            "most_bent": values[:, FLEXION_SLICE].max(axis=0),
            "own": within_whitening,
            "looks": (exemplars @ within_whitening).astype(np.float32),
            "counts": counts,
            "at_large": total_whitening,
            "looks_at_large": (population_exemplars @ total_whitening).astype(np.float32),
            "narrowing": np.array([log_determinant_ratio]),
            "patterns": masks,
            "pattern": mask_indices.ravel(),
        }

    def similarity(self, model: Model, features: Features, candidates: Ints) -> Floats:
        return self._compute_raw_scores(model, features, candidates)[0]

    def score(self, model: Model, features: Features, candidates: Ints) -> Floats:
        # The offset is calibrated for complete inliers. Scale it so that an uninformative frame scores 0.
        raw_scores, reliability = self._compute_raw_scores(model, features, candidates)
        slope, offset = model["calibration"]
        offset = offset - _OFFSET_MARGIN_NATS - _POSITIVE_OFFSET_DISCOUNT * max(offset, 0)
        shifted_scores = raw_scores + reliability * offset / slope
        scores = apply_calibration(np.array([slope, 0]), shifted_scores, features.quality)
        return scores / (1 - np.minimum(scores, 0) / _MAX_NEGATIVE_NATS)

    def _compute_raw_scores(
        self, model: Model, features: Features, candidates: Ints
    ) -> tuple[Floats, Floats]:
        """Return each candidate's uncalibrated log-likelihood ratio and its reliability in [0, 1]."""
        covariates, measurements = features.values[:COVARIATE_COUNT], features.values[COVARIATE_COUNT:]
        probe = measurements - covariates @ model["slopes"] - model["centre"]
        if (covariates[FLEXION_SLICE] > model["most_bent"] + _FLEXION_TOLERANCE).any():
            probe[self._rigid_count :] = np.nan
        raw_scores, reliability = np.zeros((2, len(candidates)))
        mask_indices = model["pattern"][candidates]
        for mask_index in set(mask_indices.tolist()):
            observed, selected = model["patterns"][mask_index] & ~np.isnan(probe), mask_indices == mask_index
            if observed.any():
                log_ratios, error_scale = _compute_log_ratios(model, probe, observed, candidates[selected])
                raw_scores[selected] = log_ratios / max(error_scale, 1)
                reliability[selected] = observed.mean() / max(error_scale, 1)
        return _COMPRESSION_SCALE * np.arcsinh(raw_scores / _COMPRESSION_SCALE), reliability


def _stack_values(enrolment: Enrolment) -> Floats:
    return np.array([sample.values for sample in enrolment.samples], dtype=float)


def _fit_variance_model(
    values: Floats, enrolment: Enrolment, fixed: SharedParameters | None = None
) -> VarianceModel:
    covariates, measurements = values[:, :COVARIATE_COUNT], values[:, COVARIATE_COUNT:]
    return fit_variance_model(covariates, measurements, enrolment.labels, enrolment.sessions, fixed)


def _compute_refit_size(sample_count: int, candidate_count: int) -> Ints:
    growth = _LARGE_REFIT_GROWTH if candidate_count >= _LARGE_GALLERY_SIZE else _SMALL_REFIT_GROWTH
    return np.array([int(growth * sample_count)])


def _select_exemplar_groups(labels: Ints) -> list[Ints]:
    """Return the sample indices of each candidate's exemplars."""
    sample_groups = np.split(np.argsort(labels, kind="stable"), np.cumsum(np.bincount(labels))[:-1])
    return [subsample_evenly(group, _MAX_EXEMPLARS_PER_CANDIDATE) for group in sample_groups]


def _compute_exemplars(variance_model: VarianceModel, labels: Ints, rows: Ints, centre: Floats) -> Floats:
    residuals = _RESIDUAL_PERSISTENCE * variance_model.residuals[rows]
    return np.asarray(variance_model.means[labels[rows]] + residuals - centre)


def _fit_candidates(model: Model, enrolment: Enrolment, labels: Ints) -> Model | None:
    """Fit the candidates in `labels` alone; return None if they have measurements that `model` lacks."""
    if not len(labels):
        return model
    selected = select_samples(enrolment, np.isin(enrolment.labels, labels))
    values = _stack_values(selected)
    shared = SharedParameters(model["centre"], model["slopes"], model["own"] @ model["own"].T)
    variance_model = _fit_variance_model(values, selected, shared)
    if (variance_model.observed & ~model["patterns"].any(axis=0)).any():
        return None
    groups = [
        _compute_exemplars(variance_model, selected.labels, rows, model["centre"]) @ model["own"]
        for rows in _select_exemplar_groups(selected.labels)
    ]
    return {
        **model,
        **_replace_candidates(model, labels, groups, variance_model.observed),
        "most_bent": np.maximum(model["most_bent"], values[:, FLEXION_SLICE].max(axis=0)),
    }


def _replace_candidates(model: Model, labels: Ints, groups: list[Floats], observed: Bools) -> Model:
    """Return the per-candidate arrays, with the entries of the sorted `labels` replaced or added."""
    new_count = max(int(labels[-1]) + 1 - len(model["counts"]), 0)
    counts, mask_indices = np.pad(model["counts"], (0, new_count)), np.pad(model["pattern"], (0, new_count))
    ends, blocks, start = np.cumsum(counts), [], 0
    for label, group in zip(labels, groups, strict=True):
        blocks += [model["looks"][start : ends[label] - counts[label]], group]
        start, counts[label] = ends[label], len(group)
    mask_indices[labels] = len(model["patterns"]) + np.arange(len(labels))
    masks, unique_indices = np.unique(np.vstack([model["patterns"], observed]), axis=0, return_inverse=True)
    return {
        "looks": np.concatenate([*blocks, model["looks"][start:]], dtype=np.float32),
        "counts": counts,
        "patterns": masks,
        "pattern": unique_indices.ravel()[mask_indices],
    }


def _compute_log_ratios(
    model: Model, probe: Floats, observed: Bools, candidates: Ints
) -> tuple[Floats, float]:
    """Return log-likelihood ratios against the population, and the probe's relative error variance."""
    population = model["looks_at_large"]
    population_errors, population_log_volume = _compute_neighbour_errors(
        probe, observed, model["at_large"], population, np.array([len(population)]), np.array([0])
    )
    errors, log_volume = _compute_neighbour_errors(
        probe, observed, model["own"], model["looks"], model["counts"], candidates
    )
    min_squared_error = (population_errors**2).sum(axis=2).min()
    error_scale = float((DEGREES_OF_FREEDOM + min_squared_error) / (DEGREES_OF_FREEDOM + observed.sum()))
    log_likelihoods = _compute_log_likelihood(errors, error_scale)
    log_ratios = log_likelihoods - _compute_log_likelihood(population_errors, error_scale)
    return log_ratios + model["narrowing"] - log_volume + population_log_volume, error_scale


def _compute_neighbour_errors(
    probe: Floats, observed: Bools, whitening: Floats, exemplars: Floats, counts: Ints, candidates: Ints
) -> tuple[Floats, float]:
    """Return whitened errors from the nearest exemplars, of shape (candidates, neighbours, measurements).

    Unobserved measurements are projected out. The second result is the log volume of their subspace.
    """
    errors, log_volume = exemplars - (np.where(observed, probe, 0) @ whitening).astype(np.float32), 0.0
    if not observed.all():
        basis, triangular = (factor.astype(np.float32) for factor in np.linalg.qr(whitening[~observed].T))
        errors -= (errors @ basis) @ basis.T
        log_volume = float(np.log(abs(np.diag(triangular))).sum())
    # Groups are padded to equal size by repeating their exemplars; the penalty sorts the repeats last.
    offsets, group_sizes = np.arange(counts.max()), counts[candidates, None]
    rows = np.cumsum(counts)[candidates, None] - group_sizes + offsets % group_sizes
    distances = np.einsum("ij,ij->i", errors, errors)[rows] + 1e9 * (offsets // group_sizes)
    nearest = np.argsort(distances, axis=1, kind="stable")[:, :_NEIGHBOUR_COUNT]
    return errors[np.take_along_axis(rows, nearest, axis=1)], log_volume


def _compute_log_likelihood(errors: Floats, error_scale: float) -> Floats:
    """Sum Student's t log-densities over the components, then take the log-mean-exp over the neighbours."""
    log_terms = np.log(_TAIL_ONSET * error_scale + errors**2).sum(axis=2, dtype=float)
    logits = -_INVERSE_TEMPERATURE * (DEGREES_OF_FREEDOM + 1) / 2 * log_terms
    return np.asarray((np.logaddexp.reduce(logits, axis=1) - np.log(logits.shape[1])) / _INVERSE_TEMPERATURE)


def _estimate_prediction_covariance(
    variance_model: VarianceModel, exemplar_groups: list[Ints], sessions: Ints
) -> Floats:
    """Estimate the error covariance of predicting each exemplar from its candidate's other sessions."""
    whitening = compute_whitening(
        variance_model.compute_within_covariance(variance_model.residuals, variance_model.weights)
    )
    group_errors = []
    for rows in exemplar_groups:
        residuals, cross_session = variance_model.residuals[rows], sessions[rows, None] != sessions[rows]
        points = residuals @ whitening
        distances = np.where(cross_session, (points**2).sum(axis=1) - 2 * points @ points.T, np.inf)
        nearest = residuals[distances.argmin(axis=1)]
        means = cross_session @ residuals / np.maximum(cross_session.sum(axis=1, keepdims=True), 1)
        predictions = _RESIDUAL_PERSISTENCE * nearest + (1 - _RESIDUAL_PERSISTENCE) * means
        group_errors.append(residuals - cross_session.any() * predictions)
    errors, exemplar_sessions = np.concatenate(group_errors), sessions[np.concatenate(exemplar_groups)]
    _, session_indices, frame_counts = np.unique(exemplar_sessions, return_inverse=True, return_counts=True)
    squared_errors = ((errors @ whitening) ** 2).sum(axis=1)
    weights = 1 / frame_counts[session_indices] / (DEGREES_OF_FREEDOM + squared_errors)
    return variance_model.compute_within_covariance(errors, weights)
