"""The progress bar and the table of tracks."""

from collections.abc import Iterable, Iterator

from rich import box
from rich.console import Console, Group
from rich.progress import Progress
from rich.table import Column, Table
from rich.text import Text

from perception.clock import to_seconds
from perception.messages import SensorMessage
from perception.report.formatting import MISSING, format_count
from perception.report.tracking.intervals import Interval, compute_total_duration, find_face_intervals
from perception.report.tracking.result import TrackingResult, describe_identity


def show_progress(messages: Iterable[SensorMessage], duration_s: float | None) -> Iterator[SensorMessage]:
    """Yield `messages`, and show the time that they have reached as a bar on standard error."""
    with Progress(console=Console(stderr=True), transient=True, refresh_per_second=4) as progress:
        task = progress.add_task("Tracking", total=duration_s)
        for message in messages:
            yield message
            progress.update(task, completed=to_seconds(message.tick))


def describe_result(result: TrackingResult) -> str:
    tracks = format_count(len(result.records), "track")
    dropped = (
        f", with {format_count(count, 'frame')} dropped" if (count := result.dropped_frame_count) else ""
    )
    return f"{tracks} in {result.processed_s:,.1f} s, processed in {result.processing_s:,.1f} s{dropped}"


def format_total_duration(intervals: list[Interval]) -> str:
    return f"{compute_total_duration(intervals):,.1f} s" if intervals else MISSING


def build_track_table(result: TrackingResult) -> Group:
    numeric_headers = ("Confidence", "Start", "End", "Face in view", "Speech")
    table = Table(
        Column("Track", justify="right"),
        Column("Person", overflow="fold"),
        *(Column(header, justify="right") for header in numeric_headers),
        box=box.SIMPLE_HEAD,
        header_style="dim",
        pad_edge=False,
    )
    for record in result.records:
        identity = record.identity
        table.add_row(
            str(record.id),
            Text(describe_identity(identity), "bold" if identity.person else "italic"),
            MISSING if identity.outcome == "undecided" else f"{identity.confidence:.3f}",
            f"{record.start_s:,.1f} s",
            f"{record.end_s:,.1f} s",
            format_total_duration(find_face_intervals(record)),
            format_total_duration(record.speech),
        )
    return Group(Text(describe_result(result)), *([table] if result.records else []))
