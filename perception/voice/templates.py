"""Channel-compensated templates of voice features, and their comparison."""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from perception.common.arrays import Floats, Ints
from perception.contracts import Model
from perception.units.embeddings import l2_normalise
from perception.voice.calibration import select_cohort
from perception.voice.mixture import load_background
from perception.voice.spaces import SpaceName, SpeakerSpace, normalise_scores, summarise_cohort_scores
from perception.voice.spectrum import DESCRIPTOR_LENGTH, NARROWBAND_LENGTH
from perception.voice.statistics import (
    COMPONENT_COUNT,
    DURATION_INDEX,
    HEADER_LENGTH,
    STATISTICS_LENGTH,
    WEIGHTED_SNR_INDEX,
    estimate_low_band_snr_db,
)
from perception.voice.supervector import RELEVANCE_FACTOR, compute_supervectors

_SUPERVECTOR_LENGTH = NARROWBAND_LENGTH * COMPONENT_COUNT
_CHANNEL_AXIS_COUNT = 30
_SHORTLIST_SIZE = 200
_RESIDUAL_NOISE_FRACTION = 0.6
_MAX_SUPERVECTOR_LEAD = 6.0  # in SDs; a shared channel raises its score far more than the embedding's
_MAX_EMBEDDING_LEAD = 4.5  # in SDs; the embedding alone confuses some voices that the supervector separates
_DEGRADED_CONDITION_BIAS = np.array([1.0, 1.4, 1.4])  # a degraded copy is less discriminative
# Hum and music lower the SNR of the low band, and far more than they lower the mean SNR of all bands.
_INTERFERENCE_SNRS_DB, _TONAL_SNR_GAPS_DB = (12.0, 16.0), (3.0, 7.0)
_SUPERVECTOR_ONLY_SENSITIVITY_DB = 5.0  # without the embedding's check, weaker interference is a risk


def extract_vectors(rows: Floats, name: SpaceName) -> Floats:
    """Return the embeddings of feature rows, or their supervectors in the band that every recording has."""
    if name == "embedding":
        return rows[:, STATISTICS_LENGTH:]
    return compute_supervectors(load_background(), rows)[:, :_SUPERVECTOR_LENGTH]


def build_templates(rows: Floats, spaces: Mapping[SpaceName, SpeakerSpace]) -> dict[str, Floats]:
    """Return the arrays that scoring needs of enrolled or probe `rows`, each with a row per input row."""
    durations_s = rows[:, DURATION_INDEX].copy()
    snrs_db = rows[:, WEIGHTED_SNR_INDEX] / np.maximum(durations_s, 1e-3)
    low_band_snrs_db = estimate_low_band_snr_db(rows)
    if "embedding" not in spaces:
        low_band_snrs_db -= _SUPERVECTOR_ONLY_SENSITIVITY_DB
    interference = np.interp(low_band_snrs_db, _INTERFERENCE_SNRS_DB, (1, 0))
    interference *= np.interp(snrs_db - low_band_snrs_db, _TONAL_SNR_GAPS_DB, (0, 1))
    templates = {"duration_s": durations_s, "snr_db": snrs_db, "interference": interference}
    for name, space in spaces.items():
        vectors = extract_vectors(rows, name)
        residuals = space.attenuate(vectors)
        templates[name] = l2_normalise(residuals)
        templates[f"{name}.cohort_summary"] = summarise_cohort_scores(templates[name] @ space.cohort.T)
        if name == "supervector":
            energies = np.square(residuals).sum(axis=1) * np.square(vectors).sum(axis=1)
            templates["residual"] = _compute_residual_power(rows, energies)
            templates["channel"] = (l2_normalise(vectors) - space.centre) @ space.nuisance_axes[
                :_CHANNEL_AXIS_COUNT
            ].T
    return templates


def _compute_residual_power(rows: Floats, energies: Floats) -> Floats:
    """Return the supervectors' `energies` per frame and dimension, less their expected sampling noise."""
    counts = rows[:, HEADER_LENGTH : STATISTICS_LENGTH : 1 + DESCRIPTOR_LENGTH]
    noise = _RESIDUAL_NOISE_FRACTION * (counts / (counts + RELEVANCE_FACTOR)).sum(axis=1)
    return np.asarray((energies / NARROWBAND_LENGTH - noise) / np.maximum(counts.sum(axis=1), 1))


class Comparison(NamedTuple):
    """One probe against each candidate's template.

    Attributes
    ----------
    scores : dict of str to ndarray
        The normalised scores in each space.
    channel_distances : ndarray
        The squared distance between probe and template along the supervector's main nuisance axes.
    shared_novelty : ndarray
        The smaller of their squared distances from the background's centre, along the same axes. Two
        recordings that share an unusual channel score high whoever speaks.
    shared_residual : ndarray
        The smaller of their powers after compensation. A channel that the nuisance axes miss raises it.
    shared_interference : ndarray
        From 0 to 1, the extent to which both contain hum or music, whose harmonics match like a voice's.
    best_snrs_db : ndarray
        The higher of their SNRs.
    probe_duration_s : float
    template_durations_s : ndarray
    """

    scores: dict[SpaceName, Floats]
    channel_distances: Floats
    shared_novelty: Floats
    shared_residual: Floats
    shared_interference: Floats
    best_snrs_db: Floats
    probe_duration_s: float
    template_durations_s: Floats


def compare_templates(model: Model, probe: Model) -> Comparison:
    """Compare one probe with each candidate's enrolment condition that is nearest to its channel.

    The arrays of `model` are (candidates, conditions, ...), and those of `probe` are (1, ...).
    """
    distances = np.square(model["channel"] - probe["channel"]).sum(axis=2)
    labels = np.arange(len(distances))
    conditions = (distances * _DEGRADED_CONDITION_BIAS[: distances.shape[1]]).argmin(axis=1)

    def compute_scores(name: SpaceName, selected: Ints) -> Floats:
        index, summary = (selected, conditions[selected]), f"{name}.cohort_summary"
        return normalise_scores(model[name][index] @ probe[name][0], probe[summary], model[summary][index])

    scores: dict[SpaceName, Floats] = {}
    shortlist = labels
    if "embedding" in probe:
        scores["embedding"] = compute_scores("embedding", labels)
        # A supervector is 15 times as long, so only the best embeddings and the gallery cohort get its score.
        shortlist = np.union1d(np.argsort(scores["embedding"])[-_SHORTLIST_SIZE:], select_cohort(len(labels)))
    shortlist_scores = compute_scores("supervector", shortlist)
    scores["supervector"] = np.full(len(labels), shortlist_scores.min())
    scores["supervector"][shortlist] = shortlist_scores
    if "embedding" in scores:
        scores["supervector"] = np.minimum(scores["supervector"], scores["embedding"] + _MAX_SUPERVECTOR_LEAD)
        scores["embedding"] = np.minimum(scores["embedding"], scores["supervector"] + _MAX_EMBEDDING_LEAD)

    novelty = np.square(model["channel"][labels, conditions]).sum(axis=1)
    return Comparison(
        scores,
        distances[labels, conditions],
        np.minimum(novelty, np.square(probe["channel"]).sum()),
        np.minimum(model["residual"][labels, conditions], probe["residual"]),
        np.minimum(model["interference"][:, 0], probe["interference"]),
        np.maximum(model["snr_db"][labels, conditions], probe["snr_db"]),
        float(probe["duration_s"][0]),
        model["duration_s"][labels, conditions],
    )
