"""`python -m sim validate`."""

import sys

import click

from perception.cli.common import EXIT_BAD_INPUT, print_error, set_option
from perception.common.errors import InputError


@click.command("validate")
@click.argument("scenarios", metavar="SCENARIO...", nargs=-1, required=True)
@set_option
def validate_command(scenarios: tuple[str, ...], assignments: tuple[str, ...]) -> None:
    """Validate scenarios without running them."""
    from sim.scenario.load import load_scenario
    from sim.study.cost_names import check_cost_names

    exit_code = 0
    for name in scenarios:
        try:
            check_cost_names(load_scenario(name, assignments).perception)
            click.echo(f"{name}: ok")
        except InputError as error:
            print_error(error)
            exit_code = EXIT_BAD_INPUT
    sys.exit(exit_code)
