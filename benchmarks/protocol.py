"""Closed-set and open-set identification protocols on precomputed features."""

import math
import os
import sys
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from perception.common.arrays import Bools, Floats, Ints
from perception.common.labels import NO_DECISION, UNKNOWN
from perception.contracts import Features
from perception.files.folders import people, read_encounter
from perception.gallery import Gallery
from perception.identification import identify_features
from perception.observations import Observation
from perception.pipeline.extractor import FeatureExtractor
from perception.pipeline.pipeline import RecognitionPipeline
from perception.settings import Settings

MAX_STRANGER_PROBES_PER_DRAW = 400

type Recordings = Mapping[str, Iterable[Iterable[Observation]]]
"""Maps each person's name to their recordings."""


def get_data_directory() -> Path:
    """Return the directory named by PERCEPT_TWIN_DATA, or exit if it is unset."""
    directory = os.environ.get("PERCEPT_TWIN_DATA")
    if not directory:
        sys.exit("set PERCEPT_TWIN_DATA to the directory that contains the real data sets")
    return Path(directory)


def read_people(directory: Path) -> Recordings:
    """Read one subdirectory per person. The recordings are lazy and can be iterated once."""
    return {name: map(read_encounter, paths) for name, paths in people(directory).items()}


def extract_enrolment_features(settings: Settings, recordings: Recordings) -> dict[str, list[list[Features]]]:
    """Return the enrolment features of each recording, by person."""
    pipeline = RecognitionPipeline(settings.pipeline_spec)
    return {
        name: [pipeline.extract_enrolment_features(recording) for recording in person_recordings]
        for name, person_recordings in recordings.items()
    }


def extract_probe_features(settings: Settings, recordings: Recordings) -> list[tuple[str, list[Features]]]:
    """Return the true name and the features of each recording."""
    pipeline = RecognitionPipeline(settings.pipeline_spec)
    return [
        (name, list(FeatureExtractor(pipeline).extract_recording(recording)))
        for name, person_recordings in recordings.items()
        for recording in person_recordings
    ]


@dataclass(frozen=True, eq=False)
class OpenSetResult:
    """The searches of all gallery draws. Every array has one entry per search.

    Attributes
    ----------
    is_enrolled : ndarray of bool
        Whether the probe's person was in the gallery.
    is_rank1 : ndarray of bool
        Whether that person had strictly the most evidence.
    decisions : ndarray of int
        A candidate's index, UNKNOWN or NO_DECISION.
    top_posteriors : ndarray
        The greatest posterior of any candidate; 0 without evidence.
    stranger_posteriors : ndarray
        The posterior that the person is not enrolled; NaN without evidence.
    top_scores : ndarray
        The greatest log-likelihood ratio of any candidate; -inf without evidence.
    """

    is_enrolled: Bools
    is_rank1: Bools
    decisions: Ints
    top_posteriors: Floats
    stranger_posteriors: Floats
    top_scores: Floats

    @property
    def rank1(self) -> float:
        return _compute_rate(self.is_rank1, self.is_enrolled)

    @property
    def correct_rate(self) -> float:
        return _compute_rate((self.decisions >= 0) & self.is_rank1, self.is_enrolled)

    @property
    def misidentification_rate(self) -> float:
        return _compute_rate((self.decisions >= 0) & ~self.is_rank1, self.is_enrolled)

    @property
    def rejection_rate(self) -> float:
        return _compute_rate(self.decisions == UNKNOWN, self.is_enrolled)

    @property
    def undecided_rate(self) -> float:
        return _compute_rate(self.decisions == NO_DECISION, self.is_enrolled)

    @property
    def fpir(self) -> float:
        """The fraction of strangers who were given a name; NaN if there were none."""
        return _compute_rate(self.decisions >= 0, ~self.is_enrolled)

    @property
    def stranger_rejection_rate(self) -> float:
        return _compute_rate(self.decisions == UNKNOWN, ~self.is_enrolled)

    def compute_dir(self, fpir: float = 0.01) -> float:
        """Return the detection and identification rate at the lowest threshold whose FPIR is <= `fpir`."""
        stranger_scores = np.sort(self.top_scores[~self.is_enrolled])[::-1]
        if not len(stranger_scores):
            return math.nan
        threshold = stranger_scores[int(fpir * len(stranger_scores))]
        return _compute_rate(self.is_rank1 & (self.top_scores > threshold), self.is_enrolled)


