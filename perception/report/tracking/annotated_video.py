"""The annotated video, which a background thread scales, draws and encodes."""

from collections import deque
from collections.abc import Callable, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import cv2
import numpy as np

from perception.clock import to_seconds, to_ticks
from perception.common.arrays import Pixels
from perception.face.alignment import to_rgb
from perception.messages import AudioMessage, ImageMessage, SensorMessage
from perception.report.tracking.annotations import FrameAnnotator, refine_views
from perception.report.tracking.mp4_encoder import Mp4Encoder
from perception.scene.results import TrackRecord, TrackView

_LONG_SIDE_RANGE_PX = (480, 854)
_MIN_FRAME_INTERVAL_TICKS = to_ticks(0.038)  # 25 Hz is kept, and 30 Hz is halved
_DELAY_TICKS = to_ticks(4.5)
"""A frame is drawn this long after its capture, when `SpeakerAssociator` has assigned its speech."""
_MAX_PENDING_TASKS = 16


@dataclass(frozen=True)
class _DelayedFrame:
    tick: int
    source_size: tuple[int, int]
    scaled_pixels: Future[Pixels]
    views: Sequence[TrackView]


class AnnotatedVideoWriter:
    """Writes the frames and the audio of a source to `path`. Without a frame, no file is created.

    If the thread falls behind, `write` drops frames if `is_live`, and otherwise waits. Its exceptions are
    raised by a later call.
    """

    def __init__(self, path: Path, *, is_live: bool) -> None:
        self._path, self._is_live = path, is_live
        self._executor = ThreadPoolExecutor(1, "annotated video")
        self._pending_tasks: deque[Future[Any]] = deque()
        self._delayed: deque[_DelayedFrame | AudioMessage] = deque()
        self._encoder: Mp4Encoder | None = None
        self._next_frame_tick = self._last_tick = 0

    def write(
        self, message: SensorMessage, views: Sequence[TrackView], records: Sequence[TrackRecord]
    ) -> None:
        """Take the next message, with the recogniser's views and records after it."""
        self._last_tick = max(self._last_tick, message.tick)
        tasks = self._pending_tasks
        while tasks and (tasks[0].done() or (len(tasks) >= _MAX_PENDING_TASKS and not self._is_live)):
            tasks.popleft().result()
        match message:
            case ImageMessage() if message.tick >= self._next_frame_tick and len(tasks) < _MAX_PENDING_TASKS:
                self._delay_frame(message, views)
            case AudioMessage() if message.samples.size:
                self._delayed.append(message)
        self._encode_until(message.tick - _DELAY_TICKS, records)

    def flush(self, records: Sequence[TrackRecord]) -> None:
        """Encode everything that was written, and wait for the thread."""
        self._encode_until(self._last_tick, records)
        while self._pending_tasks:
            self._pending_tasks.popleft().result()
        if self._encoder:
            self._encoder.flush(self._last_tick)

    def close(self) -> None:
        """Stop the thread and close the file, which is complete only after `flush`."""
        self._executor.shutdown(cancel_futures=True)
        if self._encoder:
            self._encoder.close()

    def _delay_frame(self, image: ImageMessage, views: Sequence[TrackView]) -> None:
        source_size = (image.pixels.shape[1], image.pixels.shape[0])
        if not self._encoder:
            self._size = _compute_video_size(source_size)
            self._encoder, self._annotator = Mp4Encoder(self._path, self._size), FrameAnnotator(self._size)
        self._next_frame_tick = image.tick + _MIN_FRAME_INTERVAL_TICKS
        scaled_pixels = self._submit_task(_scale_frame, image.pixels, self._size)
        self._delayed.append(_DelayedFrame(image.tick, source_size, scaled_pixels, views))

    def _encode_until(self, tick: int, records: Sequence[TrackRecord]) -> None:
        while self._delayed and self._delayed[0].tick <= tick:
            item = self._delayed.popleft()
            if self._encoder and isinstance(item, AudioMessage):
                self._submit_task(self._encoder.encode_audio, item)
            elif self._encoder and isinstance(item, _DelayedFrame):
                views = refine_views(to_seconds(item.tick), item.views, records)
                self._submit_task(self._encode_frame, self._encoder, item, views)

    def _encode_frame(self, encoder: Mp4Encoder, frame: _DelayedFrame, views: Sequence[TrackView]) -> None:
        pixels = frame.scaled_pixels.result()
        self._annotator.draw_views(pixels, frame.source_size, views)
        encoder.encode_frame(frame.tick, pixels)

    def _submit_task[*Arguments, Result](
        self, function: Callable[[*Arguments], Result], *arguments: *Arguments
    ) -> Future[Result]:
        future = self._executor.submit(function, *arguments)
        self._pending_tasks.append(future)
        return future


def _compute_video_size(source_size: tuple[int, int]) -> tuple[int, int]:
    """Scale `source_size` into _LONG_SIDE_RANGE_PX, and round it to the even sides that 4:2:0 needs."""
    scale = float(np.clip(max(source_size), *_LONG_SIDE_RANGE_PX)) / max(source_size)
    width, height = (max(2 * round(scale * side / 2), 2) for side in source_size)
    return width, height


def _scale_frame(pixels: Pixels, size: tuple[int, int]) -> Pixels:
    """Return a new RGB array of `size`."""
    # Area averaging is fast only for a factor of 2.
    while pixels.shape[1] >= 2 * size[0] and pixels.shape[0] >= 2 * size[1]:
        pixels = np.asarray(cv2.resize(pixels, None, fx=0.5, fy=0.5, interpolation=cv2.INTER_AREA), np.uint8)
    return to_rgb(np.asarray(cv2.resize(pixels, size, interpolation=cv2.INTER_LINEAR), np.uint8))
