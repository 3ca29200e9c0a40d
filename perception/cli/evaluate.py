"""The `evaluate` command."""

from pathlib import Path
from typing import Any

import click

from perception.cli.common import PATH, json_option, print_summary
from perception.cli.options import SettingsOptions, add_settings_options, gallery_option, plugin_option


@click.command()
@click.argument("probe_dir", type=PATH)
@gallery_option
@click.option("--out", "output_path", type=PATH, help="Write the report and its tables into this directory.")
@add_settings_options
@plugin_option
@json_option
def evaluate(
    probe_dir: Path, gallery_path: Path, output_path: Path | None, as_json: bool, **option_values: Any
) -> None:
    """Measure recognition on PROBE_DIR, one directory per person. People not enrolled count as strangers."""
    from perception.evaluation.probe_set import collect_results, identify_probes
    from perception.metrics.summary import summarise
    from perception.report.output_directory import OutputDirectory
    from perception.report.run import REPORT_FILES, write_report

    gallery, settings = SettingsOptions(**option_values).open_gallery(gallery_path)
    directory = OutputDirectory(output_path, REPORT_FILES) if output_path else None
    probes, title = identify_probes(gallery, probe_dir, settings), str(probe_dir)
    if enrolled_probes := [probe for probe in probes if probe.is_enrolled]:
        message = f"{len(enrolled_probes)} probes, such as {enrolled_probes[0].path}, were used for enrolment"
        if any(probe.name in gallery.names and not probe.is_enrolled for probe in probes):
            probes = [probe for probe in probes if not probe.is_enrolled]
            click.echo(f"warning: {message}, and are left out", err=True)
        else:
            title += " (enrolled files: not a measure of accuracy)"
            click.echo(f"warning: {message}, so these figures are no measure of accuracy", err=True)
    results = collect_results(gallery, probe_dir, probes)
    summary = write_report(results, directory, title=title) if directory else summarise(results)
    print_summary(summary, as_json, output_path)
