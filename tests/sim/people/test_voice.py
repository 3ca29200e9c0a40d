from dataclasses import replace

import numpy as np
import pytest
from scipy.signal import welch

from sim.people.population import draw_person
from sim.people.voice import draw_voice
from sim.people.voice_synthesis import RATE_HZ, synthesise_digits
from sim.scenario.population import PopulationSettings

PEOPLE = [draw_person(0, index, PopulationSettings()) for index in range(60)]


def create_voice(person, day=0):
    return draw_voice(person, np.random.default_rng([person.index, day]))


def test_female_voices_have_higher_pitch_and_formants():
    def compute_median(sex, parameter):
        return np.median([getattr(create_voice(person), parameter) for person in PEOPLE if person.sex == sex])

    assert compute_median("female", "pitch_hz") == pytest.approx(200, rel=0.1)
    assert compute_median("male", "pitch_hz") == pytest.approx(115, rel=0.1)
    assert compute_median("female", "tract_scale") > 1.1 * compute_median("male", "tract_scale")


def test_voice_varies_less_between_days_than_between_people():
    first, second = (np.array([create_voice(person, day).ripple_db for person in PEOPLE]) for day in (0, 1))
    assert 0 < np.std(first - second) < np.std(first - np.roll(second, 1, axis=0)) / 2


@pytest.mark.parametrize("pitch_hz", [100, 220])
def test_autocorrelation_peaks_at_pitch_period(pitch_hz):
    voice = replace(create_voice(PEOPLE[0]), pitch_hz=pitch_hz, intonation_scale=0, aspiration_db=-40)
    samples = synthesise_digits(voice, [9, 1, 9], np.random.default_rng(0))
    lags = np.arange(50, 200)
    peak_lag = lags[np.argmax([samples[lag:] @ samples[:-lag] for lag in lags])]
    assert RATE_HZ / peak_lag == pytest.approx(pitch_hz, rel=0.03)


def test_fricative_onset_has_more_high_frequency_power_than_nasal_onset():
    def compute_high_frequency_fraction(digit):
        samples = synthesise_digits(create_voice(PEOPLE[0]), [digit], np.random.default_rng(0))
        frequencies_hz, power = welch(samples[:2400], RATE_HZ)
        return power[frequencies_hz > 4500].sum() / power.sum()

    assert compute_high_frequency_fraction(6) > 3 * compute_high_frequency_fraction(9)
