"""Synthetic voices against real ones: python -m benchmarks.fidelity.voice voices_libri --preset paper

The synthetic recordings match the real ones in count, duration and SNR, and come from a single session.
The probes of both data sets then pass through the twin's microphone at increasing noise levels.
"""

from collections.abc import Iterator, Sequence
from functools import partial

import click
import numpy as np
import soxr

from benchmarks.fidelity.harness import Dataset, Degradation, compare_datasets, read_split
from perception.common.arrays import Floats
from perception.observations import Audio, Observation
from perception.settings import Settings
from perception.voice.statistics import StatisticsPathway
from sim.people.population import draw_person
from sim.people.utterances import generate_utterances
from sim.people.voice_synthesis import RATE_HZ
from sim.randomness import create_rng
from sim.scenario.microphone import Acoustics, MicrophoneSettings
from sim.scenario.population import PopulationSettings
from sim.sensors.microphone import record_speech

SPEECH_LEVEL_DB = 54  # the noise level at which the VAD estimates an SNR of 0 dB in a synthetic recording


def simulate_recording(
    samples: Floats, rate_hz: int, acoustics: Acoustics, rng: np.random.Generator
) -> list[Observation]:
    """Record speech sampled at `RATE_HZ` in the enrolment lab, and resample the result to `rate_hz`."""
    chunks = record_speech(samples / samples.std(), MicrophoneSettings(), acoustics, rng, mouth_height_m=1.5)
    recorded = np.concatenate([chunk.samples for chunk in chunks])
    return [Audio(soxr.resample(recorded, RATE_HZ, rate_hz), rate_hz, final=True)]


def apply_room(probe: Sequence[Audio], rng: np.random.Generator, *, noise_db: float) -> list[Observation]:
    samples = soxr.resample(np.concatenate([audio.samples for audio in probe]), probe[0].rate_hz, RATE_HZ)
    return simulate_recording(samples, probe[0].rate_hz, Acoustics(reverberation=0.45, noise=noise_db), rng)


LEVELS: dict[str, Degradation] = {"clean": lambda probe, rng: probe} | {
    f"room, {noise_db} dB noise": partial(apply_room, noise_db=noise_db) for noise_db in (35, 45, 52)
}


def estimate_acoustics(recordings: Sequence[Sequence[Audio]]) -> Acoustics:
    """Return an anechoic room whose noise level matches the best SNR in a real speaker's recordings."""
    chunks = (audio for recording in recordings for audio in recording)
    segments = StatisticsPathway.create_detector().process_recording(chunks)
    return Acoustics(reverberation=0, noise=SPEECH_LEVEL_DB - max(segment.snr_db for segment in segments))


def synthesise_matched_recording(
    reference: Sequence[Audio], utterances: Iterator[Floats], acoustics: Acoustics, rng: np.random.Generator
) -> list[Observation]:
    """Return a synthetic recording with the duration and sample rate of `reference`."""
    sample_count = sum(len(audio.samples) for audio in reference) * RATE_HZ // reference[0].rate_hz
    samples = next(utterances)
    while len(samples) < sample_count:
        samples = np.concatenate([samples, next(utterances)])
    return simulate_recording(samples[:sample_count], reference[0].rate_hz, acoustics, rng)


def build_datasets(dataset: str, population: PopulationSettings) -> tuple[Dataset, Dataset]:
    """Return the real data set and its synthetic counterpart."""
    real_enrolment, real_probes = read_split(dataset, "enroll"), read_split(dataset, "probe")
    synthetic_enrolment, synthetic_probes = {}, {}
    for index, name in enumerate(real_enrolment):
        person = draw_person(population.seed, index, population)
        rng = create_rng(population.seed, index, "studio")
        synthesise = partial(
            synthesise_matched_recording,
            utterances=generate_utterances(person, rng),
            acoustics=estimate_acoustics(real_enrolment[name]),
            rng=rng,
        )
        synthetic_enrolment[person.name] = [synthesise(recording) for recording in real_enrolment[name]]
        synthetic_probes[person.name] = [synthesise(recording) for recording in real_probes[name]]
    return Dataset(real_enrolment, real_probes), Dataset(synthetic_enrolment, synthetic_probes)


@click.command(help=__doc__)
@click.argument("dataset", type=click.Choice(["voices_libri", "voices_fsdd"]))
@click.option("--preset", type=click.Choice(["paper", "adaptive"]), default="adaptive")
@click.option("--seed", default=1, help="The seed of the synthetic population. Seed 0 was used for tuning.")
@click.option("--draws", default=3, help="The number of random galleries for FPIR.")
def main(dataset: str, preset: str, seed: int, draws: int) -> None:
    real, synthetic = build_datasets(dataset, PopulationSettings(seed=seed))
    settings = Settings(preset=preset, modalities=["voice"])
    compare_datasets(dataset, settings, real, synthetic, LEVELS, draws=draws)


if __name__ == "__main__":
    main()
