"""`python -m sim tune`."""

import sys
from pathlib import Path

import click

from perception.cli.common import EXIT_GATE_FAILED, PATH, json_option, print_json
from sim.cli.options import StudyOptions, add_study_options


@click.command("tune", short_help="Find the best settings within limits.")
@click.argument("scenario")
@click.option(
    "--limit",
    "limits",
    multiple=True,
    metavar="'latency_p95 < 1.5 s'",
    help="A bound on a metric. Repeat for several.",
)
@click.option(
    "--vary", multiple=True, metavar="KEY=LOW:HIGH|KEY=A,B", help="A key to tune besides the threshold."
)
@click.option(
    "--budget", type=click.IntRange(1, 150), default=24, show_default=True, help="Settings to evaluate."
)
@click.option(
    "--out", "output_path", type=PATH, default=Path("tuned.yaml"), show_default=True, help="Output file."
)
@add_study_options
@json_option
def tune_command(
    scenario: str,
    limits: tuple[str, ...],
    vary: tuple[str, ...],
    budget: int,
    output_path: Path,
    options: StudyOptions,
    as_json: bool,
) -> None:
    """Maximise the correct rate subject to limits, and confirm the result on a held-out population."""
    from sim.api.tune import tune_scenario

    result = tune_scenario(
        scenario, limits=limits, vary=vary, budget=budget, output_path=output_path, **options
    )
    if as_json:
        print_json(result.summary)
    else:
        from sim.report.tuning import format_tuning_lines

        click.echo("\n".join(format_tuning_lines(result.tuning, output_path)))
    sys.exit(0 if result.succeeded else EXIT_GATE_FAILED)
