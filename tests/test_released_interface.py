"""Programs that follow the docs of release 0.1.0 keep working. The files in `released/` never change."""

import inspect
import json
import pkgutil
import re
from pathlib import Path

import pytest

from perception.cli.main import main as perception_main
from perception.settings import load_settings
from perception.settings.methods import load_methods
from sim.cli.main import main as sim_main
from sim.scenario.reference import build_reference
from tests.doc_examples import ALL_COMMANDS, FAST_COMMANDS, run_examples, select_pages

RELEASED = Path(__file__).with_name("released")
PAGES = sorted(RELEASED.glob("*.txt"))
NAMES = json.loads((RELEASED / "names.json").read_text())


@pytest.mark.parametrize(
    "page", select_pages(PAGES, rf"```(python|yaml)|{FAST_COMMANDS}"), ids=lambda page: page.stem
)
def test_released_examples_run(page, tmp_path, monkeypatch):
    run_examples(page, tmp_path, monkeypatch, commands=FAST_COMMANDS)


@pytest.mark.slow
@pytest.mark.parametrize("page", select_pages(PAGES, "python -m sim"), ids=lambda page: page.stem)
def test_released_simulation_commands_run(page, tmp_path, monkeypatch):
    run_examples(page, tmp_path, monkeypatch, commands=ALL_COMMANDS)


def test_released_onnx_settings_load(tmp_path):
    (block,) = re.findall(r"```yaml\n(.*?)```", (RELEASED / "face.txt").read_text(), re.DOTALL)
    (tmp_path / "settings.yaml").write_text(block)
    settings = load_settings(tmp_path / "settings.yaml")
    assert settings.pipeline_spec.pathways["face_sface"].use == "face.onnx"
    assert not settings.plugins


@pytest.mark.parametrize("command_line", NAMES["commands"])
def test_released_options_exist(command_line):
    package, *names = command_line.split()
    command = {"perception": perception_main, "sim": sim_main}[package]
    for name in names:
        command = command.commands[name]
    options = {option for parameter in command.params for option in parameter.opts + parameter.secondary_opts}
    assert set(NAMES["commands"][command_line]) <= options


@pytest.mark.parametrize("import_path", NAMES["parameters"])
def test_released_parameters_keep_their_names_and_order(import_path):
    expected = NAMES["parameters"][import_path]
    parameters = inspect.signature(pkgutil.resolve_name(import_path)).parameters
    assert [name for name in parameters if name in expected] == expected


def test_released_scenario_keys_exist():
    keys = set(re.findall(r"^\| `([^`]+)`", build_reference(), re.MULTILINE))
    assert set(NAMES["scenario_keys"]) <= keys


@pytest.mark.parametrize("modality", NAMES["methods"])
def test_released_methods_keep_their_pathway_unit_and_feature_names(modality):
    for name, expected in NAMES["methods"][modality].items():
        method = load_methods(modality)[name]
        assert set(expected["pathways"]) <= set(method.pathways)
        assert (
            expected["units"].items() <= {unit: spec.feature for unit, spec in method.units.items()}.items()
        )
