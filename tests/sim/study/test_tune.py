"""Tuning against a fake study, in which looser settings name more subjects and more strangers."""

import numpy as np
import pytest

from perception.common.labels import NO_DECISION, UNKNOWN
from perception.metrics.outcomes import Outcomes
from sim.report.tuning import build_tuning_summary, format_tuning_lines
from sim.scenario.load import read_scenario
from sim.study.axes import parse_axis
from sim.study.limits import parse_limits
from sim.study.risk import THRESHOLD_KEY
from sim.study.tune import tune_settings

SUBJECT_COUNT = 100
THRESHOLDS = f"{THRESHOLD_KEY}=0.5,0.7,0.8,0.9,0.95,0.99"


class FakeStudy:
    """Names every stranger below `safe_threshold`, or below `held_out_threshold` in the confirmation."""

    def __init__(self, safe_threshold=0.8, held_out_threshold=0.8):
        self._thresholds = safe_threshold, held_out_threshold

    def compute_outcomes(self, scenarios):
        return list(map(self._compute_point, scenarios))

    def _compute_point(self, scenario):
        settings, stranger_count = scenario.perception, scenario.population.strangers
        threshold = settings.binder.threshold
        looseness = 1 - threshold + (1 - settings.strangers + settings.topdown.relax) / 10
        looseness += (settings.binder.model != "lif") / 10 + (settings.topdown.visitors != 0.1) / 10
        subjects = np.arange(SUBJECT_COUNT)
        is_safe = threshold >= self._thresholds[scenario.population.seed != 0]
        decision = [
            *np.where(subjects < 100 * looseness, subjects, NO_DECISION),
            *[UNKNOWN if is_safe else 0] * stranger_count,
        ]
        return Outcomes(
            subjects=tuple(map(str, range(len(decision)))),
            truth=np.array([*subjects, *[UNKNOWN] * stranger_count]),
            decision=np.array(decision),
            rank=np.ones(len(decision), int),
            latency_s=np.ones(len(decision)),
            deadline_s=2.0,
        )


def run_tuning(*assignments, vary=(THRESHOLDS,), limits=(), study=None):
    document = read_scenario("exp2_body_first", ["perception.preset=adaptive", *assignments])
    axes = [parse_axis(text, document) for text in vary]
    return tune_settings(study or FakeStudy(), document, axes, parse_limits(limits), budget=3)


@pytest.mark.parametrize(
    ("assignments", "expected_threshold", "expected_basis"),
    [
        ([], 0.95, "not loosened"),
        ([f"{THRESHOLD_KEY}=0.5"], 0.95, "not loosened"),
        ([f"{THRESHOLD_KEY}=0.97"], 0.97, "not loosened"),
        (["population.strangers=298"], 0.95, "not loosened"),
        (["population.strangers=299"], 0.8, "measured"),
        (["population.strangers=59", "expect.stranger_named.at_most=5 %"], 0.8, "measured"),
        (["perception.strangers=0"], 0.5, "closed set"),
    ],
)
def test_threshold_is_lowered_only_if_the_fpir_is_proven_or_the_set_is_closed(
    assignments, expected_threshold, expected_basis
):
    tuning = run_tuning(*assignments)
    assert tuning.succeeded
    assert tuning.dump_settings()["perception"]["binder"]["threshold"] == expected_threshold
    assert tuning.risk.basis == expected_basis


def test_default_thresholds_include_the_reference():
    tuning = run_tuning(vary=())
    assert (tuning.point, tuning.evaluated_count) == ({THRESHOLD_KEY: 0.95}, 60)
    assert "at least 299" in build_tuning_summary(tuning, None)["stranger_risk"]["advice"]


@pytest.mark.parametrize(("held_out_threshold", "expected"), [(0.9, 0.9), (1, 0.95)])
def test_threshold_that_fails_on_held_out_strangers_is_raised(held_out_threshold, expected):
    study = FakeStudy(held_out_threshold=held_out_threshold)
    assert run_tuning("population.strangers=299", study=study).point == {THRESHOLD_KEY: expected}


def test_unproven_limit_does_not_allow_a_lower_threshold():
    tuning = run_tuning("population.strangers=6", limits=["stranger_named < 5 %"])
    assert (tuning.point[THRESHOLD_KEY], tuning.limit_results[0].verdict) == (0.95, "unproven")


@pytest.mark.parametrize(
    ("axis", "expected"),
    [
        ("perception.strangers=0:0.4", 0.5),
        ("perception.strangers=0,0.1", 0.5),
        ("perception.topdown.relax=0:1", 0),
        ("perception.topdown.visitors=0.01:0.9", 0.1),
        ("perception.binder.model=sum,first", "lif"),
    ],
)
def test_other_keys_are_not_loosened_without_strangers(axis, expected):
    key = axis.partition("=")[0]
    tuning = run_tuning(vary=[axis, THRESHOLDS])
    assert tuning.point == {key: expected, THRESHOLD_KEY: 0.95}
    assert key in tuning.risk.withheld_keys


def test_limit_that_only_a_looser_setting_meets_is_infeasible_and_recommends_none():
    tuning = run_tuning(limits=["correct > 50 %"])
    text = "\n".join(format_tuning_lines(tuning, "tuned.yaml"))
    assert not tuning.succeeded
    assert "cannot be met safely" in text and f"{THRESHOLD_KEY} = 0.95" in text and "No file" in text
