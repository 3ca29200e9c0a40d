"""Atomic replacement of several files of one directory, which leaves its other entries and its inode alone.

One rename cannot replace several files, so `commit` goes through symbolic links:

1. `old/` gets a hard link to each present file, and the link `current` points to `old`.
2. Each file is replaced by a link to `current/NAME`. Readers still get the old content.
3. One rename points `current` to `new`. Readers now get the new content of every file.
4. Each link is replaced by the file that it resolves to.

A kill at any step leaves all old or all new content, and the next transaction completes step 4.
"""

import errno
import os
import shutil
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from filelock import FileLock

_STAGING_DIRECTORY, _LOCK_FILE = ".percept-twin.staging", ".percept-twin.lock"
_LINKS_UNSUPPORTED = (errno.EPERM, errno.ENOTSUP, errno.ENOSYS)  # as on FAT and on some network shares


class FileTransaction:
    """Staged changes to the files of `directory`. Names are relative POSIX paths. Use `open_transaction`."""

    def __init__(self, directory: Path) -> None:
        self._directory = directory
        self._staging = directory / _STAGING_DIRECTORY
        self._old, self._new, self._current = (self._staging / name for name in ("old", "new", "current"))

    def create_staging_path(self, name: str) -> Path:
        """Return the path at which the caller stages the file or directory `name`, and create its parent."""
        return _create_parent(self._new / name)

    def list_staged_files(self) -> list[str]:
        return _list_files(self._new)

    def write(self, name: str, chunks: Iterable[bytes]) -> None:
        """Stage a file. It is flushed to the disk, so that a lack of space is raised before `commit`."""
        with self.create_staging_path(name).open("wb") as file:
            file.writelines(chunks)
            file.flush()
            os.fsync(file.fileno())

    def commit(self, removed_names: Iterable[str]) -> None:
        """Publish the staged files and delete `removed_names`, in one step."""
        new_names = self.list_staged_files()
        names = sorted({*new_names, *removed_names})
        try:
            self._current.symlink_to(self._old.name)
            for name in names:
                if (self._directory / name).exists():
                    _create_parent(self._old / name).hardlink_to(self._directory / name)
        except OSError as error:
            if error.errno not in _LINKS_UNSUPPORTED:
                raise
            # Without links, a kill between these calls can leave files missing, but never a mixture.
            for name in names:
                (self._directory / name).unlink(missing_ok=True)
            for name in new_names:
                (self._new / name).replace(_create_parent(self._directory / name))
            return
        for name in names:
            self._replace_with_link(self._directory / name, self._current / name)
        self._replace_with_link(self._current, self._new)

    def clean_up(self) -> None:
        """Replace the links of a commit, complete or not, by regular files, and delete what was staged."""
        for name in sorted({*_list_files(self._old), *_list_files(self._new)}):
            path, source = self._directory / name, self._current / name
            if path.is_symlink() and path.readlink() == source.relative_to(path.parent, walk_up=True):
                if source.exists():
                    source.replace(path)
                else:
                    path.unlink()
            if path.parent != self._directory:
                with suppress(OSError):  # it is not empty
                    path.parent.rmdir()
        if self._staging.exists():
            shutil.rmtree(self._staging)

    def _replace_with_link(self, path: Path, target: Path) -> None:
        link = self._staging / "link"
        link.symlink_to(target.relative_to(path.parent, walk_up=True))
        link.replace(_create_parent(path))


@contextmanager
def open_transaction(
    directory: Path, *, lock_timeout_s: float = -1, staging_mode: int = 0o777
) -> Iterator[FileTransaction]:
    """Lock `directory`, and recover from a killed transaction. Uncommitted files are discarded on exit.

    Raise `filelock.Timeout` after `lock_timeout_s`, unless that is negative. `staging_mode` is the mode of
    the directory that holds every temporary file.
    """
    transaction = FileTransaction(directory.resolve())
    with FileLock(directory / _LOCK_FILE, lock_timeout_s):
        transaction.clean_up()
        (directory / _STAGING_DIRECTORY).mkdir(staging_mode)
        try:
            yield transaction
        finally:
            transaction.clean_up()


def _list_files(directory: Path) -> list[str]:
    return [path.relative_to(directory).as_posix() for path in directory.rglob("*") if path.is_file()]


def _create_parent(path: Path) -> Path:
    path.parent.mkdir(parents=True, exist_ok=True)
    return path
