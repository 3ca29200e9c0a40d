"""Train assets/voice/scoring.safetensors: python -m scripts.train_voice_scoring DIRECTORY

DIRECTORY is voices_libri/background. Small groups of its speakers share a random channel, and are regrouped
several times, so that the trials cover both shared and mismatched channels. The twin's synthetic speakers
add trials across sessions with one microphone. Requires Torch. Run it after every change to the encoder.
"""

import itertools
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

import click
import numpy as np
import soundfile
import soxr
import torch
from safetensors.numpy import save_file
from sklearn.utils.extmath import randomized_svd

from perception.common.arrays import Array, Bools, Floats, Ints
from perception.contracts import Model
from perception.observations import Audio
from perception.units.embeddings import l2_normalise
from perception.voice.frames import SAMPLE_RATE_HZ
from perception.voice.pathway import SpeakerPathway
from perception.voice.spaces import SpaceName, SpeakerSpace, summarise_cohort_scores
from perception.voice.statistics import DURATION_INDEX
from perception.voice.templates import build_templates, compare_templates, extract_vectors
from perception.voice.unit import build_design_matrix
from perception.voice.weights import SCORING_PATH
from scripts import voice_augmentation as augmentation
from scripts.train_voice import fit_calibration
from scripts.voice_channels import equalise_spectra, synthesise_speakers

PASS_COUNT, GROUP_SIZE = 5, 6  # the first pass is clean
RECORDING_LENGTH, ENROLMENT_LENGTH = 126_000, 78_000
SYNTHETIC_SEEDS, SYNTHETIC_GROUP_SIZE, FIRST_SYNTHETIC_SPEAKER = (9300, 9302, 9304, 9308), 20, 1000
SPACE_NAMES: tuple[SpaceName, ...] = ("embedding", "supervector")
NUISANCE_AXIS_COUNT = 80
GALLERY_SIZES = (1, 1, 2, 4, 17)
INTERFERENCE = (  # generator, probability, lowest and highest SNR in dB
    (augmentation.draw_noise, 0.5, 8, 40),
    (augmentation.draw_hum, 0.15, 0, 15),
    (augmentation.draw_music, 0.15, 5, 15),
)


class Clip(NamedTuple):
    speaker: int
    channel: int
    is_enrolment: bool
    audio: Audio


def apply_channel(signals: Sequence[Floats], rng: np.random.Generator) -> Floats:
    """Pass all `signals` through one random microphone, with the same interference."""
    samples = torch.tensor(
        np.array(equalise_spectra(list(signals), rng.uniform(0, 0.6))), dtype=torch.float32
    )
    if rng.random() < 0.3:
        samples = augmentation.add_reverberation(samples)
    samples /= samples.std(dim=1, keepdim=True)
    for draw_interference, probability, min_snr_db, max_snr_db in INTERFERENCE:
        if rng.random() < probability:
            noise = draw_interference(1, RECORDING_LENGTH)[0]
            noise *= 10 ** (-rng.uniform(min_snr_db, max_snr_db) / 20) / noise.std()
            samples += torch.stack([noise.roll(int(rng.integers(len(noise)))) for _ in samples])
    response = augmentation.draw_channel_response(1, torch.fft.rfftfreq(RECORDING_LENGTH, 1 / SAMPLE_RATE_HZ))
    samples = torch.fft.irfft(torch.fft.rfft(samples) * response)
    return (samples + samples.std() * 10 ** (-rng.uniform(35, 80) / 20) * torch.randn_like(samples)).numpy()


def generate_clips(recordings: Sequence[Floats], rng: np.random.Generator) -> Iterator[Clip]:
    """Yield an enrolment, a probe of about 2 s and a probe of under 1 s per speaker and channel."""
    channels = itertools.count(1)
    for pass_index in range(PASS_COUNT):
        for speakers in itertools.batched(
            rng.permutation(len(recordings)).tolist(), GROUP_SIZE, strict=False
        ):
            # A small change of speed stands in for another day's voice.
            rates_hz = SAMPLE_RATE_HZ * rng.lognormal(0, 0.015, len(speakers))
            signals = [
                np.resize(soxr.resample(recordings[speaker], SAMPLE_RATE_HZ, rate_hz), RECORDING_LENGTH)
                for speaker, rate_hz in zip(speakers, rates_hz, strict=True)
            ]
            channel = next(channels) if pass_index else 0
            for speaker, samples in zip(
                speakers, apply_channel(signals, rng) if channel else signals, strict=True
            ):
                boundaries = [
                    ENROLMENT_LENGTH,
                    ENROLMENT_LENGTH + round(rng.uniform(0.35, 1) * SAMPLE_RATE_HZ),
                ]
                for index, part in enumerate(np.split(samples, boundaries)):
                    yield Clip(speaker, channel, index == 0, Audio(part, SAMPLE_RATE_HZ, final=True))
    speaker_numbers = itertools.count(FIRST_SYNTHETIC_SPEAKER)
    for seed, channel in zip(SYNTHETIC_SEEDS, channels, strict=False):
        for enrolment, probes in synthesise_speakers(seed, SYNTHETIC_GROUP_SIZE, rng):
            speaker = next(speaker_numbers)
            for audio in (enrolment, *probes):
                yield Clip(speaker, channel, audio is enrolment, audio)


