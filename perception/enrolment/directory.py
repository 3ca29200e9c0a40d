"""Enrolment of directories and recordings into a gallery file."""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from perception.common.digests import compute_source_digests
from perception.common.errors import InputError
from perception.enrolment.audit import NewRecording, find_matches, is_mislabelled
from perception.enrolment.editing import edit_gallery
from perception.enrolment.recordings import read_subject
from perception.files.folders import find_loose_recordings, people
from perception.gallery import Gallery
from perception.gallery.state import validate_name
from perception.gallery.subjects import ExtractedRecording, extract_recording
from perception.pipeline.extractor import FeatureExtractor
from perception.settings import Settings


@dataclass
class EnrolmentSummary:
    """What `enrol_directory` added, and messages about skipped, suspicious and unreadable files."""

    person_count: int = 0
    recording_count: int = 0
    gallery_size: int = 0
    skipped: list[str] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)
    errors: list[str] = field(default_factory=list)


@dataclass(frozen=True, eq=False)
class _Encounter:
    name: str
    path: Path
    extracted: ExtractedRecording


class _NothingEnrolledError(Exception):
    """Leaves the gallery file unchanged."""


def enrol_directory(
    directory: Path, path: Path, settings: Settings, plugins: Collection[str] = ()
) -> EnrolmentSummary:
    """Add every person in `directory` to the gallery at `path`. Unusable or mislabelled files are skipped."""
    gallery, summary = _open_gallery(path, settings, plugins), EnrolmentSummary()
    encounters = list(_extract_encounters(gallery, directory, summary))
    return _save_encounters(encounters, path, gallery, settings, plugins, summary)


def enrol_recording(
    source: Path, name: str, track: int | None, path: Path, settings: Settings, plugins: Collection[str] = ()
) -> EnrolmentSummary:
    """Add one encounter, or one `track` of a video or bag, to the gallery at `path` as the person `name`."""
    gallery, name = _open_gallery(path, settings, plugins), validate_name(name)
    extracted = extract_recording(gallery.pipeline, read_subject(gallery, source, track))
    encounters = [_Encounter(name, source, extracted)] if extracted.features or extracted.groups else []
    return _save_encounters(encounters, path, gallery, settings, plugins, EnrolmentSummary())


def _open_gallery(path: Path, settings: Settings, plugins: Collection[str]) -> Gallery:
    return Gallery.load(path, plugins=plugins) if path.exists() else Gallery(settings)


def _save_encounters(
    encounters: Sequence[_Encounter],
    path: Path,
    original: Gallery,
    settings: Settings,
    plugins: Collection[str],
    summary: EnrolmentSummary,
) -> EnrolmentSummary:
    if not encounters:
        return summary
    try:
        with edit_gallery(path, plugins, settings) as gallery:
            if gallery.spec != original.spec:
                raise InputError(f"{path} has just been created with other methods; enrol into a new gallery")
            gallery.settings = settings
            recordings = _audit_recordings(gallery, _add_encounters(gallery, encounters, summary), summary)
            if not recordings:
                raise _NothingEnrolledError
    except _NothingEnrolledError:
        return summary
    summary.person_count = len({recording.person_id for recording in recordings})
    summary.recording_count, summary.gallery_size = len(recordings), len(gallery.names)
    return summary


def _extract_encounters(gallery: Gallery, directory: Path, summary: EnrolmentSummary) -> Iterator[_Encounter]:
    summary.skipped += [
        f"{file}: it is in no person's directory" for file in find_loose_recordings(directory)
    ]
    for name, paths in people(directory).items():
        if not paths:
            summary.skipped.append(f"{directory / name}: it holds no recording")
        for path in paths:
            try:
                extracted = extract_recording(gallery.pipeline, read_subject(gallery, path))
                if extracted.features or extracted.groups:
                    yield _Encounter(name, path, extracted)
                else:
                    summary.skipped.append(f"{path}: {_get_failure_reason(gallery, path)}")
            except InputError as error:
                if str(error) not in summary.errors:
                    summary.errors.append(str(error))


def _get_failure_reason(gallery: Gallery, encounter: Path) -> str:
    extractor = FeatureExtractor(gallery.pipeline)
    next(extractor.extract_recording(read_subject(gallery, encounter)), None)
    return extractor.get_failure_reason() or "it gave no features"


def _add_encounters(
    gallery: Gallery, encounters: Sequence[_Encounter], summary: EnrolmentSummary
) -> list[NewRecording]:
    """Add each person's least ambiguous encounters first, as references for the others."""
    first_index = {
        name: index for index, name in enumerate(dict.fromkeys(encounter.name for encounter in encounters))
    }

    def get_order(encounter: _Encounter) -> tuple[int, bool, bool]:
        groups = encounter.extracted.groups
        has_subjects = all(any(detection.is_subject for detection in group) for group in groups)
        return first_index[encounter.name], bool(groups), not has_subjects

    recordings = []
    for encounter in sorted(encounters, key=get_order):
        if features := gallery.select_features(encounter.name, encounter.extracted):
            digests = compute_source_digests(encounter.path)
            person_id, session = gallery.add_recording(encounter.name, features, sources=digests)
            recordings.append(NewRecording(person_id, session, str(encounter.path), features))
        else:
            face_count = len(encounter.extracted.groups[0])
            summary.skipped.append(
                f"{encounter.path}: it is ambiguous which of its {face_count} faces is "
                f"{encounter.name}; crop it, or add a photo of {encounter.name} alone"
            )
    return recordings


def _audit_recordings(
    gallery: Gallery, recordings: list[NewRecording], summary: EnrolmentSummary
) -> list[NewRecording]:
    """Remove the mislabelled recordings, warn of names that look like one person, and return the rest."""
    matches = find_matches(gallery, recordings)
    suspects = [match for match in matches if is_mislabelled(gallery, match)]
    removed: set[tuple[str, str]] = set()
    for match in suspects:
        key = match.recording.person_id, match.recording.session
        remaining = {(key[0], session) for session in gallery.get_recordings(match.own_name)} - removed
        if remaining - {key}:
            removed.add(key)
            summary.skipped.append(
                f"{match.recording.source}: it matches {match.other_name} far better than the other "
                f"recordings of {match.own_name}; is it in the wrong directory?"
            )
    if removed:
        gallery.remove_recordings(removed)
        recordings = [
            recording for recording in recordings if (recording.person_id, recording.session) not in removed
        ]
        matches = find_matches(
            gallery, [match.recording for match in matches if match.recording in recordings]
        )
    sources_by_pair = {
        tuple(sorted((match.own_name, match.other_name))): match.recording.source for match in matches
    }
    summary.warnings += [
        f"{first} and {second} look like one person (as in {source}); if they are, use the merge command"
        for (first, second), source in sources_by_pair.items()
    ]
    return recordings
