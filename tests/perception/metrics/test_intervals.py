import numpy as np
import pytest
from scipy import stats

from benchmarks.interval_coverage import simulate_coverages
from perception.metrics.intervals import estimate_mean, estimate_rate, estimate_rate_difference

SUBJECTS = np.repeat(np.arange(8), 10)


@pytest.mark.parametrize("hit_count", [0, 1, 17, 40])
def test_one_trial_per_subject_gives_clopper_pearson_interval(hit_count):
    estimate = estimate_rate(np.arange(40) < hit_count, np.arange(40))
    assert (estimate.low, estimate.high) == pytest.approx(stats.binomtest(hit_count, 40).proportion_ci())


def test_upper_bound_below_one_percent_requires_299_subjects():
    bounds = [estimate_rate(np.zeros(count, bool), np.arange(count), tail=0.05).high for count in (298, 299)]
    assert bounds[0] > 0.01 > bounds[1]


def test_80_hits_from_8_subjects_have_effective_sample_size_between_8_and_20():
    assert 0.025 ** (1 / 8) < estimate_rate(np.ones(80, bool), SUBJECTS).low < 0.025 ** (1 / 20)


def test_misses_clustered_in_one_subject_widen_interval():
    clustered = np.arange(80) >= 8
    uniform = np.arange(80) % 10 > 0
    assert estimate_rate(clustered, SUBJECTS).low < estimate_rate(uniform, SUBJECTS).low - 0.05


def test_mean_has_t_interval_over_subject_means():
    values = np.random.default_rng(0).normal(size=80) + SUBJECTS
    estimate = estimate_mean(values, SUBJECTS)
    expected = stats.ttest_1samp(values.reshape(8, 10).mean(axis=1), 0).confidence_interval()
    assert (estimate.low, estimate.high) == pytest.approx(expected)


def test_paired_difference_detects_consistent_gain_despite_overlapping_intervals():
    baseline = np.arange(80) % 10 < SUBJECTS
    improved = np.arange(80) % 10 < SUBJECTS + 2
    assert estimate_rate(improved, SUBJECTS).low < estimate_rate(baseline, SUBJECTS).high
    assert estimate_rate_difference(improved, baseline, SUBJECTS).direction == "higher"
    assert estimate_rate_difference(baseline, improved, SUBJECTS).direction == "lower"


def test_identical_runs_have_interval_of_nonzero_width():
    difference = estimate_rate_difference(SUBJECTS > 2, SUBJECTS > 2, SUBJECTS)
    assert difference.low < 0 == difference.value < difference.high


def test_difference_from_single_subject_is_unclear():
    difference = estimate_rate_difference(np.ones(50, bool), np.zeros(50, bool), np.zeros(50))
    assert difference.direction == "unclear"


@pytest.mark.parametrize(("rate", "correlation"), [(0.5, 0.001), (0.8, 0.3), (0.95, 0.6)])
def test_intervals_have_nominal_coverage_in_simulation(rate, correlation):
    rate_coverage, wilson_coverage, zero_difference_coverage, _, latency_coverage = simulate_coverages(
        np.random.default_rng(0), [10] * 8, rate, correlation
    )
    assert min(rate_coverage, zero_difference_coverage, latency_coverage) > 0.93
    assert (wilson_coverage < 0.85) == (correlation > 0.1)
