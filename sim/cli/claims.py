"""`python -m sim claims`."""

from pathlib import Path

import click

from sim.cli.options import StudyOptions, add_study_options, get_default_directory, output_directory_option


@click.command("claims", short_help="Rerun the paper's experiments, and test its claims.")
@add_study_options
@output_directory_option
def claims_command(options: StudyOptions, output_directory: Path | None) -> None:
    """Rerun the paper's experiments: its Figures 15 and 17, and a verdict on each of its claims."""
    from sim.api.claims import reproduce_claims

    directory = output_directory or get_default_directory("claims")
    click.echo(reproduce_claims(directory, **options))
    click.echo(f"Figures and table: {directory}")
