"""Cosine scoring of embeddings, calibrated for any embedder and gallery size."""

from collections.abc import Mapping

import numpy as np
from scipy.special import ndtri

from perception.common.arrays import Array, Floats, Ints, subsample_evenly
from perception.contracts import Enrolment, Features, Model, Unit
from perception.units.calibration import ScorePrior, compress_llr, select_samples
from perception.units.impostor_tail import TailPrior, Trials, build_tail_prior, fit_llr_table

_MAX_REFERENCE_COUNT = 512
"""Number of candidates that normalise and calibrate the scores. It bounds the cost of both."""
_PROBES_PER_CANDIDATE = 3
_REFIT_GROWTH = 1.1
"""`update` calibrates again once the number of samples has grown by this factor."""
_NEIGHBOUR_COUNT = 10
_NORMALISATION_WEIGHT = 1 / 3
_MIN_PRIOR_SLOPE = 1 / 15
"""A cohort cannot vouch for P(impostor distance < d) to fall faster than d ** 15."""
_TYPICAL_PERSON_COUNT = 64
"""`typical` is treated as a cohort of this size: its tail is Gaussian only as far as that could show."""
_UNINFORMED_MARGIN = 0.25
"""Without a prior, how much more alike than the gallery's people strangers may be, in log distance."""
_MIN_SQUARED_DISTANCE = 1e-4
_FULL_MATCH_QUALITY, _FULL_MISMATCH_QUALITY = 0.8, 0.9
"""The qualities from which evidence for and against a candidate count in full."""


def l2_normalise(vectors: Floats) -> Floats:
    """Scale to unit norm along the last axis. Zero vectors are unchanged."""
    return np.asarray(vectors / np.maximum(np.linalg.norm(vectors, axis=-1, keepdims=True), 1e-12))


def compute_candidate_means(vectors: Floats, enrolment: Enrolment) -> Floats:
    """Return the quality-weighted means of the normalised vectors, of shape (candidates, dimension)."""
    qualities = _get_qualities(enrolment)
    sums = _sum_rows(l2_normalise(vectors) * qualities[:, None], enrolment.labels)
    return np.asarray(sums / np.bincount(enrolment.labels, qualities)[:, None], dtype=np.float32)


