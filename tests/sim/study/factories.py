from dataclasses import replace

import numpy as np

from perception.common.labels import UNKNOWN
from perception.metrics.outcomes import Outcomes
from sim.scenario.load import load_scenario

_TRUE_LABELS = np.array([*range(8)] * 10 + [UNKNOWN] * 40)
PERFECT_OUTCOMES = Outcomes(
    subjects=tuple(f"p{index if label < 0 else label}" for index, label in enumerate(_TRUE_LABELS)),
    truth=_TRUE_LABELS,
    decision=_TRUE_LABELS,
    rank=(_TRUE_LABELS >= 0).astype(int),
    latency_s=np.ones(120),
    deadline_s=1.0,
)


def create_outcomes(trial_indices, **values):
    """Return PERFECT_OUTCOMES (80 enrolled trials, then 40 strangers) with `values` in the given trials."""
    mask = np.isin(np.arange(120), trial_indices)
    columns = {name: np.where(mask, value, getattr(PERFECT_OUTCOMES, name)) for name, value in values.items()}
    return replace(PERFECT_OUTCOMES, **columns)


def create_scenario(*assignments):
    """Return exp2_body_first with a gallery of 4 and 6 trials."""
    return load_scenario(
        "exp2_body_first", ["population.size=4", "population.subjects=3", "trials=2", *assignments]
    )
