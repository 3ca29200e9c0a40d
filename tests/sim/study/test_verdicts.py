import math

import numpy as np
import pytest

from perception.common.labels import UNKNOWN
from perception.metrics.outcomes import Outcomes
from sim.study.limits import parse_limits
from sim.study.verdicts import assess_limit


def assess_strangers(statement, count, named_count=0, repeat_count=1):
    indices = np.tile(np.arange(count), repeat_count)
    outcomes = Outcomes(
        subjects=tuple(map(str, indices)),
        truth=np.full(len(indices), UNKNOWN),
        decision=np.where(indices < named_count, 0, UNKNOWN),
        rank=np.zeros(len(indices), int),
    )
    return assess_limit(*parse_limits([statement]), outcomes)


@pytest.mark.parametrize("bound", [0.01, 0.05])
def test_required_count_is_the_binomial_one_if_no_stranger_was_named(bound):
    result = assess_strangers(f"stranger_named < {bound}", 6)
    assert (result.verdict, result.required_count) == ("unproven", math.ceil(math.log(0.05, 1 - bound)))
    assert "with 6 strangers the upper bound is 39.3 %" in result.advice  # 1 - 0.05 ** (1 / 6)


def test_required_count_allows_for_repeated_trials():
    count = assess_strangers("stranger_named < 5 %", 4, repeat_count=10).required_count
    verdicts = [
        assess_strangers("stranger_named < 5 %", n, repeat_count=10).verdict for n in (count - 1, count)
    ]
    assert verdicts == ["unproven", "met"]


def test_named_strangers_raise_the_required_count():
    count = assess_strangers("stranger_named < 5 %", 40, named_count=1).required_count
    assert 100 < count < 300
    assert assess_strangers("stranger_named < 5 %", count, named_count=count // 40).verdict == "met"


@pytest.mark.parametrize(
    ("statement", "named_count"), [("stranger_named < 0", 0), ("stranger_named < 10 %", 1)]
)
def test_no_count_proves_a_limit_that_equals_the_estimate(statement, named_count):
    result = assess_strangers(statement, 10, named_count)
    assert (result.verdict, result.required_count) == ("unproven", None)
