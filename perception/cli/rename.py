"""The `rename` command."""

from pathlib import Path

import click

from perception.cli.options import gallery_option, plugin_option


@click.command()
@click.argument("name")
@click.argument("new_name")
@gallery_option
@plugin_option
def rename(name: str, new_name: str, gallery_path: Path, plugins: tuple[str, ...]) -> None:
    """Change the name of a person in a gallery."""
    from perception.enrolment.editing import edit_gallery

    with edit_gallery(gallery_path, plugins) as gallery:
        gallery.rename(name, new_name)
    click.echo(f"Renamed {name} to {new_name}.")
