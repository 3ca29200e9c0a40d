"""Sequential sample sizing: add trials until the rank-1 interval is narrow enough."""

import math

from sim.scenario.schema import Scenario
from sim.study.study import Study

_MIN_GROWTH, _MAX_GROWTH = 1.25, 3.0  # bounds on the factor by which one round multiplies the trial count


def grow_to_precision(
    study: Study, scenario: Scenario, target_half_width: float, max_trials: int
) -> tuple[Scenario, float]:
    """Return the scenario with enough trials, or as many as `max_trials` allows, and its half-width.

    Subjects are added before repeats, because the variance between people exceeds that between encounters.
    """
    while True:
        rank1 = study.compute_outcomes([scenario])[0].compute_metrics().rates["rank1"]
        half_width, population = float(rank1.high - rank1.low) / 2, scenario.population
        if half_width <= target_half_width:
            return scenario, half_width
        current_subjects = min(population.subjects, population.size)
        growth = min(max((half_width / target_half_width) ** 2, _MIN_GROWTH), _MAX_GROWTH)
        target_trials = current_subjects * scenario.trials * growth
        max_subjects = min(population.size, max_trials // scenario.trials - population.strangers)
        subjects = max(current_subjects, min(math.ceil(target_trials / scenario.trials), max_subjects))
        repeats = min(math.ceil(target_trials / subjects), max_trials // (subjects + population.strangers))
        if subjects == current_subjects and repeats <= scenario.trials:
            return scenario, half_width
        scenario = scenario.model_copy(
            update={
                "population": population.model_copy(update={"subjects": subjects}),
                "trials": max(repeats, scenario.trials),
            }
        )
