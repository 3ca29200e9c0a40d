import numpy as np
import pytest

from perception.contracts import Enrolment, Features
from perception.units.calibration import (
    Calibrated,
    ScorePrior,
    TrialScores,
    apply_calibration,
    fit_calibration,
    iterate_folds,
)
from perception.units.label_errors import drop_label_errors


class NearestMeanUnit(Calibrated):
    def learn(self, enrolment):
        values = np.array([sample.values for sample in enrolment.samples])
        means = [values[enrolment.labels == label].mean(axis=0) for label in range(enrolment.candidates)]
        return {"means": np.array(means)}

    def similarity(self, model, features, candidates):
        return -np.linalg.norm(model["means"][candidates] - features.values, axis=1)


UNIT = NearestMeanUnit()


def draw_enrolment(centres, session_count, rng, frames_per_session=1):
    labels = np.repeat(np.arange(len(centres)), session_count * frames_per_session)
    samples = [Features("x", centres[label] + 0.5 * rng.normal(size=centres.shape[1])) for label in labels]
    return Enrolment(samples, labels, np.arange(len(labels)) // frames_per_session)


def draw_trials(mean, count, rng):
    return TrialScores(rng.normal(mean, 1, count), count)


def test_recovers_analytic_log_likelihood_ratio_of_gaussian_scores():
    rng = np.random.default_rng(0)
    calibration = fit_calibration(draw_trials(3, 20_000, rng), draw_trials(0, 20_000, rng))
    assert calibration == pytest.approx([3, -4.5], rel=0.05)  # ln N(x; 3, 1) / N(x; 0, 1) = 3 x - 4.5


def test_uses_prior_without_trials():
    empty_trials = TrialScores(np.empty(0), 0)
    slope, offset = fit_calibration(empty_trials, empty_trials, ScorePrior(genuine=10, impostor=4, sd=2))
    assert -offset / slope == pytest.approx(7, abs=0.01)
    assert 0 < slope < 6 / 2**2


def test_inverted_scores_give_monotonic_ratios_near_zero():
    rng = np.random.default_rng(0)
    calibration = fit_calibration(draw_trials(-1, 200, rng), draw_trials(1, 200, rng))
    low, high = apply_calibration(calibration, np.array([-3.0, 3.0]))
    assert -0.01 < low < high < 0.01


def test_compresses_large_scores_monotonically_and_scales_by_quality():
    calibration, raw_scores = np.array([1.0, 0.0]), np.array([1e3, 1e6])
    log_ratios = apply_calibration(calibration, raw_scores)
    assert 0 < log_ratios[0] < log_ratios[1] < 200
    assert apply_calibration(calibration, raw_scores, 0.5) == pytest.approx(log_ratios / 2)


def test_folds_do_not_split_sessions_and_hold_out_every_candidate():
    enrolment = draw_enrolment(np.zeros((7, 2)), 3, np.random.default_rng(0), frames_per_session=2)
    sample_indices = {id(sample): index for index, sample in enumerate(enrolment.samples)}
    stranger_labels = set()
    for fold in iterate_folds(enrolment):
        training_indices = [sample_indices[id(sample)] for sample in fold.enrolment.samples]
        probe_indices = [sample_indices[id(sample)] for sample in fold.probes]
        assert not set(enrolment.sessions[training_indices]) & set(enrolment.sessions[probe_indices])
        training_labels = np.unique(enrolment.labels[training_indices])
        true_labels, is_enrolled = enrolment.labels[probe_indices], fold.probe_labels >= 0
        assert (training_labels[fold.probe_labels] == true_labels)[is_enrolled].all()
        stranger_labels |= set(true_labels[~is_enrolled]) - set(training_labels)
    assert stranger_labels == set(range(7))


def test_single_sample_without_prior_scores_zero():
    model = UNIT.fit(draw_enrolment(np.zeros((1, 4)), 1, np.random.default_rng(0)))
    assert UNIT.score(model, Features("x", np.zeros(4)), np.array([0])) == [0]


@pytest.mark.parametrize(
    ("candidate_count", "session_count"), [(1, 4), (2, 2), (3, 1), (3, 3), (40, 1), (40, 3)]
)
def test_calibrated_similarity_limits_fpir(candidate_count, session_count):
    rng, false_positives = np.random.default_rng(1), []
    for _ in range(8):
        model = UNIT.fit(draw_enrolment(rng.normal(size=(candidate_count, 16)), session_count, rng))
        for stranger_values in rng.normal(0, np.hypot(1, 0.5), (40, 16)):
            scores = UNIT.score(model, Features("x", stranger_values), np.arange(candidate_count))
            false_positives.append(scores.max() > np.log(19 * candidate_count))
    assert np.mean(false_positives) <= 0.02


def test_genuine_ratios_do_not_shrink_with_gallery_size():
    centres = np.random.default_rng(2).normal(size=(200, 6))
    probes = draw_enrolment(centres[:20], 1, np.random.default_rng(4)).samples
    mean_scores = {}
    for gallery_size in (20, 200):
        model = UNIT.fit(draw_enrolment(centres[:gallery_size], 3, np.random.default_rng(3)))
        scores = [UNIT.score(model, probe, np.array([label])) for label, probe in enumerate(probes)]
        mean_scores[gallery_size] = np.mean(scores)
    assert mean_scores[200] > 0.8 * mean_scores[20] > 1.5


@pytest.mark.parametrize("seed", range(4))
def test_mislabelled_sample_does_not_lower_ratios_of_other_candidates(seed):
    rng = np.random.default_rng(seed)
    centres = rng.normal(size=(20, 32))
    clean, probes = draw_enrolment(centres, 3, rng), draw_enrolment(centres, 1, rng).samples
    mislabelled = Enrolment([*clean.samples, probes[0]], np.append(clean.labels, seed + 2), np.arange(61))
    before, after = (
        np.mean([UNIT.score(model, probes[label], np.array([label])) for label in range(6, 20)])
        for model in (UNIT.fit(clean), UNIT.fit(mislabelled))
    )
    assert after > 0.9 * before > 6


def test_people_who_always_look_alike_stay_in_the_trials():
    genuine, impostor = np.linspace(5, 7, 20), np.append(np.linspace(-2, 2, 200), [6, 6.2, 6.4])
    pairs = np.append(np.arange(200) // 4, [50, 50, 50])
    assert drop_label_errors(genuine, impostor, pairs, 10)[1].max() == 6.4
    pairs[0] = 50
    assert drop_label_errors(genuine, impostor, pairs, 10)[1].max() == 2
