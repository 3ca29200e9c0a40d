import math
from dataclasses import replace

import pytest

from perception.common.errors import InputError
from perception.common.labels import NO_DECISION, UNKNOWN
from perception.settings import Settings
from perception.testing import Evidence, Timeline, play_timeline, sweep_thresholds

FACE = Evidence(0.5, "face", [6, -6])


def test_result_has_winner_time_and_posterior():
    result = play_timeline(Timeline(2, 0, [FACE]))
    assert (result.threshold, result.winner, result.scores) == (0.95, 0, (6, -6))
    assert 0.5 < result.decision_time_s < 0.55
    assert result.confidence == pytest.approx(math.exp(6) / (math.exp(6) + math.exp(-6) + 2))
    assert [step.tick for step in result.steps] == [5000]


@pytest.mark.parametrize(
    ("scores", "enrolled_outcome", "stranger_outcome"),
    [
        ([6, -6], "correct", "stranger_named"),
        ([-6, 6], "misidentified", "stranger_named"),
        ([-6, -6], "rejected", "stranger_rejected"),
        ([0, 0], "undecided", "stranger_undecided"),
    ],
)
def test_outcome_compares_winner_with_subject(scores, enrolled_outcome, stranger_outcome):
    evidence = [Evidence(0, "face", scores)]
    assert play_timeline(Timeline(2, 0, evidence)).outcome == enrolled_outcome
    assert play_timeline(Timeline(2, UNKNOWN, evidence)).outcome == stranger_outcome


@pytest.mark.parametrize(
    ("evidence", "options"),
    [([], {}), ([FACE], {"deadline_s": 0.4}), ([FACE], {"settings": Settings(modalities=["voice"])})],
    ids=["empty", "after_deadline", "disabled_modality"],
)
def test_timeline_without_usable_evidence_is_undecided(evidence, options):
    result = play_timeline(Timeline(2, 0, evidence), **options)
    assert (result.winner, result.decision_time_s, result.confidence) == (NO_DECISION, math.inf, 0)
    assert result.scores == (-math.inf, -math.inf)


def test_spike_after_deadline_does_not_count():
    assert play_timeline(Timeline(2, 0, [FACE]), deadline_s=0.5).outcome == "undecided"


def test_simultaneous_observations_are_all_accumulated():
    timeline = Timeline(1, 0, [Evidence(0, "face", [1]), Evidence(0, "face", [0.5])], correlation=0)
    assert play_timeline(timeline).scores == pytest.approx([1.5])


def test_features_are_summed_and_observations_of_one_feature_are_averaged():
    first, second = Evidence(0, "face", [1]), Evidence(0, "face", [0.5])
    timeline = Timeline(1, 0, [first, second], feature_count=2, correlation=1)
    two_features = replace(timeline, evidence=[first, replace(second, feature=1)])
    assert play_timeline(timeline).scores == pytest.approx([0.75])
    assert play_timeline(two_features).scores == pytest.approx([1.5])


def test_visitor_is_scored_only_after_shortlist_is_cleared():
    evidence = [replace(FACE, time_s=time_s, scores=[8, -8]) for time_s in (0.5, 1.0, 2.5)]
    timeline = Timeline(2, 0, evidence, residents=[1])
    result = play_timeline(timeline)
    assert result.outcome == "correct"
    assert 2.5 < result.decision_time_s < 2.55


def test_seed_determines_neuron_noise():
    settings = Settings(preset="paper", modalities=["face"])
    first, repeated, *others = (
        play_timeline(Timeline(2, 0, [FACE]), settings, seed=seed) for seed in (0, 0, 1, 2, 3)
    )
    assert first == repeated
    assert {result.decision_time_s for result in others} != {first.decision_time_s}


@pytest.mark.parametrize(
    ("parameter", "value"),
    [("thresholds", []), ("thresholds", [95]), ("deadline_s", 0), ("deadline_s", math.nan)],
)
def test_rejects_invalid_argument_and_names_it(parameter, value):
    with pytest.raises(InputError, match=f"^{parameter} must"):
        sweep_thresholds(Timeline(2, 0, [FACE]), **{"thresholds": [0.9], parameter: value})
