"""The observations of one person in an encounter, which may be a video or a bag with several people."""

from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from perception.common.errors import InputError
from perception.files.folders import read_encounter
from perception.files.sources import is_recording_source, open_source
from perception.gallery import Gallery
from perception.observations import Audio, Observation
from perception.scheduling.track_history import MIN_ENROLMENT_ASSOCIATION

if TYPE_CHECKING:
    from perception.scene.results import TrackRecord

_MAX_FRAMES = 24
_MAX_SPEECH_S = 60
_MAX_COLLECTED_TRACKS = 32
_SUBJECT_RATIO = 3
"""The subject of a recording is seen for at least this many times as long as anybody else."""


class _ObservationSample:
    """Up to `_MAX_SPEECH_S` of a track's speech, and frames of each type spread evenly over its length."""

    def __init__(self) -> None:
        self._frames: dict[type, list[Observation]] = {}
        self._frame_counts: dict[type, int] = {}
        self._strides: dict[type, int] = {}
        self._speech: list[Audio] = []
        self._speech_s = 0.0

    def add_observation(self, observation: Observation) -> None:
        if isinstance(observation, Audio):
            if self._speech_s < _MAX_SPEECH_S:
                self._speech.append(observation)
                self._speech_s += len(observation.samples) / observation.rate_hz
            return
        kind = type(observation)
        index, stride = self._frame_counts.get(kind, 0), self._strides.setdefault(kind, 1)
        self._frame_counts[kind] = index + 1
        if index % stride == 0:
            frames = self._frames.setdefault(kind, [])
            frames.append(observation)
            if len(frames) > _MAX_FRAMES:
                self._frames[kind], self._strides[kind] = frames[::2], 2 * stride

    def get_observations(self) -> list[Observation]:
        return [*(frame for frames in self._frames.values() for frame in frames), *self._speech]


def read_subject(gallery: Gallery, path: Path, track: int | None = None) -> Iterable[Observation]:
    """Return the observations of an encounter. Of a video or bag, those of `track` or of the subject."""
    if not is_recording_source(path):
        if track is not None:
            raise InputError(f"{path} has no tracks; --track applies to a video or a bag")
        return read_encounter(path)
    from perception.scene.recogniser import SceneRecogniser

    samples: dict[int | str, _ObservationSample] = {}

    def collect_observation(observation: Observation, association: float) -> None:
        is_selected = observation.track == track or (
            track is None and int(observation.track) <= _MAX_COLLECTED_TRACKS
        )
        if is_selected and association >= MIN_ENROLMENT_ASSOCIATION:
            samples.setdefault(observation.track, _ObservationSample()).add_observation(observation)

    scene = SceneRecogniser(
        Gallery(gallery.settings, spec=gallery.pipeline.spec), on_observation=collect_observation
    )
    with open_source(path) as source:
        for message in source:
            scene.process(message)
    scene.finish()
    if track is None:
        track = _select_subject(path, scene.records)
    elif track > len(scene.records):
        raise InputError(f"{path} has tracks 1 to {len(scene.records)}, got --track {track}")
    return samples[track].get_observations() if track in samples else []


def _select_subject(path: Path, records: Sequence[TrackRecord]) -> int:
    """Return the id of the track that is seen far longer than any other, or with no faces, heard."""
    durations = {record.id: float(len(record.box_values)) for record in records if record.box_values}
    durations = durations or {
        record.id: sum(end - start for start, end in record.speech) for record in records
    }
    longest, runner_up, *_ = [*sorted(durations.values(), reverse=True), 0, 0]
    subject = max(durations, key=durations.__getitem__, default=0)
    if longest < _SUBJECT_RATIO * runner_up or subject > _MAX_COLLECTED_TRACKS:
        raise InputError(
            f"{path} shows several people, so its subject is ambiguous; list them with the track command, "
            "and enrol one with --name NAME --track ID"
        )
    return subject
