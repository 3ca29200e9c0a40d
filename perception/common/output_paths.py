"""Checks of the path of a single output file, made before the computation that produces it."""

import os
from pathlib import Path

from perception.common.errors import InputError


def check_writable(path: Path) -> None:
    """Raise InputError unless `path` is a regular file or absent, and its directory can be written."""
    if path.exists() and not path.is_file():
        raise InputError(f"cannot write {path}: it is not a regular file")
    directory = next(parent for parent in path.resolve().parents if parent.exists())
    if not (directory.is_dir() and os.access(directory, os.W_OK)):
        raise InputError(f"cannot write {path}: {directory} is not a writable directory")


def check_signature(path: Path, signature: bytes, description: str) -> None:
    """Raise InputError unless `path` is writable and is absent, is empty, or starts with `signature`."""
    check_writable(path)
    if path.exists():
        with path.open("rb") as file:
            if file.read(len(signature)) not in (b"", signature):
                raise InputError(
                    f"{path} is not {description}; refusing to overwrite it: move it or choose another path"
                )
