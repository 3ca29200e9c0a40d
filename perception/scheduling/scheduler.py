"""The timing of one track's pathways: when each runs, which observations it drops, and when scores arrive.

A pathway processes one observation at a time. While it is busy, the newest frame waits and older ones are
dropped; a cumulative pathway drops nothing until it is `_MAX_QUEUED_CHUNKS` behind.
"""

import heapq
import itertools
from collections import deque
from collections.abc import Collection, Mapping, Sequence
from typing import Protocol

import numpy as np

from perception.clock import to_ticks
from perception.common.arrays import Bools
from perception.pipeline.scores import MatchScores, PathwayInfo
from perception.scheduling.search_policy import SearchPolicy
from perception.settings import Costs, UnitCost

NEVER = np.iinfo(np.int64).max
"""The tick of an event that does not occur."""
_ZERO_COST = UnitCost()
_MAX_QUEUED_CHUNKS = 256


class Job(Protocol):
    """One observation for one pathway. It is raw data on a robot, and already scored in a replay."""

    @property
    def pathway(self) -> str: ...

    @property
    def tick(self) -> int: ...

    def execute(self, requested_features: Collection[str], active: Bools) -> Sequence[MatchScores]:
        """Return the scores of the units that read `requested_features`, for the `active` candidates."""


class Scheduler:
    """An event queue and a job queue per pathway. Jobs take the time that `costs` gives.

    `processing_s` is the total cost so far. `full_search_tick` is the arrival of the first scores that were
    computed without a shortlist.
    """

    def __init__(
        self, pathway_infos: Mapping[str, PathwayInfo], costs: Costs, policy: SearchPolicy, onset_tick: int
    ) -> None:
        self._pathway_infos, self._costs, self._policy = pathway_infos, costs, policy
        self._event_queue: list[int] = []
        self._event_ticks: set[int] = set()
        self._job_queues: dict[str, deque[Job]] = {name: deque() for name in sorted(pathway_infos)}
        self._idle_ticks = dict.fromkeys(pathway_infos, onset_tick)
        self._pending_scores: dict[int, list[MatchScores]] = {}
        self.processing_s = 0.0
        self.full_search_tick = NEVER

    def schedule_event(self, tick: int) -> None:
        if tick not in self._event_ticks:
            self._event_ticks.add(tick)
            heapq.heappush(self._event_queue, tick)

    def pop_event(self, until_tick: int) -> int | None:
        """Remove and return the earliest event's tick, or None if it is after `until_tick`."""
        if not self._event_queue or self._event_queue[0] > until_tick:
            return None
        self._event_ticks.remove(tick := heapq.heappop(self._event_queue))
        return tick

    def submit_job(self, job: Job, *, is_current: bool = False) -> None:
        """Queue a job. A pathway's jobs come in the order of their ticks, which may lie in the future.

        A job that `is_current` is due now, so it supersedes the waiting frames and the queue stays bounded.
        """
        queue = self._job_queues[job.pathway]
        queue.append(job)
        max_length = _MAX_QUEUED_CHUNKS if self._pathway_infos[job.pathway].cumulative else 1
        while is_current and len(queue) > max_length:
            queue.popleft()
        self.schedule_event(max(job.tick, self._idle_ticks[job.pathway]))

    def pop_pending_jobs(self) -> list[Job]:
        """Remove and return the jobs that have not started."""
        return [queue.popleft() for queue in self._job_queues.values() for _ in range(len(queue))]

    def pop_scores(self, tick: int) -> list[MatchScores]:
        """Remove and return the scores that arrive at `tick`, sorted by unit name."""
        return sorted(self._pending_scores.pop(tick, ()), key=lambda match: match.unit_info.unit)

    def start_jobs(self, tick: int) -> None:
        """Start a job on every idle pathway that has one due, in the order of the pathways' names."""
        for pathway, queue in self._job_queues.items():
            if queue and queue[0].tick <= tick and self._idle_ticks[pathway] <= tick:
                job = queue.popleft()
                while not self._pathway_infos[pathway].cumulative and queue and queue[0].tick <= tick:
                    job = queue.popleft()
                duration_s = self._execute_job(job, tick)
                self.processing_s += duration_s
                self._idle_ticks[pathway] = tick + to_ticks(duration_s)
                if queue:
                    self.schedule_event(max(queue[0].tick, self._idle_ticks[pathway]))

    def _execute_job(self, job: Job, tick: int) -> float:
        """Run `job`, schedule the arrival of each feature's scores, and return its cost in seconds."""
        info, costs, policy = self._pathway_infos[job.pathway], self._costs, self._policy
        requested_features = [
            name for name in info.features if info.cumulative or policy.is_feature_enabled(name)
        ]
        if not requested_features:
            return 0.0
        duration_s = costs.pathways.get(job.pathway, 0.0)
        match_scores = job.execute(requested_features, policy.active)
        for feature, group in itertools.groupby(match_scores, lambda match: match.unit_info.feature):
            feature_scores = list(group)
            duration_s += costs.features.get(feature, 0.0)
            for match in feature_scores:
                cost = costs.units.get(match.unit_info.unit, _ZERO_COST)
                duration_s += cost.fixed + cost.per_candidate * np.count_nonzero(match.scored)
            arrival_tick = tick + to_ticks(duration_s)
            self._pending_scores.setdefault(arrival_tick, []).extend(feature_scores)
            self.schedule_event(arrival_tick)
        if match_scores and not policy.has_shortlist:
            self.full_search_tick = min(self.full_search_tick, tick + to_ticks(duration_s))
        return duration_s
