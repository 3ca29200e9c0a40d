"""The HTML timeline, with a row and a thumbnail for each track."""

import math
from base64 import b64encode
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import PurePath

from perception.clock import to_seconds
from perception.report.formatting import Headline
from perception.report.page import Section, Table, render_page, render_template
from perception.report.tracking.annotations import OUTCOME_COLOURS, SPEECH_COLOUR
from perception.report.tracking.intervals import Interval, find_face_intervals, merge_intervals
from perception.report.tracking.result import TrackingResult, describe_identity
from perception.report.tracking.terminal import format_total_duration
from perception.scene.results import Identity, TrackEvent, TrackRecord

_RESOLUTION = 1 / 1000  # of the time axis; shorter gaps are closed, which bounds the size of a row
_AXIS_STEPS_S = (1, 2, 5, 10, 15, 30, 60, 120, 300, 600, 900, 1800, 3600)
_MAX_AXIS_STEP_COUNT = 7
_MAX_DECISION_ROWS = 100


@dataclass(frozen=True)
class _Bar:
    """An interval of a row. `lane` is "face" or "speech"."""

    lane: str
    start_s: float
    end_s: float
    colour: str
    title: str


@dataclass(frozen=True)
class _Row:
    record: TrackRecord
    thumbnail: str
    detail: str
    bars: Sequence[_Bar]


def render_timeline(result: TrackingResult, events: Sequence[TrackEvent], video_name: str | None) -> str:
    """Render the page. `video_name` is the relative URL of the annotated video, if there is one."""
    duration_s = max(result.processed_s, *(record.end_s for record in result.records), 0.1)
    decisions = [event for event in events if event.kind in ("identified", "revised")]
    decisions_by_track = defaultdict(list)
    for event in decisions:
        decisions_by_track[event.track].append(event)
    timeline = render_template(
        "perception.report",
        "timeline.html",
        rows=[_build_row(record, decisions_by_track[record.id], duration_s) for record in result.records],
        duration_s=duration_s,
        axis_labels=_build_axis_labels(duration_s),
        legend=OUTCOME_COLOURS | {"speech": SPEECH_COLOUR},
        video_name=video_name,
    )
    warnings = " ".join(f"Warning: {warning}." for warning in result.warnings)
    intro = "The upper bar of a track is its face in view, coloured by its answer at that time."
    sections = [
        Section("Summary", headlines=_build_headlines(result), finding=warnings),
        Section("Timeline", intro if result.records else "Nobody was seen or heard.", markup=timeline),
        Section("Details", cards=[_build_people_table(result.records), _build_decision_table(decisions)]),
    ]
    description = "Who is who, and when. This page holds faces and names, which are biometric data."
    return render_page(PurePath(result.source_name).name or result.source_name, description, sections)


def _format_time(time_s: float, decimals: int = 1) -> str:
    """Format a time as m:ss.s, or as h:mm:ss.s from one hour."""
    minutes, seconds = divmod(round(time_s, decimals), 60)
    hours, minutes = divmod(int(minutes), 60)
    prefix = f"{hours}:{minutes:02}" if hours else str(minutes)
    return f"{prefix}:{seconds:0{3 + decimals if decimals else 2}.{decimals}f}"


def _build_axis_labels(duration_s: float) -> list[tuple[int, str]]:
    min_step_s = duration_s / _MAX_AXIS_STEP_COUNT
    step_s = next((step for step in _AXIS_STEPS_S if step >= min_step_s), 3600 * math.ceil(min_step_s / 3600))
    # A label extends to the right of its time, so the last tenth of the axis has none.
    return [(time_s, _format_time(time_s, 0)) for time_s in range(0, math.ceil(0.9 * duration_s), step_s)]


def _build_headlines(result: TrackingResult) -> list[Headline]:
    outcomes = [record.identity.outcome for record in result.records]
    names = {record.identity.person for record in result.records} - {None}
    speed = result.processed_s / max(result.processing_s, 1e-3)
    return [
        Headline(
            "People identified",
            str(len(names)),
            f"in {outcomes.count('identified')} of {len(outcomes)} tracks",
        ),
        Headline("Unknown tracks", str(outcomes.count("unknown")), "not in the gallery"),
        Headline("Undecided tracks", str(outcomes.count("undecided")), "too little evidence"),
        Headline("Duration", _format_time(result.processed_s, 0), f"processed at {speed:.1f} × real time"),
    ]


def _build_row(record: TrackRecord, decisions: Sequence[TrackEvent], duration_s: float) -> _Row:
    def create_bar(lane: str, interval: Interval, colour: str, label: str) -> _Bar:
        return _Bar(lane, *interval, colour, f"{label}, {' to '.join(map(_format_time, interval))}")

    max_gap_s = _RESOLUTION * duration_s
    face_intervals = merge_intervals(find_face_intervals(record), max_gap_s)
    bars = [
        create_bar("face", interval, OUTCOME_COLOURS[identity.outcome], describe_identity(identity))
        for interval, identity in _split_by_identity(face_intervals, decisions)
    ]
    bars += [
        create_bar("speech", interval, SPEECH_COLOUR, "speech")
        for interval in merge_intervals(record.speech, max_gap_s)
    ]
    details = [f"track {record.id}"]
    if record.identity.outcome != "undecided":
        details.append(f"confidence\u00a0{record.identity.confidence:.3f}")
    other_names = {event.identity.person for event in decisions} - {record.identity.person}
    details += [f"withdrawn: {name}" for name in sorted(filter(None, other_names))]
    return _Row(record, b64encode(record.thumbnail or b"").decode(), ", ".join(details), bars)


def _split_by_identity(
    intervals: Sequence[Interval], decisions: Sequence[TrackEvent]
) -> Iterator[tuple[Interval, Identity]]:
    """Cut `intervals` at each decision, and yield every part with the identity that held during it."""
    bounds_s = [-math.inf, *(to_seconds(event.tick) for event in decisions), math.inf]
    for index, identity in enumerate([Identity(), *(event.identity for event in decisions)]):
        for start_s, end_s in intervals:
            if start_s < bounds_s[index + 1] and end_s >= bounds_s[index]:
                yield (max(start_s, bounds_s[index]), min(end_s, bounds_s[index + 1])), identity


def _build_people_table(records: Sequence[TrackRecord]) -> Table:
    records_by_name = defaultdict(list)
    for record in records:
        if record.identity.person:
            records_by_name[record.identity.person].append(record)
    rows = [
        (
            name,
            str(len(tracks)),
            format_total_duration([interval for track in tracks for interval in find_face_intervals(track)]),
            format_total_duration([interval for track in tracks for interval in track.speech]),
        )
        for name, tracks in records_by_name.items()
    ]
    caption = "" if rows else "Nobody was identified."
    return Table("People", ("Person", "Tracks", "Face in view", "Speech"), rows, caption)


def _build_decision_table(decisions: Sequence[TrackEvent]) -> Table:
    rows = [
        (
            describe_identity(event.identity),
            str(event.track),
            _format_time(to_seconds(event.tick)),
            "first" if event.kind == "identified" else "revised",
        )
        for event in decisions[:_MAX_DECISION_ROWS]
    ]
    caption = "" if rows else "No decision was made."
    if len(decisions) > len(rows):
        caption = f"The first {len(rows)} of {len(decisions):,}. events.csv has them all."
    return Table("Decisions", ("Answer", "Track", "Time", "Decision"), rows, caption)
