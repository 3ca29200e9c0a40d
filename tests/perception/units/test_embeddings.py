import math
from dataclasses import dataclass, replace

import numpy as np
import pytest
from scipy.special import logsumexp

from perception.checker import check_unit
from perception.contracts import Enrolment, Features
from perception.units.embeddings import CosineTemplates, compute_candidate_means

UNIT = CosineTemplates()


@dataclass
class Embedder:
    """Gaussian people around a common `offset`, whose samples have the relative SD `noise`."""

    dimension: int
    offset: float
    noise: float

    def draw_people(self, count, rng):
        return rng.normal(size=(count, self.dimension))

    def draw_samples(self, people, rng, noise_factor=1.0):
        vectors = self.offset + people + noise_factor * self.noise * rng.normal(size=people.shape)
        return [Features("x", vector.astype(np.float32)) for vector in vectors]

    def enrol(self, people, rng, sample_count=2, noise_factor=1.0):
        """Enrol `people`, with a cohort that is less diverse than they are, as synthetic people are."""
        cohort_labels = np.repeat(np.arange(64), 2)
        cohort_people = 0.85 * self.draw_people(64, rng)[cohort_labels]
        cohort = Enrolment(self.draw_samples(cohort_people, rng, 0.8), cohort_labels, np.arange(128))
        labels = np.repeat(np.arange(len(people)), sample_count)
        samples = self.draw_samples(people[labels], rng, noise_factor)
        return Enrolment(samples, labels, np.arange(len(labels)), lambda: cohort)


STRONG_EMBEDDERS = {"narrow cone": Embedder(24, 2.5, 0.3), "whole sphere": Embedder(128, 0, 0.5)}
EMBEDDERS = STRONG_EMBEDDERS | {"weak": Embedder(16, 1, 1.2), "useless": Embedder(16, 0, 30)}


def compute_posteriors(model, probes, unit=UNIT):
    """Return (probes, candidates + 1) posteriors, with a prior of 0.5 for the stranger in the last column."""
    count = len(model["templates"])
    logits = np.array([[*unit.score(model, probe, np.arange(count)), math.log(count)] for probe in probes])
    return np.exp(logits - logsumexp(logits, axis=1, keepdims=True))


