"""The `merge` command."""

from pathlib import Path

import click

from perception.cli.options import gallery_option, plugin_option


@click.command(short_help="Join two entries that are one person.")
@click.argument("name")
@click.argument("into")
@gallery_option
@plugin_option
def merge(name: str, into: str, gallery_path: Path, plugins: tuple[str, ...]) -> None:
    """Move all recordings of NAME to the person INTO, and remove NAME."""
    from perception.enrolment.editing import edit_gallery

    with edit_gallery(gallery_path, plugins) as gallery:
        gallery.merge(name, into)
    click.echo(f"Merged {name} into {into}; {gallery_path} holds {len(gallery.names)}.")
