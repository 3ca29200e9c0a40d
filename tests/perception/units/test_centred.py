import numpy as np
import pytest

from perception.contracts import Enrolment, Features
from perception.units.centred import CentredCosine

DIMENSION = 240
UNIT = CentredCosine(typical={"genuine": 0.36, "impostor": 0, "sd": 0.07})


def create_sampler(person_count, *, shared_energy):
    """Return a function that draws one sample per person, with identity energy 0.6 and noise energy 0.4."""
    rng = np.random.default_rng(0)
    channel_offset = shared_energy**0.5 * rng.normal(size=DIMENSION)
    means = channel_offset + 0.6**0.5 * rng.normal(size=(person_count, DIMENSION))

    def draw_samples():
        vectors = means + 0.4**0.5 * rng.normal(size=means.shape)
        return [Features("x", vector / DIMENSION**0.5) for vector in vectors]

    return draw_samples


def fit_model(samples, candidate_count):
    return UNIT.fit(Enrolment(samples, np.arange(len(samples)) % candidate_count, np.arange(len(samples))))


def score_probes(model, probes, candidate_count):
    return np.array([UNIT.score(model, probe, np.arange(candidate_count)) for probe in probes])


@pytest.mark.parametrize("shared_energy", [0, 0.4, 3])
def test_channel_offset_does_not_favour_strangers(shared_energy):
    draw_samples = create_sampler(120, shared_energy=shared_energy)
    scores = score_probes(fit_model(draw_samples()[:20], 20), draw_samples()[20:], 20)
    assert np.median(scores) < 0
    assert scores.max() < np.log(19 * 20)


@pytest.mark.parametrize("candidate_count", [1, 3, 20])
@pytest.mark.parametrize("shared_energy", [0, 0.3])
def test_only_genuine_probes_reach_posterior_odds_of_19(candidate_count, shared_energy):
    draw_samples = create_sampler(candidate_count + 300, shared_energy=shared_energy)
    samples = [sample for _ in range(3) for sample in draw_samples()[:candidate_count]]
    model = fit_model(samples, candidate_count)
    scores = score_probes(model, draw_samples(), candidate_count)
    threshold = np.log(19 * candidate_count)
    assert np.median(scores.diagonal()) > threshold
    assert np.mean(scores[candidate_count:].max(axis=1) > threshold) < 0.02


def test_duplicate_samples_change_the_score_little():
    draw_samples = create_sampler(10, shared_energy=0)
    samples, probe = draw_samples(), draw_samples()[0]
    expected = UNIT.score(fit_model(samples, 10), probe, np.array([0]))
    assert UNIT.score(fit_model(samples * 3, 10), probe, np.array([0])) == pytest.approx(expected, rel=0.25)


def test_identical_candidates_give_finite_scores():
    (sample,) = create_sampler(1, shared_energy=0)()
    assert np.isfinite(UNIT.score(fit_model([sample, sample], 2), sample, np.arange(2))).all()


def hide_regions(sample, hidden_count):
    regions = sample.values.reshape(8, -1).copy()
    regions /= np.linalg.norm(regions, axis=1, keepdims=True)
    regions[:hidden_count] = 0
    return Features("x", regions)


def test_regions_that_both_lack_do_not_favour_strangers():
    draw_samples = create_sampler(320, shared_energy=0)
    samples = [hide_regions(sample, 6 * (index == 0)) for index, sample in enumerate(draw_samples()[:20])]
    probes = [hide_regions(sample, 6) for sample in draw_samples()[20:]]
    scores = score_probes(fit_model(samples, 20), probes, 20)
    assert np.quantile(scores[:, 0], 0.95) < np.quantile(scores[:, 1:], 0.95) + 1


def test_mismatch_of_a_hidden_or_poor_probe_is_weak_evidence():
    draw_samples = create_sampler(4, shared_energy=0)
    model = fit_model([hide_regions(sample, 0) for _ in range(4) for sample in draw_samples()[:3]], 3)
    stranger = draw_samples()[3]
    complete = hide_regions(stranger, 0)
    probes = [complete, hide_regions(stranger, 4), Features("x", complete.values, quality=0.4)]
    complete_score, *degraded_scores = score_probes(model, probes, 3).min(axis=1)
    assert complete_score < -2 < -1.2 < min(degraded_scores)


def test_whitening_learns_a_nuisance_from_the_gallery():
    rng, draw_samples = np.random.default_rng(1), create_sampler(60, shared_energy=0)
    nuisances = rng.normal(size=(5, DIMENSION)) / DIMENSION**0.5

    def draw_disturbed():
        return [Features("x", sample.values + rng.normal(size=5) @ nuisances) for sample in draw_samples()]

    scores = score_probes(fit_model(draw_disturbed() + draw_disturbed(), 60), draw_disturbed(), 60)
    assert np.mean(scores.argmax(axis=1) == np.arange(60)) > 0.95


def test_mislabelled_sample_does_not_cost_others_their_names():
    draw_samples = create_sampler(10, shared_energy=0)
    samples = draw_samples() + draw_samples() + draw_samples()
    samples[0] = draw_samples()[1]
    scores = score_probes(fit_model(samples, 10), draw_samples(), 10)
    assert (scores.diagonal()[2:] > np.log(19 * 10)).all()


def test_update_adds_a_candidate_and_leaves_other_scores_and_the_old_model_unchanged():
    draw_samples = create_sampler(41, shared_energy=0.3)
    samples, probes = draw_samples(), draw_samples()
    model = fit_model(samples[:40], 40)
    expected = score_probes(model, probes, 40)
    scores = score_probes(
        UNIT.update(model, Enrolment(samples, np.arange(41), np.arange(41)), 40), probes, 41
    )
    assert scores[:, :40] == pytest.approx(expected, abs=1e-3)
    assert np.array_equal(score_probes(model, probes, 40), expected)
    assert scores[40].argmax() == 40
    assert scores[:40, 40].max() < np.log(19 * 41)
