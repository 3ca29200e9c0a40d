"""Voice identification of synthetic speakers in simulated rooms: python -m benchmarks.voice_rooms

Speakers enrol in the lab. Probes are from other sessions, at 1 to 4 m from the robot, with 0.3 to 0.7 s of
reverberation and 35 to 50 dB of noise. All recordings use one microphone, which no background speaker used.
"""

from collections.abc import Sequence

import click
import numpy as np

from benchmarks.protocol import Experiment, extract_enrolment_features, extract_probe_features
from perception.clock import to_ticks
from perception.observations import Audio
from perception.settings import Settings
from sim.people.human_model import HumanModel
from sim.people.population import Person, draw_person
from sim.people.pose import Pose
from sim.randomness import create_rng
from sim.scenario.microphone import Acoustics, MicrophoneSettings
from sim.scenario.population import PopulationSettings
from sim.sensors.microphone import Microphone, record_enrolment
from sim.world.scene import Box, Scene

MICROPHONE_SETTINGS = MicrophoneSettings(chunk=1)
PROBE_DURATIONS_S = (1, 3, 10)


def simulate_encounter(
    person: Person, settings: MicrophoneSettings, duration_s: float, rng: np.random.Generator
) -> list[Audio]:
    """Return the microphone's chunks while `person` speaks at a random pose in a random room."""
    acoustics = Acoustics(reverberation=rng.uniform(0.3, 0.7), noise=rng.uniform(35, 50))
    room = Box((2, 0, 1.4), (rng.uniform(6, 10), rng.uniform(4, 8), 2.8))
    microphone = Microphone(settings, acoustics, person, rng, room)
    microphone.schedule_speech(0, duration_s)
    human_model = HumanModel(person, rng)
    pose = Pose(rng.uniform(1, 4), rng.uniform(-0.5, 0.5), rng.normal(np.pi, 0.4))
    ticks = range(to_ticks(settings.chunk), to_ticks(duration_s) + 1, to_ticks(settings.chunk))
    return [microphone.read_chunk(Scene(tick, 0, human_model, pose)).observation for tick in ticks]


def concatenate_chunks(chunks: Sequence[Audio]) -> Audio:
    return Audio(np.concatenate([chunk.samples for chunk in chunks]), chunks[0].rate_hz, final=True)


@click.command(help=__doc__)
@click.option("--people", "person_count", default=60)
@click.option("--seed", default=7)
@click.option("--draws", default=6, help="The number of random galleries of each size.")
def main(person_count: int, seed: int, draws: int) -> None:
    people = [draw_person(seed, index, PopulationSettings()) for index in range(person_count)]
    enrolment_recordings = {
        person.name: list(record_enrolment(person, MICROPHONE_SETTINGS, person.create_rng("lab")))
        for person in people
    }
    probe_recordings = {
        person.name: [
            simulate_encounter(
                person, MICROPHONE_SETTINGS, max(PROBE_DURATIONS_S), create_rng(seed, person.index, day)
            )
            for day in range(2)
        ]
        for person in people
    }
    for preset in ("paper", "adaptive"):
        settings = Settings(preset=preset, modalities=["voice"])
        enrolment_features = extract_enrolment_features(settings, enrolment_recordings)
        for duration_s in PROBE_DURATIONS_S:
            probes = {
                name: [[concatenate_chunks(chunks[:duration_s])] for chunks in recordings]  # 1 s per chunk
                for name, recordings in probe_recordings.items()
            }
            experiment = Experiment(settings, enrolment_features, extract_probe_features(settings, probes))
            print(f"{preset}, {duration_s} s: rank-1 {experiment.run_closed_set().rank1:.1%}", flush=True)
            for gallery_size in (person_count // 2, 3, 1) if preset == "adaptive" else ():
                result = experiment.run_open_set(gallery_size, draws=draws)
                print(
                    f"  {gallery_size:3} enrolled: correct {result.correct_rate:.1%}, FPIR {result.fpir:.2%}"
                )


if __name__ == "__main__":
    main()
