"""A changing gallery and an endless stream, with the default methods: `python -m benchmarks.live_gallery`."""

import statistics
import time
from dataclasses import replace

import click
import psutil

from perception.clock import to_ticks
from perception.evaluation.examples import build_example_gallery, load_examples
from perception.files.folders import read_encounter
from perception.locations import SAMPLES
from perception.observations import Skeleton
from perception.recogniser import Recogniser
from perception.settings import Settings

_VISIT_S = 40
_PEOPLE = ("Gus", "Luis", "Omar", "Stranger")


def time_enrolment() -> None:
    """Time `add` and the update of the models, for a newcomer's recording of each kind."""
    gallery = build_example_gallery(Settings(), load_examples(None), min_candidates=1000).fit()
    for file_name in ("photo1.jpg", "speech.flac", "walk1"):
        recording, durations_s = list(read_encounter(SAMPLES / "probe/Stranger" / file_name)), []
        for index in range(5):
            start_s = time.process_time()
            gallery.add(f"{file_name} {index}", recording)
            gallery.fit()
            durations_s.append(time.process_time() - start_s)
        print(
            f"adding {file_name} to 1,000 people: {statistics.median(durations_s) * 1e3:.0f} ms", flush=True
        )


def play_stream(hours: int) -> None:
    """Play visits whose tracks are never ended. Every 100th visitor is enrolled, and forgotten again."""
    gallery = build_example_gallery(Settings(), load_examples(None))
    recogniser, process = Recogniser(gallery), psutil.Process()
    recordings = {
        name: [
            next(iter(read_encounter(SAMPLES / "probe" / name / file)))
            for file in ("photo1.jpg", "speech.flac", "walk1")
        ]
        for name in _PEOPLE
    }
    for visit in range(hours * 3600 // _VISIT_S):
        name = _PEOPLE[visit % len(_PEOPLE)]
        *first_observations, skeleton = recordings[name]
        assert isinstance(skeleton, Skeleton)
        for second, observation in enumerate([*first_observations, *[skeleton] * (_VISIT_S // 2 - 2)]):
            decision = recogniser.observe(
                replace(observation, tick=to_ticks(visit * _VISIT_S + 2 * second), track=visit)
            )
            if decision and decision.person not in (name, None):
                raise SystemExit(f"{name} was named {decision.person} in visit {visit}")
        if visit % 100 == 3:
            recogniser.enrol_track(visit, name)
            gallery.forget(name)
        if (visit + 1) * _VISIT_S % 3600 == 0:
            hour, memory_mb = (visit + 1) * _VISIT_S // 3600, process.memory_info().rss / 1e6
            print(
                f"hour {hour}: {memory_mb:.0f} MB, {len(recogniser.tracks)} open tracks",
                flush=True,
            )


@click.command(help=__doc__)
@click.option("--hours", default=8, help="The length of the stream.")
def main(hours: int) -> None:
    play_stream(hours)
    time_enrolment()


if __name__ == "__main__":
    main()
