import numpy as np
import pytest

from perception.binding.accumulator import EvidenceAccumulator
from perception.clock import to_ticks
from perception.common.errors import InputError
from tests.perception.binding.factories import create_scores


def accumulate_llr(*match_scores):
    return EvidenceAccumulator(len(match_scores[0].scores), 20.0).update(0, match_scores).accumulated_llr[0]


def test_single_observation_is_unchanged_regardless_of_quality():
    assert accumulate_llr(create_scores("face", [3, -1], quality=0.1)) == pytest.approx([3, -1])


@pytest.mark.parametrize(("correlation", "gain"), [(0.0, 4), (0.5, 4 / 2.5), (1.0, 1)])
def test_correlation_reduces_effective_sample_count(correlation, gain):
    observations = [create_scores("face", [score], correlation=correlation) for score in (1, 2, 3, 6)]
    assert accumulate_llr(*observations) == pytest.approx([3 * gain])


def test_effective_sample_count_saturates_at_inverse_correlation():
    assert accumulate_llr(*[create_scores("face", [4.0])] * 2000) == pytest.approx([4 / 0.8], rel=1e-3)


def test_observations_are_weighted_by_quality():
    high_quality = create_scores("face", [10], correlation=1)
    low_quality = create_scores("face", [0], quality=0.25, correlation=1)
    assert accumulate_llr(high_quality, low_quality) == pytest.approx([8])


def test_observation_weight_decays_with_age():
    accumulator = EvidenceAccumulator(1, 2.0)
    accumulator.update(0, [create_scores("face", [10], correlation=1)])
    snapshot = accumulator.update(to_ticks(2.0), [create_scores("face", [0], correlation=1)])
    assert snapshot.accumulated_llr[0] == pytest.approx([10 / (1 + np.e)])


def test_cumulative_scores_replace_previous_scores():
    observations = [create_scores("voice", [score], cumulative=True) for score in (9, 2)]
    assert accumulate_llr(*observations) == pytest.approx([2])


def test_unscored_candidate_keeps_its_llr_and_ages():
    accumulator = EvidenceAccumulator(3, 1.0)
    accumulator.update(0, [create_scores("face", [1, 2, np.nan], correlation=1)])
    snapshot = accumulator.update(to_ticks(3.0), [create_scores("face", [1, np.nan, np.nan], correlation=1)])
    assert snapshot.accumulated_llr[0] == pytest.approx([1, 2, 0])
    assert snapshot.age[0].tolist() == [0, 3, np.inf]


def test_units_are_grouped_by_modality_and_feature_regardless_of_arrival_order():
    units = ["face_jets_l2", "body_lengths", "face_ratios", "face_jets_cosine"]
    match_scores = [create_scores(unit, [index]) for index, unit in enumerate(units)]
    snapshot = EvidenceAccumulator(1, 1.0).update(0, match_scores)
    feature_sums = np.add.reduceat(snapshot.accumulated_llr, snapshot.layout.feature_starts)
    assert snapshot.layout.modalities == ("body", "face")
    assert feature_sums.ravel().tolist() == [1, 0 + 3, 2]
    assert snapshot.layout.features_newest_first.tolist() == [2, 0, 1]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [({"scores": [0, np.inf]}, r"indices \[1\]"), ({"scores": [1], "quality": 0}, "quality .* got 0")],
)
def test_error_for_invalid_scores_names_the_unit(arguments, message):
    with pytest.raises(InputError, match=f"face_invalid.*{message}"):
        accumulate_llr(create_scores("face_invalid", **arguments))
