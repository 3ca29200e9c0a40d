"""Deterministic generation of people from a seed and an index."""

from dataclasses import dataclass
from typing import Literal

import numpy as np

from sim.randomness import create_rng
from sim.scenario.population import PopulationSettings

type Sex = Literal["female", "male"]

FIRST_STRANGER_INDEX = 1_000_000
"""Stranger j has index `FIRST_STRANGER_INDEX + j`, so strangers do not depend on the gallery size."""

STATURE_M = {"female": (1.629, 0.064), "male": (1.756, 0.069)}  # mean and SD in ANSUR II

_GIVEN_NAMES = {
    "female": "Ada Bea Cleo Dara Eva Fay Gita Hana Ines June Kira Lena Mei Nora Oona Pia Rosa Sara Tess Uma",
    "male": "Abel Ben Carl Dev Emil Femi Gus Hugo Ivan Jon Kofi Luis Milo Nils Omar Paul Ravi Sam Tom Wei",
}


@dataclass(frozen=True)
class Person:
    """A person's fixed attributes. Body, face and voice parameters are drawn on demand from `create_rng`."""

    name: str
    index: int
    seed: int
    sex: Sex
    stature_m: float
    settings: PopulationSettings

    @property
    def is_stranger(self) -> bool:
        return self.index >= FIRST_STRANGER_INDEX

    def create_rng(self, purpose: str) -> np.random.Generator:
        """Create the generator for one group of this person's traits. `purpose` is part of the seed."""
        return create_rng(self.seed, "person", self.index, purpose)


def draw_person(seed: int, index: int, settings: PopulationSettings) -> Person:
    """Draw the person with the given `index`. The result does not depend on `settings.size`."""
    rng = create_rng(seed, "person", index)
    sex: Sex = "female" if rng.random() < 0.5 else "male"
    mean_m, sd_m = STATURE_M[sex]
    stature_m = mean_m + sd_m * settings.body_spread * float(np.clip(rng.normal(), -3, 3))
    if index >= FIRST_STRANGER_INDEX:
        name = f"Stranger {index - FIRST_STRANGER_INDEX:03d}"
    else:
        name = f"{rng.choice(_GIVEN_NAMES[sex].split())} {index:03d}"
    return Person(name, index, seed, sex, stature_m, settings)
