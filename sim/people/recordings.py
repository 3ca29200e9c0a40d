"""The mapping from simulated people to directories of real recordings."""

from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from perception.common.errors import InputError
from perception.files.audio import AUDIO_SUFFIXES
from perception.files.folders import list_encounters, list_entries
from perception.files.photos import PHOTO_SUFFIXES
from sim.people.population import FIRST_STRANGER_INDEX, Person

type RecordingKind = Literal["faces", "voices", "bodies"]


@dataclass(frozen=True)
class RecordingDirectories:
    """The enrolment and probe directories of one real person."""

    enroll: Path
    probe: Path


def find_recordings(person: Person, kind: RecordingKind) -> RecordingDirectories | None:
    """Find the real recordings assigned to `person`, or return None if `population.<kind>` is not set.

    Directory names are sorted. Enrolled people are assigned from the start and strangers from the end.
    """
    settings = person.settings
    root: Path | None = getattr(settings, kind)
    if root is None:
        return None
    names = sorted(_list_person_names(root / "enroll", kind) & _list_person_names(root / "probe", kind))
    index = person.index - FIRST_STRANGER_INDEX if person.is_stranger else person.index
    required_count = max(settings.size + settings.strangers, index + 1 + settings.size * person.is_stranger)
    if len(names) < required_count:
        raise InputError(
            f"population.{kind}: {root} has {len(names)} people in both enroll/ and probe/, "
            f"but population.size and population.strangers need {required_count}"
        )
    name = names[-1 - index if person.is_stranger else index]
    return RecordingDirectories(root / "enroll" / name, root / "probe" / name)


def list_media_files(directory: Path, kind: Literal["faces", "voices"]) -> list[Path]:
    """List the photos or audio files in a person's `directory` and in its encounter subdirectories."""
    suffixes, label = (PHOTO_SUFFIXES, "photos") if kind == "faces" else (AUDIO_SUFFIXES, "audio files")
    paths = [
        path
        for entry in list_encounters(directory)
        for path in (list_encounters(entry) if entry.is_dir() else [entry])
        if path.suffix.lower() in suffixes
    ]
    if not paths:
        raise InputError(f"population.{kind}: {directory} contains no {label}")
    return paths


def _list_person_names(directory: Path, kind: RecordingKind) -> set[str]:
    if not directory.is_dir():
        raise InputError(f"population.{kind}: {directory} is not a directory")
    return {entry.name for entry in list_entries(directory) if entry.is_dir()}
