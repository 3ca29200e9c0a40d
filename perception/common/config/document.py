"""Unvalidated configuration data: `extends`, overrides, and validation errors with source locations."""

import io
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from pydantic import BaseModel, ValidationError
from pydantic_core import ErrorDetails
from ruamel.yaml import YAML

from perception.common.config.error_messages import format_validation_error, resolve_error_key
from perception.common.config.yaml_parser import KeyPath, SourceLocation, parse_file, parse_yaml
from perception.common.errors import InputError

MAX_FILES = 32
_DISTRIBUTION_KEYS = {"uniform", "normal", "choice"}


def merge_values(base: Any, override: Any) -> Any:
    """Merge mappings recursively, where None deletes a key. Distributions and other values are replaced."""
    if (
        not isinstance(base, dict)
        or not isinstance(override, dict)
        or _DISTRIBUTION_KEYS & {*base, *override}
    ):
        return override
    merged = dict(base)
    for key, value in override.items():
        if value is None and key in base:
            del merged[key]
        else:
            merged[key] = merge_values(base.get(key), value)
    return merged


def dump_yaml(data: object, *, block_style: bool = False) -> str:
    """Serialise `data` in insertion order. Leaf collections use flow style unless `block_style` is set."""
    yaml = YAML(typ="safe", pure=True)
    yaml.representer.sort_base_mapping_type_on_output = False
    yaml.representer.ignore_aliases = lambda _: True
    yaml.width = 110
    yaml.default_flow_style = False if block_style else None
    buffer = io.StringIO()
    yaml.dump(data, buffer)
    return buffer.getvalue()


def _merge_at_key(data: Any, key: KeyPath, value: Any) -> Any:
    """Return a copy of `data` with `value` merged in at `key`."""
    head, tail = key[0], key[1:]
    if isinstance(data, list):
        if not str(head).isdecimal() or int(head) >= len(data):
            raise InputError(f"'{head}' is not a valid index for a list of length {len(data)}")
        items, index = list(data), int(head)
        items[index] = _merge_at_key(data[index], tail, value) if tail else merge_values(data[index], value)
        return items
    mapping = data if isinstance(data, dict) else {}
    if tail:
        return {**mapping, head: _merge_at_key(mapping.get(head), tail, value)}
    return {head: value} if head in _DISTRIBUTION_KEYS else merge_values(mapping, {head: value})


def iterate_paths(data: Any, key: KeyPath = ()) -> Iterator[tuple[KeyPath, Path]]:
    """Yield the key and value of every `Path` in nested mappings, such as the result of `model_dump()`."""
    if isinstance(data, Path):
        yield key, data
    elif isinstance(data, dict):
        for name, value in data.items():
            yield from iterate_paths(value, (*key, name))


def _coerce_input(error: ErrorDetails, key: KeyPath, location: SourceLocation) -> object | None:
    """Return a replacement for a rejected value whose meaning is unambiguous, or None."""
    error_type, value = error["type"], error["input"]
    if value is None and error_type in ("model_type", "dict_type") and key:
        return {}  # an empty section
    if isinstance(value, int | float) and error_type in ("string_type", "path_type") and location.raw_text:
        return location.raw_text  # a name such as 007, which YAML parses as a number
    if error_type == "literal_error" and isinstance(value, str) and value != value.lower():
        return value.lower()
    return None


