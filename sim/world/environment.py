"""A SimPy environment with integer ticks and a deterministic order for simultaneous events."""

from collections.abc import Generator, Iterator
from enum import IntEnum
from itertools import count, takewhile
from typing import Any

import simpy
from simpy.core import SimTime
from simpy.events import NORMAL, EventPriority

from perception.clock import to_ticks

type ProcessGenerator = Generator[simpy.Event, Any]

_PRIORITIES_PER_PHASE = 10_000  # exceeds the maximum number of tracks times sensor streams


class Phase(IntEnum):
    """Execution order within a tick: all motion precedes all sensing."""

    ROBOT = 1
    PEOPLE = 2
    SIGNS = 3
    SENSORS = 4
    TRACE = 5


class SimulationEnvironment(simpy.Environment):
    """Resumes simultaneous processes in order of (phase, priority), regardless of scheduling order."""

    def __init__(self) -> None:
        super().__init__()
        self.event_log: list[tuple[int, str]] = []
        self._priorities: dict[simpy.Process | None, EventPriority] = {}

    @property
    def tick(self) -> int:
        return int(self.now)

    def start_process(self, generator: ProcessGenerator, phase: Phase, priority: int = 0) -> None:
        """Start a process at the current tick. Within a phase, a lower `priority` runs first."""

        def run_deferred() -> ProcessGenerator:
            yield self.timeout(0)  # SimPy initialises a process with urgent priority
            yield from generator

        process = self.process(run_deferred())
        self._priorities[process] = EventPriority(phase * _PRIORITIES_PER_PHASE + priority)

    def schedule(self, event: simpy.Event, priority: EventPriority = NORMAL, delay: SimTime = 0) -> None:
        if isinstance(event, simpy.Timeout):
            priority = self._priorities[self.active_process]
        super().schedule(event, priority, delay)

    def wait_seconds(self, duration_s: float) -> simpy.Event:
        return self.timeout(to_ticks(duration_s))

    def iterate_periodic_timeouts(self, period_s: float, *, last_tick: int) -> Iterator[simpy.Event]:
        """Yield timeouts at the current tick and every `period_s` after it, without rounding drift."""
        first_tick = self.tick
        ticks = (first_tick + to_ticks(index * period_s) for index in count())
        return (self.timeout(tick - self.tick) for tick in takewhile(lambda tick: tick <= last_tick, ticks))

    def log_event(self, message: str) -> None:
        self.event_log.append((self.tick, message))