def measure_rates(embedder, gallery_size, sample_count, enrolment_noise_factor=1.0):
    """Return the rates of correct names, of rejections of enrolled people, and of names for strangers."""
    rng, named, rejected, false_positives = np.random.default_rng(0), [], [], []
    draw_count = 10 if gallery_size < 100 else 1
    for _ in range(draw_count):
        people = embedder.draw_people(gallery_size, rng)
        model = UNIT.fit(embedder.enrol(people, rng, sample_count, enrolment_noise_factor))
        labels = rng.integers(gallery_size, size=150 // draw_count)
        posteriors = compute_posteriors(model, embedder.draw_samples(people[labels], rng))
        named += list(posteriors[np.arange(len(labels)), labels] > 0.95)
        rejected += list(posteriors[:, -1] > 0.95)
        strangers = embedder.draw_samples(embedder.draw_people(400 // draw_count, rng), rng)
        false_positives += list(compute_posteriors(model, strangers)[:, :-1].max(axis=1) > 0.95)
    return np.mean(named), np.mean(rejected), np.mean(false_positives)


def test_template_is_quality_weighted_mean_direction():
    samples = [Features("x", np.array([10.0, 0]), 0.6), Features("x", np.array([0, 0.1]), 0.2)]
    enrolment = Enrolment(samples, np.array([0, 0]), np.array([0, 1]))
    means = compute_candidate_means(np.array([sample.values for sample in samples]), enrolment)
    assert means[0] == pytest.approx([0.75, 0.25])


@pytest.mark.parametrize(("gallery_size", "sample_count"), [(1, 1), (3, 2), (20, 1), (300, 2)])
@pytest.mark.parametrize("name", EMBEDDERS)
def test_error_rates_are_bounded_for_any_embedder(name, gallery_size, sample_count):
    named, rejected, fpir = measure_rates(EMBEDDERS[name], gallery_size, sample_count)
    assert fpir <= 0.01
    assert rejected <= 0.02
    assert named >= 0.9 or name not in STRONG_EMBEDDERS


def test_gallery_of_10_000_names_its_people_and_no_strangers():
    named, rejected, fpir = measure_rates(STRONG_EMBEDDERS["whole sphere"], 10_000, 1)
    assert (named >= 0.9, rejected, fpir <= 0.01) == (True, 0, True)


@pytest.mark.parametrize("gallery_size", [1, 20])
def test_near_identical_enrolment_samples_do_not_cause_rejections(gallery_size):
    named, rejected, _ = measure_rates(STRONG_EMBEDDERS["narrow cone"], gallery_size, 3, 0.05)
    assert named >= 0.9
    assert rejected == 0


def test_most_strangers_are_rejected_by_strong_embedder():
    embedder, rng = STRONG_EMBEDDERS["narrow cone"], np.random.default_rng(0)
    model = UNIT.fit(embedder.enrol(embedder.draw_people(20, rng), rng))
    strangers = embedder.draw_samples(embedder.draw_people(100, rng), rng)
    assert np.mean(compute_posteriors(model, strangers)[:, -1] > 0.95) > 0.7


@pytest.mark.parametrize("gallery_size", [6, 20])
def test_mislabelled_sample_does_not_cost_others_their_names(gallery_size):
    embedder, rng = Embedder(24, 2.5, 0.45), np.random.default_rng(0)
    people = embedder.draw_people(gallery_size, rng)
    clean = embedder.enrol(people, rng, 3)
    mislabelled = replace(
        clean,
        samples=[*clean.samples, *embedder.draw_samples(people[:1], rng)],
        labels=np.append(clean.labels, 1),
        sessions=np.append(clean.sessions, len(clean.sessions)),
    )
    labels = rng.integers(2, gallery_size, size=200)
    probes = embedder.draw_samples(people[labels], rng)
    before, after = (
        np.mean(compute_posteriors(UNIT.fit(enrolment), probes)[np.arange(200), labels] > 0.95)
        for enrolment in (clean, mislabelled)
    )
    assert 0.4 < before < after + 0.05


def test_low_quality_shrinks_ratios_of_both_signs_and_most_when_shared():
    embedder, rng = STRONG_EMBEDDERS["narrow cone"], np.random.default_rng(0)
    people = embedder.draw_people(2, rng)
    enrolment, (probe,) = embedder.enrol(people, rng), embedder.draw_samples(people[:1], rng)
    degraded = replace(enrolment, samples=[replace(sample, quality=0.4) for sample in enrolment.samples])
    full, poor_probe, poor_enrolment, poor_both = (
        UNIT.score(UNIT.fit(samples), replace(probe, quality=quality), np.arange(2))
        for samples in (enrolment, degraded)
        for quality in (1, 0.4)
    )
    assert poor_probe == pytest.approx(poor_enrolment, rel=1e-3)
    assert full[0] > poor_probe[0] > 2 * poor_both[0] > 0
    assert full[1] < -3 < -1 < poor_probe[1] < 0


def test_typical_is_the_prior_only_without_cohort():
    unit = CosineTemplates(typical={"genuine": 0.8, "impostor": 0.2, "sd": 0.1})
    single = Enrolment([Features("x", np.array([1.0, 0]))], np.array([0]), np.array([0]))
    probes = [Features("x", np.array([cosine, math.sqrt(1 - cosine**2)])) for cosine in (0.8, 0.2)]
    assert np.diag(compute_posteriors(unit.fit(single), probes, unit)).min() > 0.95
    assert compute_posteriors(UNIT.fit(single), probes) == pytest.approx(0.5, abs=0.01)

    embedder, rng = EMBEDDERS["weak"], np.random.default_rng(0)
    enrolment = embedder.enrol(embedder.draw_people(2, rng), rng)
    assert np.array_equal(unit.fit(enrolment)["llr_table"], UNIT.fit(enrolment)["llr_table"])


def test_gallery_calibrates_itself_without_any_prior():
    embedder, rng = STRONG_EMBEDDERS["narrow cone"], np.random.default_rng(0)
    people = embedder.draw_people(240, rng)
    model = UNIT.fit(replace(embedder.enrol(people[:40], rng), load_cohort=lambda: None))
    posteriors = compute_posteriors(model, embedder.draw_samples(people, rng))
    assert np.mean(np.diag(posteriors[:40]) > 0.95) > 0.9
    assert np.mean(posteriors[40:, :-1].max(axis=1) > 0.95) <= 0.01


@pytest.mark.parametrize("gallery_size", [2, 1000])
def test_update_scores_like_fit_without_cohort_or_change_to_model(gallery_size):
    embedder, rng = STRONG_EMBEDDERS["narrow cone"], np.random.default_rng(0)
    people = embedder.draw_people(gallery_size + 1, rng)
    enrolment = embedder.enrol(people, rng)
    # The new samples are a newcomer's, and one more of candidate 0.
    order = np.roll(np.arange(len(enrolment.labels)), -1)
    samples, labels, count = [enrolment.samples[i] for i in order], enrolment.labels[order], len(order) - 3
    model = UNIT.fit(Enrolment(samples[:count], labels[:count], order[:count], enrolment.load_cohort))
    original = {key: array.copy() for key, array in model.items()}
    updated = UNIT.update(model, Enrolment(samples, labels, order, pytest.fail), count)

    assert all(np.array_equal(model[key], array) for key, array in original.items())
    assert (updated["llr_table"] is model["llr_table"]) == (gallery_size == 1000)
    refitted, candidates = UNIT.fit(enrolment), np.array([0, 1, gallery_size])
    for probe in embedder.draw_samples(people[candidates], rng):
        expected = UNIT.score(refitted, probe, candidates)
        assert UNIT.score(updated, probe, candidates) == pytest.approx(expected, rel=0.05, abs=0.3)


def test_identical_or_zero_embeddings_name_nobody():
    for values in (np.ones(8), np.zeros(8)):
        samples, labels = [Features("x", values)] * 12, np.arange(12) // 2
        cohort = Enrolment(samples, labels, np.arange(12))
        model = UNIT.fit(replace(cohort, load_cohort=lambda cohort=cohort: cohort))
        assert compute_posteriors(model, samples[:1]).max() < 0.95


def test_meets_unit_contract():
    embedder, rng = STRONG_EMBEDDERS["whole sphere"], np.random.default_rng(0)
    assert check_unit(UNIT, embedder.enrol(embedder.draw_people(12, rng), rng)) == []
