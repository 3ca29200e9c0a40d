"""The manual's examples run, its generated pages are current, and its links resolve."""

import json
import re
from pathlib import Path

import pytest

from scripts.build_api_reference import build_api_reference
from sim.scenario.reference import build_json_schema, build_reference
from tests.doc_examples import ALL_COMMANDS, FAST_COMMANDS, run_examples, select_pages

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", ROOT / "CHANGELOG.md", *sorted((ROOT / "docs").rglob("*.md"))]


@pytest.mark.parametrize("page", select_pages(PAGES, r"```(python|yaml)"), ids=lambda page: page.stem)
def test_code_examples_run(page, tmp_path, monkeypatch):
    run_examples(page, tmp_path, monkeypatch, commands=FAST_COMMANDS)


@pytest.mark.slow
@pytest.mark.parametrize(
    "page", select_pages(PAGES, r"```sh\n(.*\n)*?python -m sim"), ids=lambda page: page.stem
)
def test_simulation_commands_run_on_a_small_population(page, tmp_path, monkeypatch):
    run_examples(page, tmp_path, monkeypatch, commands=ALL_COMMANDS)


def test_generated_pages_are_current():
    assert (ROOT / "docs/reference.md").read_text() == build_reference(), "run make docs"
    assert json.loads((ROOT / "docs/scenario.schema.json").read_text()) == build_json_schema(), (
        "run make docs"
    )
    assert (ROOT / "docs/api.md").read_text() == build_api_reference(), "run make docs"


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.stem)
def test_linked_and_named_files_exist(page):
    text = page.read_text()
    links = [page.parent / link for link in re.findall(r"\]\((?!https?:)([^)#]+)", text)]
    files = [
        ROOT / name
        for name in re.findall(r"`((?:perception|sim|tests|scripts|benchmarks)/[\w/]+\.\w+)", text)
    ]
    assert [str(path) for path in links + files if not path.exists()] == []