class CosineTemplates(Unit):
    """Score an embedding of shape (dimension,) against the mean direction of each candidate.

    The score is minus the log of their distance, less the mean score of each with its nearest neighbours in
    the gallery (adaptive symmetric normalisation). It is calibrated by the tail of the gallery's impostor
    scores. A small gallery also relies on a prior: the pathway's cohort, or else `typical`. With neither, a
    gallery of one candidate scores about 0.

    Parameters
    ----------
    typical : mapping, optional
        Prior of the cosines, with the keys `genuine`, `impostor` and `sd`, for a pathway without a cohort.
    correlation : float, default=0.8
        Correlation of score errors between the frames of one encounter.
    """

    def __init__(self, *, typical: Mapping[str, float] | None = None, correlation: float = 0.8) -> None:
        self.typical = ScorePrior(**typical) if typical else None
        self.correlation = correlation

    def fit(self, enrolment: Enrolment) -> Model:
        cohort = enrolment.load_cohort()
        arrays = {"cohort_vectors": _stack_vectors(cohort), "cohort_labels": cohort.labels} if cohort else {}
        return self._fit_with_cohort(enrolment, arrays)

    def update(self, model: Model, enrolment: Enrolment, fitted_count: int) -> Model:
        if len(enrolment.samples) >= _REFIT_GROWTH * model["calibrated_count"]:
            cohort = {key: array for key, array in model.items() if key.startswith("cohort_")}
            return self._fit_with_cohort(enrolment, cohort)
        labels = np.unique(enrolment.labels[fitted_count:])
        if not len(labels):
            return model
        rows = _build_templates(select_samples(enrolment, np.isin(enrolment.labels, labels)))
        rows["offsets"] = _compute_offsets(model, rows["templates"], labels)
        updated = dict(model)
        for key, values in rows.items():
            updated[key] = np.resize(model[key], (enrolment.candidates, *values.shape[1:]))
            updated[key][labels] = values
        return updated

    def score(self, model: Model, features: Features, candidates: Ints) -> Floats:
        probe = l2_normalise(features.values.astype(np.float32))
        scores = _convert_cosines((model["templates"] @ probe)[candidates])
        scores = scores - model["offsets"][candidates] - _compute_offsets(model, probe[None])
        llr = compress_llr(np.interp(scores, *model["llr_table"]))
        return _shrink_llr(llr, features.quality, model["qualities"][candidates])

    def _fit_with_cohort(self, enrolment: Enrolment, cohort: Model) -> Model:
        model = _build_templates(enrolment)
        all_labels = np.arange(enrolment.candidates)
        labels = subsample_evenly(all_labels, _MAX_REFERENCE_COUNT)
        model |= {"reference_labels": labels, "references": model["templates"][labels]}
        offsets = _compute_offsets(model | {"mean_offset": np.zeros(())}, model["templates"], all_labels)
        model |= {"mean_offset": np.array(offsets.mean()), "offsets": offsets - offsets.mean()}
        trials = _collect_trials(select_samples(enrolment, np.isin(enrolment.labels, labels)), model)
        prior = (
            _build_cohort_prior(cohort, model["references"], len(enrolment.samples) == len(all_labels))
            if cohort
            else self._build_default_prior(trials)
        )
        table = fit_llr_table(trials, prior)
        return {**model, **cohort, "llr_table": table, "calibrated_count": np.array(len(enrolment.samples))}

    def _build_default_prior(self, gallery_trials: Trials) -> TailPrior:
        if self.typical:
            deviations = self.typical.sd * ndtri(np.linspace(0, 1, 2001)[1:-1])
            genuine, impostor = _convert_cosines(
                np.add.outer([self.typical.genuine, self.typical.impostor], deviations)
            )
            trials = Trials(genuine, impostor, _TYPICAL_PERSON_COUNT)
            return build_tail_prior(trials, float(np.median(trials.impostor)), 0)
        lowest, highest = _convert_cosines(np.array([-1.0, 1.0]))
        impostor = gallery_trials.impostor + _UNINFORMED_MARGIN
        trials = Trials(
            np.empty(0), impostor if len(impostor) else highest[None], gallery_trials.person_count
        )
        return build_tail_prior(trials, lowest, _MIN_PRIOR_SLOPE)


def _build_cohort_prior(cohort: Model, references: Floats, has_single_samples: bool) -> TailPrior:
    """Compare the cohort's people as the gallery will be: a mean of samples is closer to everybody."""
    vectors, labels = cohort["cohort_vectors"], cohort["cohort_labels"]
    scores, is_same = _convert_cosines(vectors @ vectors.T), labels[:, None] == labels
    genuine, impostor = scores[np.triu(is_same, 1)], scores[~is_same]
    templates = l2_normalise(_sum_rows(vectors, labels))
    if not has_single_samples:
        impostor = _convert_cosines(vectors @ templates.T)[labels[:, None] != np.arange(len(templates))]
    # Real strangers are assumed to be no further from the gallery than the cohort is.
    lowest_median = float(np.median(_convert_cosines(references @ vectors.T)))
    return build_tail_prior(Trials(genuine, impostor, len(templates)), lowest_median, _MIN_PRIOR_SLOPE)


def _shrink_llr(llr: Floats, probe_quality: float, template_qualities: Floats) -> Floats:
    """Shrink ratios toward 0 where either side has a lower quality than the calibration's samples.

    One degraded side lowers a genuine score, which mostly weakens evidence against a candidate. Two degraded
    sides, such as two masked faces, resemble each other, which weakens evidence for a candidate.
    """
    worse, better = (
        np.minimum(probe_quality, template_qualities),
        np.maximum(probe_quality, template_qualities),
    )
    mismatch_weight = np.minimum(worse / _FULL_MISMATCH_QUALITY, 1) ** 2
    match_weight = (
        np.minimum(worse / _FULL_MATCH_QUALITY, 1) ** 0.5 * np.minimum(better / _FULL_MATCH_QUALITY, 1) ** 1.5
    )
    return np.asarray(llr * np.where(llr > 0, match_weight, mismatch_weight))


