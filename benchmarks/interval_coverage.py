"""Coverage of the 95 % intervals in simulated studies with known parameters.

A subject's rate is drawn from a beta distribution with the given mean and intraclass correlation. Wilson's
interval, which ignores the clustering by subject, is the baseline.
"""

import itertools

import numpy as np
from rich.console import Console
from rich.table import Table

from perception.common.arrays import Bools, Floats
from perception.metrics.intervals import Estimate, estimate_mean, estimate_rate, estimate_rate_difference

STUDY_COUNT = 4000
DESIGNS = {
    "3 × 20": [20] * 3,
    "8 × 10": [10] * 8,
    "8 × 100": [100] * 8,
    "8 uneven": [2, 3, 5, 5, 10, 10, 15, 30],
    "40 × 7": [7] * 40,
    "300 × 1": [1] * 300,
}
RATES = (0.5, 0.8, 0.95, 0.99)
CORRELATIONS = (0.001, 0.1, 0.3, 0.6)


def sample_hits(rng: np.random.Generator, sizes: list[int], rate: float, correlation: float) -> Bools:
    """Return (STUDY_COUNT, trials) beta-binomial outcomes for subjects with `sizes` trials."""
    concentration = 1 / correlation - 1
    subject_rates = rng.beta(rate * concentration, (1 - rate) * concentration, (STUDY_COUNT, len(sizes)))
    trial_rates = subject_rates.repeat(sizes, axis=1)
    return rng.random(trial_rates.shape) < trial_rates


def compute_wilson_interval(hits: Bools) -> Estimate:
    rate, shrinkage = hits.mean(axis=-1), 1.96**2 / hits.shape[-1]
    centre, margin = rate + shrinkage / 2, np.sqrt(shrinkage * rate * (1 - rate) + shrinkage**2 / 4)
    return Estimate(rate, (centre - margin) / (1 + shrinkage), (centre + margin) / (1 + shrinkage))


def compute_coverage(estimate: Estimate, true_value: float) -> float:
    return float(np.mean((estimate.low <= true_value) & (true_value <= estimate.high)))


def simulate_coverages(rng: np.random.Generator, sizes: list[int], rate: float, correlation: float) -> Floats:
    """Return the coverage of: a rate, Wilson's interval, no difference, a 10 % loss, a mean latency."""
    subjects = np.repeat(np.arange(len(sizes)), sizes)
    hits, replicate_hits = (sample_hits(rng, sizes, rate, correlation) for _ in range(2))
    degraded_hits = hits & sample_hits(rng, sizes, 0.9, correlation)
    subject_effects = rng.normal(0, correlation**0.5, (STUDY_COUNT, len(sizes)))[:, subjects]
    residuals = rng.normal(0, (1 - correlation) ** 0.5, subject_effects.shape)
    latency_s = np.exp(0.4 * (subject_effects + residuals))
    return np.array(
        [
            compute_coverage(estimate_rate(hits, subjects), rate),
            compute_coverage(compute_wilson_interval(hits), rate),
            compute_coverage(estimate_rate_difference(hits, replicate_hits, subjects), 0.0),
            compute_coverage(estimate_rate_difference(degraded_hits, hits, subjects), -0.1 * rate),
            compute_coverage(estimate_mean(latency_s, subjects), np.exp(0.4**2 / 2)),
        ]
    )


def main() -> None:
    rng = np.random.default_rng(0)
    conditions = list(itertools.product(RATES, CORRELATIONS))
    table = Table(
        *("subjects × trials", "rate", "Wilson", "no difference", "10 % loss", "mean latency"),
        title=f"Synthetic coverage in %: mean (worst) over {len(conditions)} conditions",
    )
    for name, sizes in DESIGNS.items():
        coverages = 100 * np.array([simulate_coverages(rng, sizes, *condition) for condition in conditions])
        table.add_row(name, *(f"{column.mean():.1f} ({column.min():.1f})" for column in coverages.T))
    Console(width=110).print(table)


if __name__ == "__main__":
    main()
