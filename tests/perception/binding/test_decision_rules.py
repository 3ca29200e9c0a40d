"""Properties of a single fusion update, under arbitrary shortlists and priors."""

import subprocess
import sys
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from benchmarks.synthetic_scores import create_encounter_binder, create_search_state
from perception.binding.contracts import SearchState
from perception.clock import to_ticks
from perception.common.labels import NO_DECISION, UNKNOWN
from perception.settings.binder import BinderSettings
from perception.testing import timelines
from tests.perception.binding.factories import (
    CONTINUOUS_BINDERS,
    LIF_BINDERS,
    NOISE_FREE_BINDERS,
    NOISY_BINDERS,
    THRESHOLDS,
    create_scores,
    parametrize_binders,
)

CALIBRATED = BinderSettings()
TIMELINES = timelines(
    stranger=st.booleans(),
    modalities=st.lists(st.sampled_from(["face", "body", "touch"]), min_size=1, unique=True),
    observation_count=st.integers(1, 2),
    strength=st.floats(0, 5),
    feature_count=st.integers(1, 2),
)


@st.composite
def binder_inputs(draw):
    """A timeline with Gaussian score noise, as (tick, match scores) pairs, and a random search state."""
    timeline, rng = draw(TIMELINES), np.random.default_rng(draw(st.integers(0, 2**32)))
    count = timeline.candidate_count
    encounter = [
        (to_ticks(item.time_s), create_scores(f"{item.modality}_{item.feature}", rng.normal(item.scores, 2)))
        for item in timeline.evidence
    ]
    active = rng.random(count) < draw(st.sampled_from([1.0, 0.7]))
    prior = rng.dirichlet(np.full(count + 1, 5.0))
    return encounter, SearchState(active, prior, draw(st.sampled_from([0.0, 0.5, 1.0])))


def fuse_encounter(binder_settings, encounter, state):
    binder = create_encounter_binder(binder_settings, encounter)
    return [binder.bind(tick, [match_scores], state) for tick, match_scores in encounter]


@settings(max_examples=150)
@given(inputs=binder_inputs())
def test_threshold_on_posterior_agrees_with_calibrated_circuit(inputs):
    thresholds = np.linspace(0, 1, 101)
    for result in fuse_encounter(CALIBRATED, *inputs):
        np.testing.assert_equal(result.compute_winners(thresholds), result.compute_decisions(thresholds)[0])


@pytest.mark.parametrize(
    ("scores", "active"),
    [([5, 5, 0], [1, 1, 1]), ([5, 5 + 1e-8, 0], [1, 1, 1]), ([5, 5, 0], [1, 0, 1]), ([5, 6, 0], [1, 0, 1])],
    ids=["tie", "near_tie", "tie_with_inactive", "inactive_leader"],
)
def test_threshold_on_posterior_and_circuit_have_no_winner_without_unique_active_leader(scores, active):
    state = replace(create_search_state(3), active=np.array(active, bool))
    (result,) = fuse_encounter(CALIBRATED, [(0, create_scores("face", scores))], state)
    assert (result.compute_winners(THRESHOLDS) == NO_DECISION).all()
    assert (result.compute_decisions(THRESHOLDS)[0] == NO_DECISION).all()


@parametrize_binders([*NOISE_FREE_BINDERS[1:], *NOISY_BINDERS])
@settings(max_examples=8)
@given(inputs=binder_inputs())
def test_compute_winners_matches_compute_decisions_for_other_binders(binder, inputs):
    for result in fuse_encounter(binder, *inputs):
        np.testing.assert_equal(result.compute_winners(THRESHOLDS), result.compute_decisions(THRESHOLDS)[0])


def test_calibrated_ranking_and_winners_do_not_import_numba():
    script = """
import sys, numpy as np
from benchmarks import synthetic_scores as synthetic
encounter = synthetic.generate_encounter(0, 5, np.random.default_rng(0))
binder = synthetic.create_encounter_binder(synthetic.BinderSettings(), encounter)
result = binder.bind(0, [scores for _, scores in encounter], synthetic.create_search_state(5))
print(result.confidence.argmax(), result.evidence.argmax(), *result.compute_winners(np.array([0.95])))
print("numba" in sys.modules)
"""
    process = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=True)
    assert process.stdout.split() == ["0", "0", "0", "False"]


