"""`python -m sim replay`."""

import sys
from pathlib import Path

import click

from perception.cli.common import EXIT_GATE_FAILED, PATH


@click.command("replay", short_help="Repeat, verify and explore one trial of a run.")
@click.argument("run_directory", metavar="RUN_DIR", type=PATH)
@click.argument("trial", type=click.IntRange(0))
@click.option("--gif", "gif_path", type=PATH, help="Write an animation to this file instead of the page.")
@click.option(
    "--open/--no-open", "open_page", default=None, help="Open the page. By default, when run from a terminal."
)
def replay_command(run_directory: Path, trial: int, gif_path: Path | None, open_page: bool | None) -> None:
    """Sense one trial of a finished run again, verify its result, and write its explorer page."""
    from sim.api.replay import reproduce_trial

    output_path = gif_path or run_directory / f"trial_{trial}.html"
    differences = reproduce_trial(run_directory, trial, output_path, as_gif=bool(gif_path), progress=True)
    verdict = f"came out differently: {'; '.join(differences)}" if differences else "came out the same"
    click.echo(f"Trial {trial} {verdict}.\nWrote {output_path}")
    if not gif_path and (sys.stdout.isatty() if open_page is None else open_page):
        click.launch(str(output_path))
    sys.exit(EXIT_GATE_FAILED if differences else 0)
