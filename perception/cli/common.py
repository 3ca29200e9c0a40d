"""Exit codes, options and output that both command lines share."""

import json
import os
import sys
from pathlib import Path
from typing import Any

import click

from perception.common.errors import InputError
from perception.common.process import raise_gc_threshold

EXIT_GATE_FAILED, EXIT_BAD_INPUT = 1, 2
_THREAD_VARIABLES = ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS", "OPENCV_FOR_THREADS_NUM")

PATH = click.Path(path_type=Path)

json_option = click.option(
    "--json", "as_json", is_flag=True, help="Print one JSON document and nothing else."
)
set_option = click.option(
    "--set", "assignments", multiple=True, metavar="KEY=VALUE", help="Change a setting. Repeat for several."
)


def print_json(document: object) -> None:
    click.echo(json.dumps(document, indent=2, allow_nan=False))


def print_summary(summary: dict[str, Any], as_json: bool, output_directory: Path | None) -> None:
    """Print a run's summary as JSON, or as a table followed by the path of its report."""
    if as_json:
        print_json(summary)
        return
    import rich

    from perception.report.terminal import build_summary_table

    rich.print(build_summary_table(summary))
    if output_directory:
        click.echo(f"Report: {output_directory / 'report.html'}")


def print_error(message: object) -> None:
    click.echo(f"error: {message}", err=True)


def run_command_line(group: click.Group, program_name: str) -> None:
    """Run a command. Invalid input and I/O errors print one line and exit with EXIT_BAD_INPUT."""
    raise_gc_threshold()
    # The work consists of many small arrays, for which threads are slower.
    for variable in _THREAD_VARIABLES:
        os.environ.setdefault(variable, "1")
    try:
        group(prog_name=program_name)
    except InputError as error:
        print_error(error)
        sys.exit(EXIT_BAD_INPUT)
    except OSError as error:
        print_error(f"{error.filename}: {error.strerror}" if error.filename else error)
        sys.exit(EXIT_BAD_INPUT)
