"""Named entries of a scenario, and helpers for cross-field validation."""

from collections.abc import Iterable
from typing import Annotated, NoReturn, TypeVar

from pydantic import AfterValidator, Field, ValidationError

from perception.common.errors import suggest_name

type Location = tuple[str | int, ...]

_Entry = TypeVar("_Entry")


def _sort_by_name[T](entries: dict[str, T]) -> dict[str, T]:
    return dict(sorted(entries.items()))


Name = Annotated[str, Field(min_length=1, max_length=60)]
# Sorted, so that results do not depend on the order of entries in the file.
Named = Annotated[dict[Name, _Entry], Field(max_length=200), AfterValidator(_sort_by_name)]


def raise_validation_error(location: Location, value: object, message: str) -> NoReturn:
    """Raise a validation error for `value` at `location`, relative to the section being validated."""
    raise ValidationError.from_exception_data(
        "Scenario",
        [{"type": "value_error", "loc": location, "input": value, "ctx": {"error": ValueError(message)}}],
    )


def check_reference(location: Location, name: str, defined_names: Iterable[str], kind: str) -> None:
    """Raise a validation error at `location` unless `name` is in `defined_names`."""
    names = list(defined_names)
    if name not in names:
        hint = suggest_name(name, names) if names else f"no {kind} has a name"
        raise_validation_error(location, name, f"unknown {kind} '{name}'; {hint}")
