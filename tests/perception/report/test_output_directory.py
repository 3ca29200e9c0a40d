import errno
import hashlib
import os
import shutil

import pytest

from perception.common.errors import InputError
from perception.report.output_directory import MANIFEST_FILE, OutputDirectory

OLD_FILES = {"summary.json": "old", "trials.csv": "old", "latency.png": "old", "gesture/summary.json": "old"}
NEW_FILES = {"summary.json": "new", "trials.csv": "new", "cmc.png": "new", "other/summary.json": "new"}
USER_FILES = {"notes.txt": "user data", "plots/cmc.png": "user data"}


def write_files(path, contents):
    directory = OutputDirectory(path, contents)
    with directory.open_transaction():
        for name, content in contents.items():
            directory.write(name, content)


def write_user_files(path, contents):
    for name, content in contents.items():
        (path / name).parent.mkdir(exist_ok=True)
        (path / name).write_text(content)


def read_files(path):
    files = {file.relative_to(path).as_posix(): file for file in path.rglob("*") if file.is_file()}
    return {name: file.read_text() for name, file in files.items() if ".percept-twin" not in name}


def test_new_summary_removes_stale_output_and_keeps_everything_else(tmp_path):
    unrelated_output = {"sweep.csv": "own", "trial.gif": "own"}
    write_files(tmp_path, OLD_FILES)
    write_files(tmp_path, {"trial_3.html": "old", "trial_4.html": "old"} | unrelated_output)
    write_files(tmp_path / "another_run", {"summary.json": "own"})
    user_files = USER_FILES | {"trial_4.html": "edited", "trial_5.html": "user data"}
    write_user_files(tmp_path, user_files)
    inode = tmp_path.stat().st_ino
    write_files(tmp_path, NEW_FILES)
    assert read_files(tmp_path) == NEW_FILES | user_files | unrelated_output | {
        "another_run/summary.json": "own"
    }
    assert not (tmp_path / "gesture").exists()
    assert tmp_path.stat().st_ino == inode  # it may be a shell's working directory or a mount point
    assert not any(path.is_symlink() for path in tmp_path.rglob("*"))


@pytest.mark.parametrize("name", ["a.csv", "gesture/a.csv"])
@pytest.mark.parametrize(
    "create_entry",
    [lambda path: path.write_text("user data"), lambda path: path.symlink_to("missing")],
    ids=["file", "symlink"],
)
def test_rejects_foreign_entry_before_writing(tmp_path, create_entry, name):
    entry = name.partition("/")[0]
    create_entry(tmp_path / entry)
    with pytest.raises(InputError, match=f"{entry} was not written"):
        OutputDirectory(tmp_path, [name])


def test_file_edited_after_construction_prevents_the_whole_transaction(tmp_path):
    write_files(tmp_path, OLD_FILES)
    directory = OutputDirectory(tmp_path, NEW_FILES)
    (tmp_path / "trials.csv").write_text("edited")
    with pytest.raises(InputError, match="edited since"), directory.open_transaction():
        for name, content in NEW_FILES.items():
            directory.write(name, content)
    assert read_files(tmp_path) == OLD_FILES | {"trials.csv": "edited"}


@pytest.mark.parametrize("subdirectory", ["", "inner"])
def test_reports_file_at_directory_path(tmp_path, subdirectory):
    (tmp_path / "out").write_text("user data")
    with pytest.raises(InputError, match=r"cannot write to .*out"):
        OutputDirectory(tmp_path / "out" / subdirectory, ["a.csv"])


def test_full_disk_at_the_last_file_keeps_every_old_file(tmp_path):
    def generate_chunks():
        yield "partial"
        raise OSError(errno.ENOSPC, "No space left on device")

    write_files(tmp_path, OLD_FILES)
    entries = sorted(tmp_path.rglob("*"))
    with pytest.raises(InputError, match="No space left"):
        write_files(tmp_path, NEW_FILES | {"scores.csv": generate_chunks()})
    assert (read_files(tmp_path), sorted(tmp_path.rglob("*"))) == (OLD_FILES, entries)


