"""Whether a study's confidence bound proves a limit, and how many people it would take."""

import bisect
from dataclasses import dataclass, replace
from typing import Literal

import numpy as np

from perception.metrics.outcomes import Outcomes
from sim.scenario.population import MAX_PERSON_COUNT
from sim.study.limits import Limit
from sim.study.trial_design import MAX_TRIALS

type Verdict = Literal["met", "unproven", "broken"]


@dataclass(frozen=True)
class LimitVerdict:
    """Whether the confidence interval lies inside a limit, spans it, or lies outside it.

    For an unproven limit, `required_count` is the number of strangers or subjects that would prove it if they
    fared like the present ones, or None if no permitted study would. `advice` says so in words.
    """

    verdict: Verdict
    required_count: int | None = None
    advice: str = ""


def assess_limit(limit: Limit, outcomes: Outcomes) -> LimitVerdict:
    margin = limit.estimate_margin(outcomes)
    if margin.low >= 0:
        return LimitVerdict("met")
    return LimitVerdict("broken") if margin.high < 0 else explain_unproven(limit, outcomes)


def explain_unproven(limit: Limit, outcomes: Outcomes) -> LimitVerdict:
    people = "strangers" if limit.metric == "stranger_named" else "subjects"
    clusters = outcomes.clusters[outcomes.get_trial_mask(limit.metric)]
    count = len(np.unique(clusters))
    if not count:
        return LimitVerdict("unproven", None, f"there are no {people}: raise population.{people}")
    max_count = min(MAX_PERSON_COUNT, MAX_TRIALS * count // len(clusters))
    required_count = _find_required_count(limit, outcomes, range(count + 1, max_count + 1))
    advice = (
        f"with {count:,} {people.removesuffix('s' * (count == 1))} {limit.describe_worst_case(outcomes)}; "
    )
    if required_count is None:
        advice += f"even {max_count:,} with the same results would not prove it"
    else:
        advice += (
            f"it takes about {required_count:,} {people} with the same results: raise population.{people}"
        )
    return LimitVerdict("unproven", required_count, advice)


def _find_required_count(limit: Limit, outcomes: Outcomes, counts: range) -> int | None:
    """Bisect `counts` for a number of people that proves `limit`, repeating the present people in turn."""
    trials = np.flatnonzero(outcomes.get_trial_mask(limit.metric))
    _, person_indices = np.unique(outcomes.clusters[trials], return_inverse=True)
    person_count = int(person_indices.max()) + 1

    def is_proven(count: int) -> bool:
        copies = np.arange(-(-count // person_count))[:, None] * person_count + person_indices
        is_kept = copies < count
        rows = np.broadcast_to(trials, copies.shape)[is_kept]
        latency_s = outcomes.censored_latency_s[rows]
        repeated = replace(
            outcomes,
            subjects=tuple(map(str, copies[is_kept].tolist())),
            **{name: getattr(outcomes, name)[rows] for name in ("truth", "decision", "rank")},
            latency_s=latency_s,
            deadline_s=latency_s,
        )
        return bool(limit.estimate_margin(repeated).low >= 0)

    if not counts or not is_proven(counts[-1]):
        return None
    return counts[bisect.bisect_left(counts, True, key=is_proven)]
