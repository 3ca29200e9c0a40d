"""Tracks as CSV and RTTM."""

from collections.abc import Iterable, Iterator, Sequence
from pathlib import PurePath

from perception.report.tables import format_csv
from perception.report.tracking.intervals import compute_total_duration, find_face_intervals
from perception.report.tracking.result import (
    TrackingResult,
    build_event_fields,
    build_track_fields,
    iterate_box_chunks,
)
from perception.scene.results import TrackEvent, TrackRecord

_IDENTITY_COLUMNS = ("person", "outcome", "confidence")


def iterate_tracks_csv(records: Iterable[TrackRecord]) -> Iterator[str]:
    yield format_csv([["track", *_IDENTITY_COLUMNS, "start_s", "end_s", "face_s", "speech_s"]])
    for record in records:
        durations_s = map(compute_total_duration, (find_face_intervals(record), record.speech))
        yield format_csv(
            [[*build_track_fields(record).values(), *(round(time_s, 4) for time_s in durations_s)]]
        )


def iterate_boxes_csv(records: Iterable[TrackRecord]) -> Iterator[str]:
    yield format_csv([["track", "time_s", "x", "y", "width", "height"]])
    for record in records:
        for rows in iterate_box_chunks(record):
            yield format_csv([record.id, *row] for row in rows)


def iterate_events_csv(events: Iterable[TrackEvent]) -> Iterator[str]:
    yield format_csv([["time_s", "event", "track", *_IDENTITY_COLUMNS]])
    for event in events:
        yield format_csv([build_event_fields(event).values()])


def iterate_rttm(result: TrackingResult) -> Iterator[str]:
    """Yield a SPEAKER line for each interval of speech, in order of onset."""
    _, is_url, host = result.source_name.partition("://")
    file_id = _format_rttm_field(host if is_url else PurePath(result.source_name).stem) or "source"
    labels = _assign_speaker_labels(result.records)
    turns = sorted((*interval, labels[record.id]) for record in result.records for interval in record.speech)
    for start_s, end_s, label in turns:
        yield f"SPEAKER {file_id} 1 {start_s:.3f} {end_s - start_s:.3f} <NA> <NA> {label} <NA> <NA>\n"


def _assign_speaker_labels(records: Sequence[TrackRecord]) -> dict[int, str]:
    """Return each track's label. Two tracks share a label only if they have the same person."""
    label_by_speaker: dict[str | int, str] = {}
    used_labels = set()
    for record in records:
        speaker = record.identity.person or record.id
        if speaker not in label_by_speaker:
            label = _format_rttm_field(record.identity.person or f"track {record.id}")
            while label in used_labels:
                label += f"_{record.id}"
            label_by_speaker[speaker] = label
            used_labels.add(label)
    return {record.id: label_by_speaker[record.identity.person or record.id] for record in records}


def _format_rttm_field(text: str) -> str:
    # Whitespace separates fields, and readers that use a CSV parser take a double quote for a delimiter.
    return "_".join(text.replace('"', "'").split())
