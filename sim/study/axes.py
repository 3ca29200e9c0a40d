"""The axes of a sweep or a search: the values of each varied key, and the points that they span."""

import itertools
import math
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from perception.common.config.document import ConfigDocument
from perception.common.config.quantities import QUANTITY_PATTERN
from perception.common.config.yaml_parser import parse_yaml
from perception.common.errors import InputError
from sim.scenario.schema import Scenario

MAX_POINTS = 10_000
_BOUND_PATTERN = r"\s*([-+]?[\d.]+(?:[eE][-+]?\d+)?\s*[^\s:,]*)\s*"
_RANGE_PATTERN = re.compile(rf"{_BOUND_PATTERN}:{_BOUND_PATTERN}(?::\s*(\S+)\s*)?")

type Point = Mapping[str, Any]


@dataclass(frozen=True)
class Range:
    """A numeric interval over which to vary a scenario key.

    Parameters
    ----------
    low, high : float or str
        Inclusive bounds, in SI or with a unit, such as ``"500 ms"``.
    count : int, optional
        Number of evenly spaced values, from 1 to 10,000. A grid requires it; sampling ignores it.
    """

    low: float | str
    high: float | str
    count: int | None = None


@dataclass(frozen=True)
class Axis:
    """A key with either a list of `choices`, or `bounds` in SI and an optional `count` of grid values.

    `unit` is the name and SI size of the unit in which the values were given, if they share one.
    """

    key: str
    choices: tuple[Any, ...] = ()
    bounds: tuple[float, float] | None = None
    count: int = 0
    unit: tuple[str, float] | None = None

    def interpolate(self, fraction: float) -> Any:
        """Return the value at a `fraction` of the axis, rounded if the key takes integers."""
        if self.bounds is None:
            return self.choices[min(int(fraction * len(self.choices)), len(self.choices) - 1)]
        low, high = self.bounds
        value = low + (high - low) * fraction
        return round(value) if isinstance(low, int) else float(f"{value:.12g}")

    def list_values(self) -> Sequence[Any]:
        """Return the distinct grid values."""
        if self.bounds is None:
            return self.choices
        fractions = (index / max(self.count - 1, 1) for index in range(self.count))
        return list(dict.fromkeys(map(self.interpolate, fractions)))


def build_scenario(document: ConfigDocument, point: Point, *, source: str | None = None) -> Scenario:
    """Validate `document` with the point's values. `source` labels those values in error messages."""
    for key, value in point.items():
        document = document.with_value(key, value, source=source or f"vary {key}")
    return document.validate(Scenario)


def create_axis(key: str, values: Sequence[Any] | Range, document: ConfigDocument, *, source: str) -> Axis:
    """Validate each value against the scenario, and convert it to SI."""
    raw_values = [values.low, values.high] if isinstance(values, Range) else values
    if not 1 <= len(raw_values) <= MAX_POINTS:
        raise InputError(f"{source}: expected 1 to {MAX_POINTS:,} values, got {len(raw_values):,}")
    si_values = [get_value(build_scenario(document, {key: raw}, source=source), key) for raw in raw_values]
    unit = _find_common_unit(raw_values, si_values)
    if not isinstance(values, Range):
        # A section stays as it was given, so that it merges into the scenario instead of replacing it.
        choices = [
            raw if isinstance(raw, dict) else si for raw, si in zip(raw_values, si_values, strict=True)
        ]
        distinct = tuple(choice for index, choice in enumerate(choices) if choice not in choices[:index])
        return Axis(key, choices=distinct, unit=unit)
    if not all(type(bound) in (int, float) for bound in si_values):
        raise InputError(f"{source}: {key} is not numeric, so list its values instead of giving a range")
    if values.count is not None and not (type(values.count) is int and 1 <= values.count <= MAX_POINTS):
        raise _create_count_error(source, values.count)
    return Axis(key, bounds=(si_values[0], si_values[1]), count=values.count or 0, unit=unit)


def parse_axis(text: str, document: ConfigDocument) -> Axis:
    """Parse `KEY=A,B,C`, `KEY=LOW:HIGH:COUNT` or `KEY=LOW:HIGH`."""
    key, _, values_text = (part.strip() for part in text.partition("="))
    source = f"--vary {text}"
    if not key or not values_text:
        raise InputError(f"{source}: expected KEY=A,B,C or KEY=LOW:HIGH:COUNT")
    match = _RANGE_PATTERN.fullmatch(values_text)
    list_text = f"[{match[1]}, {match[2]}]" if match else f"[{values_text}]"
    values, _ = parse_yaml(list_text, source=source, base_directory=Path.cwd(), report_lines=False)
    if match:
        count_text = match[3]
        if count_text is not None and not (count_text.isdecimal() and len(count_text) <= 9):
            raise _create_count_error(source, count_text)
        values = Range(values[0], values[1], None if count_text is None else int(count_text))
    return create_axis(key, values, document, source=source)


def build_grid(axes: Sequence[Axis]) -> list[Point]:
    for axis in axes:
        if axis.bounds and not axis.count:
            raise InputError(
                f"the range of {axis.key} has no count: give LOW:HIGH:COUNT, or a number of points to sample"
            )
    keys, values = [axis.key for axis in axes], [axis.list_values() for axis in axes]
    if (point_count := math.prod(map(len, values))) > MAX_POINTS:
        raise InputError(
            f"a grid of {point_count:,} points is over the limit of {MAX_POINTS:,}; "
            "use --sample N (samples=N in Python)"
        )
    return [dict(zip(keys, combination, strict=True)) for combination in itertools.product(*values)]


def sample_points(axes: Sequence[Axis], count: int, seed: int) -> list[Point]:
    """Draw a space-filling sample of scrambled Halton points."""
    from scipy.stats import qmc

    return [
        {axis.key: axis.interpolate(fraction) for axis, fraction in zip(axes, fractions, strict=True)}
        for fractions in qmc.Halton(len(axes), rng=seed).random(count).tolist()
    ]


def _create_count_error(source: str, count: object) -> InputError:
    return InputError(
        f"{source}: COUNT must be an integer from 1 to the limit of {MAX_POINTS:,}, got {count}"
    )


def get_value(scenario: Scenario, key: str) -> Any:
    """Return the validated value of a dotted key, in SI."""
    value: Any = scenario.model_dump(mode="json")
    for part in key.split("."):
        value = value[int(part)] if isinstance(value, list) else (value or {}).get(part)
    return value


def _find_common_unit(raw_values: Sequence[Any], si_values: Sequence[Any]) -> tuple[str, float] | None:
    if not all(isinstance(si, float) for si in si_values):
        return None
    unit_sizes = {
        quantity[2]: si / float(quantity[1])
        for raw, si in zip(raw_values, si_values, strict=True)
        if si and isinstance(raw, str) and (quantity := QUANTITY_PATTERN.fullmatch(raw))
    }
    return unit_sizes.popitem() if len(unit_sizes) == 1 else None