@dataclass(frozen=True, eq=False)
class ConfigDocument:
    """Immutable configuration data, with the source location of each value by key path."""

    data: dict[str, Any]
    locations: Mapping[KeyPath, SourceLocation]

    @classmethod
    def read(
        cls, path: Path, resolve_base: Callable[[str, Path], Path] = lambda name, directory: directory / name
    ) -> ConfigDocument:
        """Read `path`, merged over the files that it extends. `resolve_base(name, directory)` finds those."""
        visited_paths: list[Path] = []

        def read_recursively(path: Path, include_stack: tuple[Path, ...]) -> ConfigDocument:
            data, locations = parse_file(path)
            visited_paths.append(path)
            include_stack = (*include_stack, path.resolve())
            base_names = data.pop("extends", None) or []
            merged = cls({}, {})
            for name in base_names if isinstance(base_names, list) else [base_names]:
                try:
                    base_path = resolve_base(str(name), path.parent)
                    if not base_path.is_file():
                        raise InputError(f"{base_path}: no such file")
                    if base_path.resolve() in include_stack:
                        raise InputError(f"circular reference to {base_path}")
                    if len(visited_paths) >= MAX_FILES:
                        raise InputError(f"the file count exceeds the limit of {MAX_FILES}")
                except InputError as error:
                    raise InputError(f"{locations['extends',].label}: extends: {error}") from None
                merged = merged.merge_overrides(read_recursively(base_path, include_stack))
            return merged.merge_overrides(cls(data, locations))

        return read_recursively(path, ())

    def merge_overrides(self, other: ConfigDocument) -> ConfigDocument:
        """Return the merged document, in which `other` takes precedence."""
        return ConfigDocument(merge_values(self.data, other.data), {**self.locations, **other.locations})

    def with_value(self, dotted_key: str, value: object, *, source: str) -> ConfigDocument:
        """Override a key such as `perception.binder.threshold`. Errors cite `source` as its location."""
        parts = tuple(part.strip() for part in dotted_key.split("."))
        try:
            data = _merge_at_key(self.data, parts, value)
        except InputError as error:
            raise InputError(f"{source}: {error}") from None
        key: KeyPath = tuple(int(part) if part.isdecimal() else part for part in parts)
        location = SourceLocation(source, Path.cwd())
        ancestors = {key[:length]: location for length in range(1, len(key))}
        unaffected = {path: previous for path, previous in self.locations.items() if path[: len(key)] != key}
        return ConfigDocument(data, ancestors | unaffected | {key: location})

    def with_assignment(self, assignment: str) -> ConfigDocument:
        """Apply a `KEY=VALUE` override, where the value is YAML."""
        dotted_key, separator, text = assignment.partition("=")
        source = f"--set {assignment}"
        if not separator or not dotted_key.strip():
            raise InputError(f"{source}: expected KEY=VALUE")
        key = tuple(dotted_key.strip().split("."))
        value, locations = parse_yaml(
            text, source=source, base_directory=Path.cwd(), key_prefix=key, report_lines=False
        )
        document = self.with_value(dotted_key, value, source=source)
        return ConfigDocument(document.data, {**document.locations, **locations})

    def get_location(self, key: KeyPath) -> SourceLocation:
        """Return the location of `key`, or else of its nearest ancestor that has one."""
        for length in range(len(key), -1, -1):
            if key[:length] in self.locations:
                return self.locations[key[:length]]
        return SourceLocation("settings", Path.cwd())

    def validate[Schema: BaseModel](self, schema: type[Schema]) -> Schema:
        """Return the validated model, with absolute paths. Raise InputError for the first invalid value."""
        try:
            model = schema.model_validate(self.data)
        except ValidationError as validation_error:
            # Report unknown keys first: a misspelt key also causes a "missing" error.
            error = min(validation_error.errors(), key=lambda details: details["type"] != "extra_forbidden")
            key = resolve_error_key(self.data, error["loc"])
            location = self.get_location(key)
            if (value := _coerce_input(error, key, location)) is not None:
                return ConfigDocument(_merge_at_key(self.data, key, value), self.locations).validate(schema)
            message = format_validation_error(error, key, schema, self.data)
            raise InputError(f"{location.label}: {message}") from None
        data = self.data
        for key, path in iterate_paths(model.model_dump()):
            location = self.get_location(key)
            absolute_path = (location.base_directory / path.expanduser()).resolve()
            if not absolute_path.exists():
                dotted_key = ".".join(map(str, key))
                raise InputError(f"{location.label}: {dotted_key}: {absolute_path} does not exist")
            data = _merge_at_key(data, key, str(absolute_path))
        return model if data is self.data else schema.model_validate(data)
