"""Supervectors, and their uncompensated cosine score, on which the `resemblyzer` method builds."""

from functools import cached_property
from typing import NamedTuple

import numpy as np

from perception.common.arrays import Bools, Floats, Ints
from perception.contracts import Enrolment, Features, Model
from perception.voice.calibration import (
    PrecalibratedUnit,
    compute_cohort_statistics,
    compute_shrinkage_weight,
    select_cohort,
    stack_columns,
)
from perception.voice.spectrum import DESCRIPTOR_LENGTH, NARROWBAND_LENGTH
from perception.voice.statistics import (
    COMPONENT_COUNT,
    DURATION_INDEX,
    HEADER_LENGTH,
    STATISTICS_LENGTH,
    WEIGHTED_SNR_INDEX,
    WIDEBAND_DURATION_INDEX,
)

RELEVANCE_FACTOR = 4.0
_TOP_COHORT_FRACTION = 0.11
_GALLERY_PENALTY_NATS = 1.0  # in a large gallery, impostor scores have a heavier tail than the calibration
_MAX_SNR_DB = 30.0
_MAX_DURATION_S = 3.0  # of the probes on which the calibration was trained
_BAND_LENGTHS = {"narrow": NARROWBAND_LENGTH * COMPONENT_COUNT, "wide": DESCRIPTOR_LENGTH * COMPONENT_COUNT}


def compute_supervectors(parameters: Model, rows: Floats) -> Floats:
    """Return (rows, DESCRIPTOR_LENGTH * COMPONENT_COUNT) whitened offsets from the background means.

    The whitening matrices are triangular and the high band comes last, so the narrowband supervector is a
    prefix of the wideband one.
    """
    statistics = rows[:, HEADER_LENGTH:STATISTICS_LENGTH].reshape(len(rows), COMPONENT_COUNT, -1)
    statistics = statistics.transpose(1, 0, 2)
    counts, sums = statistics[:, :, :1], statistics[:, :, 1:]
    centred = (sums - counts * parameters["centres"][:, None]) / np.sqrt(counts + RELEVANCE_FACTOR)
    return np.asarray((centred @ parameters["whitening"]).transpose(1, 2, 0).reshape(len(rows), -1))


def pool_statistics(enrolment: Enrolment) -> Floats:
    """Return the (candidates, conditions, length) sum of each candidate's samples."""
    shape = max(sample.values.shape for sample in enrolment.samples)
    rows = np.zeros((enrolment.candidates, *shape), np.float32)
    for sample, label in zip(enrolment.samples, enrolment.labels, strict=True):
        rows[label] += sample.values
    return rows


class _Covariates(NamedTuple):
    """The properties of a single supervector that normalisation and calibration use."""

    norm: Floats
    background_mean: Floats
    """The mean cosine with the most similar background speakers."""
    log_energy_ratio: Floats
    """The log of the energy over its expectation under the background. Channel mismatch raises it."""
    log_duration: Floats
    scaled_snr: Floats
    """The SNR as a fraction of `_MAX_SNR_DB`, at most 1."""