def _convert_cosines(cosines: Floats) -> Floats:
    """Return minus the log of the distance, whose differences do not depend on the embedder's scale."""
    return np.asarray(-0.5 * np.log(np.maximum(2 - 2 * cosines, _MIN_SQUARED_DISTANCE)))


def _stack_vectors(enrolment: Enrolment) -> Floats:
    return l2_normalise(np.array([sample.values for sample in enrolment.samples], np.float32))


def _get_qualities(enrolment: Enrolment) -> Floats:
    return np.array([sample.quality for sample in enrolment.samples], np.float32)


def _sum_rows(rows: Floats, groups: Ints) -> Floats:
    sums = np.zeros((groups.max() + 1, rows.shape[1]), np.float32)
    np.add.at(sums, groups, rows)
    return sums


def _build_templates(enrolment: Enrolment) -> dict[str, Array]:
    """Return each candidate's mean direction, and the quality of their best sample."""
    qualities = np.zeros(enrolment.candidates)
    np.maximum.at(qualities, enrolment.labels, _get_qualities(enrolment))
    means = compute_candidate_means(_stack_vectors(enrolment), enrolment)
    return {"templates": l2_normalise(means), "qualities": qualities}


def _compute_offsets(model: Model, vectors: Floats, labels: Ints | None = None) -> Floats:
    """Return how much closer than average each vector is to its nearest references.

    The reference with a vector's own label is skipped, and so is the nearest, which may be the same person.
    """
    neighbour_count = min(_NEIGHBOUR_COUNT, (len(model["references"]) - 2) // 2)
    if neighbour_count < 1:
        return np.zeros(len(vectors))
    cosines = vectors @ model["references"].T
    if labels is not None:
        cosines[labels[:, None] == model["reference_labels"]] = -1
    nearest = np.sort(cosines)[:, -neighbour_count - 1 : -1]
    weight = _NORMALISATION_WEIGHT * neighbour_count / _NEIGHBOUR_COUNT  # few neighbours are noisy
    return np.asarray(weight * _convert_cosines(nearest).mean(axis=1, dtype=float) - model["mean_offset"])


def _collect_trials(enrolment: Enrolment, model: Model) -> Trials:
    """Score a few samples of each candidate against all templates, with their own session left out.

    `enrolment` holds the samples of the references of `model`.
    """
    vectors, labels = _stack_vectors(enrolment), enrolment.labels
    sessions = np.unique(np.column_stack([labels, enrolment.sessions]), axis=0, return_inverse=True)[1]
    weighted = vectors * _get_qualities(enrolment)[:, None]
    candidate_sums, session_sums = _sum_rows(weighted, labels), _sum_rows(weighted, sessions)
    order, counts = np.argsort(labels, kind="stable"), np.bincount(labels)
    positions = np.linspace(counts.cumsum() - counts, counts.cumsum() - 1, _PROBES_PER_CANDIDATE)
    indices = order[np.unique(positions.round().astype(int))]
    probes, labels, session_sizes = (
        vectors[indices],
        labels[indices],
        np.bincount(sessions)[sessions[indices]],
    )

    cosines = probes @ l2_normalise(candidate_sums).T
    is_genuine = labels[:, None] == np.arange(len(counts))
    held_out_templates = l2_normalise(candidate_sums[labels] - session_sums[sessions[indices]])
    cosines[is_genuine] = np.vecdot(probes, held_out_templates)
    references = model["reference_labels"]
    probe_offsets = _compute_offsets(model, probes, references[labels])
    scores = _convert_cosines(cosines) - model["offsets"][references] - probe_offsets[:, None]
    return Trials(scores[is_genuine][counts[labels] > session_sizes], scores[~is_genuine], len(counts))
