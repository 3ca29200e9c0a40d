"""Run the two command lines, in this process or in a subprocess."""

import contextlib
import io
import json
import subprocess
import sys
from dataclasses import dataclass
from unittest import mock

import pytest

from perception.cli.common import run_command_line
from perception.cli.main import main as perception_main
from sim.cli.main import main as sim_main

SMALL_POPULATION = ["--set", "population.size=4", "--set", "population.subjects=3", "--trials", "2"]


@dataclass
class CommandResult:
    exit_code: int
    stdout: str
    stderr: str

    @property
    def json(self):
        return json.loads(self.stdout)


def _run_in_process(group, arguments):
    stdout, stderr = io.StringIO(), io.StringIO()
    with (
        mock.patch("sys.argv", ["command", *map(str, arguments)]),
        contextlib.redirect_stdout(stdout),
        contextlib.redirect_stderr(stderr),
        pytest.raises(SystemExit) as exit_info,
    ):
        run_command_line(group, "command")
    return CommandResult(exit_info.value.code, stdout.getvalue(), stderr.getvalue())


def run_perception(*arguments):
    return _run_in_process(perception_main, arguments)


def run_sim(*arguments):
    return _run_in_process(sim_main, arguments)


def start_process(package, *arguments, **options):
    command = [sys.executable, "-m", package, *map(str, arguments)]
    return subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True, **options)


def wait_for_process(process):
    stdout, stderr = process.communicate(timeout=600)
    return CommandResult(process.returncode, stdout, stderr)
