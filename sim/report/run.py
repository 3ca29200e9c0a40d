"""The output directory of a run: its reports, tables and resolved scenario."""

from collections.abc import Mapping, Sequence
from pathlib import Path

from perception.common.config.document import dump_yaml
from perception.metrics.results import Results
from perception.metrics.summary import Summary, summarise
from perception.report.output_directory import OutputDirectory
from perception.report.page import Section
from perception.report.run import REPORT_FILES, build_linked_section, render_report, write_report_files
from perception.report.tables import format_trials_csv
from sim.episode.score_log import ScoreLog
from sim.episode.spec import Task
from sim.scenario.schema import Scenario
from sim.study.study import Study
from sim.study.trial_design import Trial, list_episodes, list_tasks, list_trials
from sim.study.trial_trace import TrialTrace, build_trial_trace, select_example_trials

SCENARIO_FILE = "scenario.yaml"
_TRACKING_NOTE = (
    "The people are synthetic, and tracking is an oracle: each person has their own camera window and "
    "microphone, so these figures include no tracking errors and no overlapping speech."
)


def create_run_directory(scenario: Scenario, path: Path) -> OutputDirectory:
    """Create the directory, raising InputError if the run would overwrite a file of the user's."""
    task_files = [f"{task}/{name}" for task in list_tasks(scenario)[1:] for name in REPORT_FILES]
    return OutputDirectory(path, [*REPORT_FILES, SCENARIO_FILE, *task_files])


def write_run(study: Study, scenario: Scenario, results: Results, directory: OutputDirectory) -> Summary:
    """Write the primary task's `results`, and return their summary. Other tasks get a subdirectory each."""
    primary_task, *other_tasks = list_tasks(scenario)
    reports, links = {}, []
    for task in other_tasks:
        task_results = study.compute_results(scenario, task)
        summary, files = _load_report(study, scenario, task, task_results)
        reports[f"{task}/"] = task_results, summary, files
        links.append(build_linked_section(task.capitalize(), f"{task}/report.html", summary))
    summary, files = _load_report(study, scenario, primary_task, results, links)
    reports[""] = results, summary, files
    with directory.open_transaction():
        for prefix, report in reports.items():
            write_report_files(*report, directory, prefix)
        directory.write(SCENARIO_FILE, dump_yaml(scenario.model_dump(mode="json")))
    return summary


def _load_report(
    study: Study, scenario: Scenario, task: Task, results: Results, links: Sequence[Section] = ()
) -> tuple[Summary, Mapping[str, bytes]]:
    """Return a task's summary, and its page and figures, which are drawn only on a cache miss."""
    summary = summarise(results)

    def render_files() -> Mapping[str, bytes]:
        from sim.report.explorer import build_explorer_section  # imports matplotlib

        trials = list_trials(list_episodes(scenario))
        examples = [
            (study.load_score_log(scenario, trials[row].episode), trials[row], row)
            for row in select_example_trials(results)
        ]
        trial_traces = list(study.warm_executor.map(_trace_example, (scenario, task, results), examples))
        sections = [*links, build_explorer_section(results, trial_traces)]
        description = f"{scenario.description} {_TRACKING_NOTE}".lstrip()
        return render_report(
            results, summary, title=scenario.name, description=description, sections=sections
        )

    inputs = task, summary, format_trials_csv(results), links
    return summary, study.load_report(scenario, inputs, render_files)


def _trace_example(run: tuple[Scenario, Task, Results], example: tuple[ScoreLog, Trial, int]) -> TrialTrace:
    (scenario, task, results), (score_log, trial, row) = run, example
    return build_trial_trace(scenario, task, score_log, trial, results, row)
