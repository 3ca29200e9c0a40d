import numpy as np
import pytest

from benchmarks.synthetic_scores import create_encounter_binder, create_search_state, run_binder
from perception.binding.baselines import fit_fusion
from perception.common.errors import InputError
from perception.common.labels import NO_DECISION, UNKNOWN
from perception.settings.binder import BinderSettings
from tests.perception.binding.factories import create_scores

CLOSED_SET = create_search_state(2, stranger_prior=0)


def compute_decision(encounter, threshold, **settings):
    (winner,), (time_s,) = run_binder(
        BinderSettings(**settings), encounter, CLOSED_SET, np.array([threshold])
    )
    return winner, time_s


def test_first_modality_above_threshold_wins_and_modalities_are_not_summed():
    encounter = [
        (0, create_scores("body", [2, 0])),
        (1000, create_scores("voice", [2, 0])),
        (2000, create_scores("face", [0, 9])),
    ]
    assert compute_decision(encounter, 0.85, model="first") == (0, 0.0)  # e^2 / (1 + e^2) = 0.88
    assert compute_decision(encounter, 0.95, model="first") == (1, 0.2)


def test_sum_rule_averages_posteriors_and_counts_missing_modality_as_zero():
    encounter = [(0, create_scores("body", np.log([3, 1]))), (1000, create_scores("face", np.log([1, 9])))]
    assert compute_decision(encounter, 0.37, model="sum") == (0, 0.0)  # 0.75 / 2
    assert compute_decision(encounter, 0.57, model="sum") == (1, 0.1)  # (0.25 + 0.9) / 2
    assert compute_decision(encounter, 0.58, model="sum")[0] == NO_DECISION


def test_fixed_window_decides_once_at_its_end_with_fusion_weights():
    face, body = create_scores("face", [9, 0], cumulative=True), create_scores("body", [0, 6])
    encounter = [(500, face), (2000, body), (5500, face), (9000, create_scores("voice", [90, 0]))]
    assert compute_decision(encounter, 0.9, model="window", wait=0.5) == (0, 0.55)
    assert compute_decision(encounter, 0.9, model="window", wait=0.5, fusion={"face": 0.2}) == (1, 0.55)
    assert compute_decision(encounter, 0.99, model="window", wait=0.5)[0] == NO_DECISION


def test_fit_fusion_recovers_inverse_scale_of_miscalibrated_modality():
    rng = np.random.default_rng(0)
    truth = np.where(rng.random(800) < 0.5, UNKNOWN, rng.integers(4, size=800))
    evidence = []
    for subject in truth:
        face, body = 2 * (rng.standard_normal((2, 4)) + 2 * (np.arange(4) == subject) - 1)  # calibrated LLRs
        llrs = {"face": face, "body": 4 * body, "voice": rng.standard_normal(4)}
        match_scores = [create_scores(unit, llr) for unit, llr in llrs.items()][: rng.integers(1, 4)]
        encounter = [(0, scores) for scores in match_scores]
        binder = create_encounter_binder(BinderSettings(model="window"), encounter)
        evidence.append(binder.bind(0, match_scores, create_search_state(4)).by_modality)
    assert fit_fusion(evidence, truth) == pytest.approx({"face": 1, "body": 0.25, "voice": 0}, abs=0.1)


@pytest.mark.parametrize("evidence", [[{}], [{"face": np.zeros(2)}] * 2])
def test_fit_fusion_rejects_empty_or_mismatched_evidence(evidence):
    with pytest.raises(InputError, match="evidence"):
        fit_fusion(evidence=evidence, truth=np.array([0]))
