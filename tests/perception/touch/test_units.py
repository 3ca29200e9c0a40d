import numpy as np
import pytest
from scipy.special import softmax
from sklearn.ensemble import ExtraTreesClassifier

from perception.contracts import Enrolment, Features
from perception.touch import units
from perception.touch.units import DiscriminantUnit, ForestUnit, LogisticUnit

CLASSES = np.arange(3)
TREE_COUNT = 15


@pytest.fixture(autouse=True)
def small_forest(monkeypatch):
    monkeypatch.setattr(units, "_TREE_COUNT", TREE_COUNT)


@pytest.fixture(params=[DiscriminantUnit, LogisticUnit, ForestUnit])
def unit(request):
    return request.param()


def create_sample(label, duration_s, rng, *, separation=6.0):
    values = np.r_[duration_s, separation * np.eye(3)[label] + rng.normal(size=3)]
    return Features("feature", values.astype(np.float32))


def create_enrolment(separation_by_duration, *, samples_per_class=40):
    rng = np.random.default_rng(0)
    labels = np.tile(CLASSES, samples_per_class * len(separation_by_duration))
    durations_s = np.repeat(list(separation_by_duration), 3 * samples_per_class)
    samples = [
        create_sample(label, duration_s, rng, separation=separation_by_duration[duration_s])
        for label, duration_s in zip(labels, durations_s, strict=True)
    ]
    return Enrolment(samples, labels, np.arange(len(labels)) // 3 % 8)


def test_confidence_is_high_only_at_durations_with_separable_classes(unit):
    model, rng = unit.fit(create_enrolment({0.5: 0.0, 8: 6.0})), np.random.default_rng(1)
    short_posterior, long_posterior = (
        softmax(unit.score(model, create_sample(2, duration_s, rng), CLASSES)) for duration_s in (0.5, 8)
    )
    assert short_posterior.max() < 0.6
    assert long_posterior[2] > 0.95


def test_mean_confidence_matches_accuracy_for_overlapping_classes(unit):
    model, rng = unit.fit(create_enrolment({1: 1.5}, samples_per_class=100)), np.random.default_rng(1)
    labels = np.tile(CLASSES, 150)
    scores = [unit.score(model, create_sample(label, 1, rng, separation=1.5), CLASSES) for label in labels]
    posteriors = softmax(scores, axis=1)
    accuracy = (posteriors.argmax(axis=1) == labels).mean()
    assert posteriors.max(axis=1).mean() == pytest.approx(accuracy, abs=0.07)


def test_scores_scale_with_share_and_are_independent_of_shortlist(unit):
    model = unit.fit(create_enrolment({1: 2.0, 2: 2.0}, samples_per_class=4))
    probe, shortlist = create_sample(0, 1.4, np.random.default_rng(1)), np.array([2, 0])
    expected = unit.score(model, probe, CLASSES)[shortlist] / 4
    np.testing.assert_allclose(type(unit)(share=0.25).score(model, probe, shortlist), expected)


def test_fits_one_sample_per_class_with_different_durations(unit):
    rng, classes = np.random.default_rng(0), CLASSES[:2]
    samples = [create_sample(0, 0.1, rng), create_sample(1, 8, rng)]
    model = unit.fit(Enrolment(samples, classes, classes))
    assert [unit.score(model, sample, classes).argmax() for sample in samples] == [0, 1]


def test_single_class_model_scores_zero(unit):
    rng, classes = np.random.default_rng(0), CLASSES[:1]
    model = unit.fit(Enrolment([create_sample(0, 0.1, rng)], classes, classes))
    assert unit.score(model, create_sample(1, 8, rng), classes).tolist() == [0]


def test_forest_probabilities_match_scikit_learn():
    rng = np.random.default_rng(0)
    (values, probes), labels = rng.normal(size=(2, 18, 5)).astype(np.float32), np.tile(CLASSES, 6)
    expected = ExtraTreesClassifier(TREE_COUNT, random_state=0).fit(values, labels).predict_proba(probes)
    model = ForestUnit().fit_classifier(values, labels)
    np.testing.assert_allclose(ForestUnit().predict_probabilities(model, probes), expected)
