"""Robust decomposition of body measurements into covariate, within-person and between-person variation."""

from dataclasses import dataclass

import numpy as np

from perception.common.arrays import Bools, Floats, Ints

DEGREES_OF_FREEDOM = 3
"""Degrees of freedom of the Student's t error distribution."""

_RIDGE_PENALTY = 0.5  # in units of one session's weight
_MIN_SHRINKAGE = 0.05
_PRIOR_SESSION_COUNT, _PRIOR_PERSON_COUNT = 3, 6
# Prior SDs: of overall scale (relative), of each measurement (relative), and of each measurement (metres).
_WITHIN_PRIOR_SDS = (0.025, 0.02, 0.008)
# In ANSUR II, stature varies by 5 %, and a limb by a further 3 % at equal stature.
_BETWEEN_PRIOR_SDS = (0.045, 0.02, 0.004)
_MISLABEL_DISTANCE_RATIO = 1.7  # correctly labelled real recordings reach 1.6
_MAX_MISLABELLED_FRACTION = 0.02  # excluding more hard sessions would make the calibration overconfident
_MAX_TESTED_SESSIONS = 500


@dataclass(frozen=True, eq=False)
class VarianceModel:
    """The fitted model ``measurements = means[label] + covariates @ slopes + residuals``.

    `observed` is (candidates, measurements), and false where a candidate has no value. `weights` is
    (samples,), and sums to about 1 per session, with outliers down-weighted. `repeat_session_count` counts
    the sessions beyond each candidate's first.
    """

    means: Floats
    observed: Bools
    slopes: Floats
    residuals: Floats
    weights: Floats
    repeat_session_count: int

    def compute_within_covariance(self, residuals: Floats, weights: Floats) -> Floats:
        """Estimate the within-person covariance from weighted residuals, with shrinkage and a prior."""
        empirical = (residuals.T * weights) @ residuals / weights.sum()
        shrinkage = max(_MIN_SHRINKAGE, len(empirical) / (len(empirical) + len(residuals)))
        prior_weight = _PRIOR_SESSION_COUNT / (_PRIOR_SESSION_COUNT + self.repeat_session_count)
        shrunk = (1 - shrinkage) * empirical + shrinkage * np.diag(np.diag(empirical))
        return np.asarray(shrunk + prior_weight * self._build_prior_covariance(*_WITHIN_PRIOR_SDS))

    def compute_between_covariance(self) -> Floats:
        """Estimate the between-person covariance, with a prior."""
        centred = self.means - self.means.mean(axis=0)
        prior = self._build_prior_covariance(*_BETWEEN_PRIOR_SDS)
        scatter = centred.T @ centred + _PRIOR_PERSON_COUNT * prior
        return np.asarray(scatter / (len(centred) - 1 + _PRIOR_PERSON_COUNT))

    def _build_prior_covariance(self, scale_sd: float, relative_sd: float, absolute_sd_m: float) -> Floats:
        mean = self.means.mean(axis=0)
        variances = (relative_sd * mean) ** 2 + absolute_sd_m**2
        return np.asarray(scale_sd**2 * np.outer(mean, mean) + np.diag(variances))


@dataclass(frozen=True, eq=False)
class SharedParameters:
    """The parameters that all candidates share: population mean, slopes and within-person precision."""

    centre: Floats
    slopes: Floats
    precision: Floats


