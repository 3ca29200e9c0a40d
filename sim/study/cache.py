"""The disk cache of galleries, score logs, costs and reports. Atomic writes make locks unnecessary."""

import contextlib
import os
import shutil
from pathlib import Path
from typing import NamedTuple

from pydantic import ByteSize, TypeAdapter, ValidationError

from perception.common.errors import InputError
from perception.common.storage import read_bytes, unpack_arrays, write_atomically
from perception.locations import get_cache_directory, get_real_people_cache_directory

_SIZE_LIMIT_VARIABLE = "PERCEPT_TWIN_CACHE_LIMIT"
_DEFAULT_SIZE_LIMIT = "5 GB"


class CacheEntry(NamedTuple):
    last_used_s: float
    size_bytes: int
    path: Path


def get_size_limit_bytes() -> int:
    text = os.environ.get(_SIZE_LIMIT_VARIABLE) or _DEFAULT_SIZE_LIMIT
    try:
        return TypeAdapter(ByteSize).validate_python(text)
    except ValidationError:
        raise InputError(f"{_SIZE_LIMIT_VARIABLE} must be a size such as 500MB, got '{text}'") from None


def list_entries() -> list[CacheEntry]:
    """Return every entry, least recently used first."""
    entries = []
    for path in get_cache_directory().glob("*/*"):
        with contextlib.suppress(FileNotFoundError):
            file_status = path.stat()
            entries.append(CacheEntry(file_status.st_mtime, file_status.st_size, path))
    return sorted(entries)


def clear_cache() -> None:
    shutil.rmtree(get_cache_directory(), ignore_errors=True)


def prune_cache() -> None:
    """Evict the least recently used entries until the rest fit the size limit."""
    entries = list_entries()
    excess_bytes = sum(entry.size_bytes for entry in entries) - get_size_limit_bytes()
    for index, entry in enumerate(entries):
        if excess_bytes <= 0:
            break
        # A hidden file is another process's temporary file, and is presumed abandoned only if it is oldest.
        if index == 0 or not entry.path.name.startswith("."):
            entry.path.unlink(missing_ok=True)
            excess_bytes -= entry.size_bytes


class Cache:
    """With `real_people`, entries go to a separate directory, which `perception forget` erases."""

    def __init__(self, *, real_people: bool) -> None:
        self._directory = (
            get_real_people_cache_directory() if real_people else get_cache_directory() / "synthetic"
        )
        self._prune_interval_bytes = get_size_limit_bytes() // 20
        self._written_bytes = 0

    def get(self, key: str, kind: str, version: int) -> bytes | None:
        """Return an entry's content, or None if it is missing or corrupt."""
        path = self._directory / f"{key}.{kind}"
        try:
            content = read_bytes(path)
            unpack_arrays(content, kind=kind, version=version, source=path)
            os.utime(path)
        except InputError, FileNotFoundError:
            return None
        return content

    def put(self, key: str, kind: str, content: bytes) -> None:
        write_atomically(self._directory / f"{key}.{kind}", content)
        self._written_bytes += len(content)
        if self._written_bytes > self._prune_interval_bytes:
            self.prune_if_modified()

    def prune_if_modified(self) -> None:
        if self._written_bytes:
            prune_cache()
        self._written_bytes = 0
