from xml.etree import ElementTree

import pytest

from perception.common.labels import NO_DECISION
from sim.report.junit import write_junit
from sim.study.baselines import Baseline
from sim.study.regression import evaluate_gates
from tests.sim.study.factories import PERFECT_OUTCOMES, create_outcomes, create_scenario


def compare_with_perfect_baseline(outcomes, *assignments):
    scenario = create_scenario("expect=null", *assignments)
    return evaluate_gates("x", scenario, outcomes, Baseline.from_outcomes(scenario, PERFECT_OUTCOMES))


@pytest.mark.parametrize(
    ("outcomes", "expected_failures"),
    [
        (create_outcomes([0, 1], decision=9, rank=2), []),
        (create_outcomes([0, 1, 2, 3], decision=9, rank=2), ["rank1", "correct", "misidentified"]),
        (create_outcomes([0, 1, 2, 3], decision=NO_DECISION), ["correct", "undecided"]),
        (create_outcomes([80, 81], decision=0), ["stranger_named"]),
        (create_outcomes(range(80), latency_s=1.09), []),
        (create_outcomes(range(80), latency_s=1.11), ["latency_mean"]),
    ],
)
def test_gate_fails_only_beyond_its_tolerance(outcomes, expected_failures):
    gates = compare_with_perfect_baseline(outcomes).gates
    assert [gate.name.split()[0] for gate in gates if not gate.passed] == expected_failures


def test_junit_failure_lists_changed_trials(tmp_path):
    outcomes = create_outcomes([5], decision=9, rank=3)
    write_junit(
        [compare_with_perfect_baseline(outcomes, "expect.correct.at_least=100 %")], tmp_path / "a.xml"
    )
    (failure,) = ElementTree.parse(tmp_path / "a.xml").iter("failure")
    assert failure.text == "trial 5 (p5): correct after 1.00 s, rank 1 -> misidentified after 1.00 s, rank 3"
