import csv
import json
import shutil
from xml.etree import ElementTree

import numpy as np
import pytest
from PIL import Image

from perception.locations import SAMPLES
from perception.metrics import cmc
from perception.settings import Settings, load_settings
from tests.commands import SMALL_POPULATION, run_perception, run_sim, start_process, wait_for_process

SCENARIO_ARGUMENTS = ["exp2_body_first", *SMALL_POPULATION, "--jobs", "1"]
THRESHOLD_KEY = "perception.binder.threshold"


def read_rows(path):
    return list(csv.DictReader(path.read_text(encoding="utf-8-sig").splitlines()))


def run_sweep(axes, *arguments):
    return run_sim("sweep", *SCENARIO_ARGUMENTS, *(f"--vary={axis}" for axis in axes), *arguments)


@pytest.fixture(scope="module")
def run_directory(tmp_path_factory):
    directory = tmp_path_factory.mktemp("run")
    result = wait_for_process(start_process("sim", "run", *SCENARIO_ARGUMENTS, "--out", directory, "--json"))
    assert result.exit_code == 0, result.stderr
    assert result.json == json.loads((directory / "summary.json").read_text())
    return directory


def test_run_tables_agree_with_summary(run_directory):
    summary = json.loads((run_directory / "summary.json").read_text())
    trials, score_rows = read_rows(run_directory / "trials.csv"), read_rows(run_directory / "scores.csv")
    candidates = list(score_rows[0])[1:]
    scores = np.array([[float(row[name]) for name in candidates] for row in score_rows])
    true_labels = [candidates.index(row["subject"]) for row in trials]
    assert cmc(scores, true_labels).tolist() == pytest.approx(summary["cmc"])
    assert (summary["trials"], summary["gallery_size"], summary["simulated_s"]) == (6, 4, 30)
    assert summary["correct"] == np.mean([row["subject"] == row["decision"] for row in trials])
    assert all(float(row["body_first_s"]) < float(row["face_first_s"]) for row in trials)
    assert {"report.html", "cmc.png", "latency.png"} < {path.name for path in run_directory.iterdir()}


def test_resolved_scenario_reproduces_the_run(run_directory, tmp_path):
    assert run_sim("run", run_directory / "scenario.yaml", "--out", tmp_path).exit_code == 0
    assert (tmp_path / "trials.csv").read_bytes() == (run_directory / "trials.csv").read_bytes()


def test_run_does_not_overwrite_a_user_file(tmp_path):
    (tmp_path / "scenario.yaml").write_text("user content")
    assert run_sim("run", *SCENARIO_ARGUMENTS, "--out", tmp_path).exit_code == 2
    assert (tmp_path / "scenario.yaml").read_text() == "user content"


def test_scenario_error_is_one_line_with_its_location(tmp_path):
    path = tmp_path / "a.yaml"
    path.write_text("extends: exp2_body_first\nperception:\n  binder:\n    treshold: 0.5\n")
    result = run_sim("run", path)
    assert (result.exit_code, result.stdout) == (2, "")
    message = "unknown key 'perception.binder.treshold'; did you mean 'threshold'?"
    assert result.stderr == f"error: {path}:4: {message}\n"


def test_precision_adds_subjects_then_trials_up_to_the_maximum(tmp_path):
    command = ["run", *SCENARIO_ARGUMENTS, "--out", tmp_path, "--json"]
    result = run_sim(*command, "--precision", 0.01, "--max-trials", 12)
    assert (result.json["subjects"], result.json["trials"]) == (4, 12)
    assert "short of ±0.01" in result.stderr
    assert run_sim(*command, "--precision", 0.5).json["trials"] == 6


def test_replay_verifies_a_trial_and_detects_a_difference(run_directory, tmp_path):
    assert "came out the same" in run_sim("replay", run_directory, 4, "--gif", tmp_path / "a.gif").stdout
    with Image.open(tmp_path / "a.gif") as animation:
        assert animation.n_frames > 5
    modified_run = shutil.copytree(run_directory, tmp_path / "copy")
    scenario_path = modified_run / "scenario.yaml"
    scenario_path.write_text(scenario_path.read_text().replace("\nseed: 1\n", "\nseed: 2\n"))
    assert run_sim("replay", modified_run, 4).exit_code == 1
    assert (modified_run / "trial_4.html").exists()
    assert run_sim("replay", run_directory, 6).exit_code == 2


def test_sweep_writes_one_row_per_grid_point(tmp_path):
    result = run_sweep([f"{THRESHOLD_KEY}=0.2:0.8:3", "deadline=100 ms,4"], "--out", tmp_path)
    assert result.exit_code == 0, result.stderr
    rows = read_rows(tmp_path / "sweep.csv")
    assert [(float(row[THRESHOLD_KEY]), float(row["deadline"])) for row in rows] == [
        (threshold, deadline_s) for threshold in (0.2, 0.5, 0.8) for deadline_s in (0.1, 4)
    ]
    latencies_s = [float(row["latency_mean_s"]) for row in rows[1::2]]
    assert latencies_s == sorted(latencies_s)
    assert float(rows[-2]["undecided"]) == 1


