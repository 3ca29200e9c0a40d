"""Single-core CPU time of the voice methods: against Resemblyzer, and by gallery size and stream length.

Also times the twin's speech synthesis. Run `python -m benchmarks.voice_speed`, after installing
resemblyzer (with --no-deps), librosa and webrtcvad.
"""

import os
import time
import tracemalloc
from collections.abc import Callable, Sequence
from functools import partial

import numpy as np
from threadpoolctl import threadpool_limits

from benchmarks.protocol import get_data_directory, read_people
from benchmarks.voice_rooms import simulate_encounter
from perception.contracts import Enrolment, Features, Model, Pathway, Unit
from perception.observations import Audio
from perception.voice.paper import GmmUbm, MfccPathway
from perception.voice.pathway import SpeakerPathway
from perception.voice.unit import SpeakerUnit
from sim.people.population import draw_person
from sim.scenario.microphone import MicrophoneSettings
from sim.scenario.population import PopulationSettings
from sim.sensors.microphone import record_enrolment

METHODS = {"paper": (MfccPathway, GmmUbm()), "adaptive": (SpeakerPathway, SpeakerUnit())}
MICROPHONE_SETTINGS = MicrophoneSettings()
PERSON = draw_person(0, 0, PopulationSettings())


def measure_cpu_ms(function: Callable[[], object], *, repeats: int = 3) -> float:
    """Return the minimum CPU time of `repeats` calls."""
    times_ms = []
    for _ in range(repeats):
        start_s = time.process_time()
        function()
        times_ms.append(1e3 * (time.process_time() - start_s))
    return min(times_ms)


def fit_model(unit: Unit, samples: Sequence[Features], gallery_size: int) -> Model:
    """Fit a gallery of any size by cycling through `samples`."""
    labels = np.arange(gallery_size)
    return unit.fit(Enrolment([samples[label % len(samples)] for label in labels], labels, labels))


def score_streams(
    pathway_class: type[Pathway],
    unit: Unit,
    model: Model,
    gallery_size: int,
    streams: Sequence[Sequence[Audio]],
) -> None:
    for stream in streams:
        pathway = pathway_class()
        for audio in stream:
            for features in pathway.extract(audio, pathway_class.produces).features:
                unit.score(model, features, np.arange(gallery_size))


def measure_resemblyzer_ms(probes: Sequence[Sequence[Audio]]) -> float:
    import resemblyzer
    import torch

    torch.set_num_threads(1)
    os.environ["TORCH_FORCE_NO_WEIGHTS_ONLY_LOAD"] = "1"  # its checkpoint predates Torch's zip format
    encoder = resemblyzer.VoiceEncoder("cpu", verbose=False)
    return measure_cpu_ms(
        lambda: [encoder.embed_utterance(resemblyzer.preprocess_wav(audio.samples)) for (audio,) in probes]
    )


def simulate_speech(duration_s: float) -> list[Audio]:
    return simulate_encounter(PERSON, MICROPHONE_SETTINGS, duration_s, np.random.default_rng(0))


def enrol_synthetic_person(pathway_class: type[Pathway]) -> None:
    pathway_class().enrol(next(record_enrolment(PERSON, MICROPHONE_SETTINGS, np.random.default_rng(0))))


def read_first_recordings(split: str) -> list[list[Audio]]:
    recordings_by_name = read_people(get_data_directory() / "voices_libri" / split)
    return [list(next(iter(recordings))) for recordings in recordings_by_name.values()]


def main() -> None:
    enrolment_recordings, probes = read_first_recordings("enroll"), read_first_recordings("probe")[:20]
    reference_ms = measure_resemblyzer_ms(probes) / len(probes)
    print(f"Resemblyzer, embedding only: {reference_ms:.1f} ms per 2 s probe")
    simulated_chunks = simulate_speech(10)
    setup_ms = measure_cpu_ms(partial(simulate_speech, MICROPHONE_SETTINGS.chunk))
    print(f"twin, set-up and first chunk: {setup_ms:.1f} ms")
    print(f"twin, synthesis and room: {measure_cpu_ms(partial(simulate_speech, 10)) / 10:.1f} ms per second")

    for name, (pathway_class, unit) in METHODS.items():
        samples = [pathway_class().enrol(recording)[0] for recording in enrolment_recordings]
        for gallery_size in (8, 1000, 87):  # the measurements after this loop use the last size
            model = fit_model(unit, samples, gallery_size)
            run_method = partial(score_streams, pathway_class, unit, model, gallery_size)
            probe_ms = measure_cpu_ms(partial(run_method, probes)) / len(probes)
            print(
                f"{name}, {gallery_size} enrolled: {probe_ms:.1f} ms per probe with scoring, "
                f"speed-up over Resemblyzer {reference_ms / probe_ms:.1f}x"
            )
        labels = np.arange(1001)
        enrolment = Enrolment([samples[label % len(samples)] for label in labels], labels, labels)
        update_ms = measure_cpu_ms(partial(unit.update, fit_model(unit, samples, 1000), enrolment, 1000))
        print(f"{name}, model update for one person added to 1000: {update_ms:.0f} ms")
        streaming_ms = measure_cpu_ms(partial(run_method, [simulated_chunks])) / 10
        print(f"{name}, simulated chunks: {streaming_ms:.1f} ms per second")
        for duration_minutes in (1, 10):
            stream = probes[0] * 30 * duration_minutes
            stream_ms = measure_cpu_ms(partial(run_method, [stream]), repeats=1)
            tracemalloc.start()
            run_method([stream])
            peak_mb = tracemalloc.get_traced_memory()[1] / 1e6
            tracemalloc.stop()
            print(f"{name}, {duration_minutes} min: {stream_ms:.0f} ms, peak {peak_mb:.1f} MB")
        enrolment_ms = measure_cpu_ms(partial(enrol_synthetic_person, pathway_class))
        print(f"{name}, enrolment of a synthetic person: {enrolment_ms:.0f} ms")


if __name__ == "__main__":
    with threadpool_limits(1):
        main()
