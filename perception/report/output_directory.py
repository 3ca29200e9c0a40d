"""The `--out` directory. A report replaces the previous one atomically, and never a file of the user's."""

import hashlib
import os
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path, PurePosixPath

import filelock

from perception.common.errors import InputError
from perception.common.file_transaction import FileTransaction, open_transaction

MANIFEST_FILE, SUMMARY_FILE = ".percept-twin", "summary.json"
# The output that describes the same trials as SUMMARY_FILE, and is therefore stale once that is replaced.
_SUMMARY_DEPENDANTS = (
    *("report.html", "trials.csv", "scores.csv", "scenario.yaml", "trial_*.html"),
    *("cmc.*", "latency.*", "confusion.*", "*/*"),
)
TRACKS_FILE, VIDEO_FILE, BAG_DIRECTORY = "tracks.json", "annotated.mp4", "humans"
_TRACKS_DEPENDANTS = (VIDEO_FILE, f"{BAG_DIRECTORY}/*")
_LOCK_TIMEOUT_S = 10.0  # `track` holds the lock for as long as its source lasts
_GROUP_AND_OTHER_BITS = 0o077


def list_figure_files(stem: str) -> tuple[str, ...]:
    """Return the names of the files that `figures.write_figure` writes for `stem`."""
    return f"{stem}.png", f"{stem}.pdf", f"{stem}.svg"


class OutputDirectory:
    """Create `path`, or raise InputError if one of `file_names` there belongs to the user.

    Construct it before the computation, so that a conflict is reported early. Names are relative POSIX paths.
    The manifest lists the SHA-256 digest of every file written, so an edited file counts as the user's.
    If `is_private`, every file and directory that it creates is owner-only, and the process's umask is
    restricted during a transaction, which also covers the files that libraries create.
    """

    def __init__(self, path: Path, file_names: Iterable[str], *, is_private: bool = False) -> None:
        self.path = path
        self._denied_bits = _GROUP_AND_OTHER_BITS if is_private else 0
        self._transaction: FileTransaction | None = None
        self._staged_digests: dict[str, str] = {}
        with _translate_os_errors(path), _restrict_umask(self._denied_bits):
            path.mkdir(0o777 & ~self._denied_bits, parents=True, exist_ok=True)
            with open_transaction(path, lock_timeout_s=_LOCK_TIMEOUT_S):
                self._check_replaceable(file_names)

    @contextmanager
    def open_transaction(self) -> Iterator[FileTransaction]:
        """Publish all files that the block writes together, or none if it fails. Blocks can be nested.

        The block may call `write`, or write and close files at the transaction's `create_staging_path`.
        A new SUMMARY_FILE or TRACKS_FILE also deletes the unedited files that belonged to the previous one.
        """
        if self._transaction:
            yield self._transaction
            return
        with (
            _translate_os_errors(self.path),
            _restrict_umask(self._denied_bits),
            open_transaction(self.path, staging_mode=0o777 & ~self._denied_bits) as transaction,
        ):
            self._transaction, self._staged_digests = transaction, {}
            try:
                yield transaction
                self._commit(transaction)
            finally:
                self._transaction = None

    def write(self, name: str, content: str | bytes | Iterable[str]) -> Path:
        """Write `content` and return its path. Text is encoded as UTF-8, and an iterable is streamed."""
        digest = hashlib.sha256()

        def encode_chunk(chunk: str | bytes) -> bytes:
            data = chunk if isinstance(chunk, bytes) else chunk.encode(errors="replace")
            digest.update(data)
            return data

        chunks: Iterable[str | bytes] = [content] if isinstance(content, str | bytes) else content
        with self.open_transaction() as transaction, _translate_os_errors(self.path / name):
            transaction.write(name, map(encode_chunk, chunks))
            self._staged_digests[name] = digest.hexdigest()
        return self.path / name

    def _commit(self, transaction: FileTransaction) -> None:
        staged = self._staged_digests
        for name in transaction.list_staged_files():
            if name not in staged:
                with transaction.create_staging_path(name).open("r+b") as file:
                    os.fsync(file.fileno())
                    staged[name] = hashlib.file_digest(file, "sha256").hexdigest()
        self._check_replaceable(staged)
        other_entries = [entry for entry in _read_manifest(self.path) if entry[0] not in staged]
        stale_names = {name for name, _ in other_entries if _find_main_file(name) in staged}
        entries = sorted(
            [*staged.items(), *(entry for entry in other_entries if entry[0] not in stale_names)]
        )
        lines = (f"{digest}  {name}\n".encode(errors="surrogateescape") for name, digest in entries)
        transaction.write(MANIFEST_FILE, lines)
        if self._denied_bits:
            _remove_permissions(transaction.create_staging_path(""), self._denied_bits)
        transaction.commit(filter(self._is_own_file, stale_names))

    def _check_replaceable(self, names: Iterable[str]) -> None:
        for name in names:
            target = self.path / name
            if target.parent != self.path and not _is_directory_or_absent(target.parent):
                target = target.parent
            elif not target.exists(follow_symlinks=False) or self._is_own_file(name):
                continue
            raise InputError(
                f"{target} was not written by Percept Twin, or has been edited since; "
                "move it or choose another output path"
            )

    def _is_own_file(self, name: str) -> bool:
        target = self.path / name
        if not (target.is_file() and target.resolve() == self.path.resolve() / name):
            return False
        with target.open("rb") as file:
            digest = hashlib.file_digest(file, "sha256").hexdigest()
        # In release 0.1.0, a subdirectory has its own manifest.
        return (name, digest) in _read_manifest(self.path) or (target.name, digest) in _read_manifest(
            target.parent
        )


def _find_main_file(name: str) -> str | None:
    """Return the file whose replacement makes the file `name` stale, if any."""
    for main_file, patterns in ((TRACKS_FILE, _TRACKS_DEPENDANTS), (SUMMARY_FILE, _SUMMARY_DEPENDANTS)):
        if any(map(PurePosixPath(name).full_match, patterns)):
            return main_file
    return None


@contextmanager
def _restrict_umask(denied_bits: int) -> Iterator[None]:
    if not denied_bits:
        yield
        return
    previous_umask = os.umask(denied_bits)
    try:
        yield
    finally:
        os.umask(previous_umask)


def _remove_permissions(directory: Path, denied_bits: int) -> None:
    """Clear `denied_bits` of everything in `directory`, since a default ACL overrides the umask."""
    for path in directory.rglob("*"):
        with suppress(PermissionError):  # FAT has no permissions
            path.chmod(path.stat().st_mode & ~denied_bits)


def _is_directory_or_absent(path: Path) -> bool:
    return path.is_dir(follow_symlinks=False) or not path.exists(follow_symlinks=False)


def _read_manifest(directory: Path) -> list[tuple[str, str]]:
    """Return the (name, digest) entries of the manifest in `directory`."""
    path = directory / MANIFEST_FILE
    lines = path.read_text("utf-8", "surrogateescape").splitlines() if path.exists() else []
    return [(name, digest) for digest, _, name in (line.partition("  ") for line in lines) if name]


@contextmanager
def _translate_os_errors(path: Path) -> Iterator[None]:
    try:
        yield
    except filelock.Timeout:
        raise InputError(f"cannot write to {path}: another command is writing to it") from None
    except FileExistsError:
        raise InputError(f"cannot write to {path}: it is a file, not a directory") from None
    except OSError as error:
        raise InputError(f"cannot write to {path}: {error.strerror or error}") from None
