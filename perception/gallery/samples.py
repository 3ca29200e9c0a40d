"""The people of a gallery and their enrolled samples, indexed by feature."""

import hashlib
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np

from perception.common.arrays import Ints
from perception.common.names import compute_name_key
from perception.contracts import Enrolment, Features


@dataclass(frozen=True, eq=False)
class Sample:
    """One enrolled feature vector of the person with the id `candidate`.

    Samples with the same `session` come from one recording.
    """

    candidate: str
    session: str
    features: Features


@dataclass
class _FeatureIndex:
    """The samples of one feature. Labels and session numbers never change once they are assigned."""

    label_by_id: dict[str, int] = field(default_factory=dict)
    number_by_session: dict[str, int] = field(default_factory=dict)
    samples: list[Features] = field(default_factory=list)
    labels: list[int] = field(default_factory=list)
    sessions: list[int] = field(default_factory=list)


def compute_content_digest(prefix: str, extracted: Iterable[Features]) -> str:
    """Return 16 hexadecimal digits that depend on `prefix` and on the values of the features."""
    content = prefix.encode(errors="replace") + b"".join(
        np.asarray(features.values, np.float32).tobytes() for features in extracted
    )
    return hashlib.blake2b(content, digest_size=8).hexdigest()


class SampleStore:
    """An append-only collection of samples. To remove any, build a new store from the rest.

    `names` maps person ids to names. `label_order` gives, by feature, the ids in the order of the labels
    of models that are already fitted; other people are labelled in the order of their first sample.
    """

    def __init__(
        self,
        names: Mapping[str, str],
        samples: Iterable[Sample],
        label_order: Mapping[str, Sequence[str]] | None = None,
    ) -> None:
        self.names: dict[str, str] = {}
        self.samples: list[Sample] = []
        self.samples_by_id: dict[str, list[Sample]] = {}
        self._ids_by_key: dict[str, list[str]] = {}
        self._indices = {
            feature: _FeatureIndex({person_id: label for label, person_id in enumerate(ids)})
            for feature, ids in (label_order or {}).items()
        }
        for person_id, name in names.items():
            self.set_name(person_id, name)
        for sample in samples:
            self.append_sample(sample)

    def find_id(self, name: str) -> str | None:
        """Return the id of the person called `name`, ignoring case, whitespace and Unicode normal form."""
        # A format 1 gallery can hold both 'Ada' and 'ada', and then the exact spelling decides.
        ids = self._ids_by_key.get(compute_name_key(name), [])
        return min(ids, key=lambda person_id: self.names[person_id] != name, default=None)

    def create_id(self, name: str, first_features: Features) -> str:
        """Return an unused id. It is derived from the content, so equal enrolments give equal files."""
        person_id = name
        while True:
            person_id = "p" + compute_content_digest(person_id, [first_features])
            if person_id not in self.names:
                return person_id

    def set_name(self, person_id: str, name: str) -> None:
        if person_id in self.names:
            self._ids_by_key[compute_name_key(self.names[person_id])].remove(person_id)
        self.names[person_id] = name
        self._ids_by_key.setdefault(compute_name_key(name), []).append(person_id)

    def append_sample(self, sample: Sample) -> None:
        self.samples.append(sample)
        self.samples_by_id.setdefault(sample.candidate, []).append(sample)
        index = self._indices.get(name := sample.features.name) or self._indices.setdefault(
            name, _FeatureIndex()
        )
        index.samples.append(sample.features)
        index.labels.append(index.label_by_id.setdefault(sample.candidate, len(index.label_by_id)))
        index.sessions.append(
            index.number_by_session.setdefault(sample.session, len(index.number_by_session))
        )

    def get_recordings(self, person_id: str) -> dict[str, list[Features]]:
        """Return a person's features, by session."""
        recordings: dict[str, list[Features]] = {}
        for sample in self.samples_by_id.get(person_id, ()):
            recordings.setdefault(sample.session, []).append(sample.features)
        return recordings

    def count_samples(self, feature: str) -> int:
        return len(self._indices[feature].samples) if feature in self._indices else 0

    def get_enrolment(self, feature: str) -> tuple[Enrolment, Ints]:
        """Return the samples of `feature`, and for every label the position of its person in `names`."""
        index = self._indices.get(feature, _FeatureIndex())
        column_by_id = {person_id: column for column, person_id in enumerate(self.names)}
        columns = np.array([column_by_id[person_id] for person_id in index.label_by_id], int)
        return Enrolment(
            list(index.samples), np.array(index.labels, int), np.array(index.sessions, int)
        ), columns
