"""`python -m sim sweep`."""

from pathlib import Path

import click

from perception.cli.common import json_option, print_json
from sim.cli.options import StudyOptions, add_study_options, get_default_directory, output_directory_option


@click.command("sweep")
@click.argument("scenario")
@click.option(
    "--vary",
    multiple=True,
    required=True,
    metavar="KEY=A,B,C|KEY=LOW:HIGH:COUNT",
    help="A key and its values. Repeat for several keys.",
)
@click.option(
    "--sample",
    "samples",
    type=click.IntRange(1, 10_000),
    help="Evaluate this many space-filling points instead of the grid.",
)
@add_study_options
@output_directory_option
@json_option
def sweep_command(
    scenario: str,
    vary: tuple[str, ...],
    samples: int | None,
    options: StudyOptions,
    output_directory: Path | None,
    as_json: bool,
) -> None:
    """Vary any of a scenario's keys, on the same encounters."""
    from sim.api.sweep import sweep_scenario

    directory = output_directory or get_default_directory(scenario, "_sweep")
    result = sweep_scenario(scenario, vary, samples=samples, output_directory=directory, **options)
    if as_json:
        print_json(result.rows)
        return
    import rich

    from sim.report.sweep import build_sweep_table

    rich.print(build_sweep_table(result.rows, len(result.points[0]), result.units))
    click.echo(f"Report: {directory / 'report.html'}")
