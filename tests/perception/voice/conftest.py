from functools import cache

import numpy as np
import pytest

from sim.people.population import draw_person
from sim.people.utterances import generate_enrolment_utterances
from sim.scenario.population import PopulationSettings


@pytest.fixture(scope="session")
def synthesise_speech():
    """A cached factory of synthetic digit strings at 16 kHz, with low-level white noise."""

    @cache
    def synthesise(person_index, day=0, string_count=2):
        rng = np.random.default_rng([person_index, day])
        person = draw_person(5, person_index, PopulationSettings())
        samples = np.concatenate(list(generate_enrolment_utterances(person, rng, string_count=string_count)))
        return (0.05 * samples + rng.normal(0, 5e-4, len(samples))).astype(np.float32)

    return synthesise
