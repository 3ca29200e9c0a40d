"""`python -m sim run`."""

from pathlib import Path

import click

from perception.cli.common import json_option, print_summary
from sim.cli.options import StudyOptions, add_study_options, get_default_directory, output_directory_option


@click.command("run")
@click.argument("scenario")
@add_study_options
@output_directory_option
@json_option
@click.option(
    "--precision",
    type=click.FloatRange(0.001, 0.5),
    help="Add subjects and trials until the rank-1 interval has this half-width.",
)
@click.option(
    "--max-trials",
    type=click.IntRange(1),
    default=4000,
    show_default=True,
    help="Maximum total number of trials for --precision.",
)
def run_command(
    scenario: str,
    options: StudyOptions,
    output_directory: Path | None,
    as_json: bool,
    precision: float | None,
    max_trials: int,
) -> None:
    """Run a scenario's trials, and write a report."""
    from sim.api.run import run_scenario

    directory = output_directory or get_default_directory(scenario)
    result = run_scenario(
        scenario, precision=precision, max_trials=max_trials, output_directory=directory, **options
    )
    if precision is not None and (half_width := result.achieved_precision) is not None:
        subject_count, trial_count = result.scenario.population.subjects, result.scenario.trials
        message = f"{subject_count} subjects × {trial_count} trials give ±{half_width:.3f}"
        if half_width > precision:
            message += f", short of ±{precision:g}: raise --max-trials or population.size"
        click.echo(message, err=True)
    print_summary(result.summary, as_json, directory)
