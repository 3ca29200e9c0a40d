import numpy as np
import pytest

from perception.contracts import Enrolment, Features
from perception.units.svm import RbfSvm

UNIT = RbfSvm()


def fit_model(values, labels):
    return UNIT.fit(Enrolment([Features("x", row) for row in values], labels, np.arange(len(labels))))


def test_separates_concentric_circles():
    rng = np.random.default_rng(0)
    angles, labels = rng.uniform(0, 2 * np.pi, 120), np.arange(120) % 2
    values = (1 + 2 * labels[:, None]) * np.column_stack([np.cos(angles), np.sin(angles)])
    model = fit_model(values[:80], labels[:80])
    predictions = [UNIT.score(model, Features("x", row), np.arange(2)).argmax() for row in values[80:]]
    assert predictions == list(labels[80:])


@pytest.mark.parametrize(("candidate_count", "samples_per_candidate"), [(1, 1), (2, 1), (5, 2), (30, 4)])
def test_identifies_from_few_samples_and_rejects_outlier(candidate_count, samples_per_candidate):
    rng, candidates = np.random.default_rng(1), np.arange(candidate_count)
    centres, labels = rng.normal(1, 0.05, (candidate_count, 10)), np.repeat(candidates, samples_per_candidate)
    model = fit_model(rng.normal(centres[labels], 0.005), labels)
    scores = np.array([UNIT.score(model, Features("x", row), candidates) for row in centres])
    assert list(scores.argmax(axis=1)) == list(candidates)
    assert (UNIT.score(model, Features("x", np.full(10, 2.0)), candidates) < 0).all()


def test_scores_are_independent_of_shortlist_and_feature_scale():
    rng = np.random.default_rng(2)
    labels = np.repeat(np.arange(6), 3)
    values, probe = rng.normal(rng.normal(5, 1, (6, 4))[labels], 0.3), rng.normal(5, 1, 4)
    expected = UNIT.score(fit_model(values, labels), Features("x", probe), np.arange(6))[[4, 1]]
    scores = UNIT.score(fit_model(1000 * values, labels), Features("x", 1000 * probe), np.array([4, 1]))
    assert scores == pytest.approx(expected)
