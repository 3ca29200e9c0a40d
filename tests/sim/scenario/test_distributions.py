import math

import numpy as np
import pytest
from pydantic import TypeAdapter, ValidationError
from scipy import stats

from sim.scenario.distributions import Direction, Time, draw_value


def draw_samples(field_type, raw_value, sample_count=2000):
    value, rng = TypeAdapter(field_type).validate_python(raw_value), np.random.default_rng(0)
    return np.array([draw_value(value, rng) for _ in range(sample_count)])


@pytest.mark.parametrize(
    ("raw_value", "expected_distribution"),
    [
        ({"uniform": ["-90 deg", 1]}, stats.uniform(-math.pi / 2, 1 + math.pi / 2)),
        ({"normal": ["180 deg", 0.5]}, stats.truncnorm(-3, 3, math.pi, 0.5)),
    ],
)
def test_samples_follow_distribution_in_si_units(raw_value, expected_distribution):
    samples = draw_samples(Direction, raw_value)
    low, high = expected_distribution.support()
    assert stats.kstest(samples, expected_distribution.cdf).pvalue > 0.01
    assert low <= samples.min() <= samples.max() <= high


def test_choices_are_equiprobable():
    values, counts = np.unique(draw_samples(Time, {"choice": ["500 ms", 1, "1 min"]}), return_counts=True)
    assert values.tolist() == [0.5, 1, 60]
    assert stats.chisquare(counts).pvalue > 0.01


def test_constants_and_distributions_advance_rng_equally():
    next_values = set()
    for raw_value in (1, {"uniform": [0, 1]}, {"normal": [1, 0.1]}, {"choice": [1, 2]}):
        rng = np.random.default_rng(0)
        draw_value(TypeAdapter(Time).validate_python(raw_value), rng)
        next_values.add(rng.random())
    assert len(next_values) == 1


@pytest.mark.parametrize(
    ("raw_value", "expected_message"),
    [
        (-1, "between 0 and 3600 s"),
        (math.nan, "finite"),
        ("3 m", "expected a time"),
        ([1, 2], "expected a time"),
        ({}, "exactly one of"),
        ({"uniform": [1, 2], "choice": [1]}, "exactly one of"),
        ({"uniform": [2, 1]}, r"low <= high, got \[2, 1\]"),
        ({"uniform": [1, "2 deg"]}, "expected a time"),
        ({"uniform": [1, math.inf]}, "finite"),
        ({"normal": [1, -1]}, "non-negative SD, got -1"),
        ({"normal": [1, 0.5]}, "can reach -0.5"),
        ({"choice": []}, "at least 1"),
    ],
)
def test_invalid_value_gives_exactly_one_error(raw_value, expected_message):
    with pytest.raises(ValidationError, match=expected_message) as error_info:
        TypeAdapter(Time, config={"allow_inf_nan": False}).validate_python(raw_value)
    assert error_info.value.error_count() == 1
