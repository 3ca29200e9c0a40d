"""The link between a gallery in memory and its file, which commands can change at the same time."""

from collections.abc import Callable
from contextlib import AbstractContextManager
from pathlib import Path

from filelock import FileLock

from perception.common import storage
from perception.common.errors import InputError
from perception.gallery.serialisation import deserialise_gallery
from perception.gallery.state import GalleryState


def lock_gallery_file(path: Path) -> AbstractContextManager[object]:
    """Return the reentrant lock that every process holds while it changes the gallery at `path`."""
    path = path.resolve()
    return FileLock(path.with_name(f".{path.name}.lock"), is_singleton=True)


class FileLink:
    """The version of `path` that a gallery last read or wrote, and the gallery's changes since then."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self.unsaved_changes: list[Callable[[GalleryState], object]] = []
        self._version = self._read_version()

    def has_changed(self) -> bool:
        return self._read_version() != self._version

    def read_state(self, current: GalleryState) -> GalleryState | None:
        """Return the file's content with the unsaved changes applied.

        Return None if the file has not changed, or no longer holds a version of the `current` gallery.
        """
        previous_version, self._version = self._version, self._read_version()
        if self._version == previous_version:
            return None
        try:
            content = deserialise_gallery(storage.read_bytes(self.path), self.path)
        except InputError:
            return None
        if content.spec != current.spec:
            return None
        state = GalleryState(content, current.plugins)
        for change in self.unsaved_changes:
            change(state)
        return state

    def _read_version(self) -> tuple[int, int, int] | None:
        try:
            status = self.path.stat()
        except OSError:
            return None
        return status.st_ino, status.st_size, status.st_mtime_ns
