from dataclasses import astuple

import numpy as np
import pandas as pd
import pytest

from sim.people.anthropometry import MEASURES, draw_anthropometry
from sim.people.population import FIRST_STRANGER_INDEX, draw_person
from sim.scenario.population import PopulationSettings

SETTINGS = PopulationSettings()


@pytest.fixture(scope="module")
def population():
    return [draw_person(0, index, SETTINGS) for index in range(2000)]


def test_person_is_independent_of_population_size():
    first, second = (draw_person(3, 5, PopulationSettings(size=size)) for size in (8, 1000))
    assert (first.name, first.sex) == (second.name, second.sex)
    assert draw_anthropometry(first) == draw_anthropometry(second)


def test_different_seeds_give_different_people():
    assert draw_anthropometry(draw_person(0, 5, SETTINGS)) != draw_anthropometry(draw_person(1, 5, SETTINGS))


def test_names_are_unique_across_enrolled_people_and_strangers(population):
    strangers = [draw_person(0, FIRST_STRANGER_INDEX + index, SETTINGS) for index in range(50)]
    assert len({person.name for person in population + strangers}) == 2050


@pytest.mark.parametrize(("sex", "mean_m", "sd_m"), [("male", 1.756, 0.069), ("female", 1.629, 0.064)])
def test_stature_matches_published_ansur_statistics(population, sex, mean_m, sd_m):
    statures_m = [draw_anthropometry(person).stature for person in population if person.sex == sex]
    assert np.mean(statures_m) == pytest.approx(mean_m, abs=0.006)
    assert np.std(statures_m) == pytest.approx(sd_m, abs=0.005)


@pytest.mark.parametrize("sex", ["male", "female"])
def test_measurements_match_ansur_mean_and_covariance(population, real_data, sex):
    survey_mm = pd.read_csv(real_data / f"population/ansur2_{sex}.csv", encoding="latin-1")
    expected = survey_mm[list(MEASURES)] / 1000
    actual = np.array([astuple(draw_anthropometry(person)) for person in population if person.sex == sex])
    assert (abs(actual.mean(axis=0) - expected.mean()) < 0.12 * expected.std()).all()
    np.testing.assert_allclose(actual.std(axis=0), expected.std(), rtol=0.08)
    np.testing.assert_allclose(np.corrcoef(actual.T), expected.corr(), atol=0.12)


def test_zero_body_spread_gives_one_anthropometry_per_sex():
    settings = PopulationSettings(body_spread=0)
    assert len({draw_anthropometry(draw_person(0, index, settings)) for index in range(20)}) == 2
