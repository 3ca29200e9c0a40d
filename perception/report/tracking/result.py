"""The result of tracking one source, and its JSON form."""

import json
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass

from perception.clock import to_seconds
from perception.scene.results import Identity, TrackEvent, TrackRecord

_ROWS_PER_CHUNK = 1000
_TIME_DECIMALS, _PIXEL_DECIMALS, _CONFIDENCE_DECIMALS = 4, 1, 6


@dataclass(frozen=True)
class TrackingResult:
    """Every track of a source.

    Attributes
    ----------
    source_name : str
    duration_s : float
        The source's duration or, if it states none, `processed_s`.
    processed_s : float
        The time of the last message that was processed.
    processing_s : float
        The wall time from opening the source to the end of the last track.
    records : sequence of TrackRecord
    warnings : sequence of str
    dropped_frame_count : int
        The frames of a live source that were skipped to keep up with it.
    """

    source_name: str
    duration_s: float
    processed_s: float
    processing_s: float
    records: Sequence[TrackRecord]
    warnings: Sequence[str] = ()
    dropped_frame_count: int = 0


def describe_identity(identity: Identity) -> str:
    """Return the person's name, "unknown" or "undecided"."""
    return identity.person or identity.outcome


def build_identity_fields(identity: Identity) -> dict[str, object]:
    return {
        "person": identity.person,
        "outcome": identity.outcome,
        "confidence": round(identity.confidence, _CONFIDENCE_DECIMALS),
    }


def build_track_fields(record: TrackRecord) -> dict[str, object]:
    """Build the scalar fields of a track."""
    return {
        "id": record.id,
        **build_identity_fields(record.identity),
        "start_s": round(record.start_s, _TIME_DECIMALS),
        "end_s": round(record.end_s, _TIME_DECIMALS),
    }


def build_event_fields(event: TrackEvent) -> dict[str, object]:
    return {
        "time_s": to_seconds(event.tick),
        "event": event.kind,
        "track": event.track,
        **build_identity_fields(event.identity),
    }


def iterate_box_chunks(record: TrackRecord) -> Iterator[list[list[float]]]:
    """Yield the rounded rows of `record.boxes` in chunks, since a list takes five times an array's memory."""
    boxes = record.boxes
    for start in range(0, len(boxes), _ROWS_PER_CHUNK):
        rows = boxes[start : start + _ROWS_PER_CHUNK].round(_TIME_DECIMALS)
        rows[:, 1:] = rows[:, 1:].round(_PIXEL_DECIMALS)
        yield rows.tolist()


def iterate_json(result: TrackingResult) -> Iterator[str]:
    """Yield the pieces of one ASCII JSON document."""
    header = {
        "source": result.source_name,
        "duration_s": round(result.duration_s, _TIME_DECIMALS),
        "processed_s": round(result.processed_s, _TIME_DECIMALS),
        "processing_s": round(result.processing_s, _TIME_DECIMALS),
        "dropped_frames": result.dropped_frame_count,
        "warnings": list(result.warnings),
    }
    yield f'{{\n  {_format_members(header)},\n  "tracks": ['
    for index, record in enumerate(result.records):
        speech = [[round(time_s, _TIME_DECIMALS) for time_s in interval] for interval in record.speech]
        yield f"{',' if index else ''}\n    {{\n      "
        yield f'{_format_members(build_track_fields(record))},\n      "speech": ['
        yield f'{_format_members(speech)}],\n      "boxes": ['
        yield from _join_chunks(map(_format_members, iterate_box_chunks(record)))
        yield "]\n    }"
    yield "\n  ]\n}\n"


def _format_members(container: dict[str, object] | list[list[float]]) -> str:
    """Format an object or an array as JSON, without its brackets."""
    return json.dumps(container, allow_nan=False)[1:-1]


def _join_chunks(chunks: Iterable[str]) -> Iterator[str]:
    return (f", {chunk}" if index else chunk for index, chunk in enumerate(chunks))
