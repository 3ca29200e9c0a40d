"""The `profile` command."""

from dataclasses import replace
from pathlib import Path
from typing import Any

import click

from perception.cli.common import PATH
from perception.cli.options import SettingsOptions, add_method_options

_FILE_COMMENT = "Seconds that perception takes."


@click.command(short_help="Write this computer's cost model.")
@click.argument("people_dir", type=PATH, required=False)
@click.option(
    "--out",
    "output_path",
    type=PATH,
    default=Path("costs.yaml"),
    show_default=True,
    help="The file to write.",
)
@add_method_options
def profile(people_dir: Path | None, output_path: Path, **option_values: Any) -> None:
    """Time the pathways on this computer, and write a cost model for scenarios to extend.

    Without PEOPLE_DIR it uses the bundled synthetic recordings; without options it times both presets.
    """
    from perception.evaluation.profiling import measure_costs
    from perception.settings import check_replaceable, save_settings

    check_replaceable(output_path, _FILE_COMMENT)
    options = SettingsOptions(**option_values)
    presets = [options.preset] if any(option_values.values()) else ["paper", "adaptive"]
    costs = measure_costs(
        [replace(options, preset=preset).build_settings() for preset in presets], people_dir
    )
    save_settings(output_path, {"perception": {"costs": costs.model_dump()}}, _FILE_COMMENT)
    for name, duration_s in (costs.pathways | costs.features).items():
        click.echo(f"{name:24} {duration_s * 1e3:7.2f} ms")
    click.echo(f"Wrote {output_path}. Use it with `extends: [your_scenario.yaml, {output_path}]`.")
