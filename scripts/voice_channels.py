"""Data augmentation for voice training: random microphone responses, rooms and noise."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np
from scipy import fft

from perception.common.arrays import Array, Floats
from perception.observations import Audio
from perception.voice.frames import SAMPLE_RATE_HZ
from sim.people.population import draw_person
from sim.people.utterances import generate_enrolment_utterances
from sim.scenario.microphone import Acoustics, MicrophoneSettings
from sim.scenario.population import PopulationSettings
from sim.sensors.acoustics import AcousticGeometry, compute_direct_gain, compute_reflections
from sim.sensors.microphone import record_speech
from sim.world.scene import Box

_FFT_LENGTH = 9 * SAMPLE_RATE_HZ  # a background recording and its reverberation tail
_FREQUENCIES_HZ = fft.rfftfreq(_FFT_LENGTH, 1 / SAMPLE_RATE_HZ)
_BASIS_ORDERS = np.arange(1, 41)
_MEL_COSINE_BASIS = np.cos(
    np.pi * _BASIS_ORDERS[:, None] * np.log1p(_FREQUENCIES_HZ / 700) / np.log1p(8000 / 700)
)


class SpeakerRecordings(NamedTuple):
    enrolment: Audio
    probes: list[Audio]


def draw_frequency_response(sd_db: float, rng: np.random.Generator) -> Floats:
    """Draw a magnitude response as a cosine series with decaying coefficients."""
    weights = _BASIS_ORDERS ** -rng.uniform(0.3, 1.2)
    return 10 ** (sd_db * rng.normal(0, weights / np.linalg.norm(weights)) @ _MEL_COSINE_BASIS / 20)


@dataclass(frozen=True, eq=False)
class Channel:
    """The recording conditions of a group of speakers. The room geometry is redrawn for each recording."""

    frequency_response: Floats
    noise_spectrum: Floats
    snr_db: float
    reverberation_s: float

    @classmethod
    def draw(
        cls, rng: np.random.Generator, *, response_sd_db: float, snr_db: float, reverberant: bool
    ) -> Self:
        noise_spectrum = draw_frequency_response(4, rng)
        noise_spectrum *= np.hypot(1, _FREQUENCIES_HZ / 150) ** rng.uniform(-1.1, 0)
        response = draw_frequency_response(response_sd_db, rng)
        return cls(response, noise_spectrum, snr_db, rng.uniform(0.2, 0.7) * reverberant)

    def filter_speech(self, samples: Floats, rng: np.random.Generator) -> Floats:
        """Apply the frequency response and the reverberation, and add noise."""
        response = self.frequency_response * (self._draw_room_response(rng) if self.reverberation_s else 1)
        speech = fft.rfft(samples, _FFT_LENGTH) * response
        noise = rng.standard_normal(2 * len(_FREQUENCIES_HZ)).view(complex) * self.noise_spectrum
        noise *= np.linalg.norm(speech) / np.linalg.norm(noise) * 10 ** (-self.snr_db / 20)
        return fft.irfft((speech + noise).astype(np.complex64))[: len(samples)]

    def _draw_room_response(self, rng: np.random.Generator) -> Array:
        room = Box((3, 0, 1.4), (rng.uniform(7, 10), rng.uniform(4, 8), 2.8))
        mouth_m = rng.uniform((0.8, -0.8, 1.2), (4, 0.8, 1.7))
        geometry = AcousticGeometry(mouth_m, rng.normal(np.pi, 0.6), np.array([0, 0, 1.4]), 0.0)
        reflections = compute_reflections(room, self.reverberation_s, geometry, 0.6, rng)
        return compute_direct_gain(geometry, 0.6, _FREQUENCIES_HZ) + fft.rfft(reflections, _FFT_LENGTH)


def equalise_spectra(recordings: list[Floats], fraction: float) -> list[Floats]:
    """Move each long-term spectrum by `fraction` toward the group mean, to mimic a shared microphone."""
    spectra = np.array([fft.rfft(samples, _FFT_LENGTH) for samples in recordings])
    band_powers = np.square(np.abs(spectra[:, 1:])).reshape(len(spectra), 160, -1).mean(axis=2)
    log_magnitudes = np.log(band_powers + 1e-9) / 2
    centres_hz = np.linspace(25, 7975, 160)
    basis = np.vstack([np.ones(160), _MEL_COSINE_BASIS[:12, np.searchsorted(_FREQUENCIES_HZ, centres_hz)]])
    deviations = np.linalg.lstsq(basis.T, (log_magnitudes - log_magnitudes.mean(axis=0)).T)[0].T @ basis
    equalised = []
    for spectrum, deviation, samples in zip(spectra, deviations, recordings, strict=True):
        gain = np.exp(-fraction * np.interp(_FREQUENCIES_HZ, centres_hz, deviation), dtype=np.float32)
        equalised.append(fft.irfft(spectrum * gain)[: len(samples)])
    return equalised


def synthesise_speakers(
    seed: int, speaker_count: int, rng: np.random.Generator
) -> Iterator[SpeakerRecordings]:
    """Yield an enrolment and two probes, from different sessions, per synthetic speaker.

    The speakers share one microphone. `seed` selects the population, the reverberation (possibly none) and
    the length of the enrolment.
    """
    reverberation_s, enrolment_string_count = (0, 0.3, 0.6)[seed % 3], (4, 11)[seed % 2]

    def record_session(index: int, string_count: int, noise_db: float, max_duration_s: float = 60) -> Audio:
        person = draw_person(seed, index, PopulationSettings())
        speech = np.concatenate(list(generate_enrolment_utterances(person, rng, string_count=string_count)))
        speech = speech[: round(max_duration_s * SAMPLE_RATE_HZ)]
        acoustics = Acoustics(reverberation=reverberation_s, noise=noise_db)
        chunks = record_speech(speech, MicrophoneSettings(), acoustics, rng, mouth_height_m=1.5)
        return Audio(np.concatenate([chunk.samples for chunk in chunks]), SAMPLE_RATE_HZ, final=True)

    for index in range(speaker_count):
        durations_s = rng.uniform((0.5, 2), (2, 6))
        enrolment = record_session(index, enrolment_string_count, 30)
        probes = [record_session(index, 2, rng.uniform(25, 48), duration_s) for duration_s in durations_s]
        yield SpeakerRecordings(enrolment, probes)
