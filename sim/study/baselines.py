"""Baselines: the outcome of each trial of a scenario, as a JSON file for version control."""

import json
from pathlib import Path
from typing import Literal, Self

import numpy as np
from pydantic import BaseModel, Field, ValidationError

from perception.common.errors import InputError
from perception.common.storage import read_bytes, write_atomically
from perception.metrics.outcomes import Outcomes
from sim.scenario.schema import Scenario

UPDATE_HINT = "record it with --update (update=True in Python)"


class Baseline(BaseModel):
    """Each trial is (subject, true label, decision, rank, latency in seconds censored at the deadline)."""

    kind: Literal["percept-twin baseline"]
    format: Literal[1] = 1
    seed: int
    population_seed: int
    trials: list[tuple[str, int, int, int, float]] = Field(min_length=1)

    @classmethod
    def from_outcomes(cls, scenario: Scenario, outcomes: Outcomes) -> Self:
        columns = (outcomes.truth, outcomes.decision, outcomes.rank, outcomes.censored_latency_s.round(4))
        trials = list(zip(outcomes.subjects, *(column.tolist() for column in columns), strict=True))
        return cls(
            kind="percept-twin baseline",
            seed=scenario.seed,
            population_seed=scenario.population.seed,
            trials=trials,
        )

    @classmethod
    def load(cls, path: Path) -> Self:
        if not path.exists():
            raise InputError(f"baseline {path} does not exist; {UPDATE_HINT}")
        try:
            return cls.model_validate_json(read_bytes(path))
        except ValidationError as error:
            locations = {detail["loc"] for detail in error.errors()}
            if ("format",) in locations and ("kind",) not in locations:
                raise InputError(f"{path} is from a newer release") from None
            raise InputError(f"{path} is not a baseline, or is corrupt; move it away to record one") from None

    def save(self, path: Path) -> None:
        """Write one line per trial, so that a diff shows which trials changed."""
        header = json.dumps(self.model_dump(exclude={"trials"})).removesuffix("}")
        rows = ",\n".join(json.dumps(trial) for trial in self.trials)
        write_atomically(path, f'{header}, "trials": [\n{rows}\n]}}\n'.encode(), private=False)

    @property
    def outcomes(self) -> Outcomes:
        subjects, *columns = zip(*self.trials, strict=True)
        truth, decision, rank, censored_latency_s = map(np.array, columns)
        return Outcomes(
            subjects=subjects,
            truth=truth,
            decision=decision,
            rank=rank,
            latency_s=censored_latency_s,
            deadline_s=censored_latency_s,
        )
