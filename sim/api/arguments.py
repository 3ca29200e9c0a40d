"""Validation and conversion of the arguments that the API's functions share."""

from __future__ import annotations

import itertools
import numbers
import os
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence, Set
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from perception.common.config.document import ConfigDocument
from perception.common.errors import InputError
from sim.scenario.load import read_scenario
from sim.study.axes import MAX_POINTS, Axis, Range, create_axis, parse_axis

if TYPE_CHECKING:
    from sim.study.study import Study

MAX_JOBS = 256

type PathLike = str | os.PathLike[str]
type Overrides = Mapping[str, object] | Sequence[str]
"""Values by dotted key, or the command line's `KEY=VALUE` strings."""


def check_integer(name: str, value: object, low: int, high: int | None = None) -> int:
    """Return `value` as an int, or raise InputError unless it is an integer within the inclusive bounds."""
    if isinstance(value, numbers.Integral) and not isinstance(value, bool):
        integer = int(value)
        if integer >= low and (high is None or integer <= high):
            return integer
    allowed = f"of at least {low:,}" if high is None else f"from {low:,} to {high:,}"
    raise InputError(f"{name} must be an integer {allowed}, got {value!r}")


def to_path(name: str, value: object) -> Path:
    if not isinstance(value, str | os.PathLike):
        raise InputError(f"{name} must be a str or a Path, got {type(value).__name__}")
    return Path(value)


def to_plain_data(value: object, source: str) -> Any:
    """Convert a Python value to the built-in types that a YAML file would give."""
    if hasattr(value, "tolist"):  # NumPy scalars and arrays, and pandas series
        value = value.tolist()
    if value is None or isinstance(value, bool | int | float | str):
        return value
    if isinstance(value, os.PathLike):
        return os.fspath(value)
    if isinstance(value, Mapping):
        return {str(key): to_plain_data(item, source) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [to_plain_data(item, source) for item in value]
    raise InputError(
        f"{source}: expected None, a bool, number, str, path, list, tuple or dict, got {type(value).__name__}"
    )


def list_statements(name: str, statements: object, example: str) -> list[str]:
    """Return an argument that was given in the command line's syntax as a list of strings."""
    if isinstance(statements, str):
        return [statements]
    if isinstance(statements, Sequence) and all(isinstance(statement, str) for statement in statements):
        return list(statements)
    raise InputError(f"{name} must be a mapping or a list of strings such as '{example}', got {statements!r}")


def read_document(
    scenario: PathLike,
    overrides: Overrides | None,
    settings: PathLike | None,
    seed: int | None,
    trials: int | None,
) -> ConfigDocument:
    """Read a scenario and apply, in this order, `settings`, `overrides`, `seed` and `trials`."""
    settings_path = None if settings is None else to_path("settings", settings)
    document = read_scenario(to_path("scenario", scenario), (), settings_path)
    if isinstance(overrides, Mapping):
        for key, value in overrides.items():
            source = f"overrides[{key!r}]"
            document = document.with_value(str(key), to_plain_data(value, source), source=source)
    elif overrides is not None:
        for assignment in list_statements("overrides", overrides, "deadline=2 s"):
            document = document.with_assignment(assignment)
    for key, value in (("seed", seed), ("trials", trials)):
        if value is not None:
            document = document.with_value(key, to_plain_data(value, key), source=f"{key}={value}")
    return document


def create_axes(vary: Overrides, document: ConfigDocument) -> list[Axis]:
    if isinstance(vary, Mapping):
        axes = [_create_axis(str(key), values, document) for key, values in vary.items()]
    else:
        axes = [parse_axis(text, document) for text in list_statements("vary", vary, "deadline=1,2")]
    for key, count in Counter(axis.key for axis in axes).items():
        if count > 1:
            raise InputError(f"--vary {key} is given twice")
    return axes


def _create_axis(key: str, values: object, document: ConfigDocument) -> Axis:
    source = f"vary[{key!r}]"
    if isinstance(values, str):
        return parse_axis(f"{key}={values}", document)
    if isinstance(values, Range):
        low, high, count = to_plain_data([values.low, values.high, values.count], source)
        return create_axis(key, replace(values, low=low, high=high, count=count), document, source=source)
    if not isinstance(values, Iterable) or isinstance(values, Mapping | Set):
        raise InputError(
            f"{source}: expected a sequence of values or a sim.Range, got {type(values).__name__}"
        )
    choices = list(itertools.islice(values, MAX_POINTS + 1))
    if len(choices) > MAX_POINTS:
        raise InputError(f"{source}: the number of values is over the limit of {MAX_POINTS:,}")
    return create_axis(key, to_plain_data(choices, source), document, source=source)


@contextmanager
def open_study(jobs: int | None, scheduler: str | None, use_cache: bool, progress: bool) -> Iterator[Study]:
    """Open a study. Meanwhile BLAS has one thread, as in the commands, so that metrics round identically."""
    job_count = None if jobs is None else check_integer("jobs", jobs, 1, MAX_JOBS)

    from perception.common.threads import limit_blas_threads
    from sim.report.progress import show_progress
    from sim.study.study import Study

    callback = show_progress if progress else None
    with (
        limit_blas_threads(),
        Study(jobs=job_count, scheduler=scheduler, use_cache=use_cache, progress=callback) as study,
    ):
        yield study
