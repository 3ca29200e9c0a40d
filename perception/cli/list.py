"""The `list` command."""

from pathlib import Path

import click

from perception.cli.common import json_option, print_json
from perception.cli.options import gallery_option


@click.command("list", short_help="Show who is enrolled.")
@gallery_option
@json_option
def list_people(gallery_path: Path, as_json: bool) -> None:
    """Show who is enrolled, with their number of recordings of each modality."""
    from perception.gallery import Gallery

    gallery = Gallery.load(gallery_path)
    counts_by_name = gallery.count_recordings()
    if as_json:
        print_json(
            [
                {"person": name, "id": gallery.get_id(name), "recordings": counts}
                for name, counts in counts_by_name.items()
            ]
        )
    else:
        for name, counts in counts_by_name.items():
            click.echo(f"{name}: " + ", ".join(f"{count} {modality}" for modality, count in counts.items()))
