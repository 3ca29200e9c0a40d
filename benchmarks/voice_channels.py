"""Voice identification of real speakers through many channels: python -m benchmarks.voice_channels [NAME...]

Each channel is applied to the probes of voices_libri_chapters alone, to everybody's recordings, and to one
person's enrolment and the probes of the others, who are then strangers on that person's channel.
"""

from collections.abc import Iterable, Iterator

import click
import numpy as np

from benchmarks.protocol import (
    Experiment,
    Recordings,
    extract_enrolment_features,
    extract_probe_features,
    get_data_directory,
    read_people,
)
from benchmarks.voice_degradations import CHANNELS, RATE_HZ
from perception.observations import Audio
from perception.settings import Settings

SETTINGS = Settings(modalities=["voice"])


def read_degraded(split: str, channel: str) -> Recordings:
    rng = np.random.default_rng(0)

    def degrade_recordings(recordings: Iterable[Iterable[Audio]]) -> Iterator[list[Audio]]:
        for recording in recordings:
            samples = np.concatenate([audio.samples for audio in recording])
            yield [Audio(CHANNELS[channel](samples, rng), RATE_HZ, final=True)]

    recordings = read_people(get_data_directory() / "voices_libri_chapters" / split)
    return {name: degrade_recordings(person_recordings) for name, person_recordings in recordings.items()}


@click.command(help=__doc__)
@click.argument("channels", nargs=-1, type=click.Choice(list(CHANNELS)))
@click.option("--probes-only", is_flag=True, help="Skip the cases that degrade enrolments.")
def main(channels: tuple[str, ...], probes_only: bool) -> None:
    clean_enrolments = extract_enrolment_features(SETTINGS, read_degraded("enroll", "clean"))
    for channel in channels or CHANNELS:
        probes = extract_probe_features(SETTINGS, read_degraded("probe", channel))
        cases = {"probes": (clean_enrolments, len(clean_enrolments), 1)}
        if not probes_only:
            enrolments = extract_enrolment_features(SETTINGS, read_degraded("enroll", channel))
            cases |= {"everybody": (enrolments, len(enrolments), 1), "one enrolled": (enrolments, 1, 20)}
        for case, (enrolments, gallery_size, draws) in cases.items():
            result = Experiment(SETTINGS, enrolments, probes).run_open_set(gallery_size, draws=draws)
            print(
                f"{channel}, {case}: rank-1 {result.rank1:.1%}, named {result.correct_rate:.1%}, "
                f"misidentified {result.misidentification_rate:.1%}, rejected {result.rejection_rate:.1%}"
                + (f", strangers named {result.fpir:.2%}" if gallery_size == 1 else ""),
                flush=True,
            )


if __name__ == "__main__":
    main()
