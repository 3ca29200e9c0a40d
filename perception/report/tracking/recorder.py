"""The files of `track --out`. They are owner-only, and replace the previous ones in one transaction."""

from collections.abc import Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager
from pathlib import Path

from perception.clock import to_ticks
from perception.files.sources import Source
from perception.messages import ImageMessage, SensorMessage
from perception.report.output_directory import BAG_DIRECTORY, TRACKS_FILE, VIDEO_FILE, OutputDirectory
from perception.report.ros_bag import HumansBagWriter
from perception.report.tracking import tables
from perception.report.tracking.annotated_video import AnnotatedVideoWriter
from perception.report.tracking.result import TrackingResult, iterate_json
from perception.report.tracking.timeline import render_timeline
from perception.scene.recogniser import SceneRecogniser
from perception.scene.results import TrackEvent

TIMELINE_FILE = "timeline.html"
_FILE_NAMES = (
    *(TRACKS_FILE, "tracks.csv", "boxes.csv", "events.csv", "speech.rttm", TIMELINE_FILE, VIDEO_FILE),
    *(f"{BAG_DIRECTORY}/metadata.yaml", f"{BAG_DIRECTORY}/{BAG_DIRECTORY}.mcap"),
)
_BAG_INTERVAL_TICKS = to_ticks(0.095)


class TrackRecorder:
    """Streams the video and the bag while `recogniser` runs, then writes the rest. Use `open_recorder`."""

    def __init__(
        self,
        directory: OutputDirectory,
        recogniser: SceneRecogniser,
        video: AnnotatedVideoWriter,
        bag: HumansBagWriter,
    ) -> None:
        self._directory, self._recogniser, self._video, self._bag = directory, recogniser, video, bag
        self._events: list[TrackEvent] = []
        self._frame_size: tuple[int, int] | None = None
        self._next_bag_tick = 0

    def record_message(self, message: SensorMessage, events: Sequence[TrackEvent]) -> None:
        """Record a message that the recogniser has just processed, and the events that it returned."""
        views = self._recogniser.get_views()
        self._events += events
        self._video.write(message, views, self._recogniser.records)
        if isinstance(message, ImageMessage):
            self._frame_size = (message.pixels.shape[1], message.pixels.shape[0])
        if events or message.tick >= self._next_bag_tick:
            self._bag.write(message.tick, self._frame_size, views, events)
            self._next_bag_tick = message.tick + _BAG_INTERVAL_TICKS

    def record_end(self, tick: int, events: Sequence[TrackEvent]) -> None:
        """Record the events of `SceneRecogniser.finish`. `tick` is that of the last message."""
        self._events += events
        self._bag.write(tick, self._frame_size, [], events)

    def write_result(self, result: TrackingResult) -> None:
        """Complete the files."""
        self._video.flush(result.records)
        write = self._directory.write
        write(TRACKS_FILE, iterate_json(result))
        write("tracks.csv", tables.iterate_tracks_csv(result.records))
        write("boxes.csv", tables.iterate_boxes_csv(result.records))
        write("events.csv", tables.iterate_events_csv(self._events))
        write("speech.rttm", tables.iterate_rttm(result))
        write(TIMELINE_FILE, render_timeline(result, self._events, VIDEO_FILE if self._frame_size else None))


@contextmanager
def open_recorder(path: Path, source: Source, recogniser: SceneRecogniser) -> Iterator[TrackRecorder]:
    """Publish the files in `path` when the block ends, or leave the previous ones if it raises."""
    directory = OutputDirectory(path, _FILE_NAMES, is_private=True)
    with directory.open_transaction() as transaction, ExitStack() as stack:
        video_path, bag_path = map(transaction.create_staging_path, (VIDEO_FILE, BAG_DIRECTORY))
        video = stack.enter_context(closing(AnnotatedVideoWriter(video_path, is_live=source.is_live)))
        bag = stack.enter_context(closing(HumansBagWriter(bag_path, source.start_time_ns)))
        yield TrackRecorder(directory, recogniser, video, bag)
