"""The per-track session, which `Recogniser`, `identify` and the twin's replay all use.

Within one tick the order is: room priors, widening of the search, fusion of the scores that arrive, and
then the start of jobs.
"""

from collections import Counter
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from perception.binding.contracts import FusionResult, SearchState
from perception.binding.encoder import MIN_PROBABILITY
from perception.binding.factory import create_binder
from perception.clock import to_ticks
from perception.common.arrays import Bools, Floats, Ints
from perception.common.labels import NO_DECISION, UNKNOWN
from perception.pipeline.scores import MatchScores, PathwayInfo
from perception.scheduling.scheduler import NEVER, Job, Scheduler
from perception.scheduling.search_policy import SearchPolicy
from perception.settings import Costs, Settings

_RELAXATION_STEP_TICKS = to_ticks(0.25)  # how often a falling threshold is retried without new evidence


@dataclass(frozen=True, eq=False)
class FusionStep:
    """One fusion update.

    It holds the result, the tick at which it ran, the capture tick of the newest observation, and the
    number of active candidates.
    """

    result: FusionResult
    tick: int
    capture_tick: int
    candidate_count: int


@dataclass(frozen=True, eq=False)
class TrackDecisions:
    """A track's decision at every threshold: the winner, the tick of its spike, and the deciding step.

    An undecided threshold has the winner NO_DECISION, the tick NEVER, and the latest step, if any.
    """

    winners: Ints
    ticks: Ints
    steps: list[FusionStep | None]


