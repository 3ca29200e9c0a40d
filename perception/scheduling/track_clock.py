"""A monotonic clock for one track, from time stamps that may step in either direction."""

from perception.clock import to_ticks

_MAX_SKEW_TICKS = to_ticks(2)
"""Sensors deliver out of order by up to this much. A larger step back means that the clock was reset."""


class TrackClock:
    """Maps the caller's stamps to ticks that start at 0 and never decrease. `tick` is the latest of those."""

    def __init__(self, stamp: int) -> None:
        self.tick = 0
        self._offset = -stamp

    def is_step_back(self, stamp: int) -> bool:
        return stamp + self._offset < self.tick - _MAX_SKEW_TICKS

    def advance(self, stamp: int) -> int:
        """Move to `stamp`, and return the number of ticks that have elapsed. A step back takes no time."""
        if self.is_step_back(stamp):
            self._offset = self.tick - stamp
        elapsed_ticks = max(stamp + self._offset - self.tick, 0)
        self.tick += elapsed_ticks
        return elapsed_ticks

    def to_tick(self, stamp: int) -> int:
        """Convert the stamp of another source, without moving the clock. An implausible one means now."""
        tick = stamp + self._offset
        return tick if self.tick < tick <= self.tick + _MAX_SKEW_TICKS else self.tick

    def to_stamp(self, tick: int) -> int:
        return tick - self._offset
