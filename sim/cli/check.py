"""`python -m sim check`."""

import sys
from pathlib import Path

import click

from perception.cli.common import EXIT_GATE_FAILED, PATH
from sim.cli.options import StudyOptions, add_study_options

_MAX_PRINTED_CHANGES = 12


@click.command("check", short_help="Check scenarios against their limits and baselines.")
@click.argument("scenarios", metavar="SCENARIO...", nargs=-1, required=True)
@click.option(
    "--baseline",
    "baseline_directory",
    type=PATH,
    default=Path("reports/baselines"),
    show_default=True,
    help="Directory of the baselines.",
)
@click.option("--junit", "junit_path", type=PATH, help="Write the gates to this file as JUnit XML.")
@click.option("--update", is_flag=True, help="Record the baselines.")
@add_study_options
def check_command(
    scenarios: tuple[str, ...],
    baseline_directory: Path,
    junit_path: Path | None,
    update: bool,
    options: StudyOptions,
) -> None:
    """Check scenarios against their `expect:` limits and their baselines. Exits with 1 on a regression."""
    from perception.report.formatting import format_count
    from sim.api.check import CheckResult, check_scenarios

    def print_result(result: CheckResult) -> None:
        if update:
            click.echo(f"{result.name}: recorded {result.baseline_path}")
        status, change_count = "passed" if result.passed else "FAILED", len(result.changes)
        unproven = f", {format_count(len(result.unproven), 'limit')} unproven" if result.unproven else ""
        click.echo(f"{result.name}: {status}, {change_count} trials changed{unproven}")
        for line in (*result.failures, *result.unproven, *result.changes[:_MAX_PRINTED_CHANGES]):
            click.echo(f"  {line}")
        if change_count > _MAX_PRINTED_CHANGES:
            click.echo(f"  and {change_count - _MAX_PRINTED_CHANGES} more, which --junit lists")

    results = check_scenarios(
        scenarios,
        baseline_directory=baseline_directory,
        update=update,
        junit_path=junit_path,
        on_result=print_result,
        **options,
    )
    sys.exit(0 if all(result.passed for result in results) else EXIT_GATE_FAILED)
