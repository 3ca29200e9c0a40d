import numpy as np
import pytest
import soundfile

from perception.common.errors import InputError
from sim.people.population import draw_person
from sim.people.utterances import generate_enrolment_utterances, generate_utterances
from sim.people.voice_synthesis import RATE_HZ
from sim.scenario.population import PopulationSettings


@pytest.fixture
def recorded_person(tmp_path):
    for split in ("enroll", "probe"):
        (tmp_path / split / "ada").mkdir(parents=True)
    return draw_person(0, 0, PopulationSettings(size=1, strangers=0, voices=tmp_path))


def test_utterances_are_determined_by_rng_seed():
    person = draw_person(0, 0, PopulationSettings())
    samples, same_seed_samples, other_seed_samples = (
        next(generate_utterances(person, np.random.default_rng(seed))) for seed in (0, 0, 1)
    )
    assert np.array_equal(samples, same_seed_samples)
    assert not np.array_equal(samples, other_seed_samples)


def test_enrolment_and_probe_utterances_use_separate_directories(recorded_person, tmp_path):
    rng = np.random.default_rng(0)
    for split, frequency_hz in (("enroll", 300), ("probe", 900)):
        tone = np.sin(2 * np.pi * frequency_hz * np.arange(8000) / 8000) / 9
        soundfile.write(tmp_path / split / "ada/a.wav", tone, 8000)
    (enrolment,) = generate_enrolment_utterances(recorded_person, rng, string_count=77)
    probe = next(generate_utterances(recorded_person, rng))
    spectra = np.abs(np.fft.rfft([enrolment[:RATE_HZ], probe[:RATE_HZ]]))
    assert spectra.argmax(axis=1).tolist() == [300, 900]
    assert enrolment[:RATE_HZ].std() == pytest.approx(1, rel=0.01)


def test_rejects_person_directory_without_audio(recorded_person):
    with pytest.raises(InputError, match="ada contains no audio files"):
        generate_utterances(recorded_person, np.random.default_rng(0))
