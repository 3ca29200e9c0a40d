"""Limits on a study's metrics, as stated by `expect:` and by `tune --limit`."""

import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass

import numpy as np

from perception.common.arrays import Bools, Floats
from perception.common.config.document import ConfigDocument
from perception.common.errors import InputError
from perception.metrics.intervals import Estimate, estimate_rate
from perception.metrics.outcomes import Outcomes
from sim.scenario.expect import Limits

TAIL_PROBABILITY = 0.05  # a limit is one-sided
_STATEMENT_PATTERN = re.compile(r"\s*(\w+?)(?:_s)?\s*([<>])=?\s*(.+)")
_P95 = 0.95
_ROUNDING_TOLERANCE = 1e-12


@dataclass(frozen=True)
class Limit:
    """An inclusive upper or lower bound on one metric."""

    metric: str
    bound: float
    is_upper_bound: bool

    def __str__(self) -> str:
        return (
            f"{self.metric} at {'most' if self.is_upper_bound else 'least'} {self.format_value(self.bound)}"
        )

    def format_value(self, value: float) -> str:
        if np.isnan(value):
            return "undefined"
        return f"{value:.3g} s" if self.metric.startswith("latency") else f"{100 * value:.3g} %"

    def compute_value(self, outcomes: Outcomes) -> Floats:
        metrics = outcomes.compute_metrics()
        if self.metric == "latency_p95":
            return metrics.latency_p95_s
        if self.metric == "latency_mean":
            return metrics.latency_mean_s.value
        return metrics.rates[self.metric].value

    def is_satisfied(self, outcomes: Outcomes) -> Bools:
        """Test the point estimate. An undefined metric does not satisfy the limit."""
        value = self.compute_value(outcomes)
        if self.is_upper_bound:
            return value <= self.bound + _ROUNDING_TOLERANCE
        return value >= self.bound - _ROUNDING_TOLERANCE

    def describe_worst_case(self, outcomes: Outcomes) -> str:
        """Describe the confidence bound on the side of the limit."""
        shortfall = -float(self.estimate_margin(outcomes).low)
        if not np.isfinite(shortfall):
            return "there is no confidence bound"
        if self.metric == "latency_p95":
            return f"up to {100 * (1 - _P95 + shortfall):.3g} % of trials may be slower"
        if self.is_upper_bound:
            return f"the upper bound is {self.format_value(self.bound + shortfall)}"
        return f"the lower bound is {self.format_value(max(round(self.bound - shortfall, 9), 0.0))}"

    def estimate_margin(self, outcomes: Outcomes) -> Estimate:
        """Estimate the distance to the bound, negative on a violation. Rates get one-sided 95 % bounds."""
        if self.metric == "latency_mean":
            estimate, bound = outcomes.compute_metrics().latency_mean_s, self.bound
        elif self.metric == "latency_p95":
            undecided, clusters = outcomes.compute_hits("undecided")
            late = undecided | (outcomes.censored_latency_s[..., outcomes.enrolled] > self.bound)
            estimate, bound = estimate_rate(late, clusters, tail=TAIL_PROBABILITY), 1 - _P95
        else:
            estimate, bound = (
                estimate_rate(*outcomes.compute_hits(self.metric), tail=TAIL_PROBABILITY),
                self.bound,
            )
        if self.is_upper_bound:
            return Estimate(bound - estimate.value, bound - estimate.high, bound - estimate.low)
        return Estimate(estimate.value - bound, estimate.low - bound, estimate.high - bound)


def list_limits(section: Limits) -> list[Limit]:
    return [
        Limit(metric, bound, side == "at_most")
        for metric in Limits.model_fields
        for side, bound in getattr(section, metric) or ()
        if bound is not None
    ]


def parse_limits(statements: Iterable[str]) -> list[Limit]:
    """Parse statements such as `latency_p95 < 1.5 s` and `stranger_named < 1 %`."""
    document = ConfigDocument({}, {})
    for statement in statements:
        source = f"--limit {statement}"
        if not (match := _STATEMENT_PATTERN.fullmatch(statement)):
            raise InputError(
                f"{source}: expected METRIC < VALUE or METRIC > VALUE, such as 'latency_p95 < 1.5 s'"
            )
        side = "at_most" if match[2] == "<" else "at_least"
        document = document.with_value(f"{match[1]}.{side}", match[3], source=source)
    return list_limits(document.validate(Limits))


def create_limits(bounds: Mapping[str, object]) -> list[Limit]:
    """Create limits from a mapping shaped like a scenario's `expect` section."""
    document = ConfigDocument({}, {})
    for key, value in bounds.items():
        document = document.with_value(key, value, source=f"limits[{key!r}]")
    return list_limits(document.validate(Limits))
