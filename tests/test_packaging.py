"""The package as users install it, outside the checkout."""

import json
import os
import subprocess
import sys
import venv
from pathlib import Path

import pytest

from tests.commands import SMALL_POPULATION

ROOT = Path(__file__).parents[1]


@pytest.mark.slow
@pytest.mark.parametrize("source", ["wheel", "git"])
def test_installed_package_runs_a_bundled_scenario_by_name(source, tmp_path):
    if source == "wheel":
        subprocess.run([sys.executable, "-m", "build", "--wheel", "--outdir", tmp_path, ROOT], check=True)
    target = next(tmp_path.glob("*.whl")) if source == "wheel" else f"git+{ROOT.as_uri()}"
    venv.create(tmp_path / "venv", with_pip=True)
    python = tmp_path / "venv/bin/python"
    subprocess.run([python, ROOT / "scripts/install_pybullet.py"], check=True)
    subprocess.run([python, "-m", "pip", "install", "-q", "-c", ROOT / "constraints.txt", target], check=True)
    command = [python, "-m", "sim", "run", "exp2_body_first", *SMALL_POPULATION, "--json"]
    stdout = subprocess.run(command, cwd=tmp_path, check=True, stdout=subprocess.PIPE).stdout
    assert json.loads(stdout)["trials"] == 6
    assert (tmp_path / "reports/exp2_body_first/report.html").is_file()


def test_missing_compiler_is_reported_in_one_line():
    code = "from scripts.install_pybullet import require_compiler; require_compiler()"
    environment = os.environ | {"CXX": "no-such-compiler"}
    result = subprocess.run(
        [sys.executable, "-c", code], cwd=ROOT, env=environment, capture_output=True, text=True
    )
    (line,) = result.stderr.splitlines()
    assert result.returncode == 1
    assert "needs a C++ compiler, and 'no-such-compiler' was not found" in line
