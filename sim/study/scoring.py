"""Scoring of decisions against ground truth. No other module of the twin compares the two."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from perception.clock import TICKS_PER_SECOND, to_seconds
from perception.common.arrays import Floats, Ints
from perception.common.labels import NO_DECISION, UNKNOWN
from perception.metrics.outcomes import Outcomes
from perception.metrics.ranking import compute_ranks
from perception.metrics.results import Results, Timing
from perception.scheduling.session import FusionStep
from sim.episode.replay import ReplayConfig, ReplayResult, replay_track, select_pathway_infos
from sim.episode.score_log import ScoreLog
from sim.episode.spec import EpisodeSpec, Task, count_candidates, get_person, list_candidates
from sim.people.touches import select_gesture
from sim.scenario.schema import Scenario
from sim.study.trial_design import Trial, assign_room_residents, is_visitor, list_trials


@dataclass(frozen=True, eq=False)
class TrialDetail:
    """The state of a trial at its decision, or at its deadline if undecided. NaN marks a missing value."""

    confidence: float
    scores: Floats
    modality_scores: Mapping[str, Floats]
    reaction_s: float
    range_m: float
    first_evidence_s: Mapping[str, float]
    candidate_count: int
    processing_s: float


@dataclass(frozen=True, eq=False)
class TrialResult:
    """One trial under one ReplayConfig. Arrays are (thresholds,); `detail` describes the first threshold."""

    decision: Ints
    rank: Ints
    latency_s: Floats
    is_truncated: bool
    """Whether the episode ended before the trial's deadline."""
    detail: TrialDetail | None


def get_true_label(scenario: Scenario, task: Task, trial: Trial) -> int:
    """Return the index of the true candidate, or UNKNOWN for a stranger."""
    if task == "gesture":
        gesture = select_gesture(scenario.sensors.skin, trial.episode.key, trial.role)
        return list_candidates(scenario, task).index(gesture)
    return trial.person_index if trial.is_enrolled else UNKNOWN


def replay_trial(
    config: ReplayConfig,
    score_log: ScoreLog,
    trial: Trial,
    on_step: Callable[[FusionStep], None] | None = None,
) -> ReplayResult:
    """Replay a trial's track with the room assignment of the trial design."""
    residents_by_code = assign_room_residents(config.scenario, trial) if score_log.codes else {}
    return replay_track(config, score_log, trial.episode, trial.role, residents_by_code, on_step)


def score_trial(config: ReplayConfig, score_log: ScoreLog, trial: Trial, *, detailed: bool) -> TrialResult:
    replay = replay_trial(config, score_log, trial)
    winners, ticks, steps = replay.decisions.winners, replay.decisions.ticks, replay.decisions.steps
    no_evidence = np.full(count_candidates(config.scenario, config.task), -np.inf)
    evidence_by_step = {step: step.result.evidence if step else no_evidence for step in set(steps)}
    true_label = np.array(get_true_label(config.scenario, config.task, trial))
    return TrialResult(
        decision=winners,
        rank=compute_ranks(np.array([evidence_by_step[step] for step in steps]), true_label, winners),
        latency_s=np.where(winners != NO_DECISION, (ticks - replay.onset_tick) / TICKS_PER_SECOND, np.nan),
        is_truncated=replay.deadline_tick > score_log.trace.ticks[-1],
        detail=_build_detail(config, score_log, trial.role, replay) if detailed else None,
    )


