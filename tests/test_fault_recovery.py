"""Commands that are killed or run out of disk space lose nothing, leave no worker, and can be repeated."""

import os
import resource
import signal
import subprocess
import sys
import time
from contextlib import suppress
from functools import partial

import numpy as np
import psutil
import pytest

from perception.locations import SAMPLES
from tests.commands import SMALL_POPULATION, run_sim, start_process, wait_for_process

BODY_ONLY = [*SMALL_POPULATION, "--set", "perception.modalities=[body]", "--jobs", "1", "--no-cache"]
POOL_SCRIPT = """
import time
from perception.common.workers import WorkerPool

for _ in WorkerPool(2).map(time.sleep, [0, 0, 0, 0, 600, 600, 600]):
    print(flush=True)
"""
SIGNALS = [signal.SIGTERM, signal.SIGKILL, signal.SIGINT]


def write_touch_csv(path, subject_count=3):
    rng = np.random.default_rng(0)
    header = "ParticipantNo,Substrate,Cover,Gesture," + ",".join(f"c{index}" for index in range(64))
    rows = [
        f"{subject},none,none,{gesture}," + ",".join(map(str, rng.integers(level, size=64)))
        for subject in range(subject_count)
        for gesture, level in (("pat", 900), ("rub", 300))
        for _ in range(432)
    ]
    path.write_text("\n".join([header, *rows]))
    return path


@pytest.fixture(params=["enroll", "run", "sweep", "touch train"])
def completed_command(request, tmp_path):
    """The arguments, output directory and duration of a command that has succeeded once."""
    output_directory, touches = tmp_path / "out", write_touch_csv(tmp_path / "touches.csv")
    arguments = {
        "enroll": ["perception", "enroll", SAMPLES / "enroll", "--gallery", output_directory / "people"],
        "run": ["sim", "run", "exp2_body_first", *BODY_ONLY, "--out", output_directory],
        "sweep": [
            "sim",
            "sweep",
            "exp2_body_first",
            *BODY_ONLY,
            "--vary",
            "deadline=1,2",
            "--out",
            output_directory,
        ],
        "touch train": ["perception", "touch", "train", touches, "--model", output_directory / "model"],
    }[request.param]
    start_s = time.monotonic()
    result = wait_for_process(start_process(*arguments))
    assert result.exit_code == 0, result.stderr
    return arguments, output_directory, time.monotonic() - start_s


def read_files(directory):
    return {path.name: path.read_bytes() for path in directory.iterdir() if not path.name.startswith(".")}


def limit_file_size(size_bytes=2000):
    signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
    resource.setrlimit(resource.RLIMIT_FSIZE, (size_bytes, size_bytes))


def test_full_disk_gives_one_error_and_keeps_stored_files(completed_command):
    arguments, output_directory, _ = completed_command
    expected = read_files(output_directory)
    result = wait_for_process(start_process(*arguments, preexec_fn=limit_file_size))
    assert (result.exit_code, "Traceback" in result.stderr) == (2, False), result.stderr
    assert read_files(output_directory) == expected
    assert wait_for_process(start_process(*arguments)).exit_code == 0


def test_full_disk_during_a_different_run_keeps_the_whole_previous_run(tmp_path):
    """The second run is cached beforehand, so only its page exceeds the limit, after its tables."""
    arguments = ["run", "exp2_body_first", *BODY_ONLY[:-1], "--out"]
    for name, seed in (("first", 1), ("second", 2)):
        assert run_sim(*arguments, tmp_path / name, "--seed", seed).exit_code == 0
    expected = read_files(tmp_path / "first")
    limit = partial(limit_file_size, (tmp_path / "second" / "report.html").stat().st_size - 1)
    result = wait_for_process(
        start_process("sim", *arguments, tmp_path / "first", "--seed", 2, preexec_fn=limit)
    )
    assert (result.exit_code, "report.html" in result.stderr) == (2, True), result.stderr
    assert read_files(tmp_path / "first") == expected


def assert_signal_ends_all_descendants(process, signal_number):
    descendants = psutil.Process(process.pid).children(recursive=True)
    assert sum("popen_loky" in " ".join(child.cmdline()) for child in descendants) >= 2
    try:
        # A terminal sends Ctrl-C to the process group; `kill` signals the parent alone.
        (os.killpg if signal_number == signal.SIGINT else os.kill)(process.pid, signal_number)
        process.communicate(timeout=20)  # the pipes close when the last descendant exits
    finally:
        for child in descendants:
            with suppress(psutil.NoSuchProcess):
                child.kill()


@pytest.mark.parametrize("signal_number", SIGNALS, ids=lambda number: number.name)
def test_busy_workers_exit_with_their_parent(signal_number):
    process = subprocess.Popen(
        [sys.executable, "-c", POOL_SCRIPT], stdout=subprocess.PIPE, stderr=subprocess.PIPE, process_group=0
    )
    process.stdout.readline()
    assert_signal_ends_all_descendants(process, signal_number)


@pytest.mark.slow
@pytest.mark.parametrize("signal_number", SIGNALS, ids=lambda number: number.name)
@pytest.mark.parametrize("command", ["run", "touch train"])
def test_killed_command_leaves_no_worker(tmp_path, command, signal_number):
    if command == "run":
        arguments = ["sim", "run", "exp2_body_first", "--jobs", 2, "--no-cache", "--out", tmp_path]
    else:
        touches = write_touch_csv(tmp_path / "touches.csv", subject_count=80)
        arguments = ["perception", "touch", "train", touches, "--model", tmp_path / "model"]
    process = start_process(*arguments, process_group=0, env=os.environ | {"LOKY_MAX_CPU_COUNT": "2"})
    parent = psutil.Process(process.pid)
    while sum(child.cpu_times().user > 0.5 for child in parent.children()) < 2:
        assert process.poll() is None, process.communicate()
        time.sleep(0.1)
    assert_signal_ends_all_descendants(process, signal_number)


@pytest.mark.slow
def test_kill_at_a_random_time_keeps_stored_files(completed_command):
    arguments, output_directory, duration_s = completed_command
    expected = read_files(output_directory)
    for fraction in np.random.default_rng(0).beta(3, 1, 12):
        process = start_process(*arguments)
        time.sleep(fraction * duration_s)
        process.kill()
        process.communicate()
        assert read_files(output_directory) == expected
    assert wait_for_process(start_process(*arguments)).exit_code == 0
    assert read_files(output_directory) == expected