@pytest.mark.parametrize("old_files", [OLD_FILES, {}], ids=["replacement", "first run"])
def test_kill_at_any_step_leaves_all_old_or_all_new_files(tmp_path, monkeypatch, old_files):
    """A copy taken before each change to the directory is the state that a kill there would leave."""
    path, snapshots = tmp_path / "out", []
    write_files(path, old_files)
    write_user_files(path, USER_FILES)

    def snapshot_before(function):
        def wrapper(*arguments, **options):
            snapshots.append(shutil.copytree(path, tmp_path / str(len(snapshots)), symlinks=True))
            return function(*arguments, **options)

        return wrapper

    with monkeypatch.context() as patch:
        for name in ("replace", "link", "unlink", "rmdir", "fsync"):
            patch.setattr(os, name, snapshot_before(getattr(os, name)))
        write_files(path, NEW_FILES)
    states = [read_files(snapshot) for snapshot in snapshots]
    old_count = states.count(old_files | USER_FILES)
    assert 0 < old_count < len(states)
    assert states[old_count:] == [NEW_FILES | USER_FILES] * (len(states) - old_count)
    for snapshot, state in zip(snapshots, states, strict=True):
        OutputDirectory(snapshot, OLD_FILES | NEW_FILES)  # it recovers, and recognises its own files
        assert read_files(snapshot) == state
        assert not any(entry.is_symlink() for entry in snapshot.rglob("*"))


def test_file_system_without_links_is_supported(tmp_path, monkeypatch):
    def refuse_link(*arguments, **options):
        raise OSError(errno.EPERM, "Operation not permitted")

    monkeypatch.setattr(os, "symlink", refuse_link)
    write_files(tmp_path, OLD_FILES)
    write_files(tmp_path, NEW_FILES)
    assert read_files(tmp_path) == NEW_FILES


def test_replaces_a_directory_of_the_first_release(tmp_path):
    entry = f"\n{hashlib.sha256(b'old').hexdigest()}  summary.json"
    for prefix in ("", "other/"):
        write_user_files(tmp_path, {f"{prefix}summary.json": "old", prefix + MANIFEST_FILE: f"\n3fa9{entry}"})
    write_files(tmp_path, NEW_FILES)
    assert NEW_FILES.items() <= read_files(tmp_path).items()


def test_private_files_are_owner_only_from_their_creation(tmp_path):
    def list_accessible_paths():
        return [path for path in tmp_path.rglob("*") if path.stat().st_mode & 0o077]

    previous_umask = os.umask(0)
    try:
        directory = OutputDirectory(tmp_path / "parent/out", ["a.csv", "bag/data"], is_private=True)
        with directory.open_transaction() as transaction:
            directory.write("a.csv", "text")
            transaction.create_staging_path("bag/data").write_text("streamed")
            assert list_accessible_paths() == []
            transaction.create_staging_path("bag/data").chmod(0o666)  # as a default ACL would
    finally:
        assert os.umask(previous_umask) == 0
    assert read_files(directory.path) == {"a.csv": "text", "bag/data": "streamed"}
    assert list_accessible_paths() == []
    OutputDirectory(directory.path, ["bag/data"])  # the manifest lists the streamed file


def test_tracks_and_summary_remove_only_their_own_stale_files(tmp_path):
    tracking_files = {"tracks.json": "old", "annotated.mp4": "old", "humans/humans.mcap": "old"}
    write_files(tmp_path, tracking_files)
    write_files(tmp_path, NEW_FILES)
    assert read_files(tmp_path) == tracking_files | NEW_FILES
    write_files(tmp_path, {"tracks.json": "new"})
    assert read_files(tmp_path) == {"tracks.json": "new"} | NEW_FILES


def test_directory_that_another_command_holds_is_refused(tmp_path, monkeypatch):
    monkeypatch.setattr("perception.report.output_directory._LOCK_TIMEOUT_S", 0)
    directory = OutputDirectory(tmp_path, ["a.csv"])
    with directory.open_transaction():
        directory.write("a.csv", "first")
        with pytest.raises(InputError, match="another command is writing"):
            OutputDirectory(tmp_path, ["a.csv"])
    assert read_files(tmp_path) == {"a.csv": "first"}
