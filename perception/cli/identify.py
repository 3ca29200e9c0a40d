"""The `identify` command."""

import sys
from pathlib import Path
from typing import Any

import click

from perception.cli.common import EXIT_BAD_INPUT, PATH, json_option, print_error, print_json
from perception.cli.options import SettingsOptions, add_settings_options, gallery_option, plugin_option


@click.command()
@click.argument("paths", metavar="PATH...", nargs=-1, required=True, type=PATH)
@gallery_option
@add_settings_options
@plugin_option
@json_option
def identify(paths: tuple[Path, ...], gallery_path: Path, as_json: bool, **option_values: Any) -> None:
    """Identify the person in each PATH. A directory is one encounter, made of all its files."""
    from perception.evaluation.probe_set import build_result_record

    gallery, settings = SettingsOptions(**option_values).open_gallery(gallery_path)
    records = [build_result_record(gallery, path, settings) for path in paths]
    errors = [record["error"] for record in records if "error" in record]
    for message in dict.fromkeys(errors):
        print_error(message)
    if as_json:
        print_json(records)
    else:
        for record in records:
            if "error" not in record:
                detail = record["why"] or f"confidence {record['confidence']:.3f}"
                if record["outcome"] == "undecided" and not record["why"]:
                    closest = record["candidates"][0]
                    detail = f"closest: {closest['person']}, confidence {closest['confidence']:.3f}"
                click.echo(f"{record['path']}: {record['person'] or record['outcome']} ({detail})")
                for face in record["faces"] if len(record.get("faces", ())) > 1 else ():
                    x, y, width, height = map(round, face["box"])
                    click.echo(
                        f"  face at {x},{y} ({width} × {height} px): {face['person'] or face['outcome']}"
                    )
    sys.exit(EXIT_BAD_INPUT if errors else 0)
