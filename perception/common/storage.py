"""Stored files: named arrays with a JSON header, versioned, checksummed and written atomically."""

import glob
import json
import os
import tempfile
import time
import zlib
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import safetensors.numpy
from safetensors import SafetensorError

from perception.common.arrays import Array
from perception.common.errors import InputError

_HEADER_KEY = "header.json"
_CHECKSUM_KEY = "checksum"
_TEMPORARY_SUFFIX = ".tmp"
_STALE_AFTER_S = 600


@dataclass(frozen=True, eq=False)
class StoredArrays:
    """The content of a stored file. `version` is the version of its format."""

    header: Mapping[str, Any]
    arrays: Mapping[str, Array]
    version: int


def write_atomically(path: Path, content: bytes | Iterable[bytes], *, private: bool = True) -> None:
    """Replace `path` completely or not at all. If `private`, only the owner can read the file."""
    path = path.resolve()
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        descriptor, name = tempfile.mkstemp(_TEMPORARY_SUFFIX, f".{path.name}.", path.parent)
        temporary_path = Path(name)
        try:
            with os.fdopen(descriptor, "wb") as file:
                file.writelines([content] if isinstance(content, bytes) else content)
                file.flush()
                os.fsync(file.fileno())
            temporary_path.chmod(0o600 if private else 0o644)
            temporary_path.replace(path)
        finally:
            temporary_path.unlink(missing_ok=True)
    except OSError as error:
        raise InputError(f"cannot write {path}: {error.strerror}") from None


def remove_temporary_files(path: Path, *, older_than_s: float = _STALE_AFTER_S) -> None:
    """Delete the temporary files that killed writers of `path` left behind."""
    path = path.resolve()
    # Release 0.1.0 used the suffix .draft, and a leftover copy of a gallery is biometric data.
    for suffix in (_TEMPORARY_SUFFIX, ".draft"):
        for temporary_path in path.parent.glob(f".{glob.escape(path.name)}.*{suffix}"):
            if time.time() - temporary_path.stat().st_mtime >= older_than_s:
                temporary_path.unlink(missing_ok=True)


def _compute_checksum(arrays: Mapping[str, Array]) -> int:
    checksum = 0
    for name in sorted(arrays):
        checksum = zlib.crc32(f"{name}{arrays[name].dtype}{arrays[name].shape}".encode(), checksum)
        checksum = zlib.crc32(arrays[name].reshape(-1).view(np.uint8).data, checksum)
    return checksum


def pack_arrays(arrays: Mapping[str, Array], *, kind: str, version: int, header: Mapping[str, Any]) -> bytes:
    """Serialise `arrays` and `header` in the safetensors format."""
    envelope = json.dumps({"kind": kind, "format": version, "header": header})
    tensors = {name: np.asarray(array, order="C") for name, array in arrays.items()}
    tensors[_HEADER_KEY] = np.frombuffer(envelope.encode(), np.uint8)
    tensors[_CHECKSUM_KEY] = np.array([_compute_checksum(tensors)], np.uint32)
    return safetensors.numpy.save(tensors)


def unpack_arrays(content: bytes, *, kind: str, version: int, source: object) -> StoredArrays:
    """Deserialise the output of `pack_arrays`, in any format up to `version`. Errors name `source`."""
    try:
        arrays = safetensors.numpy.load(content)
        if arrays.pop(_CHECKSUM_KEY)[0] != _compute_checksum(arrays):
            raise ValueError
        envelope = json.loads(arrays.pop(_HEADER_KEY).tobytes())
    except SafetensorError, LookupError, ValueError:
        raise InputError(f"{source} is not a {kind} file, or it is damaged") from None
    if envelope["kind"] != kind:
        raise InputError(f"{source} is a {envelope['kind']} file, not a {kind} file")
    if envelope["format"] > version:
        raise InputError(
            f"{source} has format {envelope['format']}, from a newer release; "
            f"this release reads formats up to {version}"
        )
    return StoredArrays(envelope["header"], arrays, envelope["format"])


def read_bytes(path: Path) -> bytes:
    """Return the content of `path`, or raise InputError."""
    try:
        return path.read_bytes()
    except OSError as error:
        raise InputError(f"cannot read {path}: {error.strerror}") from None


def save_arrays(
    path: Path, arrays: Mapping[str, Array], *, kind: str, version: int, header: Mapping[str, Any]
) -> None:
    """Write a stored file that only its owner can read."""
    write_atomically(path, pack_arrays(arrays, kind=kind, version=version, header=header))
    remove_temporary_files(path)


def load_arrays(path: Path, *, kind: str, version: int) -> StoredArrays:
    """Read a stored file of `kind`, in any format up to `version`."""
    return unpack_arrays(read_bytes(path), kind=kind, version=version, source=path)
