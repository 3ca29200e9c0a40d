"""Reader of touch captures from CSV: the two HAART layouts, the CoST layout, and similar custom files."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from perception.common.arrays import Array
from perception.common.errors import InputError
from perception.common.names import compute_name_key
from perception.files.tables import Table, TableChunk, open_table
from perception.observations import Pressure

HAART_RATE_HZ, HAART_FRAMES, COST_RATE_HZ = 54.0, 432, 135.0
COST_GESTURES = (
    "grab", "hit", "massage", "pat", "pinch", "poke", "press",
    "rub", "scratch", "slap", "squeeze", "stroke", "tap", "tickle",
)  # fmt: skip
CELL_COUNT = 64
FULL_SCALE = 1023
MAX_FRAMES = 2_000_000
"""The maximum length of a capture: ten hours at 54 Hz."""

_SUBJECT_COLUMNS = ("participantno", "participantid", "participant", "subject")
_LABEL_COLUMNS = (*_SUBJECT_COLUMNS, "gesture", "substrate", "cover", "variant", "capture")
_COUNTER_COLUMNS = ("frame", "sequence")
_CELL_COLUMN_PATTERN = re.compile(r"(?:cell|ch|channel)?(\d+)")


@dataclass(frozen=True, eq=False)
class Capture:
    """One recorded touch.

    `counts` is (frames, 8, 8) int16 sensor readings. `gesture` and `subject` are empty if the file has no
    such label. `source` is `file:line` of the first frame.
    """

    counts: Array
    rate_hz: float
    gesture: str = ""
    subject: str = ""
    source: str = ""

    @property
    def duration_s(self) -> float:
        return len(self.counts) / self.rate_hz

    def to_observation(self, observed_duration_s: float | None = None) -> Pressure:
        """Return the first `observed_duration_s` (at least one frame), or by default the whole capture."""
        stop = None if observed_duration_s is None else max(1, round(observed_duration_s * self.rate_hz))
        return Pressure(self.counts[:stop].astype(np.float32), self.rate_hz)


@dataclass(frozen=True, eq=False)
class _Run:
    """Consecutive rows with equal labels and no counter reset."""

    labels: Sequence[str]
    line: int
    counts: Array
    continues_counter: bool
    """Whether the first row's frame counter is above the previous row's."""


def read_captures(path: Path, *, rate_hz: float | None = None, labelled: bool = False) -> Iterator[Capture]:
    """Yield the captures of a CSV file, or of every CSV file in a directory.

    `rate_hz` defaults to the rate of the detected layout. If `labelled`, every capture must have a gesture.
    """
    files = [path]
    if path.is_dir():
        visible_files = (file for file in path.iterdir() if not file.name.startswith("."))
        files = sorted(file for file in visible_files if file.name.lower().endswith((".csv", ".csv.gz")))
    subjects_by_key: dict[str, str] = {}
    for file in files:
        for capture in _read_file(file, rate_hz):
            if labelled and not capture.gesture:
                raise InputError(
                    f"{capture.source}: the capture has no gesture label; "
                    "use `touch classify` for unlabelled captures"
                )
            # Two spellings of a subject would put one person on both sides of a cross-validation split.
            subject = subjects_by_key.setdefault(compute_name_key(capture.subject), capture.subject)
            yield replace(capture, subject=subject)
    if not subjects_by_key:
        raise InputError(f"{path}: contains no touch captures")


def _read_file(path: Path, rate_hz: float | None) -> Iterator[Capture]:
    table = open_table(path, is_header=_is_header, expected="64 pressure cells, such as cell1 to cell64")
    label_columns = [column for column in _LABEL_COLUMNS if column in table.columns]
    is_cost, is_haart = {"variant", "frame"} <= set(table.columns), "substrate" in table.columns
    rate_hz = rate_hz or (COST_RATE_HZ if is_cost else HAART_RATE_HZ)
    previous_run = None
    for run in _read_runs(table, label_columns):
        if isolated_row := _find_isolated_row(previous_run, run, is_haart=is_haart):
            raise InputError(
                f"{path}:{isolated_row.line}: the labels {list(map(str, isolated_row.labels))} differ from "
                "those of the adjacent rows; check them for a typo"
            )
        previous_run, counts = run, run.counts
        labels = dict(zip(label_columns, run.labels, strict=True))
        gesture = labels.get("gesture", "").casefold()
        if is_cost and gesture.removesuffix(".0") in map(str, range(1, len(COST_GESTURES) + 1)):
            gesture = COST_GESTURES[int(float(gesture)) - 1]
        subject = next((labels[column] for column in _SUBJECT_COLUMNS if column in labels), "")
        # HAART has no capture delimiter: a capture is 432 rows, and the next may have the same labels.
        frame_count = HAART_FRAMES if is_haart and len(counts) % HAART_FRAMES == 0 else len(counts)
        for start in range(0, len(counts), frame_count):
            source = f"{path}:{run.line + start}"
            yield Capture(counts[start : start + frame_count], rate_hz, gesture, subject, source)


def _find_isolated_row(previous_run: _Run | None, run: _Run, *, is_haart: bool) -> _Run | None:
    """Return the run of one row, if any, that the layout or the frame counter shows is part of a capture."""
    if is_haart:
        return run if len(run.counts) == 1 else None
    if previous_run is None or not run.continues_counter:
        return None
    shorter_run, longer_run = sorted([previous_run, run], key=lambda candidate: len(candidate.counts))
    return shorter_run if len(shorter_run.counts) == 1 < len(longer_run.counts) else None


def _is_header(columns: Sequence[str]) -> bool:
    if {"substrate", "cover"} <= set(columns) or len(_find_numbered_cells(columns)) >= CELL_COUNT:
        return True
    return len(columns) >= CELL_COUNT and any(column in _LABEL_COLUMNS for column in columns)


def _find_numbered_cells(columns: Sequence[str]) -> dict[int, int]:
    """Return the column index of each cell number."""
    matches = map(_CELL_COLUMN_PATTERN.fullmatch, columns)
    return {int(match[1]): index for index, match in enumerate(matches) if match}


def _find_cell_indices(table: Table) -> list[int]:
    """Return the cells' column indices: by cell number if numbered, and otherwise in file order."""
    indices_by_number = _find_numbered_cells(table.columns)
    if sorted(indices_by_number) in (list(range(CELL_COUNT)), list(range(1, CELL_COUNT + 1))):
        return [indices_by_number[number] for number in sorted(indices_by_number)]
    metadata_columns = (*_LABEL_COLUMNS, *_COUNTER_COLUMNS)
    metadata_indices = [index for index, name in enumerate(table.columns) if name in metadata_columns]
    named_indices = [
        index for index, name in enumerate(table.columns) if name and name not in metadata_columns
    ]
    if len(named_indices) == CELL_COUNT and len(indices_by_number) in (0, CELL_COUNT):
        return named_indices
    if not named_indices and table.max_cell_count > max(metadata_indices) + CELL_COUNT:
        return [max(metadata_indices) + 1 + cell for cell in range(CELL_COUNT)]
    raise InputError(
        f"{table.path}:{table.header_line}: expected {CELL_COUNT} pressure cells, such as cell1 to cell64, "
        f"got {len(indices_by_number) or len(named_indices)}"
    )


