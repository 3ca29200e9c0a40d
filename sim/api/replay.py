"""Reproduction of one trial of a finished run."""

import csv
import io
from pathlib import Path

from perception.common.errors import InputError
from perception.common.output_paths import check_signature
from perception.common.storage import read_bytes
from perception.report.output_directory import OutputDirectory
from perception.report.page import render_page
from perception.report.tables import format_trials_csv
from sim.api.arguments import open_study
from sim.report.animation import render_animation
from sim.report.explorer import build_explorer_section
from sim.report.run import SCENARIO_FILE
from sim.scenario.load import load_scenario
from sim.study.trial_design import list_episodes, list_tasks, list_trials
from sim.study.trial_trace import build_trial_trace

_COMPARED_COLUMNS = (
    "subject",
    "decision",
    "rank",
    "latency_s",
    "face_first_s",
    "body_first_s",
    "voice_first_s",
)


def reproduce_trial(
    run_directory: Path, trial_index: int, output_path: Path, *, as_gif: bool, progress: bool = False
) -> list[str]:
    """Sense a trial again, write its explorer page or animation, and return its differences from the run."""
    if not (run_directory / SCENARIO_FILE).is_file():
        raise InputError(f"{run_directory} is not a run's output directory: it has no {SCENARIO_FILE}")
    scenario = load_scenario(run_directory / SCENARIO_FILE)
    trials, task = list_trials(list_episodes(scenario)), list_tasks(scenario)[0]
    if not 0 <= trial_index < len(trials):
        raise InputError(f"{run_directory} has trials 0 to {len(trials) - 1}, got {trial_index}")
    trial, stored_row = trials[trial_index], _read_trial_row(run_directory / "trials.csv", trial_index)
    if as_gif:  # the manifest alone would also allow replacing a report's file
        check_signature(output_path, b"GIF8", "an animation")
    directory = OutputDirectory(output_path.parent, [output_path.name])
    with open_study(jobs=None, scheduler=None, use_cache=False, progress=progress) as study:
        scenario = study.complete_costs(scenario)
        results = study.compute_results(scenario, task, [trial.episode])  # one row per role
        score_log = study.load_score_log(scenario, trial.episode)
    trace = build_trial_trace(scenario, task, score_log, trial, results, trial.role, label=trial_index)
    if as_gif:
        directory.write(output_path.name, render_animation(results, trace))
    else:
        title, sections = f"{scenario.name}, trial {trial_index}", [build_explorer_section(results, [trace])]
        directory.write(output_path.name, render_page(title, scenario.description, sections))
    new_row = list(csv.DictReader(io.StringIO(format_trials_csv(results))))[trial.role]
    return [
        f"{column} was '{stored_row.get(column)}', is '{new_row[column]}'"
        for column in _COMPARED_COLUMNS
        if stored_row.get(column) != new_row[column]
    ]


def _read_trial_row(path: Path, trial_index: int) -> dict[str, str]:
    for row in csv.DictReader(io.StringIO(read_bytes(path).decode(errors="replace"))):
        if row.get("trial") == str(trial_index):
            return row
    raise InputError(f"{path} has no row for trial {trial_index}; it may have been overwritten")
