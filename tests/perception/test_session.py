from dataclasses import dataclass

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from perception.common.labels import NO_DECISION, UNKNOWN
from perception.pipeline.scores import MatchScores, PathwayInfo, UnitInfo
from perception.scheduling.search_policy import compute_prior
from perception.scheduling.session import TrackSession
from perception.settings import Settings

TICKS_PER_MS = 10
RESIDENTS = np.array([True, True, False, False])


@dataclass
class FakeJob:
    pathway: str
    tick: int
    scores: list
    log: list

    def execute(self, requested_features, active):
        self.log.append((self.pathway, self.tick // TICKS_PER_MS, int(active.sum())))
        unit_info = UnitInfo(self.pathway, self.pathway, self.pathway, 1.0, False)
        return [MatchScores(unit_info, self.tick, np.array(self.scores, float), active, 1.0)]


@dataclass
class SessionLog:
    winners: list
    decision_ms: list
    jobs: list
    """(pathway, capture time in ms, number of active candidates) of every job executed."""
    fusion_ms: list


def run_session(frames, *, costs=None, cumulative=False, residents=None, thresholds=(0.95,), **overrides):
    """Run a session on `frames`, which are (pathway, capture time in ms, scores)."""
    jobs, fusion_ms = [], []
    session = TrackSession(
        Settings.model_validate(overrides | {"costs": costs or {}}),
        {name: PathwayInfo(name, (name,), cumulative) for name in ("body", "face")},
        candidate_count=4,
        thresholds=np.array(thresholds),
        rng=np.random.default_rng(0),
        deadline_s=4,
        on_step=lambda step: fusion_ms.append(step.tick // TICKS_PER_MS),
    )
    if residents is not None:
        session.set_room_prior(0, residents)
    for pathway, time_ms, scores in frames:
        session.submit_job(FakeJob(pathway, time_ms * TICKS_PER_MS, scores, jobs))
    session.advance(session.deadline_tick)
    decisions = session.get_decisions()
    return SessionLog(decisions.winners.tolist(), (decisions.ticks / TICKS_PER_MS).tolist(), jobs, fusion_ms)


def create_weak_frames(pathway, *times_ms):
    return [(pathway, time_ms, [0.5, 0.25, 0, 0]) for time_ms in times_ms]


def test_busy_pathway_keeps_only_the_newest_frame():
    log = run_session(create_weak_frames("face", 0, 100, 200, 300), costs={"pathways": {"face": "250 ms"}})
    assert [time_ms for _, time_ms, _ in log.jobs] == [0, 200, 300]
    assert log.fusion_ms[:-1] == [250, 500, 750]  # the last is the rejection timer's


def test_cumulative_pathway_drops_nothing():
    frames = create_weak_frames("face", 0, 100, 200)
    log = run_session(frames, costs={"pathways": {"face": "250 ms"}}, cumulative=True)
    assert log.fusion_ms[:-1] == [250, 500, 750]  # the last is the rejection timer's


def test_room_prior_reduces_the_per_candidate_cost():
    frames, costs = (
        create_weak_frames("face", 0),
        {"units": {"face": {"fixed": "10 ms", "per_candidate": "5 ms"}}},
    )
    assert run_session(frames, costs=costs).fusion_ms[0] == 30
    assert run_session(frames, costs=costs, residents=RESIDENTS).fusion_ms[0] == 20
    assert run_session(frames, costs=costs, residents=RESIDENTS, topdown={"qr": False}).fusion_ms[0] == 30


def test_result_is_independent_of_the_order_of_simultaneous_frames():
    frames = [("face", 0, [9, 1, 0, 0]), ("body", 0, [0, 3, 2, 0])]
    assert run_session(frames, topdown={"shortlist": 2}) == run_session(
        frames[::-1], topdown={"shortlist": 2}
    )


def test_visitor_is_not_rejected_and_is_named_after_the_search_widens():
    frames = [("face", time_ms, [-20, -20, 20, -20]) for time_ms in range(0, 2000, 400)]
    log = run_session(frames, residents=RESIDENTS, thresholds=[0.6], topdown={"widen_after": 1})
    assert log.jobs == [("face", 0, 2), ("face", 400, 2), ("face", 800, 2), ("face", 1200, 4)]
    assert log.winners == [2]


def test_scores_that_arrive_just_after_widening_are_fused():
    frames = [*create_weak_frames("body", 0), ("face", 900, [20, 0, 0, 0])]
    log = run_session(
        frames, residents=RESIDENTS, costs={"pathways": {"face": 0.101}}, topdown={"widen_after": 1}
    )
    assert log.fusion_ms == [0, 1000, 1001]
    assert log.winners == [0]


def test_shortlist_comes_from_the_first_scores_and_excludes_other_candidates():
    frames = [("body", 0, [1, 0.5, 0, 0]), ("face", 100, [0, 0, 0, 30])]
    log = run_session(frames, topdown={"shortlist": 2, "widen_after": 10})
    assert log.jobs == [("body", 0, 4), ("face", 100, 2)]
    assert log.winners == [NO_DECISION]


def test_feature_that_does_not_separate_the_leaders_is_disabled():
    frames = [
        (pathway, time_ms, scores)
        for time_ms in (0, 100, 200, 300)
        for pathway, scores in (("body", [1, 1, 0, 0]), ("face", [1, 0, 0, 0]))
    ]
    jobs = run_session(frames, topdown={"feature_margin": 0.5}).jobs
    assert [time_ms for pathway, time_ms, _ in jobs if pathway == "body"] == [0, 100]
    assert [time_ms for pathway, time_ms, _ in jobs if pathway == "face"] == [0, 100, 200, 300]


def test_deadline_and_urgency_relax_the_threshold():
    frames = [("face", 0, [22, 20, 0, 0])]  # the first is e squared times as probable: 88 %
    assert run_session(frames).winners == [NO_DECISION]
    relaxed, urgent = run_session(frames, topdown={"relax": 1}), run_session(frames, topdown={"urgency": 1})
    assert relaxed.winners == urgent.winners == [0]
    assert urgent.decision_ms[0] < 200 < 500 < relaxed.decision_ms[0]


def test_fixed_window_decides_at_the_end_of_the_window():
    log = run_session([("face", 100, [20, 0, 0, 0])], binder={"model": "window", "wait": 1})
    assert (log.winners, log.decision_ms) == ([0], [1100])


def test_stranger_is_rejected_after_the_minimum_time():
    log = run_session([("face", 0, [-20] * 4)], topdown={"patience": "2 s"})
    assert log.winners == [UNKNOWN]
    assert 2000 <= log.decision_ms[0] < 2200


def test_poor_first_observation_does_not_cause_a_rejection():
    frames = [("face", 0, [-5] * 4), ("face", 1000, [30, -5, -5, -5])]
    assert run_session(frames).winners == [0]
    assert run_session(frames, topdown={"patience": 0}).winners == [UNKNOWN]


def test_closed_set_starts_no_rejection_timer():
    assert run_session(create_weak_frames("face", 0)).fusion_ms == [0, 3000]
    assert run_session(create_weak_frames("face", 0), strangers=0).fusion_ms == [0]


def test_room_prior_divides_between_residents_visitors_and_strangers():
    assert compute_prior(Settings(), RESIDENTS) == pytest.approx([0.225, 0.225, 0.025, 0.025, 0.5])
    assert compute_prior(Settings(), np.ones(4, bool)) == pytest.approx([0.125] * 4 + [0.5])


@given(
    st.lists(
        st.tuples(st.sampled_from(["body", "face"]), st.lists(st.floats(-9, 9), min_size=4, max_size=4)),
        max_size=8,
    ),
    st.sampled_from(["paper", "adaptive"]),
)
def test_thresholds_in_one_session_decide_as_in_separate_sessions(observations, preset):
    frames = [(pathway, 60 * index, scores) for index, (pathway, scores) in enumerate(observations)]
    thresholds = [0.3, 0.6, 0.9, 0.99]
    overrides = {"preset": preset, "residents": RESIDENTS, "topdown": {"widen_after": 0.2}}
    combined = run_session(frames, thresholds=thresholds, **overrides)
    separate = [run_session(frames, thresholds=[threshold], **overrides) for threshold in thresholds]
    assert combined.winners == [log.winners[0] for log in separate]
    assert combined.decision_ms == [log.decision_ms[0] for log in separate]
