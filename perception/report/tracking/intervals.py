"""The intervals of time in which a track was seen or heard."""

from collections.abc import Iterable

import numpy as np

from perception.scene.results import TrackRecord

type Interval = tuple[float, float]

MAX_BOX_GAP_S = 0.5
"""A face counts as in view between two boxes that are at most this far apart."""


def find_face_intervals(record: TrackRecord) -> list[Interval]:
    times_s = record.boxes[:, 0]
    runs = np.split(times_s, np.flatnonzero(np.diff(times_s) > MAX_BOX_GAP_S) + 1)
    return [(float(run[0]), float(run[-1])) for run in runs if len(run)]


def merge_intervals(intervals: Iterable[Interval], max_gap_s: float = 0.0) -> list[Interval]:
    """Return the sorted union of `intervals`, in which gaps of at most `max_gap_s` are closed."""
    merged: list[Interval] = []
    for start_s, end_s in sorted(intervals):
        if merged and start_s - merged[-1][1] <= max_gap_s:
            merged[-1] = (merged[-1][0], max(merged[-1][1], end_s))
        else:
            merged.append((start_s, end_s))
    return merged


def compute_total_duration(intervals: Iterable[Interval]) -> float:
    """Return the duration in seconds of the union of `intervals`."""
    return sum((end_s - start_s for start_s, end_s in merge_intervals(intervals)), 0.0)
