from dataclasses import replace

import numpy as np
import pytest
from pydantic import ValidationError

from benchmarks.synthetic_scores import (
    create_encounter_binder,
    create_search_state,
    generate_trials,
    run_binder,
)
from perception.binding.contracts import SearchState
from perception.binding.factory import create_binder
from perception.common.labels import NO_DECISION, UNKNOWN
from perception.settings.binder import BinderSettings
from tests.perception.binding.factories import create_scores

CALIBRATED, PAPER = BinderSettings(), BinderSettings(code="paper")
ROOM_STATE = SearchState(np.arange(6) < 2, np.array([0.2, 0.2, 0.025, 0.025, 0.025, 0.025, 0.5]))
RELAXED_STATE = replace(create_search_state(2), threshold_relaxation=1.0)
UNSCORED = np.nan


def fuse_scores(settings, *match_scores, state=None, modalities=("face",), feature_counts=None):
    candidate_count = len(match_scores[0].scores)
    binder = create_binder(
        settings,
        candidate_count=candidate_count,
        expected_modalities=modalities,
        rng=np.random.default_rng(0),
        feature_counts=feature_counts,
    )
    return binder.bind(0, match_scores, state or create_search_state(candidate_count))


def simulate_winners(result, *thresholds):
    return result.compute_decisions(np.array(thresholds))[0].tolist()


def test_calibrated_confidence_follows_bayes_rule():
    face, body = create_scores("face", np.log([6, 1])), create_scores("body", np.log([2, 0.5]))
    result = fuse_scores(CALIBRATED, face, body)
    assert result.confidence == pytest.approx(np.array([0.25 * 12, 0.25 * 0.5, 0.5]) / 3.625)
    assert result.evidence == pytest.approx(np.log([12, 0.5]))
    assert result.by_modality["body"] == pytest.approx(np.log([2, 0.5]))


@pytest.mark.parametrize("body_llr", [[1, 0], [-4, 0], [-400, -395]])
def test_calibrated_neuron_fires_within_50_ms_iff_posterior_exceeds_threshold(body_llr):
    face, body = create_scores("face", np.subtract([4, 0], body_llr)), create_scores("body", body_llr)
    result, posterior = fuse_scores(CALIBRATED, face, body), np.exp(4) / (np.exp(4) + 1 + 2)
    assert simulate_winners(result, posterior - 1e-4, posterior + 1e-4) == [0, NO_DECISION]
    assert result.compute_decisions(np.array([0.9]))[1] < 500


def test_calibrated_code_rejects_stranger_and_paper_code_ignores_score_offset():
    stranger, enrolled = create_scores("face", [-9, -6, -12]), create_scores("face", [6, 9, 3])
    assert simulate_winners(fuse_scores(CALIBRATED, stranger), 0.95) == [UNKNOWN]
    assert simulate_winners(fuse_scores(PAPER, stranger), 0.7) == [1]
    np.testing.assert_equal(
        fuse_scores(PAPER, stranger).compute_decisions(np.array([0.7])),
        fuse_scores(PAPER, enrolled).compute_decisions(np.array([0.7])),
    )


@pytest.mark.parametrize(("score", "expected"), [(-4, UNKNOWN), (2, NO_DECISION), (4, 0)])
def test_single_candidate_gallery_is_open_set(score, expected):
    assert simulate_winners(fuse_scores(CALIBRATED, create_scores("face", [score])), 0.95) == [expected]


def test_relaxation_resolves_similar_candidates_but_does_not_name_possible_stranger():
    similar, uncertain, weak = (create_scores("face", scores) for scores in ([9, 8], [2.5, -9], [-1, -1.1]))
    assert simulate_winners(fuse_scores(CALIBRATED, similar), 0.95) == [NO_DECISION]
    assert simulate_winners(fuse_scores(CALIBRATED, similar, state=RELAXED_STATE), 0.95) == [0]
    assert fuse_scores(CALIBRATED, uncertain).confidence[0] > fuse_scores(CALIBRATED, similar).confidence[0]
    assert simulate_winners(fuse_scores(CALIBRATED, uncertain, state=RELAXED_STATE), 0.95) == [NO_DECISION]
    assert simulate_winners(fuse_scores(CALIBRATED, weak, state=RELAXED_STATE), 0.95) == [NO_DECISION]


def test_paper_threshold_is_fraction_of_maximum_drive_of_expected_modalities():
    face, body, modalities = create_scores("face", [5, 0]), create_scores("body", [5, 0]), ("face", "body")
    face_only, body_only = (fuse_scores(PAPER, scores, modalities=modalities) for scores in (face, body))
    assert simulate_winners(face_only, 0.59, 0.61) == [0, NO_DECISION]  # 4.5 of 7.5 uA
    assert simulate_winners(body_only, 0.39, 0.41) == [0, NO_DECISION]
    assert simulate_winners(fuse_scores(PAPER, face, body, modalities=modalities), 0.99) == [0]
    relaxed = fuse_scores(PAPER, face, modalities=modalities, state=RELAXED_STATE)
    assert simulate_winners(relaxed, 0.59 / PAPER.floor) == [0]