def _read_runs(table: Table, label_columns: Sequence[str]) -> Iterator[_Run]:
    counter_indices = [table.get_column_index(name) for name in _COUNTER_COLUMNS if name in table.columns][:1]
    numeric_indices = _find_cell_indices(table) + counter_indices
    label_indices = [table.get_column_index(name) for name in label_columns]
    run_parts: list[Array] = []
    run_labels, run_line, continues_counter = np.full(len(label_columns), None), 0, False
    last_counter = np.full(len(counter_indices), np.inf)
    for chunk in table.read_chunks(numeric_indices, label_indices):
        counts, counters = _validate_counts(table, chunk), chunk.numbers[:, CELL_COUNT:]
        labels, previous_labels = chunk.strings, np.vstack([run_labels, chunk.strings[:-1]])
        is_start = (labels != previous_labels).any(axis=1)
        is_start[is_start] = (_to_lower(labels[is_start]) != _to_lower(previous_labels[is_start])).any(axis=1)
        previous_counters = np.vstack([last_counter, counters[:-1]])
        is_start |= (counters < previous_counters).any(axis=1)
        is_start[0] |= not run_parts
        continuation, *new_runs = np.split(counts, np.flatnonzero(is_start))
        if run_parts:
            run_parts.append(continuation)
        for row_index, part in zip(np.flatnonzero(is_start), new_runs, strict=True):
            if run_parts:
                yield _Run(list(run_labels), run_line, np.concatenate(run_parts), continues_counter)
            run_parts, run_labels, run_line = [part], labels[row_index], int(chunk.line_numbers[row_index])
            continues_counter = bool((counters[row_index] > previous_counters[row_index]).any())
        last_counter = counters[-1]
        if sum(map(len, run_parts)) > MAX_FRAMES:
            raise InputError(f"{table.path}:{run_line}: a capture must have at most {MAX_FRAMES:,} frames")
    if run_parts:
        yield _Run(list(run_labels), run_line, np.concatenate(run_parts), continues_counter)


def _to_lower(strings: Array) -> Array:
    return np.strings.lower(strings.astype(str))


def _validate_counts(table: Table, chunk: TableChunk) -> Array:
    """Return a chunk's cells as (rows, 8, 8) int16, or raise InputError."""
    cells = chunk.numbers[:, :CELL_COUNT]
    # Non-integers are rejected, because 1.023 is probably 1023 with a thousands separator.
    is_invalid = ~((cells >= 0) & (cells <= FULL_SCALE) & (cells == np.rint(cells)))
    if is_invalid.any():
        row_index, cell_index = np.argwhere(is_invalid)[0]
        value = cells[row_index, cell_index]
        hint = "; remove any thousands separator" if 1 < value <= FULL_SCALE / 1000 else ""
        raise InputError(
            f"{table.path}:{chunk.line_numbers[row_index]}: cell {cell_index + 1} must be an integer from 0 "
            f"to {FULL_SCALE}, got {'an empty cell' if np.isnan(value) else f'{value:g}'}{hint}"
        )
    return cells.astype(np.int16).reshape(-1, 8, 8)