@parametrize_binders(NOISE_FREE_BINDERS)
@settings(max_examples=15)
@given(inputs=binder_inputs())
def test_result_is_not_modified_by_later_updates(binder, inputs):
    encounter, state = inputs
    deferred_results = fuse_encounter(binder, encounter, state)
    online_binder = create_encounter_binder(binder, encounter)
    for (tick, match_scores), deferred in zip(encounter, deferred_results, strict=True):
        result = online_binder.bind(tick, [match_scores], state)
        np.testing.assert_equal(result.compute_decisions(THRESHOLDS), deferred.compute_decisions(THRESHOLDS))
        np.testing.assert_equal(
            [result.evidence, result.confidence], [deferred.evidence, deferred.confidence]
        )


@parametrize_binders(LIF_BINDERS)
@given(inputs=binder_inputs(), threshold=st.floats(0.05, 0.99))
def test_winner_is_active_and_first_to_reach_threshold(binder, inputs, threshold):
    encounter, state = inputs
    result = fuse_encounter(binder, encounter, state)[-1]
    (winner,), (ticks,) = result.compute_decisions(np.array([threshold]))
    before, at_spike, final = result.compute_potentials(
        threshold, np.array([ticks - 1, ticks, 2000]) * 1e-4
    ).T
    if winner == NO_DECISION:
        assert final.max() <= 1 + 1e-5
    else:
        assert winner == UNKNOWN or state.active[winner]
        assert at_spike[winner] >= 1 - 1e-9
        assert ticks == 0 or before.max() <= 1 + 1e-5


@parametrize_binders(CONTINUOUS_BINDERS)
@settings(max_examples=15)
@given(inputs=binder_inputs())
def test_decay_prevents_decision_but_preserves_ranking(binder, inputs):
    encounter, state = inputs
    if binder.model == "lsm":  # from four segments on, the readout error alone can exceed the threshold
        features = sorted({scores.unit_info.feature for _, scores in encounter})[:3]
        encounter = [(tick, scores) for tick, scores in encounter if scores.unit_info.feature in features]
    state = replace(create_search_state(len(state.active)), active=state.active)
    online_binder = create_encounter_binder(binder, encounter)
    fresh = online_binder.bind(0, [match_scores for _, match_scores in encounter], state)
    stale = online_binder.bind(to_ticks(20 * binder.memory), [], state)
    assert stale.compute_decisions(np.array([0.75]))[0] == NO_DECISION
    np.testing.assert_allclose(stale.evidence, fresh.evidence, atol=1e-9)


@given(inputs=binder_inputs(), index=st.integers(0, 11), gain=st.floats(0, 40))
def test_higher_score_never_delays_or_replaces_calibrated_winner(inputs, index, gain):
    encounter, state = inputs
    index %= len(encounter)
    tick, match_scores = encounter[index]
    winners, ticks = fuse_encounter(CALIBRATED, encounter, state)[-1].compute_decisions(THRESHOLDS)
    for winner in set(winners[winners >= 0]):
        raised_scores = match_scores.scores + gain * (np.arange(len(state.active)) == winner)
        improved = list(encounter)
        improved[index] = tick, replace(match_scores, scores=raised_scores)
        new_winners, new_ticks = fuse_encounter(CALIBRATED, improved, state)[-1].compute_decisions(THRESHOLDS)
        assert (new_winners[winners == winner] == winner).all()
        assert (new_ticks <= ticks)[winners == winner].all()


@parametrize_binders(NOISE_FREE_BINDERS)
def test_no_evidence_gives_no_decision_and_last_rank(binder):
    online_binder = create_encounter_binder(binder, [(0, create_scores("face", [0, 0]))])
    for match_scores in ([], [create_scores("face", [np.nan, np.nan])]):
        result = online_binder.bind(0, match_scores, create_search_state(2))
        assert (result.compute_decisions(THRESHOLDS)[0] == NO_DECISION).all()
        assert (result.compute_winners(THRESHOLDS) == NO_DECISION).all()
        assert result.evidence.tolist() == [-np.inf] * 2
        assert not result.by_modality
        assert not result.compute_potentials(0.5, np.zeros(4)).any()
