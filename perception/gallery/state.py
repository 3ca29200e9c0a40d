"""The mutable state of a gallery, and the operations on it. `Gallery` adds locking and files."""

from collections.abc import Collection, Iterable, Sequence
from dataclasses import replace
from functools import cached_property, partial

import numpy as np

from perception.common.arrays import Ints
from perception.common.errors import InputError, suggest_name
from perception.common.names import normalise_name
from perception.contracts import Enrolment, Features
from perception.gallery.samples import Sample, SampleStore, compute_content_digest
from perception.gallery.serialisation import GalleryContent
from perception.gallery.snapshot import FittedUnit, GallerySnapshot
from perception.pipeline.pipeline import RecognitionPipeline

MAX_CANDIDATES = 10_000
MAX_NAME_LENGTH = 255


def validate_name(name: object) -> str:
    """Return the normalised form of a person's name, or raise InputError."""
    if not isinstance(name, str) or not 0 < len(normalise_name(name)) <= MAX_NAME_LENGTH:
        raise InputError(f"a name must be a string of 1 to {MAX_NAME_LENGTH} characters, got {name!r:.60}")
    return normalise_name(name)


class GalleryState:
    """People, samples and models. A plug-in of `content.spec` is imported only if `plugins` names it."""

    def __init__(self, content: GalleryContent, plugins: Collection[str]) -> None:
        self.spec, self.store, self.plugins = content.spec, content.store, frozenset(plugins)
        self.fitted_units = dict(content.fitted_units)
        self.modalities = dict(content.modalities)
        self.source_digests = dict(content.source_digests)
        self._model_digests = content.model_digests

    @cached_property
    def pipeline(self) -> RecognitionPipeline:
        blocked = sorted(
            path for path in self.spec.plugins if self.plugins.isdisjoint({path, path.partition(":")[0]})
        )
        if blocked:
            modules = sorted({path.partition(":")[0] for path in blocked})
            raise InputError(
                f"this gallery uses the plug-in {', '.join(blocked)}; if you trust that code, pass "
                f"{' '.join(f'--plugin {module}' for module in modules)} or the settings that name it "
                f"(in Python, Gallery.load(path, plugins={modules}))"
            )
        pipeline = RecognitionPipeline(self.spec, self._model_digests)
        self.modalities = {info.feature: info.modality for info in pipeline.unit_infos.values()}
        return pipeline

    def get_id(self, name: str) -> str:
        """Return the id of the person called `name`, or raise InputError."""
        if (person_id := self.store.find_id(validate_name(name))) is None:
            hint = suggest_name(name, self.store.names.values()) if self.store.names else "it is empty"
            raise InputError(f"'{name}' is not in the gallery; {hint:.300}")
        return person_id

    def add_recording(self, name: str, extracted: Sequence[Features], session: str | None) -> tuple[str, str]:
        """Add float32 features, unless the person has the same recording. Return the id and the session."""
        store, pipeline = self.store, self.pipeline
        for feature in {features.name for features in extracted}:
            pipeline.verify_pathway(pipeline.pathway_by_feature[feature])
        if (person_id := store.find_id(name)) is None:
            if len(store.names) >= MAX_CANDIDATES:
                raise InputError(f"a gallery holds at most {MAX_CANDIDATES:,} people")
            store.set_name(person_id := store.create_id(name, extracted[0]), name)
        if session is None:
            for known_session, known in store.get_recordings(person_id).items():
                if len(known) == len(extracted) and all(
                    np.array_equal(left.values, right.values, equal_nan=True)
                    for left, right in zip(known, extracted, strict=True)
                ):
                    return person_id, known_session
            session = compute_content_digest(name, extracted)
        for features in extracted:
            store.append_sample(Sample(person_id, session, features))
        return person_id, session

    def remove_people(self, person_ids: Collection[str]) -> None:
        self._replace_samples(sample for sample in self.store.samples if sample.candidate not in person_ids)

    def remove_recordings(self, recordings: Collection[tuple[str, str]]) -> None:
        """Remove the `recordings`, given as (person id, session), and anybody who then has no samples."""
        self._replace_samples(
            sample for sample in self.store.samples if (sample.candidate, sample.session) not in recordings
        )

    def merge_people(self, source_id: str, target_id: str) -> None:
        if target_id in self.store.names:
            self._replace_samples(
                replace(sample, candidate=target_id) if sample.candidate == source_id else sample
                for sample in self.store.samples
            )

    def rename_person(self, person_id: str, name: str) -> None:
        if person_id in self.store.names and self.store.find_id(name) in (None, person_id):
            self.store.set_name(person_id, name)

    def get_enrolment(self, feature: str) -> tuple[Enrolment, Ints]:
        """Return the samples of `feature`, and the candidate index of every label."""
        enrolment, columns = self.store.get_enrolment(feature)
        pathway = self.pipeline.pathways[self.pipeline.pathway_by_feature[feature]]
        if hasattr(pathway, "extract_cohort"):  # a plug-in need not derive from Pathway
            enrolment = replace(enrolment, load_cohort=partial(pathway.extract_cohort, feature))
        return enrolment, columns

    def create_snapshot(self) -> GallerySnapshot:
        """Bring every unit's model up to date, incrementally where possible."""
        pipeline, store = self.pipeline, self.store
        for name, spec in self.spec.units.items():
            fitted, sample_count = self.fitted_units.get(name), store.count_samples(spec.feature)
            if sample_count != (fitted.sample_count if fitted else 0):
                pipeline.verify_unit(name)
                unit, (enrolment, columns) = pipeline.units[name], self.get_enrolment(spec.feature)
                if fitted and hasattr(unit, "update"):  # a plug-in need not derive from Unit
                    model = unit.update(fitted.model, enrolment, fitted.sample_count)
                else:
                    model = unit.fit(enrolment)
                arrays = {key: np.asarray(array, order="C") for key, array in model.items()}
                self.fitted_units[name] = FittedUnit(arrays, columns, sample_count)
        return GallerySnapshot(
            pipeline, tuple(store.names), tuple(store.names.values()), dict(self.fitted_units)
        )

    def _replace_samples(self, samples: Iterable[Sample]) -> None:
        """Keep only `samples`, and discard every model, since each may depend on the removed ones."""
        _ = self.pipeline  # fail before any change if the models cannot be fitted again
        samples = list(samples)
        ids = {sample.candidate for sample in samples}
        names = {person_id: name for person_id, name in self.store.names.items() if person_id in ids}
        self.store, self.fitted_units = SampleStore(names, samples), {}