def _compute_rate(is_event: Bools, mask: Bools) -> float:
    return float(is_event[mask].mean()) if mask.any() else math.nan


@dataclass(frozen=True, eq=False)
class ClosedSetResult:
    """The rank-1 rate, and the genuine and impostor log-likelihood ratios."""

    rank1: float
    genuine: Floats
    impostor: Floats


@dataclass(frozen=True, eq=False)
class Experiment:
    """The extracted features of one data set, from which galleries of any size can be evaluated."""

    settings: Settings
    enrolment_features: Mapping[str, Sequence[Sequence[Features]]]
    probe_features: Sequence[tuple[str, list[Features]]]

    def build_gallery(self, names: Iterable[str]) -> Gallery:
        gallery = Gallery(self.settings)
        for name in names:
            for features in self.enrolment_features[name]:
                gallery.add_features(name, features)
        return gallery

    def run_closed_set(self) -> ClosedSetResult:
        """Enrol all people and rank them. Ties, failures to acquire and failures to enrol count as errors."""
        gallery = self.build_gallery(self.enrolment_features)
        is_rank1, genuine, impostor = [], [], []
        for name, features in self.probe_features:
            if name in self.enrolment_features:
                scores, is_genuine = (
                    identify_features(gallery, features).evidence,
                    np.array(gallery.names) == name,
                )
                max_impostor_score = scores[~is_genuine].max(initial=-np.inf)
                is_rank1.append(is_genuine.any() and scores[is_genuine][0] > max_impostor_score)
                genuine += list(scores[is_genuine])
                impostor += list(scores[~is_genuine])
        return ClosedSetResult(float(np.mean(is_rank1)), np.array(genuine), np.array(impostor))

    def run_open_set(self, gallery_size: int, *, draws: int = 20, seed: int = 0) -> OpenSetResult:
        """Evaluate `draws` random galleries of `gallery_size` people, with all others as strangers.

        A gallery of all people is evaluated once, with all strangers. Any other gets a random subset of at
        most `MAX_STRANGER_PROBES_PER_DRAW`.
        """
        rng, stranger_rng = np.random.default_rng(seed), np.random.default_rng([seed, 1])
        enrollable_names = sorted(name for name, features in self.enrolment_features.items() if any(features))
        is_complete = gallery_size >= len(enrollable_names)
        rows = []
        for _ in range(1 if is_complete else draws):
            # People who failed to enrol belong to a complete gallery, where their probes count as errors.
            names = (
                list(self.enrolment_features)
                if is_complete
                else rng.choice(enrollable_names, gallery_size, replace=False).tolist()
            )
            gallery = self.build_gallery(names)
            is_enrolled = np.isin([name for name, _ in self.probe_features], names)
            stranger_indices = stranger_rng.permutation(np.flatnonzero(~is_enrolled))
            stranger_indices = stranger_indices[: None if is_complete else MAX_STRANGER_PROBES_PER_DRAW]
            for index in (*np.flatnonzero(is_enrolled), *stranger_indices):
                rows.append((is_enrolled[index], *_search_gallery(gallery, *self.probe_features[index])))
        return OpenSetResult(*map(np.array, zip(*rows, strict=True)))


def _search_gallery(
    gallery: Gallery, name: str, features: list[Features]
) -> tuple[bool, int, float, float, float]:
    """Return one search's entries of `OpenSetResult`, from `is_rank1` on."""
    result = identify_features(gallery, features)
    top_score = float(result.evidence.max())
    if not result.by_modality:
        return False, NO_DECISION, 0.0, math.nan, top_score
    top_indices = np.flatnonzero(result.evidence == top_score)
    is_rank1 = len(top_indices) == 1 and gallery.names[top_indices[0]] == name
    return is_rank1, result.decision, float(result.beliefs.max()), 1 - float(result.beliefs.sum()), top_score
