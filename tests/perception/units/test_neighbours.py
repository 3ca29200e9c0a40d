import numpy as np
import pytest
from scipy.spatial.distance import cdist
from sklearn.neighbors import KNeighborsClassifier

from perception.common.errors import InputError
from perception.contracts import Enrolment, Features
from perception.units.neighbours import NearestNeighbours

MEASURES = ["l2", "mahalanobis", "cosine"]


def create_enrolment(samples, labels):
    return Enrolment([Features("x", values) for values in samples], np.array(labels), np.arange(len(labels)))


@pytest.mark.parametrize(("measure", "metric"), [("l2", "euclidean"), ("cosine", "cosine")])
def test_distances_are_averaged_over_parts(measure, metric):
    samples = np.random.default_rng(0).random((10, 13, 48))
    unit = NearestNeighbours(measure=measure)
    model = unit.learn(create_enrolment(samples[1:], range(9)))
    expected = np.mean([cdist(samples[:1, part], samples[1:, part], metric)[0] for part in range(13)], axis=0)
    assert unit.compute_distances(model, Features("x", samples[0])) == pytest.approx(expected, rel=1e-4)


def test_mahalanobis_is_proportional_to_scipy_for_large_samples():
    samples = np.random.default_rng(0).normal(size=(5000, 3)) @ [[3, 1, 0], [0, 1, 0], [1, 0, 1]]
    unit, probe = NearestNeighbours(measure="mahalanobis"), np.array([9.0, -4, 2])
    distances = unit.compute_distances(
        unit.learn(create_enrolment(samples, [0] * 5000)), Features("x", probe)
    )
    ratios = distances / cdist([probe], samples, "mahalanobis", VI=np.linalg.inv(np.cov(samples.T)))[0]
    assert ratios == pytest.approx(ratios.mean(), rel=0.01)


def test_predictions_match_scikit_learn():
    rng = np.random.default_rng(0)
    samples, labels, probes = rng.random((60, 5)), rng.permutation(60) % 6, rng.random((100, 5))
    unit = NearestNeighbours(steepness=2)
    model = unit.learn(create_enrolment(samples, labels))
    predictions = [unit.similarity(model, Features("x", probe), np.arange(6)).argmax() for probe in probes]
    reference = KNeighborsClassifier(7, weights=lambda distances: distances**-2).fit(samples, labels)
    assert predictions == reference.predict(probes).tolist()


def test_candidates_without_votes_rank_last_by_distance():
    unit = NearestNeighbours(k=3, steepness=1)
    model = unit.learn(create_enrolment(np.array([[9.0], [1], [4], [1.2], [1.3], [4.1]]), [0, 1, 2, 3, 3, 2]))
    scores = unit.similarity(model, Features("x", np.zeros(1)), np.arange(4))
    assert np.exp(scores) == pytest.approx([1 / 9, 1, 1 / 4, 1 / 1.2 + 1 / 1.3])


@pytest.mark.parametrize("measure", MEASURES)
@pytest.mark.parametrize("candidate_count", [1, 2, 9])
def test_scores_are_finite_for_enrolled_and_zero_probes(measure, candidate_count):
    samples = np.random.default_rng(0).random((candidate_count, 13, 48))
    unit = NearestNeighbours(measure=measure)
    model = unit.fit(create_enrolment(samples, range(candidate_count)))
    for probe in (samples[0], 0 * samples[0]):
        assert np.isfinite(unit.score(model, Features("x", probe), np.arange(candidate_count))).all()


@pytest.mark.parametrize("measure", MEASURES)
def test_scores_are_independent_of_shortlist(measure):
    rng = np.random.default_rng(0)
    labels = np.arange(24) % 8
    samples = rng.random((8, 2, 6))[labels] + 0.1 * rng.random((24, 2, 6))
    unit, probe = NearestNeighbours(measure=measure), Features("x", samples[5] + 0.01)
    model = unit.fit(create_enrolment(samples, labels))
    scores = unit.score(model, probe, np.arange(8))
    assert scores.argmax() == 5
    assert np.array_equal(unit.score(model, probe, np.array([6, 2])), scores[[6, 2]])


def test_unknown_measure_error_suggests_closest_name():
    with pytest.raises(InputError, match="did you mean 'cosine'"):
        NearestNeighbours(measure="cosin")
