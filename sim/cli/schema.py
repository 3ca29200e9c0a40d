"""`python -m sim schema`."""

import click

from perception.cli.common import print_json


@click.command("schema")
@click.option("--markdown", is_flag=True, help="Print the reference of all keys instead.")
def schema_command(markdown: bool) -> None:
    """Print the JSON Schema of a scenario, for editors."""
    from sim.scenario.reference import build_json_schema, build_reference

    if markdown:
        click.echo(build_reference(), nl=False)
    else:
        print_json(build_json_schema())
