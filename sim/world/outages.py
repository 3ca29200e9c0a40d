"""Scripted sensor outages."""

from collections.abc import Callable, Mapping

import numpy as np

from perception.clock import to_ticks
from sim.scenario.distributions import draw_value
from sim.scenario.sensors import Outage

_STREAMS_BY_DEVICE = {"camera": ("camera", "signs"), "kinect": ("skeleton", "depth")}


class OutageSchedule:
    """The outage intervals of one episode. `create_rng` maps an outage's name to its random generator."""

    def __init__(
        self, outages: Mapping[str, Outage], create_rng: Callable[[str], np.random.Generator]
    ) -> None:
        self._intervals: list[tuple[Outage, range]] = []
        for name, outage in outages.items():
            rng = create_rng(name)
            start_tick = to_ticks(draw_value(outage.start, rng))
            end_tick = start_tick + to_ticks(draw_value(outage.lasts, rng))
            if end_tick > start_tick:
                self._intervals.append((outage, range(start_tick, end_tick)))

    def get_failure_reason(self, sensor: str, tick: int) -> str:
        """Return the reason of the first outage that affects `sensor` at `tick`, or an empty string."""
        for outage, ticks in self._intervals:
            if tick in ticks and sensor in _STREAMS_BY_DEVICE.get(outage.sensor, (outage.sensor,)):
                return outage.why
        return ""

    def list_events(self, last_tick: int) -> list[tuple[int, str]]:
        """Return the (tick, description) of every outage's start and end up to `last_tick`, unsorted."""
        events = [(ticks.start, f"{outage.sensor} out: {outage.why}") for outage, ticks in self._intervals]
        events += [(ticks.stop, f"{outage.sensor} back") for outage, ticks in self._intervals]
        return [(tick, description) for tick, description in events if tick <= last_tick]
