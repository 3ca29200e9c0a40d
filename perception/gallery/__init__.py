"""The enrolled people. A gallery can change while recognisers use it, from any thread or process."""

import threading
from collections import Counter
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Self

import numpy as np

from perception.common import storage
from perception.common.arrays import Ints
from perception.common.errors import InputError, suggest_name
from perception.contracts import Enrolment, Features
from perception.gallery.file_link import FileLink, lock_gallery_file
from perception.gallery.samples import Sample, SampleStore
from perception.gallery.serialisation import GalleryContent, deserialise_gallery, serialise_gallery
from perception.gallery.snapshot import GallerySnapshot
from perception.gallery.state import GalleryState, validate_name
from perception.gallery.subjects import ExtractedRecording, extract_recording, select_subject_features
from perception.observations import Observation
from perception.pipeline.pipeline import RecognitionPipeline
from perception.settings import Settings
from perception.settings.methods import PipelineSpec


class Gallery:
    """The enrolled people. All methods are thread-safe, and changes take effect in running recognisers.

    Names that differ only in case, whitespace or Unicode normal form are the same person.

    Parameters
    ----------
    settings : Settings, optional
        Selects the pathways and units, and is the default for recognition with this gallery.
    spec : PipelineSpec, optional
        Pathways and units to use in place of those of `settings`.
    """

    def __init__(self, settings: Settings | None = None, *, spec: PipelineSpec | None = None) -> None:
        self.settings = settings or Settings()
        self.spec = spec or self.settings.pipeline_spec
        content = GalleryContent(self.settings, self.spec, SampleStore({}, []), {}, {}, {}, {})
        self._state = GalleryState(content, self.spec.plugins)
        self._lock = threading.RLock()
        self._snapshot: GallerySnapshot | None = None
        self._file: FileLink | None = None

    @property
    def names(self) -> tuple[str, ...]:
        """The people's names, in order of enrolment. A candidate's index is a position in it."""
        with self._lock:
            return tuple(self._state.store.names.values())

    @property
    def samples(self) -> tuple[Sample, ...]:
        """All enrolled feature vectors, in order of enrolment."""
        with self._lock:
            return tuple(self._state.store.samples)

    @property
    def pipeline(self) -> RecognitionPipeline:
        """The pathways and units, which are imported on first use."""
        return self._state.pipeline

    def get_id(self, name: str) -> str:
        """Return a person's stable id, which survives `rename`, `save` and changes to other people."""
        with self._lock:
            return self._state.get_id(name)

    def find_id(self, name: str) -> str | None:
        """Return a person's stable id, or None if `name` is not enrolled."""
        with self._lock:
            return self._state.store.find_id(name)

    def add(self, name: str, recording: Iterable[Observation], session: str | None = None) -> int:
        """Enrol one recording.

        Of several faces in a photo, it takes the one that matches the person's other recordings, or else the
        clear subject by position and size. If there is neither, the photo is left out.

        Parameters
        ----------
        name : str
            A new or existing person.
        recording : iterable of Observation
            Observations of that person, in any mix of modalities.
        session : str, optional
            Recordings with the same session share a cross-validation fold. By default, every recording is
            its own session, and adding the same one again changes nothing.

        Returns
        -------
        int
            The number of feature vectors extracted. If it is 0, the gallery is unchanged.
        """
        extracted = extract_recording(self.pipeline, recording)
        return self.add_features(name, self.select_features(name, extracted), session)

    def select_features(self, name: str, extracted: ExtractedRecording) -> list[Features]:
        """Return the features of the person `name` among those that were `extracted` from a recording."""
        recordings = self.get_recordings(validate_name(name)).values()
        references = [features for recording in recordings for features in recording]
        return select_subject_features(extracted, references, lambda samples: self.fit_subset([[samples]]))

    def add_features(self, name: str, extracted: Sequence[Features], session: str | None = None) -> int:
        """Enrol the features that were `extracted` from one recording. See `add`."""
        if extracted:
            self.add_recording(name, extracted, session)
        return len(extracted)

    def add_recording(
        self,
        name: str,
        extracted: Sequence[Features],
        session: str | None = None,
        sources: Sequence[str] = (),
    ) -> tuple[str, str]:
        """Enrol features from files with the digests `sources`, and return (person id, session)."""
        name, known_features = validate_name(name), self.pipeline.units_by_feature
        for features in extracted:
            if features.name not in known_features:
                raise InputError(
                    f"no unit reads '{features.name}'; {suggest_name(features.name, known_features)}"
                )
        stored = [
            Features(features.name, np.array(features.values, np.float32), float(features.quality))
            for features in extracted
        ]

        def add_to_state(state: GalleryState) -> tuple[str, str]:
            person_id, stored_session = state.add_recording(name, stored, session)
            if sources:
                state.source_digests[stored_session] = list(sources)
            return person_id, stored_session

        return self._apply_change(add_to_state)

    def forget(self, name: str, *more_names: str) -> None:
        """Remove people's samples, and every model that was fitted to them.

        Raises
        ------
        InputError
            If a name is not enrolled. Nobody is removed then.
        """
        with self._lock:
            ids = {self._state.get_id(person) for person in (name, *more_names)}
            self._apply_change(lambda state: state.remove_people(ids), refit=True)

    def rename(self, name: str, new_name: str) -> None:
        """Change a person's name. Their id, samples and open tracks stay.

        Raises
        ------
        InputError
            If `name` is not enrolled, or `new_name` belongs to somebody else.
        """
        with self._lock:
            person_id, new_name = self._state.get_id(name), validate_name(new_name)
            if self.find_id(new_name) not in (None, person_id):
                raise InputError(f"'{new_name}' is already in the gallery; use merge if they are one person")
            self._apply_change(lambda state: state.rename_person(person_id, new_name))

    def merge(self, name: str, into: str) -> None:
        """Move all recordings of `name` to the person `into`, and remove `name`.

        Raises
        ------
        InputError
            If either is not enrolled, or both are the same entry.
        """
        with self._lock:
            source_id, target_id = self._state.get_id(name), self._state.get_id(into)
            if source_id == target_id:
                raise InputError(f"'{name}' and '{into}' are the same entry of the gallery")
            self._apply_change(lambda state: state.merge_people(source_id, target_id), refit=True)

    def remove_recordings(self, recordings: Collection[tuple[str, str]]) -> None:
        """Remove recordings, given as (person id, session), and anybody who is left with none."""
        if removed := frozenset(recordings):
            self._apply_change(lambda state: state.remove_recordings(removed), refit=True)

    def discard_samples(self) -> None:
        """Fit, then keep one sample per candidate, for a smaller file that is never changed again."""
        with self._lock:
            store = self.fit()._state.store
            store.samples = [samples[-1] for samples in store.samples_by_id.values()]

    def get_recordings(self, name: str) -> dict[str, list[Features]]:
        """Return a person's features by session; empty if `name` is not enrolled."""
        with self._lock:
            return self._state.store.get_recordings(self.find_id(name) or "")

    def get_source_digests(self) -> set[str]:
        """Return the digests of the files that `enroll` read."""
        with self._lock:
            sessions = {sample.session for sample in self._state.store.samples}
            return {digest for session in sessions for digest in self._state.source_digests.get(session, ())}

    def count_recordings(self) -> dict[str, dict[str, int]]:
        """Return the number of recordings by name and modality. No pathway or unit is imported."""
        with self._lock:
            store, modalities, counts = self._state.store, self._state.modalities, {}
            for person_id, name in store.names.items():
                recordings = {
                    (modalities.get(sample.features.name, sample.features.name), sample.session)
                    for sample in store.samples_by_id[person_id]
                }
                counts[name] = dict(Counter(modality for modality, _ in sorted(recordings)))
            return counts

    def get_enrolment(self, feature: str) -> tuple[Enrolment, Ints]:
        """Return the samples of `feature`, and the candidate index of every label."""
        with self._lock:
            return self._state.get_enrolment(feature)

    def get_snapshot(self) -> GallerySnapshot:
        """Return the current people and models. It is the same object until the gallery changes."""
        if snapshot := self._snapshot:
            return snapshot
        with self._lock:
            self._snapshot = self._snapshot or self._state.create_snapshot()
            return self._snapshot

    def fit(self) -> Self:
        """Bring the units' models up to date. Recognition and saving call this."""
        self.get_snapshot()
        return self

    def fit_subset(self, people: Sequence[Iterable[Sequence[Features]]]) -> GallerySnapshot:
        """Fit this gallery's units to other `people`, each of whom is a list of recordings' features."""
        content = GalleryContent(self.settings, self.spec, SampleStore({}, []), {}, {}, {}, {})
        state = GalleryState(content, ())
        state.pipeline = self.pipeline
        for index, recordings in enumerate(people):
            for extracted in recordings:
                state.add_recording(str(index), extracted, None)
        return state.create_snapshot()

    def to_bytes(self) -> bytes:
        """Return the content of the gallery's file."""
        with self._lock:
            state = self.fit()._state
            digests = state.pipeline.model_digests, state.source_digests
            return serialise_gallery(
                GalleryContent(
                    self.settings, self.spec, state.store, state.fitted_units, state.modalities, *digests
                )
            )

    @classmethod
    def from_bytes(
        cls, data: bytes, source: object = "the gallery", *, plugins: Collection[str] = ()
    ) -> Self:
        """Parse the output of `to_bytes`. Errors name `source`; `plugins` is as in `load`."""
        content = deserialise_gallery(data, source)
        gallery = cls(content.settings, spec=content.spec)
        gallery._state = GalleryState(content, [plugins] if isinstance(plugins, str) else plugins)
        return gallery

    def save(self, path: Path | str) -> None:
        """Write the gallery to `path` atomically. Only the owner can read the file.

        If the gallery came from that file, changes that commands have made to it since then are kept.
        """
        path = Path(path).resolve()
        with self._lock:
            if self._file and self._file.path == path:
                with lock_gallery_file(path):
                    self.reload()
                    storage.write_atomically(path, self.to_bytes())
                    self._file = FileLink(path)
            else:
                storage.write_atomically(path, self.to_bytes())
                self._file = self._file or FileLink(path)
        storage.remove_temporary_files(path)

    @classmethod
    def load(cls, path: Path | str, *, plugins: Collection[str] = ()) -> Self:
        """Read a gallery file of any released format.

        Parameters
        ----------
        path : Path or str
        plugins : collection of str, default=()
            The modules, or `module:Class` paths, of your own that the gallery may import, such as
            `settings.plugins`. A gallery that needs any other can be listed, but raises InputError when used.

        Raises
        ------
        InputError
            If the file is unreadable, damaged or from a newer release.
        """
        file = FileLink(Path(path).resolve())
        gallery = cls.from_bytes(storage.read_bytes(Path(path)), path, plugins=plugins)
        gallery._file = file
        return gallery

    def reload(self) -> None:
        """Apply any changes that another process has made to the gallery's file. Unsaved ones are kept."""
        if not (self._file and self._file.has_changed()):
            return
        with self._lock:
            if state := self._file.read_state(self._state):
                self._state, self._snapshot = state, None

    def _apply_change[Result](
        self, change: Callable[[GalleryState], Result], *, refit: bool = False
    ) -> Result:
        """Apply `change`. With `refit`, a gallery in use is refitted here, so recognisers need not wait."""
        with self._lock, self._publish_snapshot(refit):
            result = change(self._state)
            if self._file:
                self._file.unsaved_changes.append(change)
            return result

    @contextmanager
    def _publish_snapshot(self, refit: bool) -> Iterator[None]:
        snapshot = None
        try:
            yield
            snapshot = self._state.create_snapshot() if refit and self._snapshot else None
        finally:
            self._snapshot = snapshot
