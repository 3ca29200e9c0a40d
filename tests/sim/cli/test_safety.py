"""Commands overwrite only their own output, and report what they did not measure."""

import json
from xml.etree import ElementTree

import pytest

import sim
from perception.settings import Settings, save_settings
from sim.scenario.load import load_scenario
from tests.commands import SMALL_POPULATION, run_sim

BODY_ONLY = ["exp2_body_first", *SMALL_POPULATION, "--set", "perception.modalities=[body]", "--jobs", "1"]
USER_CONTENT = "extends: exp2_body_first\n"


@pytest.fixture(autouse=True)
def working_directory(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture(scope="module")
def run_directory(tmp_path_factory):
    directory = tmp_path_factory.mktemp("run")
    assert run_sim("run", *BODY_ONLY, "--out", directory).exit_code == 0
    return directory


@pytest.mark.parametrize(
    ("arguments", "name"),
    [
        (["check", "--update", "--junit", "mine.yaml"], "mine.yaml"),
        (["check", "--update", "--junit", "mine.yaml/a.xml"], "mine.yaml"),
        (["check", "--update", "--baseline", "."], "exp2_body_first.json"),
        (["check", "--update", "--baseline", "mine.yaml"], "mine.yaml"),
        (["check", "--update", "--baseline", ".", "--junit", "exp2_body_first.json"], "mine.yaml"),
        (["tune", "--out", "mine.yaml"], "mine.yaml"),
        (["tune", "--out", "mine.yaml/a.yaml"], "mine.yaml"),
        (["sweep", "--vary", "deadline=1,2", "--out", "."], "sweep.csv"),
        (["run", "--out", "mine.yaml"], "mine.yaml"),
    ],
)
def test_refuses_before_any_work_and_keeps_the_users_file(tmp_path, arguments, name):
    (tmp_path / name).write_text(USER_CONTENT)
    result = run_sim(arguments[0], *BODY_ONLY, *arguments[1:])
    assert (result.exit_code, result.stdout) == (2, "")
    assert result.stderr.startswith("error: ")  # a stage would have printed its progress first
    assert (tmp_path / name).read_text() == USER_CONTENT


@pytest.mark.parametrize(
    ("comment", "edit"), [("Seconds that perception takes.", ""), ("Tuned in the twin.", "deadline: 2 s\n")]
)
def test_tune_replaces_neither_a_cost_model_nor_edited_settings(tmp_path, comment, edit):
    path = tmp_path / "tuned.yaml"
    for _ in range(2):  # an unedited file of the same kind is replaced
        save_settings(path, {"perception": {}}, comment)
    path.write_text(content := path.read_text() + edit)
    assert (run_sim("tune", *BODY_ONLY).exit_code, path.read_text()) == (2, content)


def test_animation_replaces_neither_a_users_file_nor_a_report_file(run_directory, tmp_path):
    (tmp_path / "mine.gif").write_bytes(b"GIF89a")
    for path in (tmp_path / "mine.gif", run_directory / "trials.csv"):
        content = path.read_bytes()
        assert run_sim("replay", run_directory, 0, "--gif", path).exit_code == 2
        assert path.read_bytes() == content


def test_repeated_run_reuses_its_report_until_a_setting_changes(run_directory, tmp_path, monkeypatch):
    monkeypatch.setattr("sim.report.run.render_report", lambda *_, **__: {"report.html": b"drawn again"})
    assert run_sim("run", *BODY_ONLY, "--out", tmp_path).exit_code == 0
    for path in run_directory.iterdir():
        assert (tmp_path / path.name).read_bytes() == path.read_bytes()
    monkeypatch.setattr("sim.report.explorer.build_explorer_section", lambda *_: None)
    assert run_sim("run", *BODY_ONLY, "--out", tmp_path, "--set", "name=other").exit_code == 0
    assert (tmp_path / "report.html").read_bytes() == b"drawn again"


def test_unproven_limit_passes_and_is_shown_everywhere(tmp_path):
    assignments = [
        "population.strangers=6",
        "expect=null",
        "expect.stranger_named.at_most=1 %",
        "deadline=1 ms",
    ]
    options = [argument for assignment in assignments for argument in ("--set", assignment)]
    for update in (["--update"], []):  # the second run replaces the first one's JUnit file
        result = run_sim("check", *BODY_ONLY, *options, "--trials", 1, "--junit", "a.xml", *update)
        assert result.exit_code == 0, result.stderr
    assert "1 limit unproven" in result.stdout and "about 299 strangers" in result.stdout
    (skipped,) = ElementTree.parse(tmp_path / "a.xml").iter("skipped")
    assert "unproven" in skipped.get("message") and "about 299 strangers" in skipped.get("message")
    overrides = ["population.size=4", "population.subjects=3", "perception.modalities=[body]", *assignments]
    check = sim.check_scenario("exp2_body_first", overrides=overrides, trials=1, jobs=1)
    assert check and len(check.unproven) == 1
    assert check.gates.loc[check.gates["unproven"], "required_count"].tolist() == [299]


def test_run_records_the_profiled_costs_so_that_replay_needs_no_cache(tmp_path, monkeypatch, caplog):
    unit = Settings(preset="paper").pipeline_spec.units["body_anthropometrics_svm"].model_dump()
    (tmp_path / "plugin.yaml").write_text(json.dumps({"perception": {"units": {"nearness": unit}}}))
    assert run_sim("run", *BODY_ONLY, "--settings", "plugin.yaml", "--out", "out").exit_code == 0
    assert "units.nearness" in caplog.text
    assert load_scenario("out/scenario.yaml").perception.costs.units["nearness"].fixed > 0
    caplog.clear()
    monkeypatch.setenv("PERCEPT_TWIN_CACHE", str(tmp_path / "empty"))
    assert (run_sim("replay", "out", 0).exit_code, caplog.text) == (0, "")


def test_validate_reports_a_misspelt_cost():
    result = run_sim("validate", "exp2_body_first", "--set", "perception.costs.pathways.face_papr=1 s")
    assert (result.exit_code, "pathways.face_paper'?" in result.stderr) == (2, True)
