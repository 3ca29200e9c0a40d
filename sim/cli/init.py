"""`python -m sim init`."""

from pathlib import Path

import click

from perception.cli.common import PATH
from perception.common.errors import InputError


@click.command("init")
@click.argument("path", metavar="[FILE]", type=PATH, default=Path("my_scenario.yaml"))
def init_command(path: Path) -> None:
    """Write a commented starter scenario."""
    from perception.common.storage import write_atomically
    from perception.locations import SCENARIOS

    if path.exists(follow_symlinks=False):
        raise InputError(f"{path} already exists; choose another file name")
    write_atomically(path, (SCENARIOS / "parts" / "starter.yaml").read_bytes(), private=False)
    click.echo(f"Wrote {path}. Run it with: python -m sim run {path}")
