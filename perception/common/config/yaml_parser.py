"""Parsing of YAML into plain data, with the source location of each value."""

import re
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from ruamel.yaml import YAML
from ruamel.yaml.error import YAMLError
from ruamel.yaml.nodes import MappingNode, Node, ScalarNode, SequenceNode

from perception.common.errors import InputError

MAX_BYTES = 100_000
MAX_DEPTH = 32
MAX_VALUES = 20_000  # after alias expansion

type KeyPath = tuple[str | int, ...]
"""The mapping keys and list indices from the root of a document to a value."""

_TAG_PREFIX = "tag:yaml.org,2002:"
_INTEGER_PATTERN = re.compile(r"[-+]?\d{1,30}")
_MISPLACED_SPACE_PATTERN = re.compile(r"^[ -]*\xa0|^[^#:]*:\xa0")
_MISPLACED_SPACE_MESSAGE = "indentation and `key: value` need plain spaces, got a no-break space (U+00A0)"


@dataclass(frozen=True)
class SourceLocation:
    """The source of a value.

    `label` is `file:line` or a command-line option. Relative paths resolve against `base_directory`.
    `raw_text` is a scalar's text before type conversion.
    """

    label: str
    base_directory: Path
    raw_text: str | None = None


@dataclass
class _NodeConverter:
    """Converts a YAML node graph to plain data, recording locations and enforcing the size limits."""

    source: str
    base_directory: Path
    report_lines: bool
    locations: dict[KeyPath, SourceLocation] = field(default_factory=dict)
    value_count: int = 0

    def format_location(self, node: Node) -> str:
        return f"{self.source}:{node.start_mark.line + 1}" if self.report_lines else self.source

    def count_value(self, node: Node, depth: int) -> None:
        self.value_count += 1
        if self.value_count > MAX_VALUES or depth > MAX_DEPTH:
            raise InputError(
                f"{self.format_location(node)}: the document exceeds the limit of {MAX_VALUES:,} values "
                f"or {MAX_DEPTH} nesting levels after alias expansion"
            )

    def convert_node(self, node: Node, key: KeyPath, location_node: Node) -> Any:
        self.count_value(node, len(key))
        raw_text = node.value if isinstance(node, ScalarNode) else None
        self.locations[key] = SourceLocation(
            self.format_location(location_node), self.base_directory, raw_text
        )
        if isinstance(node, ScalarNode):
            return _convert_scalar(node)
        if isinstance(node, MappingNode):
            return {
                name: self.convert_node(value_node, (*key, name), key_node)
                for name, (key_node, value_node) in self.collect_entries(node, len(key)).items()
            }
        return [self.convert_node(item, (*key, index), item) for index, item in enumerate(node.value)]

    def collect_entries(self, node: MappingNode, depth: int) -> dict[str, tuple[Node, Node]]:
        """Return the key node and value node of each name, including those that `<<` merges in."""
        entries: dict[str, tuple[Node, Node]] = {}
        for key_node, value_node in node.value:
            label, name = self.format_location(key_node), key_node.value
            if not isinstance(key_node, ScalarNode):
                raise InputError(f"{label}: a key must be a scalar")
            if _MISPLACED_SPACE_PATTERN.search(name):
                raise InputError(f"{label}: {_MISPLACED_SPACE_MESSAGE}")
            if name in entries:
                first_label = self.format_location(entries[name][0])
                raise InputError(f"{label}: duplicate key '{name}', first defined at {first_label}")
            entries[name] = key_node, value_node
        if "<<" not in entries or entries["<<"][0].tag != _TAG_PREFIX + "merge":
            return entries
        return self.collect_merged_entries(*entries.pop("<<"), depth + 1) | entries

    def collect_merged_entries(
        self, key_node: Node, value_node: Node, depth: int
    ) -> dict[str, tuple[Node, Node]]:
        """Return the entries of a merge key's mapping or list. Earlier mappings take precedence."""
        entries: dict[str, tuple[Node, Node]] = {}
        for base_node in value_node.value if isinstance(value_node, SequenceNode) else [value_node]:
            if not isinstance(base_node, MappingNode):
                raise InputError(
                    f"{self.format_location(key_node)}: the value of `<<` must be a mapping or a list of "
                    "mappings, as in `<<: *name`"
                )
            # Overridden entries count too, or nested merges could take unbounded time.
            self.count_value(key_node, depth)
            for name, entry in self.collect_entries(base_node, depth).items():
                self.count_value(key_node, depth)
                entries.setdefault(name, entry)
        return entries


def _convert_scalar(node: ScalarNode) -> Any:
    tag, text = str(node.tag).removeprefix(_TAG_PREFIX), node.value
    if tag == "null":
        return None
    if tag == "bool":
        return text.lower() == "true"
    if tag == "int" and _INTEGER_PATTERN.fullmatch(text):
        return int(text)
    if tag == "float" and re.fullmatch(r"[-+.\deE]*\d\.?", text):
        return float(text)
    return text


def parse_yaml(
    text: str | bytes,
    *,
    source: str,
    base_directory: Path,
    key_prefix: KeyPath = (),
    report_lines: bool = True,
) -> tuple[Any, dict[KeyPath, SourceLocation]]:
    """Return the data in `text`, and the location of each value by its key path after `key_prefix`."""
    yaml = YAML(typ="safe", pure=True)
    yaml.max_depth = MAX_DEPTH
    yaml.composer.warn_double_anchors = False  # valid YAML: an alias refers to the latest definition
    try:
        root = yaml.compose(text)
    except YAMLError as error:
        mark = getattr(error, "problem_mark", None)
        line_suffix = f":{mark.line + 1}" if mark and report_lines else ""
        problem = getattr(error, "problem", None) or str(error).splitlines()[0]
        if "'\\t'" in problem:
            problem = "indentation must use spaces, got a tab"
        elif mark and any(map(_MISPLACED_SPACE_PATTERN.search, mark.buffer.splitlines()[: mark.line + 1])):
            problem = _MISPLACED_SPACE_MESSAGE
        elif "depth" in problem:
            problem = f"the nesting depth exceeds the limit of {MAX_DEPTH}"
        raise InputError(f"{source}{line_suffix}: invalid YAML: {problem}") from None
    converter = _NodeConverter(source, base_directory, report_lines)
    data = None if root is None else converter.convert_node(root, key_prefix, root)
    return data, converter.locations


def parse_file(path: Path) -> tuple[dict[str, Any], dict[KeyPath, SourceLocation]]:
    """Parse a YAML file whose root is a mapping. See `parse_yaml`."""
    try:
        with path.open("rb") as file:
            content = file.read(MAX_BYTES + 1)
    except OSError as error:
        raise InputError(f"cannot read {path}: {error.strerror}") from None
    if len(content) > MAX_BYTES:
        raise InputError(f"{path} exceeds the limit of {MAX_BYTES:,} bytes")
    data, locations = parse_yaml(content, source=str(path), base_directory=path.resolve().parent)
    if not isinstance(data, dict):
        raise InputError(f"{path}:1: expected a mapping (`key: value` lines)")
    return data, locations
