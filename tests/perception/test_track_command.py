import csv
import json
import os
import shutil
import signal
import subprocess
import sys
from contextlib import contextmanager, redirect_stdout

import av
import pytest
from rosbags.highlevel import AnyReader

from perception.cli.track import track as track_command
from perception.common.errors import InputError
from perception.files import sources
from perception.gallery import Gallery
from perception.locations import SAMPLES
from tests.commands import run_perception
from tests.media import create_frames, write_video

CLIP = SAMPLES / "lobby.mp4"
FILE_NAMES = {
    "tracks.json",
    "tracks.csv",
    "boxes.csv",
    "events.csv",
    "speech.rttm",
    "timeline.html",
    "humans",
}


@pytest.fixture(scope="module")
def gallery(tmp_path_factory):
    path = tmp_path_factory.mktemp("gallery") / "people.gallery"
    assert run_perception("enroll", SAMPLES / "enroll", "--gallery", path).exit_code == 0
    return path


@pytest.fixture(scope="module")
def clip_output(gallery, tmp_path_factory):
    """The result of the README's command, and its output directory."""
    directory = tmp_path_factory.mktemp("track") / "out"
    return run_perception("track", CLIP, "--gallery", gallery, "--json", "--out", directory), directory


@pytest.fixture
def patch_source(monkeypatch):
    """Return a function that makes sources call `callback` at 1.5 s, and claim to be live if `is_live`."""

    def apply_patch(callback, *, is_live):
        open_source = sources.open_source

        class PatchedSource:
            def __init__(self, source):
                self._source, self.is_live = source, is_live
                self.duration_s = None if is_live else source.duration_s

            def __getattr__(self, name):
                return getattr(self._source, name)

            def __iter__(self):
                for message in self._source:
                    yield message
                    if message.tick >= 15_000:
                        callback()

        @contextmanager
        def open_patched_source(*arguments):
            with open_source(*arguments) as source:
                yield PatchedSource(source)

        monkeypatch.setattr(sources, "open_source", open_patched_source)

    return apply_patch


def list_outputs(directory):
    return {path.name for path in directory.iterdir() if not path.name.startswith(".")}


def read_files(directory):
    return {path.relative_to(directory): path.read_bytes() for path in directory.rglob("*") if path.is_file()}


def compute_overlap_s(intervals, start_s, end_s):
    return sum(max(min(end, end_s) - max(start, start_s), 0) for start, end in intervals)


def test_sample_clip_gives_the_people_and_times_of_its_script(clip_output):
    result, _ = clip_output
    assert (result.exit_code, result.stderr) == (0, "")
    assert result.json["duration_s"] == pytest.approx(11, abs=0.1)
    gus, luis, stranger, omar = tracks = result.json["tracks"]
    assert [track["person"] or track["outcome"] for track in tracks[:3]] == ["Gus", "Luis", "unknown"]
    assert omar["outcome"] == "undecided" or omar["person"] == "Omar"
    assert len(gus["boxes"]) >= 5 * 10
    assert {int(row[0]) for row in luis["boxes"]} - {0, 5, 7} == {1, 2, 3, 4, 8, 9, 10}
    assert compute_overlap_s(gus["speech"], 1.6, 5.2) > 2
    assert compute_overlap_s(gus["speech"], 6.6, 10.6) == 0
    assert compute_overlap_s(omar["speech"], 6.6, 10.6) > 2
    assert omar["boxes"] == luis["speech"] == stranger["speech"] == []


def test_files_agree_with_standard_output_and_are_owner_only(clip_output):
    result, directory = clip_output
    tracks = result.json["tracks"]
    assert list_outputs(directory) == FILE_NAMES | {"annotated.mp4"}
    assert [path for path in (directory, *directory.rglob("*")) if path.stat().st_mode & 0o077] == []
    assert (directory / "tracks.json").read_text() == result.stdout
    events = list(csv.DictReader((directory / "events.csv").read_text().splitlines()))
    for kind in ("started", "ended"):
        assert sum(event["event"] == kind for event in events) == len(tracks)
    assert (directory / "timeline.html").read_text().count("<img") == 3
    with av.open(directory / "annotated.mp4") as container:
        assert container.streams.video[0].frames == 11 * 15
    with AnyReader([directory / "humans"]) as reader:
        assert reader.topics["/humans/faces/tracked"].msgcount >= 5 * 10


def test_audio_file_replaces_all_previous_outputs(clip_output, gallery, tmp_path):
    directory = shutil.copytree(clip_output[1], tmp_path / "out")
    result = run_perception(
        "track", SAMPLES / "enroll/Gus/speech.flac", "--gallery", gallery, "--out", directory
    )
    assert result.exit_code == 0
    assert " Gus " in result.stdout
    assert list_outputs(directory) == FILE_NAMES
    assert "annotated.mp4" not in (directory / "timeline.html").read_text()


