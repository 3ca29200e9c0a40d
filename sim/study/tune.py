"""Tuning: maximise the correct rate subject to limits, and confirm the result on a held-out population.

Maximising the correct rate alone drives the threshold down. A point that may name more strangers than the
reference is therefore eligible only if its FPIR is proven, both in the search and on the held-out population.
"""

import itertools
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from operator import attrgetter
from typing import Any, Literal

import numpy as np

from perception.common.config.document import ConfigDocument
from perception.common.errors import InputError
from perception.metrics.outcomes import Outcomes, stack_outcomes
from sim.scenario.schema import Scenario
from sim.study.axes import Axis, Point, build_scenario, sample_points
from sim.study.limits import Limit
from sim.study.risk import THRESHOLD_KEY, RiskReference, select_fpir_limit
from sim.study.study import Study
from sim.study.verdicts import Verdict, assess_limit

_THRESHOLD_COUNT = 60
_HELD_OUT_SEED_OFFSET = 1_000_003
_TUNABLE_PREFIXES = ("deadline", "perception.binder.", "perception.topdown.", "perception.strangers")


@dataclass(frozen=True)
class LimitResult:
    """A limit's metric in the search and on the held-out population, whose interval gives the verdict."""

    limit: Limit
    search_value: float
    confirmation_value: float
    verdict: Verdict
    advice: str


@dataclass(frozen=True)
class RiskResult:
    """Why the best point is safe for strangers. `withheld_keys` are those that a better point loosened."""

    basis: Literal["closed set", "not loosened", "measured"]
    limit: Limit
    withheld_keys: Sequence[str]


@dataclass(frozen=True, eq=False)
class TuningResult:
    """The best eligible point. If `feasible` is false, none satisfied the limits and this came closest."""

    point: Point
    scenario: Scenario
    evaluated_count: int
    feasible: bool
    search_outcomes: Outcomes
    confirmation_outcomes: Outcomes
    limit_results: Sequence[LimitResult]
    risk: RiskResult

    @property
    def succeeded(self) -> bool:
        return self.feasible and all(result.verdict != "broken" for result in self.limit_results)

    def dump_settings(self) -> dict[str, Any]:
        """Return the content of a settings file that reproduces the tuned behaviour."""
        deadline = {"deadline": self.scenario.deadline} if "deadline" in self.point else {}
        perception = self.scenario.perception.model_dump(
            mode="json", include={"preset", "expected", "strangers", "binder", "topdown"}
        )
        return {**deadline, "perception": perception}


@dataclass(frozen=True, eq=False)
class _Evaluation:
    objective: tuple[float, ...]
    point: Point
    outcomes: Outcomes
    loosened_keys: Sequence[str]
    is_eligible: bool


