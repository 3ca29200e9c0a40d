"""Data set directories: one subdirectory per person, with one file or directory per encounter."""

import os
import re
from collections.abc import Iterator
from pathlib import Path

from perception.common.errors import InputError
from perception.common.names import compute_name_key, normalise_name
from perception.files.audio import AUDIO_SUFFIXES, read_audio
from perception.files.photos import PHOTO_SUFFIXES, read_photo
from perception.files.skeletons import DEPTH_FILE_PATTERN, read_body
from perception.observations import Observation

_SYSTEM_FILE_NAMES = {"thumbs.db", "desktop.ini", "__macosx", "@eadir", "$recycle.bin"}
_METADATA_FILE_PATTERN = re.compile(
    r"(readme|licen[sc]e).*|.*\.(txt|md|json|ya?ml|xmp|aae|ini)", re.IGNORECASE
)
_TABLE_SUFFIXES = {".csv", ".tsv", ".gz"}
_RECORDING_SUFFIXES = {*PHOTO_SUFFIXES, *AUDIO_SUFFIXES, *_TABLE_SUFFIXES}


def list_entries(directory: Path) -> list[Path]:
    """Return a directory's sorted entries, excluding hidden, metadata and operating system files."""
    try:
        paths = sorted(directory.iterdir())
    except OSError as error:
        raise InputError(f"cannot read the directory {directory}: {error.strerror}") from None
    return [path for path in paths if not _is_ignored(path)]


def _is_ignored(path: Path) -> bool:
    if path.name.startswith(".") or path.name.lower() in _SYSTEM_FILE_NAMES:
        return True
    if path.suffix.lower() in _RECORDING_SUFFIXES:
        return False
    return bool(_METADATA_FILE_PATTERN.fullmatch(path.name)) and not path.is_dir()


def list_encounters(directory: Path) -> list[Path]:
    """Return a directory's entries except depth frames, which are read with their skeleton table."""
    return [path for path in list_entries(directory) if not DEPTH_FILE_PATTERN.fullmatch(path.name)]


def find_loose_recordings(directory: Path) -> list[Path]:
    """Return the photo and audio files that are directly in a data set directory, and so have no label."""
    suffixes = {*PHOTO_SUFFIXES, *AUDIO_SUFFIXES}
    return [path for path in list_entries(directory) if path.suffix.lower() in suffixes and not path.is_dir()]


def people(directory: Path) -> dict[str, list[Path]]:
    """List the encounters of each person in a data set directory.

    Parameters
    ----------
    directory : Path
        A directory with one subdirectory per person, named after that person. Hidden, metadata and
        operating system files are ignored.

    Returns
    -------
    dict of str to list of Path
        For each name, trimmed and in Unicode NFC, the sorted paths to pass to `read_encounter`.
        Subdirectories whose names differ only in case, whitespace or Unicode normal form are one person,
        who has the name of the first in sorted order.

    Raises
    ------
    InputError
        If `directory` is unreadable, has no subdirectory, has at least as many photo and audio files as
        subdirectories, or contains both `enroll` and `probe`; or if a subdirectory's name is blank or is
        not valid UTF-8.
    """
    subdirectories = [path for path in list_entries(directory) if path.is_dir()]
    if not subdirectories:
        raise InputError(f"{directory} has no subdirectories; expected one per person, named after them")
    if len(loose_paths := find_loose_recordings(directory)) >= len(subdirectories):
        raise InputError(
            f"{directory} appears to be one person's directory, because it contains {loose_paths[0].name}; "
            "expected a directory with one subdirectory per person"
        )
    if {"enroll", "probe"} <= {path.name for path in subdirectories}:
        raise InputError(
            f"{directory} is the root of a data set; pass {directory / 'enroll'} or {directory / 'probe'}"
        )
    names_by_key: dict[str, str] = {}
    encounters_by_name: dict[str, list[Path]] = {}
    for path in subdirectories:
        name = _get_person_name(path)
        name = names_by_key.setdefault(compute_name_key(name), name)
        encounters_by_name.setdefault(name, []).extend(list_encounters(path))
    return encounters_by_name


def _get_person_name(directory: Path) -> str:
    try:
        name = normalise_name(os.fsencode(directory.name).decode())
    except UnicodeDecodeError:
        escaped_path = os.fsencode(directory).decode(errors="backslashreplace")
        raise InputError(f"{escaped_path}: the directory's name is not valid UTF-8; rename it") from None
    if not name:
        raise InputError(f"'{directory}': the directory's name is blank; name it after the person")
    return name


def read_encounter(path: Path) -> Iterator[Observation]:
    """Read the observations of one encounter, lazily.

    Parameters
    ----------
    path : Path
        A photo, an audio file, a skeleton table, or a directory of such files, which are read in order of
        name. The suffix determines a file's type.

    Yields
    ------
    Observation
        A `Photo` per photo, an `Audio` per 4 s of audio, and a `Skeleton` per table row, followed by a
        `Depth` if the row has a depth frame. Ticks count from the start of each file.

    Raises
    ------
    InputError
        During iteration, if a file is missing, malformed or of an unsupported type, or if `path` contains
        a subdirectory.
    """
    suffix = path.suffix.lower()
    if path.is_dir():
        for entry in list_encounters(path):
            if entry.is_dir():
                raise InputError(
                    f"{path} contains the subdirectory {entry.name}, but an encounter directory must contain "
                    f"only files; pass multiple encounters separately, as in {path / '*'}"
                )
            yield from read_encounter(entry)
    elif not path.is_file():
        raise InputError(f"{path}: no such file")
    elif suffix in PHOTO_SUFFIXES:
        yield read_photo(path)
    elif suffix in AUDIO_SUFFIXES:
        yield from read_audio(path)
    elif suffix in _TABLE_SUFFIXES:
        yield from read_body(path)
    else:
        supported = ", ".join(sorted(_RECORDING_SUFFIXES))
        raise InputError(f"{path}: unsupported file type '{suffix}'; supported types are {supported}")
