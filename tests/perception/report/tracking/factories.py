"""Factories of tracks and results."""

from array import array

import numpy as np

from perception.report.tracking.result import TrackingResult
from perception.scene.results import Identity, TrackRecord

UNKNOWN = Identity("unknown", confidence=0.97)


def create_identity(name):
    return Identity("identified", name, "p1", 0.99)


def create_record(track_id, identity=UNKNOWN, *, face_intervals=(), speech=(), box=(10, 20, 30, 40)):
    """Create a track that has `box` 10 times a second during `face_intervals`."""
    times_s = [
        time_s for start_s, end_s in face_intervals for time_s in np.arange(start_s, end_s + 0.01, 0.1)
    ]
    bounds_s = np.ravel([*face_intervals, *speech]).tolist()
    box_values = array("d", [value for time_s in times_s for value in (time_s, *box)])
    return TrackRecord(track_id, min(bounds_s), max(bounds_s), identity, list(speech), box_values=box_values)


def create_result(records, *, source_name="clip.mp4", duration_s=10.0, warnings=()):
    return TrackingResult(source_name, duration_s, duration_s, 2.5, records, warnings)
