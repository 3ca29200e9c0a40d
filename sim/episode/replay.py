"""The binding stage: feed a score log to the track session that the robot runs."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass

from perception.clock import to_ticks
from perception.common.arrays import Bools, Floats
from perception.pipeline.scores import PathwayInfo
from perception.scheduling.session import FusionStep, TrackDecisions, TrackSession
from sim.episode.score_log import ScoreLog
from sim.episode.spec import EpisodeSpec, Task, count_candidates, get_task
from sim.randomness import create_rng
from sim.scenario.schema import Scenario


@dataclass(frozen=True, eq=False)
class ReplayConfig:
    """One binding configuration, evaluated at any number of thresholds in a single pass."""

    scenario: Scenario
    task: Task
    thresholds: Floats


@dataclass(frozen=True, eq=False)
class ReplayResult:
    """The decisions of one track by its deadline, and the modelled processing time spent on it."""

    decisions: TrackDecisions
    onset_tick: int
    deadline_tick: int
    processing_s: float


def select_pathway_infos(score_log: ScoreLog, task: Task) -> dict[str, PathwayInfo]:
    return {name: info for name, info in score_log.pathway_infos.items() if get_task(info.modality) == task}


def replay_track(
    config: ReplayConfig,
    score_log: ScoreLog,
    episode: EpisodeSpec,
    role: int,
    residents_by_code: Mapping[str, Bools],
    on_step: Callable[[FusionStep], None] | None = None,
) -> ReplayResult:
    """Replay one role's track from its onset to its deadline."""
    scenario, settings = config.scenario, config.scenario.perception
    if config.task == "gesture":  # gestures are a closed set
        settings = settings.model_copy(update={"strangers": 0.0})
    pathway_infos = select_pathway_infos(score_log, config.task)
    onset_tick = int(score_log.trace.onset_ticks[role])
    deadline_tick = onset_tick + to_ticks(scenario.deadline)
    session = TrackSession(
        settings,
        pathway_infos,
        candidate_count=count_candidates(scenario, config.task),
        rng=create_rng(scenario.seed, *episode.key, role, config.task, "binder"),
        onset_tick=onset_tick,
        deadline_s=scenario.deadline,
        thresholds=config.thresholds,
        on_step=on_step,
    )
    if settings.topdown.qr and config.task == "identity":
        for tick, text in score_log.codes:
            if text in residents_by_code:
                session.set_room_prior(tick, residents_by_code[text])
    for observation in score_log.observations[role]:
        if observation.pathway in pathway_infos and onset_tick <= observation.tick <= deadline_tick:
            session.submit_job(observation)
    session.advance(deadline_tick)
    return ReplayResult(session.get_decisions(deadline_tick), onset_tick, deadline_tick, session.processing_s)