class _Search:
    """The points evaluated so far, and the rule that makes a point eligible."""

    def __init__(
        self, study: Study, document: ConfigDocument, axes: Sequence[Axis], limits: Sequence[Limit]
    ) -> None:
        self._study, self._document, self._limits = study, document, limits
        self._scenario = scenario = document.validate(Scenario)
        self._reference = RiskReference(scenario, [*(axis.key for axis in axes), THRESHOLD_KEY])
        self._thresholds = _list_thresholds(axes, scenario, self._reference.point[THRESHOLD_KEY])
        self.is_closed_set = scenario.perception.strangers == 0
        self.fpir_limit = select_fpir_limit(scenario, limits)
        self.evaluations: list[_Evaluation] = []

    def evaluate_settings(self, settings: Sequence[Point]) -> None:
        self._evaluate_points(
            [{**setting, THRESHOLD_KEY: threshold} for setting in settings for threshold in self._thresholds]
        )

    def select_best(self) -> _Evaluation:
        """Return the best eligible evaluation, or else the best of all."""
        return max(self.evaluations, key=attrgetter("is_eligible", "objective"))

    def confirm_best(self) -> tuple[_Evaluation, Outcomes]:
        """Return the best point whose FPIR is not loosened or is proven again, and its held-out outcomes.

        The best setting's thresholds are tested from the strictest down, until one fails. That fixed sequence
        keeps the confidence level of a single test.
        """
        best = self.select_best()
        candidates = [evaluation for evaluation in self.evaluations if not evaluation.loosened_keys]
        if best.is_eligible and best.loosened_keys:
            sequence = [
                evaluation for evaluation in self.evaluations if _is_raised_threshold(evaluation, best)
            ]
            sequence.sort(key=lambda evaluation: -evaluation.point[THRESHOLD_KEY])
            are_proven = self._test_fpir(self._compute_held_out_outcomes(sequence))
            candidates += itertools.compress(sequence, np.logical_and.accumulate(are_proven))
        if _find_best(self.evaluations) not in candidates:
            self._evaluate_reference()
            candidates += [evaluation for evaluation in self.evaluations if not evaluation.loosened_keys]
        best = _find_best(evaluation for evaluation in candidates if evaluation.is_eligible)
        return best, self._compute_held_out_outcomes([best])[0]

    def _evaluate_reference(self) -> None:
        """Evaluate the reference, which a sample rarely hits, at its own and at stricter thresholds."""
        reference = self._reference.point
        thresholds = dict.fromkeys([reference[THRESHOLD_KEY], *self._thresholds])
        points = [
            {**reference, THRESHOLD_KEY: value} for value in thresholds if value >= reference[THRESHOLD_KEY]
        ]
        known_points = [evaluation.point for evaluation in self.evaluations]
        if new_points := [point for point in points if point not in known_points]:
            self._evaluate_points(new_points)

    def _evaluate_points(self, points: Sequence[Point]) -> None:
        outcomes = self._study.compute_outcomes([build_scenario(self._document, point) for point in points])
        loosened_keys = [
            [] if self.is_closed_set else self._reference.list_loosened_keys(point) for point in points
        ]
        are_eligible = [
            not keys or is_proven
            for keys, is_proven in zip(loosened_keys, self._test_fpir(outcomes), strict=True)
        ]
        objectives = _compute_objectives(outcomes, self._limits)
        self.evaluations += map(
            _Evaluation, objectives, points, outcomes, loosened_keys, are_eligible, strict=True
        )

    def _compute_held_out_outcomes(self, evaluations: Sequence[_Evaluation]) -> list[Outcomes]:
        seeds = {
            "seed": (self._scenario.seed + _HELD_OUT_SEED_OFFSET) % 2**63,
            "population.seed": (self._scenario.population.seed + _HELD_OUT_SEED_OFFSET) % 2**63,
        }
        return self._study.compute_outcomes(
            [build_scenario(self._document, {**evaluation.point, **seeds}) for evaluation in evaluations]
        )

    def _test_fpir(self, outcomes: Sequence[Outcomes]) -> list[bool]:
        """Return, for each point, whether the upper bound of its FPIR is within the limit."""
        return list(map(bool, self.fpir_limit.estimate_margin(stack_outcomes(outcomes)).low >= 0))


def tune_settings(
    study: Study, document: ConfigDocument, axes: Sequence[Axis], limits: Sequence[Limit], budget: int
) -> TuningResult:
    """Evaluate `budget` settings of `axes` at many thresholds each. The last third refine the best so far."""
    scenario = document.validate(Scenario)
    _check_search_space(scenario, axes, limits)
    search, sampled_axes = (
        _Search(study, document, axes, limits),
        [axis for axis in axes if axis.key != THRESHOLD_KEY],
    )
    refinement_budget = budget // 3
    search.evaluate_settings(
        sample_points(sampled_axes, budget - refinement_budget, scenario.seed) if sampled_axes else [{}]
    )
    if refinement_budget and any(axis.bounds for axis in sampled_axes):
        centre = search.select_best().point
        narrowed_axes = [_narrow_axis(axis, centre[axis.key]) for axis in sampled_axes]
        search.evaluate_settings(sample_points(narrowed_axes, refinement_budget, scenario.seed))
    best, confirmation = search.confirm_best()
    unrestricted = _find_best(search.evaluations)
    return TuningResult(
        point=best.point,
        scenario=build_scenario(document, best.point),
        evaluated_count=len(search.evaluations),
        feasible=best.objective[0] == 0,
        search_outcomes=best.outcomes,
        confirmation_outcomes=confirmation,
        limit_results=[_confirm_limit(limit, best.outcomes, confirmation) for limit in limits],
        risk=RiskResult(
            "closed set" if search.is_closed_set else "measured" if best.loosened_keys else "not loosened",
            search.fpir_limit,
            unrestricted.loosened_keys if unrestricted.objective > best.objective else [],
        ),
    )


