"""Playback of a timeline through the per-track session that the robot and the twin use."""

import math
from collections import defaultdict
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass, field

import numpy as np

from perception.clock import to_seconds, to_ticks
from perception.common.arrays import Bools
from perception.common.errors import InputError
from perception.common.labels import NO_DECISION
from perception.metrics.outcomes import Outcomes
from perception.pipeline.scores import MatchScores, PathwayInfo, UnitInfo
from perception.scheduling.scheduler import NEVER
from perception.scheduling.session import FusionStep, TrackSession
from perception.settings import Settings
from perception.testing.timeline import Evidence, Timeline


@dataclass(frozen=True)
class TimelineResult:
    """The decision on one timeline at one threshold.

    Attributes
    ----------
    threshold : float
        The threshold, before any relaxation.
    winner : int
        Index of the named candidate, -1 for "unknown", or -2 for no decision.
    outcome : str
        "correct", "misidentified", "rejected" or "undecided" for an enrolled subject, and "stranger_named",
        "stranger_rejected" or "stranger_undecided" for a stranger.
    decision_time_s : float
        Time from the onset to the decision, the binder's own latency included; inf for no decision.
    confidence : float
        The binder's confidence in `winner` at the decision, from 0 to 1; 0 for no decision.
    scores : tuple of float
        Per candidate, the accumulated evidence at the decision or the end; -inf if unscored or inactive.
    steps : tuple of FusionStep
        All fusion updates of the playback, for inspection. They are ignored by `==`.
    """

    threshold: float
    winner: int
    outcome: str
    decision_time_s: float
    confidence: float
    scores: tuple[float, ...]
    steps: tuple[FusionStep, ...] = field(repr=False, compare=False)


@dataclass(frozen=True, eq=False)
class _EvidenceJob:
    """All evidence of one feature at one tick. As separate jobs, the scheduler would drop all but one."""

    pathway: str
    tick: int
    unit_info: UnitInfo
    evidence: Sequence[Evidence]

    def execute(self, requested_features: Collection[str], active: Bools) -> Sequence[MatchScores]:
        return [
            MatchScores(self.unit_info, self.tick, np.array(item.scores), active, item.quality)
            for item in self.evidence
        ]


def play_timeline(
    timeline: Timeline, settings: Settings | None = None, *, deadline_s: float | None = None, seed: int = 0
) -> TimelineResult:
    """Play a timeline against `settings`, and return the decision.

    Parameters
    ----------
    timeline : Timeline
        Evidence of a modality that is not in `settings.modalities` is ignored.
    settings : Settings, optional
        Defaults to the `adaptive` preset. Its pathways, units and costs are not used.
    deadline_s : float, optional
        Time from the onset after which no decision counts, and over which `topdown.relax` lowers the
        threshold. By default, playback continues until no evidence or timer is pending.
    seed : int, default=0
        Seed of the neurons' noise, if `binder.noise` is not 0.

    Returns
    -------
    TimelineResult

    Raises
    ------
    InputError
        If `deadline_s` is not finite and positive.

    Examples
    --------
    >>> play_timeline(Timeline(2, 0, [Evidence(0.5, "face", [6, -6])])).outcome
    'correct'
    """
    settings = settings or Settings()
    return sweep_thresholds(
        timeline, [settings.binder.threshold], settings, deadline_s=deadline_s, seed=seed
    )[0]


def sweep_thresholds(
    timeline: Timeline,
    thresholds: Iterable[float],
    settings: Settings | None = None,
    *,
    deadline_s: float | None = None,
    seed: int = 0,
) -> list[TimelineResult]:
    """Play a timeline once, and return the decision at every threshold.

    Parameters
    ----------
    timeline : Timeline
    thresholds : iterable of float
        One or more values from 0 to 1, in any order, which replace `settings.binder.threshold`.
    settings, deadline_s, seed
        As in `play_timeline`.

    Returns
    -------
    list of TimelineResult
        In the order of `thresholds`. An element equals the result of `play_timeline` at its threshold.

    Raises
    ------
    InputError
        If `thresholds` is empty or out of range, or `deadline_s` is not finite and positive.
    """
    settings, values = settings or Settings(), [float(threshold) for threshold in thresholds]
    if not values or not all(0 <= threshold <= 1 for threshold in values):
        raise InputError(f"thresholds must be one or more values from 0 to 1, got {values}")
    if deadline_s is not None and not 0 < deadline_s < math.inf:
        raise InputError(f"deadline_s must be finite and above 0, or None, got {deadline_s}")
    unit_infos = _create_unit_infos(timeline, settings.modalities)
    steps: list[FusionStep] = []
    session = TrackSession(
        settings,
        {info.unit: PathwayInfo(info.modality, (info.feature,), False) for info in unit_infos.values()},
        candidate_count=timeline.candidate_count,
        rng=np.random.default_rng(seed),
        deadline_s=deadline_s,
        thresholds=np.array(values),
        simulate_delays=False,
        on_step=steps.append,
    )
    if timeline.residents:
        session.set_room_prior(0, np.isin(np.arange(timeline.candidate_count), timeline.residents))
    batches: dict[tuple[UnitInfo, int], list[Evidence]] = defaultdict(list)
    for item in timeline.evidence:
        if item.modality in settings.modalities:
            batches[unit_infos[item.modality, item.feature], to_ticks(item.time_s)].append(item)
    for (unit_info, tick), evidence in batches.items():
        session.submit_job(_EvidenceJob(unit_info.unit, tick, unit_info, evidence))
    session.advance(NEVER if session.deadline_tick is None else session.deadline_tick)
    decisions, all_steps = session.get_decisions(session.deadline_tick), tuple(steps)
    rows = zip(values, decisions.winners.tolist(), decisions.ticks.tolist(), decisions.steps, strict=True)
    return [_create_result(timeline, *row, all_steps) for row in rows]


def _create_unit_infos(timeline: Timeline, modalities: Iterable[str]) -> dict[tuple[str, int], UnitInfo]:
    """Return one unit per (modality, feature index). Its pathway and its feature share its name."""
    unit_infos = {}
    for modality in modalities:
        for feature in range(timeline.feature_count):
            name = f"{modality}_{feature}"
            unit_infos[modality, feature] = UnitInfo(name, name, modality, timeline.correlation, False)
    return unit_infos


def _create_result(
    timeline: Timeline,
    threshold: float,
    winner: int,
    tick: int,
    step: FusionStep | None,
    steps: tuple[FusionStep, ...],
) -> TimelineResult:
    outcomes = Outcomes(
        subjects=("",), truth=np.array([timeline.subject]), decision=np.array([winner]), rank=np.zeros(1, int)
    )
    is_decided = winner != NO_DECISION
    return TimelineResult(
        threshold=threshold,
        winner=winner,
        outcome=str(outcomes.labels[0]),
        decision_time_s=to_seconds(tick) if is_decided else math.inf,
        confidence=float(step.result.confidence[winner]) if step and is_decided else 0.0,
        scores=tuple(step.result.evidence.tolist()) if step else (-math.inf,) * timeline.candidate_count,
        steps=steps,
    )
