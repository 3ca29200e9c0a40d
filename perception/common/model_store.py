"""Model files that are not bundled: read from a directory, or downloaded from the Hugging Face Hub."""

import logging
import os
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Self

from perception.common.digests import compute_file_digest
from perception.common.errors import InputError, create_missing_extra_error

WEIGHTS_VARIABLE = "PERCEPT_TWIN_WEIGHTS"


@dataclass(frozen=True)
class ModelFile:
    """The name of a model file, and where to download it.

    Attributes
    ----------
    name : str
        The file's name, in a directory of weights and in `repository`.
    repository : str, optional
        A hub repository. Without one, the file can only be read from a directory.
    revision : str, optional
        A commit, tag or branch of `repository`. By default, its main branch.
    sha256 : str, optional
        The digest that a download must have. A file in the user's directory is not checked.
    """

    name: str
    repository: str | None = None
    revision: str | None = None
    sha256: str | None = None

    def override(self, name: str | None, repository: str | None, revision: str | None) -> Self:
        """Return the file that a pathway's options select. The pins apply only to what they identify."""
        name, repository = name or self.name, repository or self.repository
        if repository == self.repository:
            revision = revision or self.revision
        is_unchanged = (name, repository, revision) == (self.name, self.repository, self.revision)
        return self if is_unchanged else type(self)(name, repository, revision)

    def locate(self, directory: str | None = None) -> Path:
        """Return the file's path in `directory`, else in `PERCEPT_TWIN_WEIGHTS`, else in the hub's cache.

        Raises
        ------
        InputError
            If the directory lacks the file, or the download fails.
        """
        if directory := directory or os.environ.get(WEIGHTS_VARIABLE):
            path = Path(directory).expanduser() / self.name
            if not path.is_file():
                raise InputError(f"weights file {path} does not exist")
            return path
        if self.repository is None:
            raise InputError(f"set {WEIGHTS_VARIABLE} to the directory that contains {self.name}")
        return _download_file(self, self.repository)


@cache
def _download_file(file: ModelFile, repository: str) -> Path:
    """The client shows a progress bar on a terminal, and deletes the partial file of a failed download."""
    try:
        from httpx2 import HTTPError
        from huggingface_hub import hf_hub_download
    except ImportError:
        raise create_missing_extra_error("hub", f"downloading {file.name}") from None

    def create_error(cause: str) -> InputError:
        return InputError(
            f"cannot download {file.name} from the hub repository {repository} ({cause}); "
            f"try again, or set {WEIGHTS_VARIABLE} to a directory that contains it"
        )

    try:
        with _suppress_retry_warnings():
            path = Path(hf_hub_download(repository, file.name, revision=file.revision))
    except (HTTPError, OSError, RuntimeError, ValueError) as error:  # hf_xet raises RuntimeError
        raise create_error(_describe_failure(error)) from None
    if file.sha256 and (digest := compute_file_digest(path)) != file.sha256:
        path.resolve().unlink()
        path.unlink(missing_ok=True)
        raise create_error(f"SHA-256 {digest[:12]}, expected {file.sha256[:12]}")
    return path


def _describe_failure(error: BaseException) -> str:
    """Return the innermost cause in a few words. The client's own messages span several lines."""
    if (response := getattr(error, "response", None)) is not None:
        return f"HTTP status {response.status_code}"
    if error.__cause__:
        return _describe_failure(error.__cause__)
    return getattr(error, "strerror", None) or str(error).partition("\n")[0] or type(error).__name__


@contextmanager
def _suppress_retry_warnings() -> Iterator[None]:
    logger = logging.getLogger("huggingface_hub")
    level = logger.level
    logger.setLevel(logging.ERROR)
    try:
        yield
    finally:
        logger.setLevel(level)
