"""The `verify` command."""

import sys
from pathlib import Path
from typing import Any

import click

from perception.cli.common import EXIT_GATE_FAILED, PATH
from perception.cli.options import SettingsOptions, add_method_options


@click.command(short_help="Check that plug-ins satisfy their contract.")
@click.argument("people_dir", type=PATH, required=False)
@add_method_options
def verify(people_dir: Path | None, **option_values: Any) -> None:
    """Check that pathways and units, your own included, satisfy their contract."""
    from perception.checker import check_pipeline

    violations = check_pipeline(SettingsOptions(**option_values).build_settings(), people_dir)
    for component, messages in violations.items():
        click.echo(f"{component}: {'; '.join(messages) or 'ok'}")
    sys.exit(EXIT_GATE_FAILED if any(violations.values()) else 0)