def test_failure_keeps_the_previous_outputs(clip_output, gallery, tmp_path, patch_source):
    def raise_input_error():
        raise InputError("invalid frame")

    directory = shutil.copytree(clip_output[1], tmp_path / "out")
    patch_source(raise_input_error, is_live=False)
    result = run_perception("track", CLIP, "--gallery", gallery, "--json", "--out", directory)
    assert (result.exit_code, result.stdout, result.stderr) == (2, "", "error: invalid frame\n")
    assert read_files(directory) == read_files(clip_output[1])


def test_file_of_the_user_is_not_overwritten(gallery, tmp_path):
    (tmp_path / "tracks.csv").write_text("user data")
    result = run_perception("track", CLIP, "--gallery", gallery, "--out", tmp_path)
    assert result.exit_code == 2
    assert "tracks.csv was not written by Percept Twin" in result.stderr
    assert (list_outputs(tmp_path), (tmp_path / "tracks.csv").read_text()) == ({"tracks.csv"}, "user data")


def test_signal_ends_a_live_source_with_events_and_files(gallery, tmp_path, patch_source):
    previous_handler = signal.getsignal(signal.SIGINT)
    patch_source(lambda: signal.raise_signal(signal.SIGINT), is_live=True)
    result = run_perception("track", CLIP, "--gallery", gallery, "--out", tmp_path)
    assert result.exit_code == 0
    events = [json.loads(line) for line in result.stdout.splitlines()]
    assert [event["event"] for event in events if event["track"] == 1] == ["started", "identified", "ended"]
    assert " Gus " in result.stderr
    assert json.loads((tmp_path / "tracks.json").read_text())["duration_s"] == pytest.approx(1.5, abs=0.1)
    assert signal.getsignal(signal.SIGINT) is previous_handler


def test_live_source_with_json_prints_one_document(gallery, patch_source):
    patch_source(lambda: signal.raise_signal(signal.SIGTERM), is_live=True)
    result = run_perception("track", CLIP, "--gallery", gallery, "--json")
    assert result.json["tracks"][0]["person"] == "Gus"
    assert json.loads(result.stderr.splitlines()[0])["event"] == "started"


def test_interrupted_recording_is_reported_as_incomplete(gallery, patch_source):
    patch_source(lambda: signal.raise_signal(signal.SIGTERM), is_live=False)
    result = run_perception("track", CLIP, "--gallery", gallery, "--json")
    assert result.exit_code == 128 + signal.SIGTERM
    assert result.json["warnings"] == ["stopped by SIGTERM after 1.5 s"]
    assert result.json["tracks"][0]["person"] == "Gus"


def test_closed_pipe_ends_a_live_source_and_its_files_are_written(gallery, tmp_path, patch_source):
    patch_source(lambda: pytest.fail("the source was not stopped"), is_live=True)
    read_descriptor, write_descriptor = os.pipe()
    os.close(read_descriptor)
    with (
        os.fdopen(write_descriptor, "w") as pipe,
        redirect_stdout(pipe),
        pytest.raises(SystemExit, match=r"^0$"),
    ):
        track_command([str(CLIP), "--gallery", str(gallery), "--out", str(tmp_path)])
    assert len(json.loads((tmp_path / "tracks.json").read_text())["tracks"]) == 1


def test_truncated_file_and_empty_gallery_give_tracks_and_a_warning(tmp_path):
    Gallery().save(tmp_path / "empty.gallery")
    (tmp_path / "cut.mp4").write_bytes(CLIP.read_bytes()[: CLIP.stat().st_size // 4])
    result = run_perception(
        "track", tmp_path / "cut.mp4", "--gallery", tmp_path / "empty.gallery", "--json", "--out", tmp_path
    )
    (warning,) = result.json["warnings"]
    assert (result.exit_code, result.stderr) == (0, f"warning: {warning}\n")
    assert "truncated" in (tmp_path / "timeline.html").read_text()
    assert {track["person"] for track in result.json["tracks"]} == {None}


def test_report_libraries_are_not_imported_without_out(gallery, tmp_path):
    path = write_video(tmp_path / "empty.mp4", create_frames(2))
    command = [sys.executable, "-X", "importtime", "-m", "perception", "track", path, "--gallery", gallery]
    result = subprocess.run(command, capture_output=True, text=True, check=True)
    assert result.stdout.startswith("0 tracks in 0.1 s")
    imported_modules = {line.rpartition("|")[2].strip() for line in result.stderr.splitlines()}
    assert "av" in imported_modules
    assert imported_modules.isdisjoint({"matplotlib", "jinja2", "rosbags"})