def test_sweep_displays_the_typed_unit_and_stores_si(tmp_path):
    result = run_sweep(["deadline=1500 ms:2500 ms:3"], "--out", tmp_path)
    assert [row["deadline"] for row in read_rows(tmp_path / "sweep.csv")] == ["1.5", "2.0", "2.5"]
    assert "(ms)" in result.stdout
    assert [line.split()[0] for line in result.stdout.splitlines()[-4:-1]] == ["1500", "2000", "2500"]
    assert "deadline (ms) = " in (tmp_path / "report.html").read_text()


def test_varied_trials_column_holds_the_typed_value(tmp_path):
    assert run_sweep(["trials=1,2", "deadline=1,2"], "--out", tmp_path).exit_code == 0
    rows = read_rows(tmp_path / "sweep.csv")[::2]
    assert [(row["trials"], row["total_trials"]) for row in rows] == [("1", "3"), ("2", "6")]
    assert "Main effects" in (tmp_path / "report.html").read_text()


def test_sweep_sample_is_space_filling(tmp_path):
    rows = run_sweep([f"{THRESHOLD_KEY}=0:1"], "--sample", 8, "--out", tmp_path, "--json").json
    assert sorted(int(8 * row[THRESHOLD_KEY]) for row in rows) == list(range(8))


@pytest.mark.parametrize(
    ("axes", "message"),
    [
        (["deadline"], "expected KEY=A,B,C"),
        (["dedline=1,2"], "did you mean 'deadline'"),
        (["deadline=1,2", "deadline=3,4"], "given twice"),
        ([f"{THRESHOLD_KEY}=0:2:3"], "less than or equal to 1"),
        ([f"{THRESHOLD_KEY}=0:1"], "COUNT"),
        ([f"{THRESHOLD_KEY}=0:1:999999999999"], "limit"),
        ([f"{THRESHOLD_KEY}=0:1:200", "deadline=1:2:200"], "40,000 points is over the limit"),
    ],
)
def test_sweep_rejects_invalid_axes(axes, message):
    result = run_sweep(axes)
    assert (result.exit_code, message in result.stderr) == (2, True), result.stderr


def test_check_requires_a_matching_baseline_and_detects_a_regression(tmp_path):
    junit_path = tmp_path / "junit.xml"
    command = [
        "check",
        *SCENARIO_ARGUMENTS,
        "--set",
        "expect=null",
        "--baseline",
        tmp_path,
        "--junit",
        junit_path,
    ]
    exit_codes = [
        run_sim(*command, *arguments).exit_code for arguments in ([], ["--update"], [], ["--seed", 9])
    ]
    assert exit_codes == [2, 0, 0, 2]
    result = run_sim(*command, "--set", f"{THRESHOLD_KEY}=1", "--set", "perception.topdown.relax=0")
    assert (result.exit_code, "-> undecided" in result.stdout) == (1, True)
    assert int(ElementTree.parse(junit_path).find("testsuite").get("failures")) >= 2


def test_tune_writes_settings_that_both_command_lines_accept(tmp_path):
    settings_path = tmp_path / "tuned.yaml"
    limits = ["--limit", "latency_mean < 2 s", "--limit", "misidentified < 40 %"]
    search = ["--vary", "perception.topdown.relax=0:1", "--budget", 3, "--set", "perception.strangers=0"]
    tuning = run_sim("tune", *SCENARIO_ARGUMENTS, *limits, *search, "--out", settings_path, "--json").json
    assert tuning["feasible"]
    result = run_sim(
        "run", *SCENARIO_ARGUMENTS, "--settings", settings_path, "--out", tmp_path / "run", "--json"
    )
    assert result.json["latency_s"]["mean"] == pytest.approx(tuning["limits"][1]["searched"])
    options = ["--gallery", tmp_path / "gallery", "--settings", settings_path]
    assert run_perception("enroll", SAMPLES / "enroll", *options).exit_code == 0
    assert run_perception("identify", SAMPLES / "probe/Stranger/photo1.jpg", *options).exit_code == 0


def test_tune_without_strangers_writes_no_looser_threshold(tmp_path):
    result = run_sim("tune", *SCENARIO_ARGUMENTS, "--out", tmp_path / "tuned.yaml")
    assert (result.exit_code, "Strangers named: not measured" in result.stdout) == (0, True)
    assert (
        load_settings(tmp_path / "tuned.yaml").binder.threshold >= Settings(preset="paper").binder.threshold
    )


def test_tune_reports_infeasible_limits(tmp_path):
    settings_path = tmp_path / "tuned.yaml"
    result = run_sim("tune", *SCENARIO_ARGUMENTS, "--limit", "latency_p95 < 1 ms", "--out", settings_path)
    assert (result.exit_code, "cannot be met" in result.stdout, settings_path.exists()) == (1, True, False)


def test_init_writes_a_valid_scenario_and_does_not_overwrite_it(tmp_path):
    path = tmp_path / "new.yaml"
    assert [run_sim(command, path).exit_code for command in ("init", "validate", "init")] == [0, 0, 2]


@pytest.mark.slow
def test_starter_scenario_satisfies_its_limits(tmp_path):
    run_sim("init", tmp_path / "starter.yaml")
    result = run_sim("check", tmp_path / "starter", "--update", "--baseline", tmp_path)
    assert result.exit_code == 0, result.stdout
