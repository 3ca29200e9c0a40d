"""The `enroll` command."""

import sys
from pathlib import Path
from typing import Any

import click

from perception.cli.common import EXIT_BAD_INPUT, PATH, print_error
from perception.cli.options import SettingsOptions, add_method_options, gallery_option, plugin_option
from perception.common.errors import InputError


@click.command()
@click.argument("people_dir", type=PATH)
@click.option("--name", help="PEOPLE_DIR is one recording, of the person with this name.")
@click.option("--track", type=click.IntRange(1), help="With --name: the track of a video or bag to enrol.")
@gallery_option
@add_method_options
@plugin_option
def enroll(
    people_dir: Path, name: str | None, track: int | None, gallery_path: Path, **option_values: Any
) -> None:
    """Add the people in PEOPLE_DIR, one directory each, to a gallery.

    With --name, PEOPLE_DIR is a single file, encounter directory, video or bag. `track` lists the tracks.
    """
    from perception.enrolment.directory import enrol_directory, enrol_recording
    from perception.settings import describe_changes

    if track and name is None:
        raise InputError("--track needs --name, the name of the person in that track")
    options = SettingsOptions(**option_values)
    if gallery_path.exists():
        gallery, settings = options.open_gallery(gallery_path)
        changes = describe_changes(gallery.settings, settings)
    else:
        settings = options.build_settings()
        changes = describe_changes(SettingsOptions(preset=settings.preset).build_settings(), settings)
    plugins = options.get_trusted_plugins()
    if name is None:
        summary = enrol_directory(people_dir, gallery_path, settings, plugins)
    else:
        summary = enrol_recording(people_dir, name, track, gallery_path, settings, plugins)
    for message in summary.skipped:
        click.echo(f"skipped {message}", err=True)
    for message in summary.warnings:
        click.echo(f"warning: {message}", err=True)
    for message in summary.errors:
        print_error(message)
    if not summary.person_count:
        raise InputError(f"nobody in {people_dir} could be enrolled; the gallery is unchanged")
    click.echo(
        f"Enrolled {summary.recording_count} recordings of {summary.person_count} people; "
        f"{gallery_path} holds {summary.gallery_size}."
    )
    for change in changes:
        click.echo(f"Saved in the gallery, for every later command: {change}")
    sys.exit(EXIT_BAD_INPUT if summary.errors else 0)
