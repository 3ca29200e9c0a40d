"""Utterances for probes and enrolment: synthetic digit strings or real recordings."""

from collections.abc import Iterable, Iterator
from itertools import cycle, islice
from pathlib import Path

import numpy as np
import soxr

from perception.common.arrays import Floats
from perception.files.audio import BLOCK_DURATION_S, read_audio
from sim.people.population import Person
from sim.people.recordings import find_recordings, list_media_files
from sim.people.voice import draw_voice
from sim.people.voice_phones import DIGITS, STRING_LENGTHS
from sim.people.voice_synthesis import RATE_HZ, synthesise_digits

_PAUSE_RANGE_S = (0.1, 0.3)
_MAX_FILE_DURATION_S = 60  # longer recordings are truncated
_MAX_ENROLMENT_DURATION_S = 300


def generate_utterances(person: Person, rng: np.random.Generator) -> Iterator[Floats]:
    """Return an infinite iterator over one day's utterances at `RATE_HZ`. An average voice has unit RMS."""
    directories = find_recordings(person, "voices")
    if directories is None:
        return _generate_digit_strings(person, rng, rng.permutation(STRING_LENGTHS))
    paths = list_media_files(directories.probe, "voices")
    return (_read_utterance(paths[index]) for index in cycle(rng.permutation(len(paths))))


def generate_enrolment_utterances(
    person: Person, rng: np.random.Generator, *, string_count: int
) -> Iterator[Floats]:
    """Yield `string_count` synthetic digit strings or, if there are any, the real enrolment recordings."""
    directories = find_recordings(person, "voices")
    if directories is None:
        yield from islice(_generate_digit_strings(person, rng, STRING_LENGTHS[::-1]), string_count)
        return
    sample_count = 0
    for path in list_media_files(directories.enroll, "voices"):
        samples = _read_utterance(path)
        yield samples
        sample_count += len(samples)
        if sample_count >= _MAX_ENROLMENT_DURATION_S * RATE_HZ:
            return


def _generate_digit_strings(
    person: Person, rng: np.random.Generator, lengths: Iterable[int]
) -> Iterator[Floats]:
    voice = draw_voice(person, rng)
    for length in cycle(lengths):
        samples = synthesise_digits(voice, rng.integers(len(DIGITS), size=length).tolist(), rng)
        yield _append_silence(_normalise_level(samples, voice.level_db), rng.uniform(*_PAUSE_RANGE_S))


def _read_utterance(path: Path) -> Floats:
    blocks = list(islice(read_audio(path), _MAX_FILE_DURATION_S // BLOCK_DURATION_S))
    samples = soxr.resample(np.concatenate([block.samples for block in blocks]), blocks[0].rate_hz, RATE_HZ)
    return _append_silence(_normalise_level(samples, 0), _PAUSE_RANGE_S[0])


def _normalise_level(samples: Floats, level_db: float) -> Floats:
    return samples * np.float32(10 ** (level_db / 20) / max(float(samples.std()), 1e-9))


def _append_silence(samples: Floats, duration_s: float) -> Floats:
    return np.pad(samples, (0, round(duration_s * RATE_HZ)))
