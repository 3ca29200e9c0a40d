import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from sklearn.metrics import top_k_accuracy_score

from perception.common.errors import InputError
from perception.common.labels import NO_DECISION, UNKNOWN
from perception.metrics import cmc, compute_ranks
from perception.metrics.ranking import promote_winner

NO_EVIDENCE = -np.inf


def test_cmc_matches_scikit_learn_without_ties():
    rng = np.random.default_rng(0)
    scores, truth = rng.normal(size=(60, 7)), rng.integers(7, size=60)
    expected = [top_k_accuracy_score(truth, scores, k=k, labels=range(7)) for k in range(1, 7)]
    assert cmc(scores=scores, truth=truth) == pytest.approx([*expected, 1])


def test_equal_scores_give_last_rank():
    assert cmc([[1, 1, 1]], [0]).tolist() == [0, 0, 1]


def test_subject_outside_shortlist_has_last_rank_in_full_length_cmc():
    scores = np.full((2, 20), NO_EVIDENCE)
    scores[:, :8] = np.arange(8)
    assert cmc(scores, [7, 12]).tolist() == [0.5] * 19 + [1]


def test_cmc_excludes_strangers():
    assert cmc([[2, 1], [2, 1]], [0, UNKNOWN]).tolist() == [1, 1]


@pytest.mark.parametrize(
    ("scores", "truth", "message"),
    [
        ([[np.nan, 1]], [1], "NaN"),
        ([[0, 1]], [2], "got 2"),
        ([[0, 1]], [0.5], "got 0.5"),
        ([[0, 1]], [0, 1], "shape|must be"),
        ([0, 1], [0], "must be"),
        ([[0, 1]], [UNKNOWN], "enrolled"),
    ],
)
def test_cmc_rejects_invalid_input(scores, truth, message):
    with pytest.raises(InputError, match=message):
        cmc(scores, truth)


def test_winner_ranks_first_and_others_rank_by_evidence():
    decisions = np.array([1, 2, 0, UNKNOWN, NO_DECISION])
    assert compute_ranks(np.array([3.0, 2, 1]), np.array(1), decisions).tolist() == [1, 3, 2, 2, 2]


@given(
    scores=arrays(float, 4, elements=st.sampled_from([NO_EVIDENCE, -1e9, 0, 1, 1e9])),
    truth=st.integers(0, 3).map(np.array),
    winner=st.integers(-2, 3),
)
def test_promoted_scores_reproduce_rank_without_decision(scores, truth, winner):
    expected = compute_ranks(scores, truth, np.array(winner))
    assert compute_ranks(promote_winner(scores, winner), truth) == expected
