"""The `forget` command."""

from pathlib import Path

import click

from perception.cli.options import gallery_option, plugin_option


@click.command(short_help="Remove people from a gallery.")
@click.argument("names", metavar="NAME...", nargs=-1, required=True)
@gallery_option
@plugin_option
def forget(names: tuple[str, ...], gallery_path: Path, plugins: tuple[str, ...]) -> None:
    """Remove people from a gallery, from its models and from the twin's cache."""
    from perception.enrolment.editing import forget_people

    gallery_size = forget_people(names, gallery_path, plugins)
    click.echo(f"Forgot {', '.join(names)}; {gallery_path} holds {gallery_size}.")
