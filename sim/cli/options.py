"""The options of every command that runs trials."""

import functools
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypedDict

import click

from perception.cli.common import PATH, set_option

output_directory_option = click.option(
    "--out", "output_directory", type=PATH, help="Output directory. By default one under reports/."
)


class StudyOptions(TypedDict):
    """The keyword arguments that the functions of `sim.api` share."""

    overrides: tuple[str, ...]
    settings: Path | None
    seed: int | None
    trials: int | None
    jobs: int | None
    scheduler: str | None
    use_cache: bool
    progress: bool


def add_study_options(command: Callable[..., None]) -> Callable[..., None]:
    """Add the shared options to a command, which receives them as one argument, `options`."""

    @set_option
    @click.option("--settings", type=PATH, help="Settings file from `tune` or `profile` to apply.")
    @click.option("--seed", type=int, help="Seed of the encounters.")
    @click.option("--trials", type=int, help="Encounters per subject.")
    @click.option("--jobs", type=click.IntRange(1, 256), help="Number of processes. By default one per core.")
    @click.option("--scheduler", metavar="ADDRESS", help="Run on the Dask cluster at this address.")
    @click.option(
        "--no-cache", is_flag=True, help="Sense every episode again. Enrolled galleries are reused."
    )
    @functools.wraps(command)
    def wrapper(**arguments: Any) -> None:
        options = StudyOptions(
            overrides=arguments.pop("assignments"),
            settings=arguments.pop("settings"),
            seed=arguments.pop("seed"),
            trials=arguments.pop("trials"),
            jobs=arguments.pop("jobs"),
            scheduler=arguments.pop("scheduler"),
            use_cache=not arguments.pop("no_cache"),
            progress=True,
        )
        command(options=options, **arguments)

    return wrapper


def get_default_directory(scenario: str, suffix: str = "") -> Path:
    return Path("reports") / (Path(scenario).name.removesuffix(".yaml") + suffix)
