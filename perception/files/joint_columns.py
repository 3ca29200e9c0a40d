"""Recognition of a joint set from the column names of a skeleton table."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

from perception.common.errors import InputError
from perception.common.joint_sets import JOINT_SETS
from perception.files.tables import Table

_UNIT_SUFFIX_PATTERN = re.compile(r"(?<=[xyz\d])(m|cm|mm|dm|in|ft|px|met(re|er)s|inches|feet)$")
# What SDKs and exporters put around a joint's name, as in K4ABT_JOINT_NECK or Head.Position.X.
_DECORATION_PATTERN = re.compile(
    r"^(k4abt|nuiskeleton|pose|world|joint(type)?|landmark|keypoint|position|lm|kp|j(?=\d))+|pos(ition)?$"
)
_SPELLINGS = {"centre": "center", "naval": "navel"}
_JOINT_KEYS = {name.casefold() for joint_set in JOINT_SETS.values() for name in joint_set.names}


@dataclass(frozen=True)
class JointColumns:
    """A table's joint set, the indices in it of the joints present, and their x, y and z column indices."""

    joint_set: str
    joint_indices: tuple[int, ...]
    column_indices: tuple[int, ...]


def has_joint_columns(columns: Sequence[str]) -> bool:
    """Return whether normalised column names include at least three joint coordinates."""
    return len({_parse_column(column) for column in columns} - {None}) >= 3


def remove_unit_suffix(column: str) -> str:
    """Remove a unit suffix: `floorymm` becomes `floory`."""
    return _UNIT_SUFFIX_PATTERN.sub("", column)


def find_joint_columns(table: Table) -> JointColumns:
    """Select the joint set that has most of the table's joints, or as many joints as it has numbered."""
    location = f"{table.path}:{table.header_line}"
    indices_by_joint: dict[str, dict[str, int]] = {}
    for index, column in enumerate(table.columns):
        if coordinate := _parse_column(column):
            joint, axis = coordinate
            if indices_by_joint.setdefault(joint, {}).setdefault(axis, index) != index:
                raise InputError(f"{location}: the header has more than one column '{joint}{axis}'")
    if _JOINT_KEYS.isdisjoint(indices_by_joint):
        keys = sorted(indices_by_joint, key=int)
        set_by_size = {len(joint_set.names): name for name, joint_set in JOINT_SETS.items()}
        if len(keys) not in set_by_size or int(keys[-1]) - int(keys[0]) != len(keys) - 1:
            sizes = ", ".join(f"{size} for {name}" for size, name in set_by_size.items())
            raise InputError(
                f"{location}: numbered joints must be a whole joint set ({sizes}), got {len(keys)}"
            )
        set_name = set_by_size[len(keys)]
    else:
        keys_by_set = {name: [joint.casefold() for joint in JOINT_SETS[name].names] for name in JOINT_SETS}
        # Of the sets that have equally many of the joints, the smallest lacks the fewest.
        set_name = max(
            keys_by_set,
            key=lambda name: (len(indices_by_joint.keys() & keys_by_set[name]), -len(keys_by_set[name])),
        )
        keys = keys_by_set[set_name]
    present = {index: key for index, key in enumerate(keys) if key in indices_by_joint}
    if not any("z" in indices_by_joint[key] for key in present.values()):
        raise InputError(
            f"{location}: the joints have no z columns, and 2-D keypoints cannot measure a person"
        )
    missing = [key + axis for key in present.values() for axis in "xyz" if axis not in indices_by_joint[key]]
    if missing:
        raise InputError(f"{location}: the header has no column '{missing[0]}'")
    column_indices = tuple(indices_by_joint[key][axis] for key in present.values() for axis in "xyz")
    return JointColumns(set_name, tuple(present), column_indices)


def _parse_column(column: str) -> tuple[str, str] | None:
    """Return (joint key or number, axis) of a normalised name: `leftkneexmm` gives (`kneeleft`, `x`)."""
    column = remove_unit_suffix(column)
    for name, axis in ((column[:-1], column[-1:]), (column[1:], column[:1])):
        joint = re.sub(r"^(left|right)(\w+)$", r"\2\1", _DECORATION_PATTERN.sub("", name))
        for spelling, standard in _SPELLINGS.items():
            joint = joint.replace(spelling, standard)
        if axis in ("x", "y", "z") and (joint in _JOINT_KEYS or re.fullmatch(r"[0-9]{1,2}", joint)):
            return joint, axis
    return None