def test_one_of_two_features_gives_half_the_drive():
    result = fuse_scores(PAPER, create_scores("face_ratios", [5, 0]), feature_counts={"face": 2})
    assert simulate_winners(result, 0.49, 0.51) == [0, NO_DECISION]


@pytest.mark.parametrize(("body_weight", "expected"), [("3 uA", 0), ("4.5 uA", NO_DECISION), ("6 uA", 1)])
def test_modality_with_larger_weight_wins_a_conflict(body_weight, expected):
    face, body = create_scores("face", [20, 0]), create_scores("body", [0, 25])
    settings = BinderSettings(code="paper", weights={"body": body_weight})
    assert simulate_winners(fuse_scores(settings, face, body, modalities=("face", "body")), 0.3) == [expected]


def test_softmax_bounds_influence_of_one_unit():
    llrs = {"face_jets_a": [0, 500], "face_jets_b": [3, 0], "face_jets_c": [3, 0]}
    result = fuse_scores(PAPER, *(create_scores(unit, llr) for unit, llr in llrs.items()))
    probability = 1 / (1 + np.exp(-3))
    assert result.confidence == pytest.approx([2 * probability / 3, 1 - 2 * probability / 3, 0])
    assert simulate_winners(result, 0.7) == [0]


@pytest.mark.parametrize("settings", [PAPER, CALIBRATED])
def test_visitor_is_not_named_as_resident_before_or_after_shortlist_is_cleared(settings):
    resident, visitor = (create_scores("face", [score, -12, *[UNSCORED] * 4]) for score in (6, -8))
    assert simulate_winners(fuse_scores(settings, resident, state=ROOM_STATE), 0.9) == [0]
    for state in (ROOM_STATE, replace(ROOM_STATE, active=np.ones(6, bool))):
        result = fuse_scores(settings, visitor, state=state)
        assert simulate_winners(result, 0.9) == [NO_DECISION]
        assert result.confidence.sum() == pytest.approx(1)
        assert np.isfinite(result.evidence).tolist() == [True] * 2 + [False] * 4


@pytest.mark.parametrize(("active_count", "neuron_count"), [(87, 348), (8, 32)])
def test_circuit_has_four_neurons_per_active_candidate(active_count, neuron_count):
    match_scores = [create_scores(modality, np.zeros(87)) for modality in ("face", "body", "voice")]
    state = replace(create_search_state(87), active=np.arange(87) < active_count)
    volley = fuse_scores(PAPER, *match_scores, state=state).encoder.encode_volley()
    assert volley.arrivals_s[..., 0].size + len(volley.rest_v) == neuron_count


def test_confidence_is_calibrated_unless_frames_are_assumed_independent():
    confidences, hits = {0.8: [], 0.0: []}, {0.8: [], 0.0: []}
    for truth, encounter in generate_trials(500, 87, stranger_prior=0.5, seed=0):
        body_scores = [scores for _, scores in encounter if scores.unit_info.modality == "body"][:16]
        for correlation in confidences:
            match_scores = [
                replace(scores, unit_info=replace(scores.unit_info, correlation=correlation))
                for scores in body_scores
            ]
            binder = create_encounter_binder(CALIBRATED, encounter)
            posterior = binder.bind(0, match_scores, create_search_state(87)).confidence
            confidences[correlation].append(posterior.max())
            hits[correlation].append(posterior[truth] == posterior.max())
    confidence, correct = np.array(confidences[0.8]), np.array(hits[0.8])
    for half in (confidence < np.median(confidence), confidence >= np.median(confidence)):
        assert correct[half].mean() == pytest.approx(confidence[half].mean(), abs=0.06)
    assert np.mean(confidences[0.0]) - np.mean(hits[0.0]) > 0.2


def test_sequential_decisions_stay_within_accepted_risk():
    truth, encounters = zip(*generate_trials(150, 87, stranger_prior=0.5, seed=1), strict=True)
    state, thresholds = create_search_state(87), np.array([0.95])
    winners = np.array(
        [run_binder(CALIBRATED, encounter, state, thresholds)[0][0] for encounter in encounters]
    )
    correct = winners == truth
    assert correct.mean() > 0.85
    assert (~correct & (winners >= 0)).mean() <= 0.05


@pytest.mark.parametrize(
    "values",
    [
        {"model": "lsm", "engine": "brian2"},
        {"threshold": 1.5},
        {"memory": 0},
        {"weights": {"fase": 1e-6}},
        {"membrane": {"resistance": 1e-6}},
        {"membrane": {"resistance": 6e4}},
        {"membrane": {"weight": "10 nA"}},
    ],
)
def test_rejects_invalid_settings(values):
    with pytest.raises(ValidationError):
        BinderSettings(**values)


@pytest.mark.parametrize("settings", [PAPER, CALIBRATED])
def test_candidate_enrolled_in_one_modality_is_ranked_by_that_modality(settings):
    face, body = create_scores("face", [30, 0, -30]), create_scores("body", [UNSCORED, 1, 0])
    result = fuse_scores(settings, face, body)
    assert np.argsort(-result.evidence).tolist() == [0, 1, 2]
    assert result.by_modality["body"][0] == -np.inf
