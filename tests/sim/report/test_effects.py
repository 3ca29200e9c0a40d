from dataclasses import replace

import numpy as np
import pytest

from benchmarks.effect_coverage import SURFACES, score_sweep, simulate_sweep
from perception.metrics.outcomes import stack_outcomes
from sim.report.effects import (
    LATENCY,
    SweepMetric,
    build_factor,
    build_factors,
    compute_main_effect,
    find_pareto_front,
)
from tests.perception.report.factories import create_results


def test_main_effect_averages_over_other_keys():
    outcomes = [create_results(threshold=threshold).outcomes for threshold in (0, 2, 4, 6)]
    rates = [point_outcomes.compute_hits("correct")[0].mean() for point_outcomes in outcomes]
    values_by_key = {"key": ["low", "low", "high", "high"], "other": [0, 1, 0, 1]}
    metric = SweepMetric("correct", [(np.arange(4), stack_outcomes(outcomes))], values_by_key)
    effect = compute_main_effect(metric, build_factors(values_by_key, 9)[0])
    assert (effect.min_level, effect.max_level) == ("high", "low")
    assert effect.difference.value == pytest.approx(np.mean(rates[:2]) - np.mean(rates[2:]))


def compute_latency_effect(values_by_key, delays_s):
    """Return the main effect of the first key, if each point adds one of `delays_s` to every trial."""
    outcomes = create_results(threshold=0).outcomes
    latencies_s = [outcomes.censored_latency_s + delay_s for delay_s in delays_s]
    points = stack_outcomes(
        [replace(outcomes, latency_s=latency_s, deadline_s=latency_s) for latency_s in latencies_s]
    )
    metric = SweepMetric(LATENCY, [(np.arange(len(delays_s)), points)], values_by_key)
    return compute_main_effect(metric, build_factors(values_by_key, 9)[0]).difference


def test_effect_of_an_unbalanced_other_key_is_removed():
    values_by_key = {"key": ["a"] * 4 + ["b"] * 4, "other": ["x", "x", "x", "y", "x", "y", "y", "y"]}
    delays_s = [
        0.25 * (key == "b") + 2 * (other == "y") for key, other in zip(*values_by_key.values(), strict=True)
    ]
    effect = compute_latency_effect(values_by_key, delays_s)
    assert [effect.value, effect.low, effect.high] == pytest.approx([0.25] * 3, abs=1e-4)


def test_confounded_keys_have_no_clear_effect():
    values_by_key = {"key": ["a"] * 4 + ["b"] * 4, "other": ["x"] * 4 + ["y"] * 4}
    assert compute_latency_effect(values_by_key, [0] * 4 + [2] * 4).direction == "unclear"


def test_intervals_of_a_sampled_sweep_cover_the_true_effect_and_detect_a_large_one():
    rng = np.random.default_rng(1)
    scores = [score_sweep(*simulate_sweep(rng, surface, 32, 8, 5)) for surface in [*SURFACES.values()] * 12]
    *coverages, unadjusted_coverage, detection_rate = np.mean(scores, axis=0)
    assert min(coverages) >= 0.95
    assert unadjusted_coverage < 0.5 and detection_rate > 0.8


def test_space_filling_sample_is_binned():
    factor = build_factor("key", np.linspace(0, 1, 60).tolist(), max_level_count=5, is_only_key=False)
    assert [len(points) for points in factor.group_points()] == [10] * 6


def test_grid_is_subsampled():
    factor = build_factor("key", [*range(101)] * 2, max_level_count=5, is_only_key=False)
    assert factor.labels == ["0", "25", "50", "75", "100"]


def test_pareto_front_excludes_dominated_points():
    costs, accuracy = np.array([2, 1, 3, 1, 4.0]), np.array([0.8, 0.5, 0.8, 0.6, 0.9])
    assert find_pareto_front(costs, accuracy).tolist() == [3, 0, 4]