class TrackSession:
    """Schedules and fuses the evidence of one track.

    A threshold affects nothing before it is met, so one session decides any number of `thresholds` (by
    default, that of `settings`). `deadline_s` counts from `onset_tick`. With `simulate_delays`, jobs take
    the time that `settings.costs` gives. `on_step` is called after every fusion update.
    """

    def __init__(
        self,
        settings: Settings,
        pathway_infos: Mapping[str, PathwayInfo],
        *,
        candidate_count: int,
        rng: np.random.Generator,
        onset_tick: int = 0,
        deadline_s: float | None = None,
        thresholds: Floats | None = None,
        simulate_delays: bool = True,
        on_step: Callable[[FusionStep], None] | None = None,
    ) -> None:
        feature_counts = Counter(info.modality for info in pathway_infos.values() for _ in info.features)
        self._binder = create_binder(
            settings.binder,
            candidate_count=candidate_count,
            expected_modalities=sorted(
                feature_counts.keys() & set(settings.expected) or feature_counts.keys()
            ),
            feature_counts=feature_counts,
            rng=rng,
        )
        self.deadline_tick = None if deadline_s is None else onset_tick + to_ticks(deadline_s)
        self._policy = SearchPolicy(
            settings, candidate_count, onset_tick=onset_tick, deadline_tick=self.deadline_tick
        )
        costs = settings.costs if simulate_delays else Costs()
        self._scheduler = Scheduler(pathway_infos, costs, self._policy, onset_tick)
        self._thresholds = np.array([settings.binder.threshold]) if thresholds is None else thresholds
        self._window_ticks = to_ticks(settings.binder.wait) if settings.binder.model == "window" else None
        self._relaxes_threshold = bool(settings.topdown.relax)
        self._on_step = on_step
        self._room_residents: dict[int, Bools] = {}
        self._retry_tick = self._all_decided_tick = NEVER
        self._capture_tick = onset_tick
        self.latest_step: FusionStep | None = None
        self._winners: Ints = np.full(len(self._thresholds), NO_DECISION)
        self._decision_ticks: Ints = np.full(len(self._thresholds), NEVER)
        self._deciding_steps = np.full(len(self._thresholds), None, dtype=object)

    @property
    def urgency(self) -> float:
        """From 0 to 1: how far the threshold is relaxed toward its floor."""
        return self._policy.urgency

    @urgency.setter
    def urgency(self, urgency: float) -> None:
        self._policy.urgency = urgency

    @property
    def processing_s(self) -> float:
        """The modelled time that pathways and units have taken so far."""
        return self._scheduler.processing_s

    def set_room_prior(self, tick: int, residents: Bools) -> None:
        """From `tick` on, use the prior of a room with these (candidates,) `residents`."""
        self._room_residents[tick] = residents
        self._scheduler.schedule_event(tick)

    def submit_job(self, job: Job, *, is_current: bool = False) -> None:
        """Queue an observation for the call of `advance` that reaches it. See `Scheduler.submit_job`."""
        self._scheduler.submit_job(job, is_current=is_current)

    def pop_pending_jobs(self) -> list[Job]:
        """Remove and return the jobs that have not started."""
        return self._scheduler.pop_pending_jobs()

    def restore_evidence(self, tick: int, match_scores: Sequence[MatchScores]) -> None:
        """Start a new session at `tick` from earlier observations, scored against all candidates."""
        self.advance(tick)
        if match_scores:
            self._scheduler.full_search_tick = tick
            self._fuse(tick, match_scores)
            self._schedule_retry(tick)

    def get_posterior(self) -> Floats:
        """Return the (candidates + 1,) confidence of the latest fusion, or the prior before any."""
        return self.latest_step.result.confidence if self.latest_step else self._policy.prior

    def compute_log_bayes_factor(self, hypothesis: int) -> float:
        """Return the evidence, in nats, for a candidate or UNKNOWN against all other hypotheses."""
        posterior_log_odds, prior_log_odds = (
            np.log(
                (values[hypothesis] + MIN_PROBABILITY)
                / (np.delete(values, hypothesis).sum() + MIN_PROBABILITY)
            )
            for values in (self.get_posterior(), self._policy.prior)
        )
        return float(posterior_log_odds - prior_log_odds)

    def advance(self, until_tick: int) -> None:
        """Process all events up to and including `until_tick`, or until every threshold is decided."""
        while (tick := self._scheduler.pop_event(min(until_tick, self._all_decided_tick - 1))) is not None:
            self._process_events(tick)
            self._scheduler.start_jobs(tick)

    def get_decisions(self, until_tick: int | None = None) -> TrackDecisions:
        """Return the decisions whose spike occurs by `until_tick`, or with None, all that are known."""
        decided = self._decision_ticks <= (NEVER - 1 if until_tick is None else until_tick)
        return TrackDecisions(
            np.where(decided, self._winners, NO_DECISION),
            np.where(decided, self._decision_ticks, NEVER),
            [
                step if is_decided else self.latest_step
                for step, is_decided in zip(self._deciding_steps, decided, strict=True)
            ],
        )

    def decide_recording(self, match_scores: Iterable[MatchScores]) -> tuple[Ints, FusionResult]:
        """Fuse the scores of a finished recording in one step, and return the winners and the result.

        No timing applies: the recording has ended, so the threshold is tested once and is not relaxed.
        """
        state = SearchState(self._policy.active, self._policy.prior)
        result = self._binder.bind(self._capture_tick, match_scores, state)
        return result.compute_winners(self._thresholds), result

    def _process_events(self, tick: int) -> None:
        policy, previous_active = self._policy, self._policy.active
        if tick in self._room_residents:
            policy.set_room_prior(self._room_residents.pop(tick))
        if tick == policy.widening_tick:
            policy.clear_shortlist()
        match_scores = self._scheduler.pop_scores(tick)
        timer_expired = tick in (self._retry_tick, policy.earliest_rejection_tick)
        if match_scores or (self.latest_step and (timer_expired or previous_active is not policy.active)):
            self._fuse(tick, match_scores)
            self._schedule_retry(tick)

    def _fuse(self, tick: int, match_scores: Sequence[MatchScores]) -> None:
        state = self._policy.get_state(tick)
        result = self._binder.bind(tick, match_scores, state)
        self._capture_tick = max([self._capture_tick, *(match.capture_tick for match in match_scores)])
        step = self.latest_step = FusionStep(
            result, tick, self._capture_tick, int(np.count_nonzero(state.active))
        )
        winners, delays = result.compute_decisions(self._thresholds)
        # A rejection requires that all candidates have been scored, and for long enough.
        may_reject = tick >= self._scheduler.full_search_tick and self._policy.allows_rejection(tick)
        earlier = (winners > (NO_DECISION if may_reject else UNKNOWN)) & (
            delays < self._decision_ticks - tick
        )
        if earlier.any():
            self._winners[earlier], self._decision_ticks[earlier] = winners[earlier], tick + delays[earlier]
            self._deciding_steps[earlier] = step
            self._all_decided_tick = int(self._decision_ticks.max())
        if self._on_step:
            self._on_step(step)
        if match_scores:
            for timer_tick in self._policy.update(tick, match_scores, result):
                self._scheduler.schedule_event(timer_tick)

    def _schedule_retry(self, tick: int) -> None:
        """Schedule a fusion without new evidence: at the end of a fixed window, or at a lower threshold."""
        if self._window_ticks is not None:
            self._retry_tick = min(self._retry_tick, tick + self._window_ticks)
        elif (
            self._relaxes_threshold
            and self.deadline_tick
            and tick + _RELAXATION_STEP_TICKS <= self.deadline_tick
        ):
            self._retry_tick = tick + _RELAXATION_STEP_TICKS
        if tick < self._retry_tick < NEVER:
            self._scheduler.schedule_event(self._retry_tick)
