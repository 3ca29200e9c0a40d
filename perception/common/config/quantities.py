"""Units of measure in configuration files: conversion to base units, and back for error messages."""

import math
import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from decimal import Context, Decimal

QUANTITY_PATTERN = re.compile(r"\s*([-+]?(?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d+)?)\s*(\S*)\s*")
"""Matches a number (group 1) and an optional unit (group 2)."""

_MESSAGE_PRECISION = Context(prec=6)


@dataclass(frozen=True)
class Unit:
    """A unit's symbol, and the factor that converts it to the base unit."""

    symbol: str = ""
    factor: float = 1

    def format_value(self, value: float, *, direction: int = 0) -> str:
        """Format `value`, which is in the base unit, in this unit.

        A `direction` of 1 rounds up and -1 down, so that a printed inclusive bound is itself accepted.
        """
        if self.factor == 1 and value % 1 == 0 and abs(value) < 1e15:
            return f"{value:.0f} {self.symbol}".rstrip()
        number = _MESSAGE_PRECISION.create_decimal(value / self.factor)
        if direction * (float(number) * self.factor - value) < 0:
            number = _MESSAGE_PRECISION.next_toward(number, Decimal(direction * math.inf))
        return f"{float(number):.12g} {self.symbol}".rstrip()


@dataclass(frozen=True, eq=False)
class Quantity:
    """A physical quantity. `factors` maps the symbol of each accepted unit to its size in the base unit."""

    description: str
    factors: Mapping[str, float]

    def __call__(self, value: object) -> float:
        """Convert a number, or a string with an optional unit, to the base unit."""
        if isinstance(value, int | float) and not isinstance(value, bool):
            return value
        match = QUANTITY_PATTERN.fullmatch(value) if isinstance(value, str) else None
        if match is None or (unit := self.find_unit(match[2]) if match[2] else Unit()) is None:
            units = f" (units: {', '.join(self.factors)})" if self.factors else ""
            raise ValueError(f"expected {self.description}{units}")
        return float(match[1]) * unit.factor

    def find_unit(self, symbol: str) -> Unit | None:
        """Return the unit with `symbol`, in any case, or None."""
        units = {name.casefold(): Unit(name, factor) for name, factor in self.factors.items()}
        return units.get(symbol.casefold())

    @property
    def base_unit(self) -> Unit:
        return Unit(next((symbol for symbol, factor in self.factors.items() if factor == 1), ""))


_DEGREE_RAD = math.pi / 180

NUMBER = Quantity("a number", {})
FRACTION = Quantity("a fraction from 0 to 1", {"%": 0.01})
TIME = Quantity("a time", {"s": 1, "ms": 1e-3, "us": 1e-6, "µs": 1e-6, "min": 60, "h": 3600})
LENGTH = Quantity("a length", {"m": 1, "cm": 1e-2, "mm": 1e-3})
ANGLE = Quantity("an angle", {"rad": 1, "deg": _DEGREE_RAD, "°": _DEGREE_RAD})
RATE = Quantity("a rate", {"Hz": 1, "kHz": 1e3})
SPEED = Quantity("a speed", {"m/s": 1, "km/h": 1 / 3.6})
TURN_RATE = Quantity("a turn rate", {"rad/s": 1, "deg/s": _DEGREE_RAD})
VOLTAGE = Quantity("a voltage", {"V": 1, "mV": 1e-3})
CURRENT = Quantity("a current", {"A": 1, "mA": 1e-3, "uA": 1e-6, "µA": 1e-6, "nA": 1e-9})
LEVEL = Quantity("a level", {"dB": 1})
ILLUMINANCE = Quantity("an illuminance", {"lx": 1, "lux": 1})

_QUANTITIES = (FRACTION, TIME, LENGTH, ANGLE, RATE, SPEED, TURN_RATE, VOLTAGE, CURRENT, LEVEL, ILLUMINANCE)
_DEGREE_SYMBOLS = {"rad": "deg", "rad/s": "deg/s"}
_ROUNDING_DIRECTIONS = {"minimum": 1, "maximum": -1}


def iterate_typed_units(data: object) -> Iterator[Unit]:
    """Yield the units that are written in an unvalidated value, list or mapping."""
    if isinstance(data, dict | list):
        for item in data.values() if isinstance(data, dict) else data:
            yield from iterate_typed_units(item)
    elif isinstance(data, str) and (match := QUANTITY_PATTERN.fullmatch(data)):
        yield from filter(None, (quantity.find_unit(match[2]) for quantity in _QUANTITIES))


class QuantityError(ValueError):
    """A validator's error, whose values are reported in the unit that the user typed.

    `template` has a field for each of `values`, which are in the base unit, whose symbol is `unit`. The
    fields `minimum` and `maximum` are inclusive bounds.
    """

    def __init__(self, template: str, unit: str = "", **values: float) -> None:
        self.template, self.base_unit, self.values = template, Unit(unit), values
        super().__init__(self.format_message(None))

    def format_message(self, typed_unit: Unit | None) -> str:
        """Return the message in `typed_unit`, or in the base unit if none was typed."""
        unit = typed_unit or self.base_unit
        fields = {
            name: unit.format_value(value, direction=_ROUNDING_DIRECTIONS.get(name, 0))
            for name, value in self.values.items()
        }
        if {"minimum", "maximum"} <= fields.keys():  # as in "between 0 and 5 s"
            fields["minimum"] = fields["minimum"].partition(" ")[0]
        return self.template.format_map(fields)

    @property
    def hint(self) -> str:
        """The suffix of the message if no unit was typed: a bare angle is often meant in degrees."""
        symbol = _DEGREE_SYMBOLS.get(self.base_unit.symbol)
        return f"; for degrees, write '30 {symbol}'" if symbol else ""