def fit_variance_model(
    covariates: Floats,
    measurements: Floats,
    labels: Ints,
    sessions: Ints,
    fixed: SharedParameters | None = None,
) -> VarianceModel:
    """Fit by iteratively reweighted least squares, imputing NaN measurements by their conditional mean.

    With `fixed`, only the candidates' means and the residuals are estimated.
    """
    missing = np.isnan(measurements)
    _, session_indices, frame_counts = np.unique(sessions, return_inverse=True, return_counts=True)
    weights = base_weights = 1 / frame_counts[session_indices]
    counts, totals = _sum_by_label(1.0 * ~missing, labels), _sum_by_label(np.nan_to_num(measurements), labels)
    global_means = fixed.centre if fixed else totals.sum(axis=0) / np.maximum(counts.sum(axis=0), 1)
    initial_means = np.where(counts > 0, totals / np.maximum(counts, 1), global_means)
    measurements = np.where(missing, initial_means[labels], measurements)
    missing_groups = _group_by_missing_mask(missing)
    for _ in range(3):
        normalised_weights = (weights / np.bincount(labels, weights)[labels])[:, None]
        covariate_means = _sum_by_label(normalised_weights * covariates, labels)
        measurement_means = _sum_by_label(normalised_weights * measurements, labels)
        design, targets = covariates - covariate_means[labels], measurements - measurement_means[labels]
        normal_matrix = (design.T * weights) @ design + _RIDGE_PENALTY * np.eye(design.shape[1])
        slopes = fixed.slopes if fixed else np.linalg.solve(normal_matrix, (design.T * weights) @ targets)
        residuals = targets - design @ slopes
        means = measurement_means - covariate_means @ slopes
        repeat_session_count = max(len(frame_counts) - len(means), 0)
        model = VarianceModel(means, counts > 0, slopes, residuals, weights, repeat_session_count)
        precision = (
            fixed.precision if fixed else np.linalg.inv(model.compute_within_covariance(residuals, weights))
        )
        for rows, mask in missing_groups:
            correction = np.linalg.solve(precision[mask][:, mask], precision[mask] @ residuals[rows].T).T
            measurements[rows[:, None], mask] -= correction
            residuals[rows[:, None], mask] -= correction
        squared_distances = ((residuals @ precision) * residuals).sum(axis=1)
        error_scales = (DEGREES_OF_FREEDOM + squared_distances) / (DEGREES_OF_FREEDOM + len(global_means))
        weights = base_weights / np.maximum(error_scales, 0.3) ** 2
    return model


def find_mislabelled_sessions(model: VarianceModel, labels: Ints, sessions: Ints) -> Ints:
    """Return the few sessions that are clearly nearer to another candidate than to their own other sessions.

    A candidate loses at most one session, and never its only one.
    """
    session_ids, first_indices, indices = np.unique(sessions, return_index=True, return_inverse=True)
    session_labels = labels[first_indices]
    session_counts = np.bincount(session_labels, minlength=len(model.means))
    tested = np.flatnonzero(session_counts[session_labels] > 1)
    # A session that several candidates share is a cross-validation fold, not one recording.
    if not len(tested) or (session_labels[indices] != labels).any():
        return session_ids[:0]
    weights = (model.weights / np.bincount(indices, model.weights)[indices])[:, None]
    points = (model.means[session_labels] + _sum_by_label(weights * model.residuals, indices)) @ (
        compute_whitening(model.compute_within_covariance(model.residuals, model.weights))
    )
    centres = _sum_by_label(points, session_labels) / session_counts[:, None]
    # Each squared distance is divided by its variance, which depends on the sessions in the centre.
    counts = session_counts[session_labels[tested]]
    own_distances = ((points[tested] - centres[session_labels[tested]]) ** 2).sum(axis=1) / (1 - 1 / counts)
    farthest = np.argsort(-own_distances, kind="stable")[: min(len(tested) // 2, _MAX_TESTED_SESSIONS)]
    tested, own_distances = tested[farthest], own_distances[farthest]
    other_distances = (
        (points[tested] ** 2).sum(axis=1)[:, None] - 2 * points[tested] @ centres.T + (centres**2).sum(axis=1)
    ) / (1 + 1 / session_counts)
    other_distances[np.arange(len(tested)), session_labels[tested]] = np.inf
    ratios = own_distances / np.maximum(other_distances.min(axis=1), 1e-9)
    suspects = tested[np.argsort(-ratios, kind="stable")[: (ratios > _MISLABEL_DISTANCE_RATIO).sum()]]
    first_per_candidate = np.sort(np.unique(session_labels[suspects], return_index=True)[1])
    max_count = max(2, int(_MAX_MISLABELLED_FRACTION * len(session_ids)))
    return np.asarray(session_ids[suspects[first_per_candidate[:max_count]]])


def compute_whitening(covariance: Floats) -> Floats:
    """Return the ZCA-cor whitening matrix, which confines one joint's error to few components."""
    sds = np.sqrt(np.diag(covariance))
    eigenvalues, eigenvectors = np.linalg.eigh(covariance / np.outer(sds, sds))
    return np.asarray((eigenvectors / np.sqrt(eigenvalues)) @ eigenvectors.T / sds[:, None])


def _sum_by_label(values: Floats, labels: Ints) -> Floats:
    return np.array([np.bincount(labels, column) for column in values.T], dtype=float).T


def _group_by_missing_mask(missing: Bools) -> list[tuple[Ints, Bools]]:
    """Return (row indices, mask) for each distinct non-empty mask of missing values."""
    rows = np.flatnonzero(missing.any(axis=1))
    masks, mask_indices = np.unique(missing[rows], axis=0, return_inverse=True)
    return [(rows[mask_indices.ravel() == index], mask) for index, mask in enumerate(masks)]
