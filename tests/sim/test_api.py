import inspect
import json
import os
import subprocess
import sys
from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure

import sim
from perception.common.errors import InputError
from perception.locations import SCENARIOS
from perception.metrics import cmc
from perception.report.tables import NO_EVIDENCE
from tests.commands import SMALL_POPULATION, run_sim

SCENARIO = "exp2_body_first"
THRESHOLD_KEY = "perception.binder.threshold"
POPULATION = {"population.size": 4, "population.subjects": 3}
OPTIONS = {"overrides": POPULATION, "trials": 2, "jobs": 1}
COMMAND_ARGUMENTS = [SCENARIO, *SMALL_POPULATION, "--jobs", "1", "--json"]

UNGUARDED_SCRIPT = """
import gc, json, os

import cv2, matplotlib, scipy.linalg, sklearn, threadpoolctl  # some set environment variables on import

import sim


def get_process_settings():
    pools = {pool["filepath"]: pool["num_threads"] for pool in threadpoolctl.threadpool_info()}
    rc_params = dict(dict.items(matplotlib.rcParams))  # without resolving the backend
    return pools, gc.get_threshold(), dict(os.environ), rc_params, cv2.getNumThreads()


threadpoolctl.threadpool_limits(3)
pools_before, *settings_before = get_process_settings()
overrides = {"population.size": 4, "population.subjects": 3}
result = sim.run_scenario("exp2_body_first", overrides=overrides, trials=2, jobs=2, use_cache=False)
result.trials, result.scores
assert os.listdir() == ["study.py"]
result.save("report")
pools_after, *settings_after = get_process_settings()
assert pools_before.items() <= pools_after.items()
assert settings_before == settings_after
print(json.dumps(result.summary))
"""


def run_with_overrides(overrides):
    return sim.run_scenario(SCENARIO, overrides=POPULATION | overrides, trials=2, jobs=1)


@pytest.fixture(scope="module")
def result():
    return sim.run_scenario(SCENARIO, **OPTIONS)


@pytest.fixture(scope="module")
def run_directory(tmp_path_factory):
    """The output of the equivalent command."""
    directory = tmp_path_factory.mktemp("run")
    assert run_sim("run", *COMMAND_ARGUMENTS, "--out", directory).exit_code == 0
    return directory


def test_import_and_help_load_no_heavy_library():
    code = (
        "import sys, sim, sim.cli.main; sim.cli.main.main(['--help'], standalone_mode=False);"
        "assert not {'matplotlib', 'numpy', 'pandas', 'pydantic'} & set(sys.modules)"
    )
    subprocess.run([sys.executable, "-c", code], check=True, capture_output=True)


@pytest.mark.parametrize("name", sim.__all__)
def test_public_name_has_a_docstring_and_a_signature(name):
    assert getattr(sim, name).__doc__
    assert inspect.signature(getattr(sim, name)).parameters


def test_summary_equals_command_output(result, run_directory):
    assert result.summary == json.loads((run_directory / "summary.json").read_text())
    assert repr(result).startswith("RunResult('exp2_body_first', trials=6, rank1=")


def test_tables_equal_csv_files(result, run_directory):
    expected_trials = pd.read_csv(run_directory / "trials.csv", dtype={"rank": "Int64"})
    pd.testing.assert_frame_equal(result.trials, expected_trials)
    expected_scores = pd.read_csv(run_directory / "scores.csv")
    pd.testing.assert_frame_equal(
        result.scores, expected_scores.replace(NO_EVIDENCE, np.nan), check_exact=True
    )


def test_scores_reproduce_the_cmc(result):
    curve = cmc(result.scores.drop(columns="trial").fillna(-np.inf), result.trials["truth"])
    assert curve.tolist() == result.summary["cmc"]


def test_missing_values_are_nan():
    undecided = run_with_overrides(
        {"deadline": "1 us", "population.strangers": 1, "population.visitors": 0.5}
    )
    trials, scores = undecided.trials, undecided.scores.drop(columns="trial")
    assert scores.isna().all(axis=None)
    assert set(scores.dtypes) == {np.dtype(float)}
    assert trials[["decision", "latency_s", "confidence"]].isna().all(axis=None)
    assert trials["rank"].isna().equals(trials["truth"] < 0)
    assert trials.dtypes[["decision", "rank", "latency_s", "visitor"]].tolist() == [
        "str",
        "Int64",
        float,
        bool,
    ]


