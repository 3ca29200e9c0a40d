"""Content digests of model files and recordings."""

import hashlib
from functools import lru_cache
from pathlib import Path

from perception.common.errors import InputError

_METADATA_SUFFIXES = {".yaml", ".yml", ".json", ".txt", ".md", ".ini", ".db"}  # many encounters share these


def compute_file_digest(path: Path) -> str:
    """Return the SHA-256 of a file, in hexadecimal. It is recomputed only if the file has changed."""
    try:
        status = path.stat()
        return _hash_file(path, status.st_size, status.st_mtime_ns, status.st_ctime_ns)
    except OSError as error:
        raise InputError(f"cannot read {path}: {error.strerror}") from None


@lru_cache(maxsize=64)
def _hash_file(path: Path, *cache_key: int) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def compute_source_digests(encounter: Path) -> list[str]:
    """Return a short digest of the file `encounter`, or of every recording in that directory."""
    paths = sorted(encounter.iterdir()) if encounter.is_dir() else [encounter]
    recordings = (path for path in paths if path.is_file() and path.suffix.lower() not in _METADATA_SUFFIXES)
    return [compute_file_digest(path)[:16] for path in recordings if not path.name.startswith(".")]
