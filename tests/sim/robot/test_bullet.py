import os

import pytest

from sim.robot.bullet import BulletClient
from tests.commands import SMALL_POPULATION, start_process, wait_for_process

# Fragments of a sitecustomize module, which worker processes also execute.
HIDE_MODULE = """
import sys
sys.modules["pybullet"] = None
"""
HIDE_METADATA = """
import importlib.metadata
find_distribution = importlib.metadata.distribution
def find_other_distribution(name):
    if name == "pybullet":
        raise importlib.metadata.PackageNotFoundError(name)
    return find_distribution(name)
importlib.metadata.distribution = find_other_distribution
"""


def run_with_sitecustomize(source, directory, options):
    (directory / "sitecustomize.py").write_text(source)
    arguments = ["exp2_body_first", *SMALL_POPULATION, "--set", "perception.modalities=[body]", *options]
    environment = os.environ | {"PYTHONPATH": str(directory), "PERCEPT_TWIN_CACHE": str(directory / "cache")}
    return wait_for_process(
        start_process("sim", "run", *arguments, "--out", directory / "out", env=environment)
    )


def assert_is_installation_hint(line):
    assert "PyBullet is not installed" in line
    assert "python scripts/install_pybullet.py" in line
    assert "pip install pybullet" in line


def test_clients_have_separate_physics_servers():
    first, second = BulletClient(), BulletClient()
    first.createMultiBody(0, first.createCollisionShape(first.GEOM_PLANE))
    assert (first.getNumBodies(), second.getNumBodies()) == (1, 0)


@pytest.mark.parametrize("options", [["--jobs", "1"], ["--jobs", "2", "--no-cache"]], ids=" ".join)
def test_missing_pybullet_is_reported_in_one_line_before_enrolment(tmp_path, options):
    result = run_with_sitecustomize(HIDE_MODULE + HIDE_METADATA, tmp_path, options)
    assert result.exit_code == 2
    (line,) = result.stderr.splitlines()
    assert_is_installation_hint(line)


def test_failed_import_in_a_worker_process_is_reported_in_one_line(tmp_path):
    result = run_with_sitecustomize(HIDE_MODULE, tmp_path, ["--jobs", "2", "--no-cache"])
    assert result.exit_code == 2
    *progress_lines, error_line = result.stderr.splitlines()
    assert all(line.rpartition(": ")[2].isdigit() for line in progress_lines), result.stderr
    assert_is_installation_hint(error_line)