def test_save_writes_the_same_files_as_the_command(result, run_directory, tmp_path):
    assert result.save(str(tmp_path)) == tmp_path / "report.html"
    for path in run_directory.glob("[!.]*"):
        assert (tmp_path / path.name).read_bytes() == path.read_bytes(), path.name


@pytest.mark.parametrize("method", ["plot_cmc", "plot_latency"])
def test_plot_returns_the_axes(result, method):
    ax = Figure().add_subplot()
    assert getattr(result, method)(ax=ax) is ax
    assert ax.has_data()
    new_ax = getattr(result, method)()
    assert new_ax.has_data()
    plt.close(new_ax.figure)


@pytest.mark.parametrize("source", [SCENARIOS / f"{SCENARIO}.yaml", str(SCENARIOS / f"{SCENARIO}.yaml")])
def test_accepts_a_path(result, source):
    assert sim.run_scenario(source, **OPTIONS).summary == result.summary


def test_overrides_accept_units_numpy_values_and_containers():
    overrides = {
        "deadline": "1500 ms",
        "perception.topdown": {"shortlist": np.int64(2), "qr": np.False_},
        "perception.modalities": ("face", "body"),
        "perception.expected": np.array(["body"]),
        THRESHOLD_KEY: np.float32(0.5),
    }
    scenario = run_with_overrides(overrides).scenario
    settings = scenario.perception
    assert (scenario.deadline, settings.binder.threshold, settings.expected) == (1.5, 0.5, ("body",))
    assert (settings.topdown.shortlist, settings.topdown.qr) == (2, False)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"scenario": 3}, "scenario must be a str or a Path, got int"),
        ({"scenario": "exp2_body_frist"}, "did you mean 'exp2_body_first'"),
        ({"overrides": {"dedline": 2}}, r"overrides\['dedline'\]: .*did you mean 'deadline'"),
        ({"overrides": {"deadline": "2 kg"}}, r"overrides\['deadline'\]: .*expected a time"),
        ({"overrides": {"deadline": object()}}, r"overrides\['deadline'\]: .*got object"),
        ({"overrides": [("deadline", 2)]}, "overrides must be a mapping"),
        ({"trials": 0}, "trials=0"),
        ({"jobs": 0}, "jobs must be an integer from 1 to 256, got 0"),
        ({"precision": 2}, "precision must be from 0.001 to 0.5, got 2"),
    ],
)
def test_run_rejects_invalid_arguments(arguments, message):
    with pytest.raises(InputError, match=message):
        sim.run_scenario(**{"scenario": SCENARIO} | arguments)


def test_unguarded_script_runs_in_parallel_without_side_effects(result, tmp_path):
    (tmp_path / "study.py").write_text(UNGUARDED_SCRIPT)
    repository = str(Path(sim.__file__).parents[1])
    thread_variables = (
        "OMP_NUM_THREADS",
        "OPENBLAS_NUM_THREADS",
        "MKL_NUM_THREADS",
        "OPENCV_FOR_THREADS_NUM",
    )
    environment = {name: value for name, value in os.environ.items() if name not in thread_variables}
    process = subprocess.run(
        [sys.executable, "study.py"],
        cwd=tmp_path,
        env=environment | {"PYTHONPATH": repository},
        capture_output=True,
        text=True,
    )
    assert (process.returncode, process.stderr) == (0, "")
    assert json.loads(process.stdout) == result.summary


def test_sweep_equals_command_output(tmp_path):
    vary = {THRESHOLD_KEY: sim.Range(0.2, 0.8, np.int64(3)), "deadline": ("100 ms", 4)}
    sweep = sim.sweep_scenario(SCENARIO, vary, **OPTIONS)
    axes = ["--vary", f"{THRESHOLD_KEY}=0.2:0.8:3", "--vary", "deadline=100 ms,4"]
    assert sweep.rows == run_sim("sweep", *COMMAND_ARGUMENTS, *axes, "--out", tmp_path / "command").json
    pd.testing.assert_frame_equal(sweep.table, pd.read_csv(tmp_path / "command" / "sweep.csv"))
    assert sweep.save(tmp_path / "api").read_bytes() == (tmp_path / "command" / "report.html").read_bytes()
    assert run_with_overrides(sweep.points[1]).summary["correct"] == sweep.rows[1]["correct"]
    assert (sweep.best["deadline"], sweep.worst["deadline"]) == (4, 0.1)
    effect = sweep.effects.set_index(["key", "metric"]).loc["deadline", "correct"]
    means = sweep.table.groupby("deadline")["correct"].mean()
    assert effect["difference"] == pytest.approx(means[4] - means[0.1])
    assert repr(sweep) == f"SweepResult('{SCENARIO}', points=6, keys=['{THRESHOLD_KEY}', 'deadline'])"


