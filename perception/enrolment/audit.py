"""Detection of labelling errors among new recordings: a wrong name, or one person under two names."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from perception.common.arrays import subsample_evenly
from perception.contracts import Features
from perception.gallery import Gallery

_MATCH_NATS = 4.0
"""A recording matches another person if its log-likelihood ratio exceeds this plus log(gallery size)."""
_MAX_SAMPLES_PER_FEATURE = 3


@dataclass(frozen=True, eq=False)
class NewRecording:
    """A recording that has just been added. `source` is the file or directory that it came from."""

    person_id: str
    session: str
    source: str
    features: Sequence[Features]


@dataclass(frozen=True, eq=False)
class Match:
    """The enrolled person, other than its own, that a recording matches best."""

    recording: NewRecording
    own_name: str
    other_name: str


def find_matches(gallery: Gallery, recordings: Sequence[NewRecording]) -> list[Match]:
    """Return the recordings that clearly match a person other than their own."""
    snapshot, matches = gallery.get_snapshot(), []
    for recording in recordings:
        own_index = snapshot.index_by_id[recording.person_id]
        scores = snapshot.compare_recording(_subsample_features(recording.features))
        scores[own_index] = -np.inf
        if scores.max() > _MATCH_NATS + math.log(len(scores)):
            matches.append(Match(recording, snapshot.names[own_index], snapshot.names[scores.argmax()]))
    return matches


def is_mislabelled(gallery: Gallery, match: Match) -> bool:
    """Return whether the recording matches the other person, and not the other recordings of its own."""
    features = _subsample_features(match.recording.features)
    own_recordings = gallery.get_recordings(match.own_name)
    own_recordings.pop(match.recording.session)
    own_features = {sample.name for recording in own_recordings.values() for sample in recording}
    if own_features.isdisjoint(sample.name for sample in features):
        return False
    pair = gallery.fit_subset([own_recordings.values(), gallery.get_recordings(match.other_name).values()])
    own_score, other_score = pair.compare_recording(
        sample for sample in features if sample.name in own_features
    )
    return bool(own_score < 1 and other_score - own_score > _MATCH_NATS)


def _subsample_features(extracted: Sequence[Features]) -> list[Features]:
    names = np.array([features.name for features in extracted])
    groups = (np.flatnonzero(names == name) for name in dict.fromkeys(names.tolist()))
    return [
        extracted[index] for group in groups for index in subsample_evenly(group, _MAX_SAMPLES_PER_FEATURE)
    ]
