"""One clock and one order for the messages of several sensors."""

import heapq
import itertools
from collections import deque
from collections.abc import Collection, Iterable
from dataclasses import dataclass, replace

from perception.clock import to_ticks
from perception.files.prefetch import get_message_size
from perception.messages import DepthMessage, SensorMessage

MAX_LATENCY_S = 2.0
"""A stamp that is further than this from its time of receipt is on another clock."""

_MAX_JITTER_S = 0.25
_MAX_CLOCK_COUNT = 8
_MAX_BUFFERED_BYTES = 256 * 2**20


@dataclass
class _SensorClock:
    receipt_s: float
    time_s: float
    stamp_s: float | None = None
    offset_s: float = 0.0


class StampAligner:
    """Maps the stamps of several sensors to the clock on which their messages were received.

    Stamps give the intervals, since they have no transport jitter. Times of receipt bridge the stamps that
    are absent, repeat or jump. Sensors on one clock share an offset, so they stay synchronised.

    Parameters
    ----------
    offset_s : float
        The offset of stamps that are on the receiver's clock.
    """

    def __init__(self, offset_s: float) -> None:
        self._receiver_offset_s = offset_s
        self._other_offsets_s: deque[float] = deque(maxlen=_MAX_CLOCK_COUNT)
        self._clocks: dict[str, _SensorClock] = {}

    def align_stamp(self, sensor: str, stamp_s: float | None, receipt_s: float) -> float:
        """Return the capture time of the next message of `sensor`."""
        clock = self._clocks.setdefault(sensor, _SensorClock(receipt_s, receipt_s))
        elapsed_s = max(0, receipt_s - clock.receipt_s)
        clock.receipt_s, clock.time_s = receipt_s, clock.time_s + elapsed_s
        if stamp_s is not None and stamp_s != clock.stamp_s:
            if clock.stamp_s is None:
                clock.offset_s = self._find_offset(clock.time_s - stamp_s, MAX_LATENCY_S)
            elif not -_MAX_JITTER_S < stamp_s - clock.stamp_s < elapsed_s + MAX_LATENCY_S:
                clock.offset_s = self._find_offset(clock.time_s - stamp_s, _MAX_JITTER_S)
            clock.stamp_s, clock.time_s = stamp_s, stamp_s + clock.offset_s
        return clock.time_s

    def _find_offset(self, measured_s: float, tolerance_s: float) -> float:
        for offset_s in (self._receiver_offset_s, *self._other_offsets_s):
            if abs(offset_s - measured_s) <= tolerance_s:
                return offset_s
        self._other_offsets_s.append(measured_s)
        return measured_s


class ReorderBuffer:
    """Sorts the messages of sensors with different latencies by tick, with depth first at equal ticks.

    A message is released once every type in `awaited_types` has reached its tick or lags by over
    `max_delay_s`. One that arrives later than that takes the tick of the last released message.
    """

    def __init__(self, awaited_types: Collection[type[SensorMessage]], max_delay_s: float) -> None:
        self._awaited_types, self._max_delay_ticks = awaited_types, to_ticks(max_delay_s)
        self._heap: list[tuple[int, bool, int, SensorMessage]] = []
        self._sequence = itertools.count()
        self._latest_ticks: dict[type[SensorMessage], int] = {}
        self._released_tick: int | None = None
        self._buffered_bytes = 0

    def add_messages(self, messages: Iterable[SensorMessage]) -> list[SensorMessage]:
        """Buffer `messages`, and return those that are now in order."""
        for message in messages:
            self._latest_ticks = self._latest_ticks or dict.fromkeys(self._awaited_types, message.tick - 1)
            self._latest_ticks[type(message)] = message.tick
            key = (message.tick, not isinstance(message, DepthMessage), next(self._sequence))
            heapq.heappush(self._heap, (*key, message))
            self._buffered_bytes += get_message_size(message)
        newest_tick = max(self._latest_ticks.values(), default=0)
        awaited_ticks = (self._latest_ticks.get(kind, newest_tick) for kind in self._awaited_types)
        cutoff_tick = newest_tick - self._max_delay_ticks
        watermark = min((tick for tick in awaited_ticks if tick > cutoff_tick), default=newest_tick)
        released = []
        while self._heap and (self._heap[0][0] <= watermark or self._buffered_bytes > _MAX_BUFFERED_BYTES):
            released.append(self._pop_message())
        return released

    def flush(self) -> list[SensorMessage]:
        """Return all buffered messages."""
        return [self._pop_message() for _ in range(len(self._heap))]

    def _pop_message(self) -> SensorMessage:
        message = heapq.heappop(self._heap)[-1]
        self._buffered_bytes -= get_message_size(message)
        if self._released_tick is not None and message.tick < self._released_tick:
            return replace(message, tick=self._released_tick)
        self._released_tick = message.tick
        return message