def select_training_rows(rows: Floats, clips: Sequence[Clip]) -> tuple[Floats, Ints, Bools]:
    """Return the rows that a space is fitted to, their speakers, and which of them form the cohort.

    Each speaker's short clips are summed into one row, which resembles an enrolment from single words.
    """
    speakers, _, is_enrolment = np.array([clip[:3] for clip in clips]).T
    is_long = rows[:, DURATION_INDEX] > 1.2
    short_speakers = np.unique(speakers[~is_long])
    summed_rows = (short_speakers[:, None] == speakers[~is_long]).astype(np.float32) @ rows[~is_long]
    is_cohort = np.concatenate([is_enrolment[is_long] == 1, np.ones(len(summed_rows), bool)])
    return (
        np.vstack([rows[is_long], summed_rows]),
        np.concatenate([speakers[is_long], short_speakers]),
        is_cohort,
    )


def fit_space(rows: Floats, speakers: Ints, is_cohort: Bools, name: SpaceName) -> Model:
    """Fit the nuisance axes to the within-speaker scatter, and project the cohort."""
    vectors = l2_normalise(extract_vectors(rows, name))
    membership = (np.unique(speakers)[:, None] == speakers).astype(np.float32)
    residuals = vectors - membership.T @ (membership @ vectors / membership.sum(axis=1)[:, None])
    _, deviations, axes = randomized_svd(residuals, NUISANCE_AXIS_COUNT + 1, n_iter=3, random_state=0)
    centre, attenuations = vectors.mean(axis=0), 1 - deviations[-1] / deviations[:-1]
    cohort = SpeakerSpace(centre, axes[:-1], attenuations, vectors).project(vectors[is_cohort])
    return {
        f"{name}.centre": centre,
        f"{name}.nuisance_axes": axes[:-1].astype(np.float16),
        f"{name}.attenuations": attenuations,
        f"{name}.cohort": np.rint(127 * cohort / np.abs(cohort).max(axis=1, keepdims=True)).astype(np.int8),
    }


def build_held_out_templates(rows: Floats, is_same_speaker: Bools, parameters: Model) -> dict[str, Floats]:
    """Build each row's template without the cohort recordings of its own speaker."""
    parameters = {key: array.astype(np.float32) for key, array in parameters.items()}
    spaces = {name: SpeakerSpace.from_parameters(parameters, name) for name in SPACE_NAMES}
    templates = build_templates(rows, spaces)
    for name, space in spaces.items():
        cosines = np.where(is_same_speaker, -1, templates[name] @ space.cohort.T)
        templates[f"{name}.cohort_summary"] = summarise_cohort_scores(cosines)
    return templates


def generate_trials(templates: Model, clips: Sequence[Clip], rng: np.random.Generator) -> Iterator[Floats]:
    """Yield rows of (is genuine, condition, terms...), for galleries on the probe's channel and on others."""
    speakers, channels, is_enrolment = np.array([clip[:3] for clip in clips]).T
    enrolments = np.flatnonzero(is_enrolment)
    for index in np.flatnonzero(is_enrolment == 0):
        probe = {key: array[[index]] for key, array in templates.items()}
        own = enrolments[speakers[enrolments] == speakers[index]]
        is_shared = channels[own] == channels[index]
        for genuine in (*own[is_shared], *rng.permutation(own[~is_shared])[:1]):
            others = enrolments[(channels[enrolments] == channels[genuine]) & (enrolments != genuine)]
            others = rng.permutation(others)
            condition = (
                2 if speakers[index] >= FIRST_SYNTHETIC_SPEAKER else channels[genuine] == channels[index]
            )
            size = int(rng.choice(GALLERY_SIZES))
            # Impostor probes come from outside the gallery.
            for labels in ([genuine, *others[: size - 1]], others[:size]) if len(others) else ():
                model = {key: array[labels][:, None] for key, array in templates.items()}
                comparison = compare_templates(model, probe)
                if comparison.shared_interference.any():  # the unit discounts such trials by another rule
                    continue
                terms = build_design_matrix(comparison)
                is_genuine = labels[0] == genuine
                yield np.insert(terms[: 1 if is_genuine else 5], [0, 0], [is_genuine, condition], axis=1)


def fit_parameters(rows: Floats, clips: Sequence[Clip]) -> Model:
    training_rows, speakers, is_cohort = select_training_rows(rows, clips)
    parameters: dict[str, Array] = {}
    for name in SPACE_NAMES:
        parameters |= fit_space(training_rows, speakers, is_cohort, name)
    is_same_speaker = np.array([clip[:1] for clip in clips]) == speakers[is_cohort]
    templates = build_held_out_templates(rows, is_same_speaker, parameters)
    for name in SPACE_NAMES:  # with the embedding, then without it
        trials = np.vstack(list(generate_trials(templates, clips, np.random.default_rng(0))))
        parameters[f"{name}.calibration"] = fit_calibration(trials)
        del templates[name]
    return {key: np.ascontiguousarray(array) for key, array in parameters.items()}


@click.command(help=__doc__)
@click.argument("directory", type=click.Path(exists=True, file_okay=False, path_type=Path))
def main(directory: Path) -> None:
    torch.manual_seed(0)
    recordings = [soundfile.read(path, dtype="float32")[0] for path in sorted(directory.glob("*/*.flac"))]
    clips, rows = [], []
    for clip in generate_clips(recordings, np.random.default_rng(0)):
        for features in SpeakerPathway().extract(clip.audio, SpeakerPathway.produces).features:
            clips.append(clip)
            rows.append(features.values[0])
    save_file(dict(fit_parameters(np.array(rows), clips)), SCORING_PATH)


if __name__ == "__main__":
    main()