@pytest.mark.parametrize(
    "values", [range(1, 4), np.linspace(1, 3, 3), "1:3:3", sim.Range("1 s", "3000 ms", 3)]
)
def test_sweep_accepts_each_form_of_axis(values):
    assert sim.sweep_scenario(SCENARIO, {"deadline": values}, **OPTIONS).table["deadline"].tolist() == [
        1,
        2,
        3,
    ]


@pytest.mark.parametrize(
    ("vary", "message"),
    [
        ({}, "at least one key"),
        ({"deadline": []}, "expected 1 to 10,000 values, got 0"),
        ({"deadline": 2}, "expected a sequence of values or a sim.Range, got int"),
        ({"deadline": sim.Range(1, 2)}, "has no count"),
        ({"deadline": sim.Range(1, 2, 2.5)}, "must be an integer"),
        ({"seed": range(10**12)}, "over the limit"),
        ({"perception.preset": sim.Range("paper", "adaptive", 2)}, "not numeric"),
    ],
)
def test_sweep_rejects_invalid_axes(vary, message):
    with pytest.raises(InputError, match=message):
        sim.sweep_scenario(SCENARIO, vary, **OPTIONS)


def test_tuned_parameters_and_saved_settings_reproduce_the_search(tmp_path):
    tuning = sim.tune_scenario(
        SCENARIO,
        limits={"latency_mean": {"at_most": "3.5 s"}},
        vary={"perception.topdown.relax": sim.Range(0, 1)},
        budget=3,
        **OPTIONS,
    )
    assert tuning.succeeded is tuning.feasible is bool(tuning) is True
    assert tuning.summary["file"] is None
    summary = run_with_overrides(tuning.parameters).summary
    assert summary["latency_s"]["mean"] == pytest.approx(tuning.limits["searched"].item())
    assert sim.run_scenario(SCENARIO, settings=tuning.save(tmp_path / "t.yaml"), **OPTIONS).summary == summary


def test_infeasible_tuning_is_falsy_and_cannot_be_saved(tmp_path):
    tuning = sim.tune_scenario(SCENARIO, limits=["latency_p95 < 1 ms"], **OPTIONS)
    assert tuning.succeeded is tuning.feasible is bool(tuning) is False
    with pytest.raises(InputError, match="do not satisfy the limits"):
        tuning.save(tmp_path / "t.yaml")


def test_check_detects_a_regression_from_the_baseline(tmp_path):
    options = OPTIONS | {"baseline_directory": tmp_path, "overrides": POPULATION | {"expect": None}}
    with pytest.raises(InputError, match="does not exist"):
        sim.check_scenario(SCENARIO, **options)
    assert sim.check_scenario(SCENARIO, update=True, **options).baseline_path == tmp_path / f"{SCENARIO}.json"
    assert sim.check_scenario(SCENARIO, **options).passed is True
    options["overrides"] |= {"deadline": "1 ms"}
    check = sim.check_scenario(SCENARIO, **options)
    assert check.passed is bool(check) is False
    assert "correct against the baseline" in check.gates.loc[~check.gates["passed"], "name"].tolist()
    assert "-> undecided" in check.changes[0]
    assert "correct against the baseline" in repr(check)


def test_check_without_a_baseline_requires_limits():
    def check_limits(expect):
        overrides = POPULATION | {"expect": None} | expect
        return sim.check_scenario(SCENARIO, baseline_directory=None, **OPTIONS | {"overrides": overrides})

    assert check_limits({"expect.latency_mean.at_most": "4 s"})
    assert not check_limits({"expect.latency_mean.at_most": "1 ms"})
    with pytest.raises(InputError, match="nothing to check"):
        check_limits({})
