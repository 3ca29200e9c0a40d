"""Random appearance traits with a between-person component and a between-day component."""

import cv2
import numpy as np

from perception.common.arrays import Floats
from sim.people.mesh import TEXTURE_PX
from sim.people.population import Person
from sim.randomness import create_rng


class TraitSampler:
    """A sampler of one group of traits. `purpose` is part of the seed of both generators.

    The sequence of calls must not depend on `appearance_seed`. Otherwise `person_rng` gives different traits
    for the same person on different days.
    """

    def __init__(self, person: Person, appearance_seed: int, purpose: str) -> None:
        self.person_rng = person.create_rng(purpose)
        self._daily_rng = create_rng(appearance_seed, purpose)
        self._person_scale = person.settings.face_spread
        self._daily_scale = person.settings.daily_change

    def draw_array(self, shape: int | tuple[int, ...], sd: float, *, daily_sd: float = 0.0) -> Floats:
        """Draw zero-mean values with an SD of `sd` between people and `daily_sd` between days."""
        person_z = self.person_rng.normal(size=shape).clip(-2.5, 2.5)
        daily_z = self._daily_rng.normal(size=shape).clip(-2.5, 2.5)
        values = sd * self._person_scale * person_z + daily_sd * self._daily_scale * daily_z
        return np.asarray(values, np.float32)

    def draw_scalar(self, mean: float, sd: float, *, daily_sd: float = 0.0) -> float:
        return mean + float(self.draw_array(1, sd, daily_sd=daily_sd)[0])

    def draw_flag(self, prevalence: float, *, dropout_probability: float = 0.0) -> bool:
        """Draw a trait that a fraction `prevalence` of people have, absent with `dropout_probability`."""
        has_trait = self.person_rng.random() < prevalence
        is_present = self._daily_rng.random() >= dropout_probability * self._daily_scale
        return has_trait and is_present

    def draw_noise(self, grid_shape: tuple[int, int], sd: float, *, daily_sd: float = 0.0) -> Floats:
        """Draw smooth noise (TEXTURE_PX, TEXTURE_PX) by bicubic upsampling of a grid of `grid_shape`."""
        grid = self.draw_array(grid_shape, sd, daily_sd=daily_sd)
        noise = cv2.resize(grid, (TEXTURE_PX, TEXTURE_PX), interpolation=cv2.INTER_CUBIC)
        return np.asarray(noise, np.float32)


def compute_ramp(values: Floats, start: float, end: float) -> Floats:
    """Map `values` linearly from 0 at `start` to 1 at `end`, clipped to [0, 1]."""
    return np.clip((values - start) / (end - start), 0, 1)
