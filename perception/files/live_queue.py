"""The queue of a live source, which drops frames when its consumer falls behind."""

import time
from collections import Counter, deque
from collections.abc import Callable, Collection, Iterable, Iterator
from dataclasses import replace
from threading import Condition

from perception.clock import to_seconds
from perception.files.timeline import ReorderBuffer
from perception.messages import AudioMessage, SensorMessage

MAX_FRAME_AGE_S = 0.1
"""A frame that is overdue by more is dropped, if a newer one is queued."""
MAX_AUDIO_BACKLOG_S = 10

_MAX_SKEW_S = 0.75  # MPEG-TS muxers delay audio by up to 0.7 s
_MAX_QUEUED_FRAMES = 24  # what the longest skew releases at once
_BURST_SPEED = 2
_MAX_WARNINGS = 100


class LiveSource:
    """Orders the messages of `producer_count` threads, and hands them to one consumer.

    Attributes
    ----------
    dropped_frame_count : int
        Colour and depth frames that the consumer was too slow for.
    on_warning : callable or None
        Called with each new warning, in any thread.
    """

    is_live = True
    duration_s: float | None = None

    def __init__(
        self, name: str, awaited_types: Collection[type[SensorMessage]], *, producer_count: int
    ) -> None:
        self.name = name
        self.start_time_ns = time.time_ns()
        self.warnings: list[str] = []
        self.dropped_frame_count = 0
        self.on_warning: Callable[[str], object] | None = None
        self.is_stopped = False
        self._buffer = ReorderBuffer(awaited_types, _MAX_SKEW_S)
        self._queue: deque[tuple[float, SensorMessage]] = deque()
        self._due_s, self._due_tick = 0.0, 0
        self._condition = Condition()
        self._producer_count = producer_count
        self._error: Exception | None = None

    def __iter__(self) -> Iterator[SensorMessage]:
        while True:
            with self._condition:
                self._condition.wait_for(
                    lambda: self._queue or self.is_stopped or self._error or not self._producer_count
                )
                if self._error is not None:
                    raise self._error
                if self.is_stopped or not self._queue:
                    return
                self._drop_backlog()
                message = self._queue.popleft()[1]
            yield message if message.tick >= 0 else replace(message, tick=0)

    def stop(self) -> None:
        """End the iteration. A signal handler may call this."""
        with self._condition:
            self.is_stopped = True
            self._condition.notify_all()

    def wait_until_stopped(self, timeout_s: float) -> bool:
        """Sleep for at most `timeout_s`, and return whether the source is stopped."""
        with self._condition:
            return self._condition.wait_for(lambda: self.is_stopped, timeout_s)

    def run_producer[*Arguments](self, produce: Callable[[*Arguments], None], *arguments: *Arguments) -> None:
        """Run one producer to its end. Its exception is raised in the consumer."""
        try:
            produce(*arguments)
        except Exception as error:
            self._error = error
        finally:
            with self._condition:
                self._producer_count -= 1
                self.add_messages([], flush=True)

    def add_messages(self, messages: Iterable[SensorMessage], *, flush: bool = False) -> None:
        """Queue `messages`. With `flush`, no message waits for another sensor."""
        with self._condition:
            released = self._buffer.add_messages(messages) + (self._buffer.flush() if flush else [])
            self._queue.extend((self._advance_due_time(message.tick), message) for message in released)
            self._drop_backlog()
            self._condition.notify_all()

    def add_warning(self, warning: str) -> None:
        """Append to `warnings`, unless it is there already or the list is full."""
        if warning not in self.warnings and len(self.warnings) < _MAX_WARNINGS:
            self.warnings.append(warning)
            if self.on_warning is not None:
                self.on_warning(warning)

    def _advance_due_time(self, tick: int) -> float:
        """Return when a message is due: now or, in a burst from a network, at twice the speed of capture."""
        now_s, step_s = time.monotonic(), to_seconds(tick - self._due_tick) / _BURST_SPEED
        self._due_s, self._due_tick = min(max(now_s, self._due_s + step_s), now_s + _MAX_SKEW_S), tick
        return self._due_s

    def _drop_backlog(self) -> None:
        kept: deque[tuple[float, SensorMessage]] = deque()
        frame_counts: Counter[type] = Counter()
        audio_duration_s, now_s = 0.0, time.monotonic()
        for due_s, message in reversed(self._queue):
            if isinstance(message, AudioMessage):
                if audio_duration_s >= MAX_AUDIO_BACKLOG_S:
                    self.add_warning(
                        f"processing fell over {MAX_AUDIO_BACKLOG_S} s behind; audio was dropped"
                    )
                    continue
                audio_duration_s += len(message.samples) / message.rate_hz
            elif frame_counts[type(message)] >= (
                1 if now_s - due_s > MAX_FRAME_AGE_S else _MAX_QUEUED_FRAMES
            ):
                self.dropped_frame_count += 1
                continue
            frame_counts[type(message)] += 1
            kept.appendleft((due_s, message))
        self._queue = kept
