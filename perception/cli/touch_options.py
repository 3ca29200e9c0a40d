"""Options shared by the touch commands."""

import math
import re
from collections.abc import Callable
from typing import Any

import click

from perception.cli.common import PATH
from perception.touch.networks.settings import NETWORK_METHODS, OPTIMISERS, NetworkSettings


class _FiniteFloatRange(click.FloatRange):
    """A bounded `click.FloatRange` that also rejects NaN."""

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> Any:
        number = super().convert(value, param, ctx)
        return self.fail(f"{value} is not a number.", param, ctx) if math.isnan(number) else number


def _parse_maps(context: click.Context, parameter: click.Parameter, text: str) -> tuple[int, ...]:
    match = re.fullmatch(r"[-,]".join([r"(\d{1,3})"] * 4), text)
    map_counts = tuple(map(int, match.groups())) if match else ()
    if not map_counts or not all(1 <= count <= 512 for count in map_counts):
        raise click.BadParameter(f"expected four integers from 1 to 512, such as 16-32-64-128, got '{text}'")
    return map_counts


def _create_network_option(name: str, value_type: Any, help_text: str) -> Callable[[Any], Any]:
    default = getattr(NetworkSettings, name.replace("-", "_"))
    return click.option(f"--{name}", type=value_type, default=default, show_default=True, help=help_text)


model_option = click.option("--model", "model_path", required=True, type=PATH, help="The model file.")
rate_option = click.option(
    "--rate",
    "rate_hz",
    type=_FiniteFloatRange(1, 10_000),
    help="Frame rate in Hz. Default: 54, or 135 for CoST.",
)
duration_option = click.option(
    "--watched",
    "observed_duration_s",
    type=_FiniteFloatRange(0.01, 1e6),
    metavar="SECONDS",
    help="Use only the first SECONDS of each capture.",
)
output_option = click.option(
    "--out", "output_path", type=PATH, help="Output directory for summary.json and the confusion figure."
)
epochs_option = click.option(
    "--epochs", type=click.IntRange(1, 100_000), help="Network epochs. Default: the paper's 500 or 600."
)
seed_option = click.option(
    "--seed", type=click.IntRange(0, 2**63 - 1), default=0, help="Random seed; affects only networks."
)


def add_training_options[Command: Callable[..., Any]](command: Command) -> Command:
    """Add `--epochs` and one option per field of `NetworkSettings`."""
    options = [
        click.option(
            "--method",
            default="adaptive",
            type=str.lower,
            metavar="NAME",
            help=f"adaptive (the default), paper, or a network: {', '.join(NETWORK_METHODS)}.",
        ),
        epochs_option,
        seed_option,
        _create_network_option("batch-size", click.IntRange(1, 1024), "Network mini-batch size."),
        _create_network_option("optimiser", click.Choice(OPTIMISERS), "Network optimiser."),
        _create_network_option("learning-rate", _FiniteFloatRange(1e-8, 1), "Network learning rate."),
        click.option(
            "--maps",
            default="-".join(map(str, NetworkSettings.maps)),
            show_default=True,
            callback=_parse_maps,
            help="cnn3d: feature maps per convolutional layer.",
        ),
        _create_network_option("dense-layers", click.IntRange(0, 8), "cnn3d: number of dense layers."),
        _create_network_option("dense-units", click.IntRange(1, 4096), "cnn3d: units per dense layer."),
        _create_network_option("dropout", _FiniteFloatRange(0, 0.95), "cnn3d: dropout per dense layer."),
    ]
    for option in reversed(options):
        command = option(command)
    return command
