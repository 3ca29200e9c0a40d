"""Trial outcomes and the metrics derived from them, vectorised over the configurations of a sweep."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from perception.common.arrays import Array, Bools, Floats, Ints
from perception.common.labels import NO_DECISION, UNKNOWN
from perception.metrics.intervals import Estimate, estimate_mean, estimate_rate, estimate_rate_difference

OUTCOMES = ("correct", "misidentified", "rejected", "undecided")
RATES = ("rank1", *OUTCOMES, "stranger_named")


@dataclass(frozen=True, eq=False)
class Metrics:
    """Arrays have the leading axes of the outcomes, and are NaN where the summary has null.

    `rates` has the keys in RATES. `stranger_named_upper` is a one-sided 95 % bound.
    """

    rates: dict[str, Estimate]
    stranger_named_upper: Floats
    latency_mean_s: Estimate
    latency_p50_s: Floats
    latency_p95_s: Floats


@dataclass(frozen=True, eq=False, kw_only=True)
class Outcomes:
    """The outcomes of one set of trials under one or more configurations.

    `subjects` and `truth` are (trials,), as in Results. `decision`, `rank` and `latency_s` are
    (..., trials), and `deadline_s` broadcasts against them. The latency of an undecided trial is ignored.
    """

    subjects: tuple[str, ...]
    truth: Ints
    decision: Ints
    rank: Ints
    latency_s: Floats | None = None
    deadline_s: float | Floats = 0.0

    @cached_property
    def enrolled(self) -> Bools:
        return self.truth >= 0

    @cached_property
    def clusters(self) -> Ints:
        return np.unique(self.subjects, return_inverse=True)[1]

    @property
    def labels(self) -> Array:
        """(..., trials) one of OUTCOMES, or stranger_named, stranger_rejected or stranger_undecided."""
        outcome_index = np.select(
            [self.decision == NO_DECISION, self.decision == UNKNOWN], [3, 2], self.decision != self.truth
        )
        labels = np.array([*OUTCOMES, "", "stranger_named", "stranger_rejected", "stranger_undecided"])
        return np.asarray(labels[outcome_index + 4 * ~self.enrolled])

    @property
    def censored_latency_s(self) -> Floats:
        """(..., trials) latency, censored at the deadline for undecided trials; NaN without timing."""
        if self.latency_s is None:
            return np.full(self.decision.shape, np.nan)
        return np.where(self.decision == NO_DECISION, self.deadline_s, self.latency_s)

    def get_trial_mask(self, metric: str) -> Bools:
        """Return the (trials,) mask of strangers for `stranger_named`, and else of enrolled subjects."""
        return ~self.enrolled if metric == "stranger_named" else self.enrolled

    def compute_hits(self, metric: str) -> tuple[Bools, Ints]:
        """Return the indicator of the rate `metric` for the trials that it covers, and their clusters."""
        mask = self.get_trial_mask(metric)
        decision, truth = self.decision[..., mask], self.truth[mask]
        if metric == "rank1":
            hits = self.rank[..., mask] == 1
        elif metric in ("misidentified", "stranger_named"):
            hits = (decision >= 0) & (decision != truth)
        else:
            hits = decision == {"correct": truth, "rejected": UNKNOWN, "undecided": NO_DECISION}[metric]
        return hits, self.clusters[mask]

    def compute_metrics(self) -> Metrics:
        """Compute the rates with their intervals, and the latency statistics of enrolled subjects."""
        latency_s = self.censored_latency_s[..., self.enrolled]
        undecided, clusters = self.compute_hits("undecided")
        mean_s = estimate_mean(latency_s, clusters)
        return Metrics(
            rates={metric: estimate_rate(*self.compute_hits(metric)) for metric in RATES},
            stranger_named_upper=estimate_rate(*self.compute_hits("stranger_named"), tail=0.05).high,
            latency_mean_s=Estimate(mean_s.value, np.maximum(mean_s.low, 0), mean_s.high),
            latency_p50_s=_compute_censored_quantile(latency_s, undecided, 0.5),
            latency_p95_s=_compute_censored_quantile(latency_s, undecided, 0.95),
        )

    def compute_paired_differences(self, baseline: Outcomes) -> dict[str, Estimate]:
        """Estimate the differences from `baseline` in all RATES and in `latency_mean_s`."""
        if not self.has_same_trials(baseline):
            raise ValueError("baseline must have the same subjects in the same order for paired differences")
        differences = {
            metric: estimate_rate_difference(self.compute_hits(metric)[0], *baseline.compute_hits(metric))
            for metric in RATES
        }
        delay_s = (self.censored_latency_s - baseline.censored_latency_s)[..., self.enrolled]
        return differences | {"latency_mean_s": estimate_mean(delay_s, self.clusters[self.enrolled])}

    def has_same_trials(self, other: Outcomes) -> bool:
        return self.subjects == other.subjects and np.array_equal(self.enrolled, other.enrolled)


def stack_outcomes(points: Sequence[Outcomes]) -> Outcomes:
    """Stack (trials,) outcomes with equal subjects and truth into (points, trials) outcomes."""
    latency_s = np.stack([point.censored_latency_s for point in points])
    return replace(
        points[0],
        decision=np.stack([point.decision for point in points]),
        rank=np.stack([point.rank for point in points]),
        latency_s=latency_s,
        deadline_s=latency_s,
    )


def _compute_censored_quantile(latency_s: Floats, undecided: Bools, quantile: float) -> Floats:
    """Interpolate between two order statistics. Undecided trials sort last and give NaN."""
    if not latency_s.shape[-1]:
        return np.full(latency_s.shape[:-1], np.nan)
    sorted_s = np.sort(np.where(undecided, np.nan, latency_s), axis=-1)
    position = round(quantile * (sorted_s.shape[-1] - 1), 9)
    lower_s, upper_s = sorted_s[..., int(position)], sorted_s[..., int(np.ceil(position))]
    return np.asarray(lower_s + (upper_s - lower_s) * (position % 1))
