"""Readers of skeleton tables and their depth frames."""

import re
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from perception.clock import to_ticks
from perception.common.anatomy import CoordinateSystem, infer_coordinate_system, is_centred_on_hips
from perception.common.arrays import Floats
from perception.common.errors import InputError
from perception.common.joint_sets import JOINT_SETS, convert_joints
from perception.files.camera_info import find_camera_info
from perception.files.depth import read_depth
from perception.files.joint_columns import (
    JointColumns,
    find_joint_columns,
    has_joint_columns,
    remove_unit_suffix,
)
from perception.files.tables import TableChunk, open_table
from perception.files.timestamps import TimeParser, find_time_column
from perception.observations import Observation, Skeleton

DEPTH_FILE_PATTERN = re.compile(r"depth_(\d+)\.png", re.IGNORECASE)

_DEFAULT_FRAME_RATE_HZ = 30
_FLOOR_COLUMNS = ("floory", "floorz")
_MAX_COORDINATE_M = 100  # some trackers mark a lost joint with a large sentinel value
_MAX_COORDINATE = 1e9  # in any unit; larger values could overflow
_MISSING_TIMES = {"", "nan", "na", "n/a", "#n/a", "null", "none", "inf"}
_METRES_IN_KINECT_AXES = CoordinateSystem(1.0, np.eye(3))


def read_body(path: Path) -> Iterator[Observation]:
    """Yield a table's skeletons. In a table named `skeleton.*`, `depth_N.png` follows row N, from 0."""
    has_depth = path.name.casefold().startswith("skeleton.") and path.exists()
    siblings = path.parent.iterdir() if has_depth else ()
    depth_paths = {
        int(match[1]): file for file in siblings if (match := DEPTH_FILE_PATTERN.fullmatch(file.name))
    }
    camera_info = find_camera_info(path.parent) if depth_paths else None
    for row_index, (skeleton, system) in enumerate(_read_rows(path)):
        yield skeleton
        if row_index in depth_paths:
            # Columns increase with the table's x. With z up, they increase to the right, as in any camera.
            yield read_depth(depth_paths.pop(row_index), skeleton, camera_info, mirror=system.axes[0, 0] < 1)
    if depth_paths:
        row_index = min(depth_paths)
        raise InputError(f"{depth_paths[row_index]} refers to row {row_index}, which is not in {path.name}")


def read_skeletons(path: Path) -> Iterator[Skeleton]:
    """Yield a skeleton per row, in metres and the Kinect's axes, with non-decreasing ticks that start at 0.

    A joint that has no columns, or whose cells are empty, non-finite or all equal, is lost and becomes NaN.
    """
    return (skeleton for skeleton, _ in _read_rows(path))


def _read_rows(path: Path) -> Iterator[tuple[Skeleton, CoordinateSystem]]:
    table = open_table(path, is_header=has_joint_columns, expected="joint columns such as HipCenter_x")
    joint_columns, time_column = find_joint_columns(table), find_time_column(table.columns)
    floor_columns = [column for column in table.columns if remove_unit_suffix(column) in _FLOOR_COLUMNS]
    chunks = table.read_chunks(
        [*joint_columns.column_indices, *map(table.get_column_index, floor_columns[:1])],
        [table.get_column_index(time_column)] if time_column else [],
        keep_string_rows=True,
    )
    time_parser = TimeParser(time_column) if time_column else None
    inferred_system, start_s, elapsed_s, row_count = None, None, 0.0, 0
    for chunk in chunks:
        if time_parser:
            numbers, times_s = _parse_times(path, chunk, time_parser)
        else:
            numbers = chunk.numbers
            times_s = (row_count + np.arange(len(numbers))) / _DEFAULT_FRAME_RATE_HZ
        if not len(numbers):
            continue
        values = np.where(abs(numbers) < _MAX_COORDINATE, numbers, np.nan)
        joints = _select_joints(values, joint_columns)
        inferred_system = inferred_system or _infer_coordinate_system(path, joints, joint_columns.joint_set)
        system = inferred_system or _METRES_IN_KINECT_AXES
        joints_m = system.transform_joints(joints)
        joints_m[(abs(joints_m) > _MAX_COORDINATE_M).any(axis=2)] = np.nan
        # The floor's coordinate is along the table's vertical axis, whichever the column is named after.
        floor_ys = values[:, -1] if floor_columns else np.full(len(joints), np.nan)
        floor_ys_m = floor_ys * system.axes[1].sum() * system.unit_m
        row_count += len(joints)
        for time_s, frame_m, floor_y_m in zip(times_s.tolist(), joints_m, floor_ys_m.tolist(), strict=True):
            if not np.isnan(time_s):
                start_s = time_s if start_s is None else start_s
                elapsed_s = max(elapsed_s, time_s - start_s)
            yield (
                Skeleton(frame_m, None if np.isnan(floor_y_m) else floor_y_m, tick=to_ticks(elapsed_s)),
                system,
            )
    if not row_count:
        raise InputError(f"{path} has no rows after its header")


def _select_joints(values: Floats, columns: JointColumns) -> Floats:
    """Return the (rows, 20, 3) joints in the table's own unit and axes."""
    joints = np.full((len(values), len(JOINT_SETS[columns.joint_set].names), 3), np.nan)
    joints[:, columns.joint_indices] = values[:, : len(columns.column_indices)].reshape(len(values), -1, 3)
    return convert_joints(joints, columns.joint_set)


def _infer_coordinate_system(path: Path, joints: Floats, joint_set: str) -> CoordinateSystem | None:
    try:
        system = infer_coordinate_system(joints)
    except InputError as error:
        raise InputError(f"{path}: {error}") from None
    if system and joint_set == "mediapipe" and is_centred_on_hips(system.transform_joints(joints)):
        raise InputError(
            f"{path}: these are MediaPipe's world landmarks, centred on the hips, whose scale is estimated "
            "from one image and cannot measure a person; export positions measured by a depth sensor"
        )
    return system


def _parse_times(path: Path, chunk: TableChunk, parser: TimeParser) -> tuple[Floats, Floats]:
    """Return the numbers and times of the rows that have either, which leaves out comments."""
    cells = chunk.strings[:, 0]
    times_s = parser.parse_cells(cells)
    has_numbers, has_time = ~np.isnan(chunk.numbers).all(axis=1), ~np.isnan(times_s)
    for index in np.flatnonzero(has_numbers & ~has_time):
        if cells[index].casefold() not in _MISSING_TIMES:
            raise InputError(
                f"{path}:{chunk.line_numbers[index]}: the time '{cells[index][:40]}' must be a number, a "
                "clock time or an ISO 8601 date, in the same form as in the other rows"
            )
    return chunk.numbers[has_numbers | has_time], times_s[has_numbers | has_time]
