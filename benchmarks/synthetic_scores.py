"""Synthetic encounters with Gaussian scores, whose true likelihood ratios are known."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from perception.binding.contracts import Binder, SearchState
from perception.binding.factory import create_binder
from perception.clock import TICKS_PER_SECOND, to_ticks
from perception.common.arrays import Floats, Ints
from perception.common.labels import NO_DECISION, UNKNOWN
from perception.pipeline.scores import MatchScores, UnitInfo
from perception.settings.binder import BinderSettings

CORRELATION = 0.8
RATE_HZ = 5
DEADLINE_S = 4.0


@dataclass(frozen=True)
class ScoreSource:
    """One feature. In one observation, the true candidate's mean is `separation` SDs above the others'."""

    modality: str
    feature: str
    separation: float
    start_s: float


BODY_THEN_FACE = (
    ScoreSource("body", "body_lengths", 2.5, 0.0),
    ScoreSource("body", "body_geodesics", 1.5, 0.1),
    ScoreSource("face", "face_ratios", 1.5, 1.02),
    ScoreSource("face", "face_gabor", 3.8, 1.06),
)

type Encounter = list[tuple[int, MatchScores]]


def generate_encounter(
    truth: int,
    candidate_count: int,
    rng: np.random.Generator,
    sources: Sequence[ScoreSource] = BODY_THEN_FACE,
) -> Encounter:
    """Return (tick, match scores) pairs in time order. The errors within a source are correlated."""
    encounter = []
    for source in sources:
        unit_info = UnitInfo(source.feature, source.feature, source.modality, CORRELATION, cumulative=False)
        encounter_mean = np.sqrt(CORRELATION) * rng.standard_normal(candidate_count)
        encounter_mean += source.separation * (np.arange(candidate_count) == truth)
        for tick in range(to_ticks(source.start_s), to_ticks(DEADLINE_S), TICKS_PER_SECOND // RATE_HZ):
            sample = encounter_mean + np.sqrt(1 - CORRELATION) * rng.standard_normal(candidate_count)
            llr = source.separation * (sample - source.separation / 2)
            encounter.append((tick, MatchScores(unit_info, tick, llr, np.ones(candidate_count, bool), 1.0)))
    return sorted(encounter, key=lambda event: event[0])


def generate_trials(
    trial_count: int, candidate_count: int, *, stranger_prior: float, seed: int
) -> Iterator[tuple[int, Encounter]]:
    """Yield the true candidate (or UNKNOWN) and the encounter of every trial."""
    rng = np.random.default_rng(seed)
    for _ in range(trial_count):
        truth = UNKNOWN if rng.random() < stranger_prior else int(rng.integers(candidate_count))
        yield truth, generate_encounter(truth, candidate_count, rng)


def create_search_state(candidate_count: int, stranger_prior: float = 0.5) -> SearchState:
    """Return a state in which all candidates are active and equally probable."""
    prior = np.append(np.full(candidate_count, (1 - stranger_prior) / candidate_count), stranger_prior)
    return SearchState(np.ones(candidate_count, bool), prior)


def create_encounter_binder(settings: BinderSettings, encounter: Encounter, *, seed: int = 0) -> Binder:
    """Return a binder that expects exactly the features of `encounter`."""
    features = {(scores.unit_info.modality, scores.unit_info.feature) for _, scores in encounter}
    feature_counts = Counter(modality for modality, _ in features)
    return create_binder(
        settings,
        candidate_count=len(encounter[0][1].scores),
        expected_modalities=sorted(feature_counts),
        rng=np.random.default_rng(seed),
        feature_counts=feature_counts,
    )


def run_binder(
    settings: BinderSettings,
    encounter: Encounter,
    search_state: SearchState,
    thresholds: Floats,
    *,
    seed: int = 0,
) -> tuple[Ints, Floats]:
    """Return, per threshold, the earliest winner and its time in seconds (the deadline if there is none).

    The binder runs alone, without a session's search policy and rejection timer.
    """
    binder = create_encounter_binder(settings, encounter, seed=seed)
    decisions = np.full(len(thresholds), NO_DECISION)
    decision_ticks = np.full(len(thresholds), to_ticks(DEADLINE_S))
    for tick, match_scores in encounter:
        if tick >= decision_ticks.max():
            break
        winners, latencies = binder.bind(tick, [match_scores], search_state).compute_decisions(thresholds)
        is_earlier = (winners != NO_DECISION) & (tick + latencies < decision_ticks)
        decisions[is_earlier], decision_ticks[is_earlier] = winners[is_earlier], tick + latencies[is_earlier]
    return decisions, decision_ticks / TICKS_PER_SECOND
