from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

from benchmarks.body_gallery import compute_stranger_ratios, generate_experiment
from benchmarks.protocol import extract_probe_features, read_people
from benchmarks.real_sets import load_experiment
from perception.body.covariates import COVARIATE_COUNT
from perception.body.exemplar_unit import ExemplarUnit
from perception.common.skeleton import get_joint_indices
from perception.contracts import Enrolment, Features
from perception.gallery import Gallery
from perception.identification import identify_features
from perception.observations import Skeleton

SCORE_PRIOR = {"genuine": 4, "impostor": -9, "sd": 7}
UNIT = ExemplarUnit(typical=SCORE_PRIOR)
TRUE_MEANS = np.random.default_rng(0).normal(0.4, 0.03, (12, 20))
CANDIDATES = np.arange(8)


def draw_sample(label, rng, yaw=0.0, missing_count=0):
    measurements = rng.normal(TRUE_MEANS[label], 0.01) - 0.1 * yaw
    measurements[:missing_count] = np.nan
    return Features("x", np.concatenate([[yaw], np.zeros(COVARIATE_COUNT - 1), measurements]))


def create_enrolment(labels, missing_counts=(0,) * 12):
    rng = np.random.default_rng(1)
    samples = [draw_sample(label, rng, rng.uniform(), missing_counts[label]) for label in labels]
    return Enrolment(samples, np.array(labels), np.arange(len(labels)) // 2)


def fit_model(candidate_count=8, samples_per_candidate=8, **options):
    return UNIT.fit(create_enrolment(np.repeat(np.arange(candidate_count), samples_per_candidate), **options))


def compute_score_matrix(model, probe_labels=CANDIDATES, **sample_options):
    rng = np.random.default_rng(2)
    probes = [draw_sample(label, rng, **sample_options) for label in probe_labels]
    return np.array([UNIT.score(model, probe, CANDIDATES) for probe in probes])


@pytest.mark.parametrize("yaw", [0, 1])
def test_identifies_candidates_and_rejects_strangers_at_any_yaw(yaw):
    model = fit_model()
    scores = compute_score_matrix(model, yaw=yaw)
    assert list(scores.argmax(axis=1)) == list(CANDIDATES)
    assert scores.diagonal().mean() > 2
    assert (compute_score_matrix(model, range(8, 12), yaw=yaw) < 1).all()


def test_missing_measurements_shrink_scores_but_preserve_rank1():
    model = fit_model()
    complete_scores = compute_score_matrix(model)
    partial_scores = compute_score_matrix(model, missing_count=10)
    assert list(partial_scores.argmax(axis=1)) == list(CANDIDATES)
    assert partial_scores.diagonal().mean() > 0
    is_impostor = ~np.eye(8, dtype=bool)
    assert np.median(complete_scores[is_impostor]) < np.median(partial_scores[is_impostor]) < 0


def test_identifies_partially_enrolled_candidate_from_complete_probe():
    scores = compute_score_matrix(fit_model(missing_counts=10 * (CANDIDATES == 3)))
    assert scores[3].argmax() == 3
    assert scores[3, 3] > 0


def test_single_outlier_measurement_preserves_rank1():
    probe = draw_sample(5, np.random.default_rng(3))
    probe.values[-1] += 0.5
    assert UNIT.score(fit_model(), probe, CANDIDATES).argmax() == 5


def test_scores_are_independent_of_shortlist():
    model, probe = fit_model(), draw_sample(2, np.random.default_rng(3), missing_count=4)
    expected = UNIT.score(model, probe, CANDIDATES)[[6, 2]]
    assert list(UNIT.score(model, probe, np.array([6, 2]))) == list(expected)


def test_single_sample_gallery_rejects_strangers():
    model, rng = fit_model(candidate_count=1, samples_per_candidate=1), np.random.default_rng(3)
    scores = [UNIT.score(model, draw_sample(label, rng), np.array([0]))[0] for label in range(1, 12)]
    assert max(scores) < np.log(19)


def test_outlier_frame_scores_near_zero():
    probe = draw_sample(0, np.random.default_rng(3))
    probe.values[COVARIATE_COUNT:] += np.random.default_rng(4).normal(0, 3, 20)
    assert abs(UNIT.score(fit_model(), probe, CANDIDATES)).max() < 0.1


def test_uses_only_rigid_measurements_beyond_enrolled_flexion():
    unit, model = ExemplarUnit(typical=SCORE_PRIOR, rigid=12), fit_model()
    seated_probe = draw_sample(4, np.random.default_rng(3))
    seated_probe.values[1], seated_probe.values[COVARIATE_COUNT + 12 :] = 0.9, TRUE_MEANS[6, 12:]
    scores = unit.score(model, seated_probe, CANDIDATES)
    assert scores.argmax() == 4
    seated_probe.values[COVARIATE_COUNT + 12 :] = 9
    assert list(unit.score(model, seated_probe, CANDIDATES)) == list(scores)


def test_both_default_units_together_cannot_reject_a_candidate():
    total_correlation_gain = 1 / 0.55 + 1 / 0.8
    assert compute_score_matrix(fit_model(), range(12)).min() * total_correlation_gain > -np.log(19)


@pytest.mark.parametrize("mislabelled_session", [0, 9, 22])
def test_mislabelled_session_is_left_out(mislabelled_session):
    enrolment = create_enrolment(np.repeat(CANDIDATES, 8))
    labels = np.where(enrolment.sessions == mislabelled_session, 7, enrolment.labels)
    model = UNIT.fit(replace(enrolment, labels=labels))
    assert model["counts"][7] == 8
    expected = compute_score_matrix(fit_model()).diagonal().mean()
    assert compute_score_matrix(model).diagonal().mean() > 0.9 * expected


@pytest.mark.parametrize("added_labels", [[11] * 8, [3, 3], [0, 0, 11, 11, 10, 10]])
def test_update_keeps_other_scores_and_approximates_a_refit(added_labels):
    labels = np.repeat(np.arange(11), 8).tolist()
    missing_counts = 5 * (np.arange(12) == 11)
    model, enrolment = (
        UNIT.fit(create_enrolment(labels)),
        create_enrolment(labels + added_labels, missing_counts),
    )
    original = {key: array.copy() for key, array in model.items()}
    updated, refitted = UNIT.update(model, enrolment, len(labels)), UNIT.fit(enrolment)
    assert all(np.array_equal(model[key], original[key]) for key in original)
    assert list(updated["counts"]) == list(np.bincount(enrolment.labels))
    candidates, unchanged = np.arange(enrolment.candidates), np.setdiff1d(range(11), added_labels)
    for label in candidates:
        probe = draw_sample(label, np.random.default_rng(label))
        scores = UNIT.score(updated, probe, candidates)
        assert scores[unchanged] == pytest.approx(UNIT.score(model, probe, unchanged))
        differences = scores - UNIT.score(refitted, probe, candidates)
        assert np.median(abs(differences)) < 0.25
        assert differences.max() < 1.5
        assert scores.argmax() == label


@pytest.mark.parametrize(("fitted_size", "missing_count"), [(3, 0), (11, 5)])
def test_update_refits_after_large_growth_or_for_new_measurements(fitted_size, missing_count):
    labels, missing_counts = np.repeat(np.arange(12), 8), missing_count * (np.arange(12) < 11)
    enrolment = create_enrolment(labels, missing_counts)
    updated = UNIT.update(fit_model(fitted_size, missing_counts=missing_counts), enrolment, 8 * fitted_size)
    assert np.array_equal(updated["own"], UNIT.fit(enrolment)["own"])


def test_updates_a_format_1_model():
    model = {key: array for key, array in fit_model(11).items() if key != "refit_size"}
    updated = UNIT.update(model, create_enrolment(np.repeat(np.arange(12), 8)), 88)
    assert updated["own"] is model["own"]
    assert UNIT.score(updated, draw_sample(11, np.random.default_rng(3)), np.arange(12)).argmax() == 11


def test_format_1_gallery_enrols_a_new_body(joints_m):
    gallery = Gallery.load(Path(__file__).parents[2] / "formats/adaptive-1.people")
    gallery.add("Dana", [Skeleton(joints_m)])
    features = gallery.pipeline.extract_enrolment_features([Skeleton(joints_m + 0.01)])
    assert gallery.names[identify_features(gallery, features).evidence.argmax()] == "Dana"


@pytest.mark.slow
def test_mean_likelihood_ratio_of_synthetic_strangers_is_below_one():
    ratios = compute_stranger_ratios(generate_experiment(20, 60, seed=1), 20)
    assert np.mean(ratios) < 1
    assert max(ratios) < 19


def test_adaptive_meets_rank1_target_on_utkinect(real_data):
    assert load_experiment("bodies_utkinect", "adaptive").run_closed_set().rank1 >= 0.85


@pytest.mark.slow
@pytest.mark.parametrize("dataset", ["bodies_utkinect", "bodies_msr"])
def test_adaptive_meets_open_set_targets(real_data, dataset):
    experiment = load_experiment(dataset, "adaptive")
    for gallery_size, draws in ((1, 4), (3, 4), (5, 3), (9, 1)):
        result = experiment.run_open_set(gallery_size, draws=draws)
        assert result.fpir <= 0.01
        assert result.rejection_rate <= 0.02


@pytest.mark.slow
@pytest.mark.parametrize("offset_sd_m", [0.02, 0.04])
def test_another_trackers_joints_cause_no_rejection_or_wrong_name(real_data, offset_sd_m):
    offsets_m = np.random.default_rng(0).normal(0, offset_sd_m, (20, 3))
    offsets_m[get_joint_indices("Spine"), 1] += 4 * offset_sd_m
    experiment = load_experiment("bodies_utkinect", "adaptive")
    probes = {
        name: [[Skeleton(frame.joints_m + offsets_m) for frame in recording] for recording in recordings]
        for name, recordings in read_people(real_data / "bodies_utkinect/probe").items()
    }
    experiment = replace(experiment, probe_features=extract_probe_features(experiment.settings, probes))
    result = experiment.run_open_set(5, draws=2)
    assert (result.rejection_rate, result.misidentification_rate, result.fpir) == (0, 0, 0)
