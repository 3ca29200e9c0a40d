"""Timing properties of all binders, played through the per-track session."""

from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from perception.common.labels import NO_DECISION, UNKNOWN
from perception.settings import Settings
from perception.testing import Evidence, Timeline, play_timeline, sweep_thresholds, timelines
from tests.perception.binding.factories import (
    NOISE_FREE_BINDERS,
    NOISY_BINDERS,
    THRESHOLDS,
    parametrize_binders,
)

MODALITIES = ("face", "body", "touch")
TIMELINES = timelines(
    stranger=st.booleans(),
    modalities=MODALITIES,
    observation_count=st.integers(0, 2),
    noise=3.0,
    room=st.booleans(),
    feature_count=st.integers(1, 2),
)
TOPDOWN_OPTIONS = st.fixed_dictionaries(
    {"urgency": st.sampled_from([0.0, 0.5, 1.0]), "shortlist": st.sampled_from([None, 2])}
)


def create_settings(binder, topdown):
    return Settings(modalities=MODALITIES, binder=binder.model_dump(), topdown=topdown)


@parametrize_binders(NOISE_FREE_BINDERS)
@settings(max_examples=20)
@given(timeline=TIMELINES, topdown=TOPDOWN_OPTIONS)
def test_decision_time_is_monotonic_in_threshold(binder, timeline, topdown):
    results = sweep_thresholds(timeline, THRESHOLDS, create_settings(binder, topdown))
    times_s = [result.decision_time_s for result in results]
    assert times_s == sorted(times_s)
    assert results[-1].winner == NO_DECISION or topdown["urgency"]


@parametrize_binders(NOISE_FREE_BINDERS)
@settings(max_examples=15)
@given(timeline=TIMELINES, topdown=TOPDOWN_OPTIONS, cutoff_s=st.floats(0, 3))
def test_decision_is_independent_of_later_evidence(binder, timeline, topdown, cutoff_s):
    truncated = replace(timeline, evidence=[item for item in timeline.evidence if item.time_s <= cutoff_s])
    full_results, truncated_results = (
        sweep_thresholds(variant, THRESHOLDS, create_settings(binder, topdown))
        for variant in (timeline, truncated)
    )
    for full_result, truncated_result in zip(full_results, truncated_results, strict=True):
        if min(full_result.decision_time_s, truncated_result.decision_time_s) <= cutoff_s:
            assert full_result == truncated_result


@parametrize_binders(NOISE_FREE_BINDERS)
@settings(max_examples=20)
@given(timeline=TIMELINES, topdown=TOPDOWN_OPTIONS, seed=st.integers(0, 99))
def test_decision_is_equivariant_under_gallery_permutation(binder, timeline, topdown, seed):
    # Jitter keeps posteriors off the thresholds, where the order of a floating-point sum would decide.
    rng = np.random.default_rng(seed)
    evidence = [replace(item, scores=rng.normal(item.scores, 0.1)) for item in timeline.evidence]
    order = rng.permutation(timeline.candidate_count)
    permuted = replace(
        timeline,
        evidence=[replace(item, scores=np.take(item.scores, order)) for item in evidence],
        residents=np.flatnonzero(np.isin(order, timeline.residents)).tolist(),
    )
    expected, actual = (
        sweep_thresholds(variant, THRESHOLDS, create_settings(binder, topdown))
        for variant in (replace(timeline, evidence=evidence), permuted)
    )
    original_label = np.append(order, [NO_DECISION, UNKNOWN])
    assert [original_label[result.winner] for result in actual] == [result.winner for result in expected]
    assert [result.decision_time_s for result in actual] == [result.decision_time_s for result in expected]


@parametrize_binders([*NOISE_FREE_BINDERS, *NOISY_BINDERS])
@pytest.mark.parametrize("scores", [[9, 9, -5], [2, 2, 2]])
def test_exact_tie_has_no_winner(binder, scores):
    timeline = Timeline(3, 0, [Evidence(time_s, "face", scores) for time_s in np.arange(10) * 0.05])
    closed_set = Settings(modalities=["face"], strangers=0, binder=binder.model_dump())
    assert {result.winner for result in sweep_thresholds(timeline, THRESHOLDS, closed_set)} == {NO_DECISION}


@parametrize_binders(NOISY_BINDERS)
@settings(max_examples=5)
@given(timeline=timelines(candidate_count=20, modalities=MODALITIES, observation_count=3, noise=3.0))
def test_sweep_equals_separate_runs_with_noise(binder, timeline):
    thresholds = np.random.default_rng(5).permutation(THRESHOLDS).tolist()
    expected = [
        play_timeline(timeline, create_settings(binder.model_copy(update={"threshold": threshold}), {}))
        for threshold in thresholds
    ]
    assert sweep_thresholds(timeline, thresholds, create_settings(binder, {})) == expected


@given(timeline=timelines(stranger=True, strength=st.floats(5, 10)))
def test_stranger_is_rejected_only_after_rejection_timeout(timeline):
    result = play_timeline(timeline, Settings(topdown={"patience": 2.0}))
    assert result.outcome == "stranger_rejected"
    assert result.decision_time_s >= timeline.evidence[0].time_s + 2.0 - 1e-9