def _find_best(evaluations: Iterable[_Evaluation]) -> _Evaluation:
    """Return the evaluation with the highest objective. Ties go to one that loosens nothing."""
    return max(evaluations, key=lambda evaluation: (evaluation.objective, not evaluation.loosened_keys))


def _is_raised_threshold(evaluation: _Evaluation, origin: _Evaluation) -> bool:
    """Return whether `evaluation` has the settings of `origin`, at the same or a higher threshold."""
    threshold = evaluation.point[THRESHOLD_KEY]
    return threshold >= origin.point[THRESHOLD_KEY] and evaluation.point == {
        **origin.point,
        THRESHOLD_KEY: threshold,
    }


def _check_search_space(scenario: Scenario, axes: Sequence[Axis], limits: Sequence[Limit]) -> None:
    for axis in axes:
        if not axis.key.startswith(_TUNABLE_PREFIXES):
            raise InputError(
                f"cannot tune {axis.key}: tunable keys are deadline, perception.strangers, "
                "perception.binder.* and perception.topdown.*; use sweep for others"
            )
    if not scenario.population.strangers and any(limit.metric == "stranger_named" for limit in limits):
        raise InputError("a limit on stranger_named needs strangers, but population.strangers is 0; try 300")


def _list_thresholds(axes: Sequence[Axis], scenario: Scenario, reference: float) -> Sequence[float]:
    """Return the user's thresholds, or else a grid in which `reference` replaces the nearest value."""
    for axis in axes:
        if axis.key == THRESHOLD_KEY:
            return Axis(axis.key, axis.choices, axis.bounds, axis.count or _THRESHOLD_COUNT).list_values()
    if scenario.perception.binder.code == "calibrated":
        # The accepted risk is spaced geometrically. Above 0.5, a name is more likely wrong than right.
        thresholds: list[float] = (1 - np.geomspace(0.5, 1e-4, _THRESHOLD_COUNT)).round(6).tolist()
    else:
        thresholds = list(Axis(THRESHOLD_KEY, bounds=(0.05, 0.99), count=_THRESHOLD_COUNT).list_values())
    thresholds[np.abs(np.subtract(thresholds, reference)).argmin()] = reference
    return thresholds


def _compute_objectives(points: Sequence[Outcomes], limits: Sequence[Limit]) -> list[tuple[float, ...]]:
    """Return each point's lexicographic objective, to be maximised.

    It is (-limit violation, limits proven by their interval, correct rate, -error rate, -mean latency).
    """
    outcomes = stack_outcomes(points)
    violation, proven_count = np.zeros(len(points)), np.zeros(len(points))
    for limit in limits:
        margin = limit.estimate_margin(outcomes)
        violation += np.where(limit.is_satisfied(outcomes), 0, 1e-6 + np.abs(margin.value))
        proven_count += margin.low >= 0
    metrics = outcomes.compute_metrics()
    rates = metrics.rates
    error_rate = rates["misidentified"].value + np.nan_to_num(rates["stranger_named"].value)
    columns = (-violation, proven_count, rates["correct"].value, -error_rate, -metrics.latency_mean_s.value)
    return list(zip(*(column.tolist() for column in columns), strict=True))


def _narrow_axis(axis: Axis, best_value: Any) -> Axis:
    """Return the third of an axis that is centred on its best value."""
    if axis.bounds is None:
        return Axis(axis.key, choices=(best_value,))
    low, high = sorted(axis.bounds)
    radius = type(low)((high - low) / 6)
    return Axis(axis.key, bounds=(max(low, best_value - radius), min(high, best_value + radius)))


def _confirm_limit(limit: Limit, search: Outcomes, confirmation: Outcomes) -> LimitResult:
    assessment = assess_limit(limit, confirmation)
    search_value, confirmation_value = (
        float(limit.compute_value(search)),
        float(limit.compute_value(confirmation)),
    )
    return LimitResult(limit, search_value, confirmation_value, assessment.verdict, assessment.advice)
