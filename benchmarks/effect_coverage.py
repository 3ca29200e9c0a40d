"""Coverage of the intervals of a sweep's main effects, in synthetic sweeps with known response surfaces.

Each sweep samples the keys in the unit cube. `inert` has no effect, and `weak` a small linear one. The other
keys have large effects, whose size differs between subjects. The baseline compares plain means of bins.
"""

import itertools
from collections.abc import Callable
from dataclasses import replace

import numpy as np
from rich.console import Console
from rich.table import Table
from scipy.stats import qmc

from perception.common.arrays import Floats
from perception.common.labels import NO_DECISION
from perception.metrics.intervals import Estimate, estimate_mean
from perception.metrics.outcomes import Outcomes
from sim.report.effects import LATENCY, MAX_EFFECT_LEVELS, SweepMetric, build_factors, compute_main_effect

type Surface = Callable[[Floats, Floats], Floats]

SWEEP_COUNT = 100
SURFACES: dict[str, Surface] = {
    "linear": lambda a, b: 0.7 * a + 0.3 * b,
    "curved": lambda a, b: 0.7 * a**4 + 0.3 * np.sin(np.pi * b),
    "step": lambda a, b: 0.7 * (a > 0.7) + 0.3 * b,
    "interaction": lambda a, b: np.minimum(a, b),
}
POINT_COUNTS = (8, 16, 32, 64)
SUBJECTS_AND_REPEATS = ((8, 5), (40, 1))
_KEYS = ("inert", "weak", "a", "b")
_WEAK_EFFECT = 0.3
_RATE_SLOPE = -0.6  # of the correct rate against the response


def simulate_sweep(
    rng: np.random.Generator, surface: Surface, point_count: int, subject_count: int, repeat_count: int
) -> tuple[dict[str, list[float]], Outcomes]:
    """Return each key's values, and outcomes (points, trials) in which all points share their encounters."""
    inert, weak, a, b = qmc.Halton(len(_KEYS), rng=rng).random(point_count).T[rng.permutation(len(_KEYS))]
    subjects = np.repeat(np.arange(subject_count), repeat_count)
    sensitivities = rng.uniform(0.8, 1.2, subject_count)[subjects]
    response = np.outer(surface(a, b) + _WEAK_EFFECT * weak, sensitivities)
    latency_s = rng.lognormal(0, 0.3, len(subjects)) + response + rng.normal(0, 0.05, response.shape)
    is_correct = rng.random(len(subjects)) < 0.98 + _RATE_SLOPE * response
    outcomes = Outcomes(
        subjects=tuple(map(str, subjects)),
        truth=subjects,
        decision=np.where(is_correct, subjects, NO_DECISION),
        rank=np.ones(response.shape, int),
    )
    values_by_key = dict(zip(_KEYS, (inert.tolist(), weak.tolist(), a.tolist(), b.tolist()), strict=True))
    return values_by_key, replace(outcomes, latency_s=latency_s, deadline_s=latency_s)


def score_sweep(values_by_key: dict[str, list[float]], outcomes: Outcomes) -> list[bool]:
    """Return whether each interval covers the truth, and whether the effect of `a` on latency is detected.

    The intervals are: inert and weak on latency, inert and weak on the rate, and the baseline's for inert.
    """
    blocks = [(np.arange(len(outcomes.decision)), outcomes)]
    inert, weak, strong, _ = build_factors(values_by_key, MAX_EFFECT_LEVELS)
    latency, correct = (SweepMetric(name, blocks, values_by_key) for name in (LATENCY, "correct"))
    positions = dict(zip(weak.labels, weak.positions, strict=True))
    results = []
    for metric, slope in ((latency, _WEAK_EFFECT), (correct, _WEAK_EFFECT * _RATE_SLOPE)):
        effect = compute_main_effect(metric, weak)
        true_effect = slope * (positions[effect.max_level] - positions[effect.min_level])
        results += [
            _covers(compute_main_effect(metric, inert).difference, 0),
            _covers(effect.difference, true_effect),
        ]
    bin_means = sorted(
        (outcomes.latency_s[points].mean(axis=0) for points in inert.group_points()), key=np.mean
    )
    results.append(_covers(estimate_mean(bin_means[-1] - bin_means[0], outcomes.clusters), 0))
    return [*results, compute_main_effect(latency, strong).difference.direction == "higher"]


def _covers(estimate: Estimate, true_value: float) -> bool:
    return bool(estimate.low <= true_value <= estimate.high)


def main() -> None:
    rng = np.random.default_rng(0)
    conditions = list(itertools.product(SURFACES.values(), SUBJECTS_AND_REPEATS))
    table = Table(
        *("points", "latency: none", "latency: weak", "rate: none", "rate: weak", "plain bins", "detected"),
        title=f"Synthetic coverage in %: mean (worst) of {len(conditions)} conditions × {SWEEP_COUNT} sweeps",
    )
    for point_count in POINT_COUNTS:
        scores = [
            [score_sweep(*simulate_sweep(rng, surface, point_count, *design)) for _ in range(SWEEP_COUNT)]
            for surface, design in conditions
        ]
        rates = 100 * np.mean(scores, axis=1)
        table.add_row(str(point_count), *(f"{column.mean():.1f} ({column.min():.0f})" for column in rates.T))
    Console(width=110).print(table)


if __name__ == "__main__":
    main()
