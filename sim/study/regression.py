"""Regression gates: a scenario's outcomes against its `expect` limits and against its baseline."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from perception.common.errors import InputError
from perception.metrics.outcomes import RATES, Outcomes
from sim.scenario.expect import Tolerance
from sim.scenario.schema import Scenario
from sim.study.baselines import UPDATE_HINT, Baseline
from sim.study.limits import Limit, list_limits
from sim.study.trial_design import list_episodes, list_trials
from sim.study.verdicts import explain_unproven

_HIGHER_IS_BETTER = ("rank1", "correct")
_MIN_REPORTED_SLOWDOWN_S = 0.1  # a trial with an unchanged outcome is listed if its latency grew by more


@dataclass(frozen=True)
class Gate:
    """`passed` follows the point estimate. A limit that passed is `unproven` if its interval spans it."""

    name: str
    passed: bool
    detail: str
    unproven: bool = False
    required_count: int | None = None


@dataclass(frozen=True)
class GateResults:
    """The gates of one scenario, and a description of each trial that differs from the baseline."""

    scenario_name: str
    gates: Sequence[Gate]
    changes: Sequence[str]


def check_same_encounters(name: str, scenario: Scenario, baseline: Baseline) -> None:
    """Raise InputError unless the baseline can be paired with the scenario trial by trial."""
    for parameter, value, baseline_value in (
        ("seed", scenario.seed, baseline.seed),
        ("population.seed", scenario.population.seed, baseline.population_seed),
        ("number of trials", len(list_trials(list_episodes(scenario))), len(baseline.trials)),
    ):
        if value != baseline_value:
            raise InputError(
                f"{name}: the {parameter} is {value}, but the baseline's is {baseline_value}; {UPDATE_HINT}"
            )


def evaluate_gates(
    name: str, scenario: Scenario, outcomes: Outcomes, baseline: Baseline | None
) -> GateResults:
    """Evaluate the `expect` limits and, if there is a baseline, the tolerances against it."""
    gates = [_evaluate_limit(limit, outcomes) for limit in list_limits(scenario.expect)]
    if baseline is None:
        return GateResults(name, gates, [])
    baseline_outcomes = baseline.outcomes
    if not outcomes.has_same_trials(baseline_outcomes):
        raise InputError(f"{name}: the baseline has different subjects; {UPDATE_HINT}")
    gates += _compare_metrics(outcomes, baseline_outcomes, scenario.expect.tolerance)
    return GateResults(name, gates, _describe_changes(outcomes, baseline_outcomes))


def _evaluate_limit(limit: Limit, outcomes: Outcomes) -> Gate:
    name, detail = f"expect {limit}", limit.format_value(float(limit.compute_value(outcomes)))
    passed = bool(limit.is_satisfied(outcomes))
    if not passed or limit.estimate_margin(outcomes).low >= 0:
        return Gate(name, passed, detail)
    verdict = explain_unproven(limit, outcomes)
    return Gate(name, passed, f"{detail}, unproven: {verdict.advice}", True, verdict.required_count)


def _compare_metrics(current: Outcomes, baseline: Outcomes, tolerance: Tolerance) -> Iterator[Gate]:
    metrics, baseline_metrics = current.compute_metrics(), baseline.compute_metrics()
    for name in RATES:
        rate, baseline_rate = float(metrics.rates[name].value), float(baseline_metrics.rates[name].value)
        if not np.isnan(rate):
            regression = baseline_rate - rate if name in _HIGHER_IS_BETTER else rate - baseline_rate
            yield Gate(
                f"{name} against the baseline",
                regression <= tolerance.rates + 1e-9,
                f"{rate:.1%}, was {baseline_rate:.1%}; may worsen by {100 * tolerance.rates:g} points",
            )
    mean_s, baseline_mean_s = (
        float(metrics.latency_mean_s.value),
        float(baseline_metrics.latency_mean_s.value),
    )
    yield Gate(
        "latency_mean against the baseline",
        mean_s <= baseline_mean_s * (1 + tolerance.latency) + 1e-4,
        f"{mean_s:.3f} s, was {baseline_mean_s:.3f} s; may grow by {tolerance.latency:.0%}",
    )


def _describe_changes(current: Outcomes, baseline: Outcomes) -> list[str]:
    changed = (current.decision != baseline.decision) | ((current.rank == 1) != (baseline.rank == 1))
    slower = ~changed & (current.censored_latency_s - baseline.censored_latency_s > _MIN_REPORTED_SLOWDOWN_S)
    return [
        f"trial {index} ({current.subjects[index]}): "
        f"{_describe_trial(baseline, index)} -> {_describe_trial(current, index)}"
        for index in (*np.flatnonzero(changed), *np.flatnonzero(slower))
    ]


def _describe_trial(outcomes: Outcomes, index: int) -> str:
    rank_text = f", rank {outcomes.rank[index]}" if outcomes.enrolled[index] else ""
    return f"{outcomes.labels[index]} after {outcomes.censored_latency_s[index]:.2f} s{rank_text}"
