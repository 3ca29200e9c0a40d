import numpy as np
import pytest

from perception.common.labels import NO_DECISION, UNKNOWN
from perception.metrics.outcomes import Outcomes
from sim.study.limits import Limit, create_limits, parse_limits
from tests.sim.study.factories import PERFECT_OUTCOMES, create_outcomes


def test_statements_and_mappings_give_the_same_limits():
    expected = [Limit("correct", 0.5, is_upper_bound=False), Limit("latency_p95", 1.5, is_upper_bound=True)]
    assert parse_limits(["latency_p95 < 1500 ms", "correct >= 50 %"]) == expected
    assert create_limits({"latency_p95": {"at_most": "1500 ms"}, "correct.at_least": 0.5}) == expected


def test_undefined_percentile_violates_its_limit():
    (limit,) = parse_limits(["latency_p95 < 1500 ms"])
    assert limit.is_satisfied(PERFECT_OUTCOMES)
    assert not limit.is_satisfied(create_outcomes(range(8), decision=NO_DECISION))


@pytest.mark.parametrize(("stranger_count", "is_proven"), [(290, False), (300, True)])
def test_proving_one_percent_fpir_requires_about_300_strangers(stranger_count, is_proven):
    labels = np.full(stranger_count, UNKNOWN)
    all_rejected = Outcomes(
        subjects=tuple(map(str, range(stranger_count))), truth=labels, decision=labels, rank=labels * 0
    )
    (limit,) = parse_limits(["stranger_named<1%"])
    assert (limit.estimate_margin(all_rejected).low >= 0) == is_proven