class SupervectorUnit(PrecalibratedUnit):
    """Stores a supervector per candidate and noise condition, and scores the best-matching condition."""

    name = "supervector"

    def fit(self, enrolment: Enrolment) -> Model:
        rows = pool_statistics(enrolment)
        flat_rows = np.concatenate(rows)
        vectors = compute_supervectors(self.parameters, flat_rows)
        is_wideband = np.array(_is_wideband(rows[:, 0]).all())
        model = {"vectors": vectors.reshape(*rows.shape[:2], -1), "wide": is_wideband}
        for band, length in _BAND_LENGTHS.items():
            covariates = self._compute_covariates(flat_rows, vectors[:, :length])
            model[f"{band}.profiles"] = covariates.reshape(*rows.shape[:2], -1)
        return model

    def score(self, model: Model, features: Features, candidates: Ints) -> Floats:
        penalty = _GALLERY_PENALTY_NATS * compute_shrinkage_weight(len(model["vectors"]) - 1)
        return super().score(model, features, candidates) - penalty

    def build_design_matrix(self, model: Model, features: Features, candidates: Ints) -> Floats:
        row = features.values[:1]
        band = "wide" if model["wide"] and _is_wideband(row)[0] else "narrow"
        vector = compute_supervectors(self.parameters, row.astype(np.float32))[0, : _BAND_LENGTHS[band]]
        probe = _Covariates(*self._compute_covariates(row, vector[None])[0])

        gallery_size = len(model["vectors"])
        scored_labels = np.union1d(candidates, select_cohort(gallery_size))
        covariates = model[f"{band}.profiles"][scored_labels]
        templates = _Covariates(*covariates.transpose(2, 0, 1))
        products = np.array([model["vectors"][label, :, : len(vector)] @ vector for label in scored_labels])
        cosines = products / (templates.norm * probe.norm)
        condition_scores = cosines - (templates.background_mean + probe.background_mean) / 2
        best_conditions = condition_scores.argmax(axis=1)
        scores = np.zeros(gallery_size)
        scores[scored_labels] = condition_scores.max(axis=1)

        indices = np.searchsorted(scored_labels, candidates)
        template = _Covariates(*covariates[indices, best_conditions[indices]].T)
        cohort = compute_cohort_statistics(scores, candidates)
        slope_terms = stack_columns(1.0, probe.log_duration, probe.scaled_snr, cohort.shrinkage_weight)
        # Channel mismatch with the background raises all scores. The cohort measures it; in a small
        # gallery, the energy ratios do.
        mismatch_terms = (cohort.mean, cohort.sd, probe.log_energy_ratio, template.log_energy_ratio)
        offset_terms = stack_columns(
            *probe[1:],
            template.background_mean,
            template.log_energy_ratio,
            template.scaled_snr,
            band == "wide",
            cohort.shrinkage_weight,
            *(cohort.shrinkage_weight * term for term in mismatch_terms),
        )
        return np.hstack([scores[candidates, None] * slope_terms, offset_terms])

    def _compute_covariates(self, rows: Floats, vectors: Floats) -> Floats:
        """Return a row per supervector, with the fields of `_Covariates` as columns."""
        length = vectors.shape[1]
        background = self.parameters["cohort"][:, :length]
        norms = np.maximum(np.linalg.norm(vectors, axis=1), 1e-6)
        cosines = vectors @ background.T / self._background_norms[length] / norms[:, None]
        top_cosines = np.sort(cosines, axis=1)[:, -round(_TOP_COHORT_FRACTION * len(background)) :]
        counts = rows[:, HEADER_LENGTH : STATISTICS_LENGTH : 1 + DESCRIPTOR_LENGTH]
        expected_energy = (counts / (counts + RELEVANCE_FACTOR)).sum(axis=1) * length / COMPONENT_COUNT
        duration_s = np.maximum(rows[:, DURATION_INDEX], 0.05)
        return stack_columns(
            norms,
            top_cosines.mean(axis=1),
            np.log(np.maximum(np.square(norms) / np.maximum(expected_energy, 1), 1)),
            np.log(np.minimum(duration_s, _MAX_DURATION_S)),
            np.minimum(rows[:, WEIGHTED_SNR_INDEX] / duration_s / _MAX_SNR_DB, 1),
        )

    @cached_property
    def _background_norms(self) -> dict[int, Floats]:
        """The norms of the background speakers' supervectors, by supervector length."""
        background = self.parameters["cohort"]
        return {length: np.linalg.norm(background[:, :length], axis=1) for length in _BAND_LENGTHS.values()}


def _is_wideband(rows: Floats) -> Bools:
    return rows[:, WIDEBAND_DURATION_INDEX] > rows[:, DURATION_INDEX] / 2