def _build_detail(config: ReplayConfig, score_log: ScoreLog, role: int, replay: ReplayResult) -> TrialDetail:
    decisions, trace = replay.decisions, score_log.trace
    winner, decision_tick, step = int(decisions.winners[0]), int(decisions.ticks[0]), decisions.steps[0]
    deciding_step = step if winner != NO_DECISION else None
    modalities = sorted({info.modality for info in select_pathway_infos(score_log, config.task).values()})
    first_evidence_s = dict.fromkeys(modalities, np.nan)
    for observation in reversed(score_log.observations[role]):
        if observation.match_scores and observation.tick >= replay.onset_tick:
            modality = observation.match_scores[0].unit_info.modality
            if modality in first_evidence_s:
                first_evidence_s[modality] = to_seconds(observation.tick - replay.onset_tick)
    ranges_m = np.linalg.norm(trace.people[role, :, :2] - trace.robot[:, :2], axis=1)
    no_evidence = np.full(count_candidates(config.scenario, config.task), -np.inf, np.float32)
    by_modality = step.result.by_modality if step else {}
    return TrialDetail(
        confidence=float(deciding_step.result.confidence[winner]) if deciding_step else np.nan,
        scores=step.result.evidence if step else no_evidence,
        modality_scores={name: by_modality.get(name, no_evidence).astype(np.float32) for name in modalities},
        reaction_s=to_seconds(decision_tick - deciding_step.capture_tick) if deciding_step else np.nan,
        range_m=float(np.interp(decision_tick, trace.ticks, ranges_m)) if deciding_step else np.nan,
        first_evidence_s=first_evidence_s,
        candidate_count=step.candidate_count if step else 0,
        processing_s=replay.processing_s,
    )


@dataclass(frozen=True, eq=False)
class GroundTruth:
    """The subject's name and the true label of each trial."""

    subjects: tuple[str, ...]
    labels: Ints


def build_ground_truth(scenario: Scenario, task: Task, trials: Sequence[Trial]) -> GroundTruth:
    names = {index: get_person(scenario, index).name for index in {trial.person_index for trial in trials}}
    return GroundTruth(
        subjects=tuple(names[trial.person_index] for trial in trials),
        labels=np.array([get_true_label(scenario, task, trial) for trial in trials]),
    )


def build_outcomes(
    ground_truth: GroundTruth, trial_results: Sequence[TrialResult], deadline_s: float
) -> list[Outcomes]:
    """Collect the trials of one ReplayConfig into one Outcomes per threshold."""
    decisions = np.array([result.decision for result in trial_results]).T
    ranks = np.array([result.rank for result in trial_results]).T
    latencies_s = np.array([result.latency_s for result in trial_results]).T
    return [
        Outcomes(
            subjects=ground_truth.subjects,
            truth=ground_truth.labels,
            decision=decision,
            rank=rank,
            latency_s=latency_s,
            deadline_s=deadline_s,
        )
        for decision, rank, latency_s in zip(decisions, ranks, latencies_s, strict=True)
    ]


def build_results(
    scenario: Scenario, task: Task, episodes: Sequence[EpisodeSpec], trial_results: Sequence[TrialResult]
) -> Results:
    """Collect detailed trial results into columns."""
    trials = list_trials(episodes)
    ground_truth = build_ground_truth(scenario, task, trials)
    details = [result.detail for result in trial_results if result.detail]
    modalities = list(details[0].modality_scores)
    has_visitors = scenario.population.visitors and task == "identity"
    return Results(
        candidates=tuple(list_candidates(scenario, task)),
        subjects=ground_truth.subjects,
        truth=ground_truth.labels,
        decision=np.array([result.decision[0] for result in trial_results]),
        confidence=np.array([detail.confidence for detail in details]),
        scores=np.array([detail.scores for detail in details]),
        modalities={
            name: np.array([detail.modality_scores[name] for detail in details]) for name in modalities
        },
        timing=Timing(
            latency_s=np.array([result.latency_s[0] for result in trial_results]),
            deadline_s=scenario.deadline,
            reaction_s=np.array([detail.reaction_s for detail in details]),
            range_m=np.array([detail.range_m for detail in details]),
            first_s={
                name: np.array([detail.first_evidence_s[name] for detail in details]) for name in modalities
            },
            work_s=np.array([detail.processing_s for detail in details]),
            searched=np.array([detail.candidate_count for detail in details]),
        ),
        visitor=np.array([is_visitor(scenario, trial) for trial in trials]) if has_visitors else None,
        seed=scenario.seed,
        simulated_s=round(len(episodes) * scenario.duration, 6),
    )


def build_modality_outcomes(results: Results, modality: str) -> Outcomes:
    """Return the outcomes with every trial ranked on one modality's evidence alone."""
    return replace(results.outcomes, rank=compute_ranks(results.modalities[modality], results.truth))
