"""Conversion of pydantic validation errors to one-line messages."""

from collections.abc import Iterator
from functools import reduce
from operator import getitem
from typing import Any, get_args

from pydantic import BaseModel
from pydantic.fields import FieldInfo
from pydantic_core import ErrorDetails

from perception.common.config.quantities import Quantity, QuantityError, iterate_typed_units
from perception.common.config.yaml_parser import KeyPath
from perception.common.errors import suggest_name

_BOUND_TEMPLATES = {
    "greater_than": ("expected greater than {bound}", "bound"),
    "greater_than_equal": ("expected greater than or equal to {minimum}", "minimum"),
    "less_than": ("expected less than {bound}", "bound"),
    "less_than_equal": ("expected less than or equal to {maximum}", "maximum"),
}
"""The message template, and the name of its field, for each pydantic error type that concerns a bound."""


def resolve_error_key(data: Any, error_location: KeyPath) -> KeyPath:
    """Return the parts of a pydantic error's `loc` that exist in `data`, dropping union member tags."""
    key = []
    for part in error_location:
        is_list_index = isinstance(data, list) and isinstance(part, int) and part < len(data)
        if is_list_index or (isinstance(data, dict) and part in data):
            key.append(part)
            data = data[part]
    return tuple(key)


def _iterate_models(annotation: Any) -> Iterator[type[BaseModel]]:
    if isinstance(annotation, type) and issubclass(annotation, BaseModel):
        yield annotation
    for argument in get_args(annotation):
        yield from _iterate_models(argument)


def _find_fields(key: KeyPath, schema: type[BaseModel]) -> list[FieldInfo]:
    """Return the innermost fields on the path `key`: more than one if it passes through a union."""
    fields = [FieldInfo.from_annotation(schema)]
    for part in map(str, key):
        models = [model for field in fields for model in _iterate_models(field.annotation)]
        # A part that is not a field is a list index or a mapping key, and leaves the fields unchanged.
        fields = [model.model_fields[part] for model in models if part in model.model_fields] or fields
    return fields


def _find_valid_keys(key: KeyPath, schema: type[BaseModel]) -> set[str]:
    """Return the field names that `schema` accepts directly under `key`."""
    models = [model for field in _find_fields(key, schema) for model in _iterate_models(field.annotation)]
    return {field.alias or name for model in models for name, field in model.model_fields.items()}


def _find_base_unit_symbol(key: KeyPath, schema: type[BaseModel]) -> str:
    functions = (
        getattr(item, "func", None) for field in _find_fields(key, schema) for item in field.metadata
    )
    return next((function.base_unit.symbol for function in functions if isinstance(function, Quantity)), "")


def _get_quantity_error(error: ErrorDetails, key: KeyPath, schema: type[BaseModel]) -> QuantityError | None:
    """Return the QuantityError that a validator raised, or that describes a violated bound, or None."""
    context = error.get("ctx", {})
    if error["type"] in _BOUND_TEMPLATES:
        template, field_name = _BOUND_TEMPLATES[error["type"]]
        (bound,) = context.values()
        return QuantityError(template, _find_base_unit_symbol(key, schema), **{field_name: float(bound)})
    return cause if isinstance(cause := context.get("error"), QuantityError) else None


def _suggest_key(name: str, parent_key: KeyPath, schema: type[BaseModel]) -> str:
    """Suggest the only child section that has a field `name`, or else the most similar valid key."""
    valid_keys = _find_valid_keys(parent_key, schema)
    nested_keys = [
        f"{section}.{name}"
        for section in valid_keys
        if name in _find_valid_keys((*parent_key, section), schema) - valid_keys
    ]
    return f"did you mean '{nested_keys[0]}'?" if len(nested_keys) == 1 else suggest_name(name, valid_keys)


def format_validation_error(error: ErrorDetails, key: KeyPath, schema: type[BaseModel], data: Any) -> str:
    """Describe `error`, which concerns the value at `key` in the unvalidated `data`."""
    dotted_key = ".".join(map(str, key))
    if error["type"] == "extra_forbidden":
        return f"unknown key '{dotted_key}'; {_suggest_key(str(error['loc'][-1]).lower(), key[:-1], schema)}"
    prefix = f"{dotted_key}: " if key else ""
    if error["type"] == "missing":
        part = error["loc"][-1]
        return prefix + (f"'{part}' is missing" if isinstance(part, str) else "the list is too short")
    message = error["msg"].removeprefix("Value error, ").replace("Input should be", "expected")
    if error["type"] in ("model_type", "dict_type"):
        message = "expected a mapping (`key: value` lines)"
    value, hint = error["input"], ""
    if quantity_error := _get_quantity_error(error, key, schema):
        value = reduce(getitem, key, data)  # as typed, since the error's input may already be converted
        typed_unit = next(iterate_typed_units(value), None)
        message, hint = quantity_error.format_message(typed_unit), "" if typed_unit else quantity_error.hint
    if not isinstance(value, dict | list | BaseModel):
        received = "null" if value is None else f"{value!r:.60}"
        message += "" if received in message and not quantity_error else f", got {received}"
    return prefix + message + hint
