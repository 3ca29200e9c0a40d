"""Train assets/voice/background.safetensors: python -m scripts.train_voice DIRECTORY

DIRECTORY is voices_libri/background: one subdirectory per speaker, with 8 s of speech at 16 kHz. Training
takes a few minutes, and invalidates every voice gallery.

The calibration is cross-fitted: each trial is scored
with parameters that were fitted without its speakers. Unlike a robot's users, no two of these speakers share
a microphone, so the cohort and the calibration also include synthetic speakers in the twin's rooms.
"""

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import NamedTuple, Self

import click
import numpy as np
import soundfile
import soxr
from safetensors.numpy import save_file
from sklearn.linear_model import LogisticRegression
from sklearn.mixture import GaussianMixture

from perception.common.arrays import Floats
from perception.contracts import Enrolment, Features, Model, Pathway
from perception.observations import Audio
from perception.voice.activity import SpeechSegment
from perception.voice.calibration import PrecalibratedUnit
from perception.voice.frames import SAMPLE_RATE_HZ
from perception.voice.learned import FusionUnit, ResemblyzerPathway
from perception.voice.mixture import DiagonalGmm
from perception.voice.paper import BAND_COLUMNS, GmmUbm, MfccPathway
from perception.voice.spectrum import ENVELOPE_LENGTH, compute_descriptors
from perception.voice.statistics import COMPONENT_COUNT, POSTERIOR_TEMPERATURE, StatisticsPathway
from perception.voice.supervector import SupervectorUnit, compute_supervectors
from perception.voice.weights import BACKGROUND_PATH
from scripts.voice_channels import Channel, SpeakerRecordings, equalise_spectra, synthesise_speakers

FOLD_COUNT = 3
REPEAT_COUNT = 5
RESEMBLYZER_REPEAT_COUNT = 2  # the encoder is slow
COHORT_SEEDS, TRIAL_SEEDS = range(9100, 9106), range(9000, 9006)  # of synthetic populations
GALLERY_SIZES = (1, 2, 4, 9, 17)
# Envelope, middle cepstra, high cepstra, pitch, high band. The middle three vary most between sessions.
DIMENSION_WEIGHTS = np.repeat([1.0, 0.7, 0.5, 0.6, 1.1], [13, 17, 18, 13, 24])
GENUINE_PRIOR = 0.02  # fits the calibration best near the decision threshold, at odds of about 50 to 1

type PathwayFactory = Callable[[], Pathway]


class SpeakerFeatures(NamedTuple):
    enrolment: Features
    probes: list[Features]


@dataclass(frozen=True, eq=False)
class BackgroundSpeaker:
    """A speaker's recording, and its speech under three conditions: clean, high SNR and low SNR."""

    samples: Floats
    segments_by_condition: list[list[SpeechSegment]]
    mfccs: Floats

    @classmethod
    def from_file(cls, path: Path, rng: np.random.Generator) -> Self:
        samples = soundfile.read(path, dtype="float32", frames=8 * SAMPLE_RATE_HZ)[0]
        channels = (
            Channel.draw(rng, response_sd_db=2, snr_db=rng.uniform(20, 40), reverberant=True),
            Channel.draw(rng, response_sd_db=2, snr_db=rng.uniform(8, 22), reverberant=rng.random() < 0.6),
        )
        signals = [samples, *(channel.filter_speech(samples, rng) for channel in channels)]
        recordings = [[Audio(signal, SAMPLE_RATE_HZ)] for signal in signals]
        mfccs = np.vstack(
            [features.values for recording in recordings[:2] for features in MfccPathway().enrol(recording)]
        )
        return cls(samples, [detect_speech(recording) for recording in recordings], mfccs)


def detect_speech(recording: Sequence[Audio]) -> list[SpeechSegment]:
    return StatisticsPathway.create_detector().process_recording(recording)


def fit_gmm(prefix: str, frames: Floats) -> Model:
    gmm = GaussianMixture(
        COMPONENT_COUNT, covariance_type="diag", init_params="random_from_data", tol=0.02, random_state=0
    ).fit(frames[:: len(frames) // 30_000 + 1].astype(float))
    arrays = {"weights": gmm.weights_, "means": gmm.means_, "variances": gmm.covariances_}
    return {f"{prefix}.{name}": array.astype(np.float32) for name, array in arrays.items()}


def fit_whitening(descriptors: Floats, posteriors: Floats) -> Floats:
    """Return a triangular whitening matrix per component, from covariances shrunk toward their mean."""
    covariances = np.array(
        [np.cov(descriptors[weights > 0.02].T, aweights=weights[weights > 0.02]) for weights in posteriors.T]
    )
    pooled_covariance = np.tensordot(posteriors.mean(axis=0), covariances, 1)
    cholesky_factors = np.linalg.cholesky(0.9 * covariances + 0.1 * pooled_covariance)
    scales = DIMENSION_WEIGHTS / np.sqrt(np.square(DIMENSION_WEIGHTS).mean())
    return (np.linalg.inv(cholesky_factors).transpose(0, 2, 1) * scales).astype(np.float32, order="C")


def fit_background(
    speakers: Sequence[BackgroundSpeaker], synthetic_speech: Sequence[list[SpeechSegment]]
) -> Model:
    """Fit all parameters except the calibration. The cohort has one synthetic speaker per real speaker."""
    real_speech = [segments for speaker in speakers for segments in speaker.segments_by_condition if segments]
    descriptors = np.vstack(
        [compute_descriptors(segment) for segments in real_speech for segment in segments]
    )
    envelopes = descriptors[:, :ENVELOPE_LENGTH]
    parameters = dict(fit_gmm("sounds", envelopes))
    gmm = DiagonalGmm.from_parameters(parameters, "sounds")
    posteriors = gmm.compute_posteriors(envelopes, temperature=POSTERIOR_TEMPERATURE)
    parameters["centres"] = posteriors.T @ descriptors / posteriors.sum(axis=0)[:, None]
    parameters["whitening"] = fit_whitening(descriptors, posteriors)

    pathway = StatisticsPathway(parameters=parameters)
    cohort_speech = (*real_speech, *synthetic_speech[: len(speakers)])
    statistics = np.array([pathway.compute_statistics(segments) for segments in cohort_speech])
    cohort = compute_supervectors(parameters, statistics)
    parameters["cohort"] = np.rint(127 * cohort / np.abs(cohort).max(axis=1, keepdims=True))
    for band, columns in BAND_COLUMNS.items():
        parameters |= fit_gmm(band, np.vstack([speaker.mfccs[:, columns] for speaker in speakers]))
    return parameters


def split_recordings(
    speakers: Sequence[BackgroundSpeaker], rng: np.random.Generator, *, shared_channel: bool
) -> Iterator[SpeakerRecordings]:
    """Split each recording into an enrolment and two probes, optionally through one random channel."""
    signals = [speaker.samples for speaker in speakers]
    rate_hz = 8000 if rng.random() < 0.3 else SAMPLE_RATE_HZ
    enrolment_channel = Channel.draw(
        rng, response_sd_db=rng.uniform(0, 10), snr_db=rng.uniform(20, 50), reverberant=rng.random() < 0.5
    )
    probe_channel = replace(enrolment_channel, snr_db=max(enrolment_channel.snr_db - rng.exponential(10), 5))
    enrolment_length = round(rng.uniform(3.5, 6.2) * SAMPLE_RATE_HZ)

    def create_audio(samples: Floats) -> Audio:
        return Audio(soxr.resample(samples, SAMPLE_RATE_HZ, rate_hz), rate_hz, final=True)

    for signal in equalise_spectra(signals, rng.uniform(0, 0.8)) if shared_channel else signals:
        samples = np.roll(signal, rng.integers(len(signal)))
        enrolment_samples, probe_samples = (
            channel.filter_speech(samples, rng) if shared_channel else samples
            for channel in (enrolment_channel, probe_channel)
        )
        long_probe = probe_samples[enrolment_length:]
        start = rng.integers(len(long_probe) - SAMPLE_RATE_HZ)
        short_probe = long_probe[start : start + round(rng.uniform(0.3, 1.0) * SAMPLE_RATE_HZ)]
        yield SpeakerRecordings(
            create_audio(enrolment_samples[:enrolment_length]),
            [create_audio(long_probe), create_audio(short_probe)],
        )


def generate_trials(
    unit: PrecalibratedUnit, speakers: Sequence[SpeakerFeatures], rng: np.random.Generator
) -> Iterator[Floats]:
    """Yield rows of (is genuine, gallery size, terms...). Impostor probes come from outside the gallery."""
    for gallery_size in GALLERY_SIZES:
        labels = np.arange(gallery_size)
        for start in range(0, len(speakers) - gallery_size + 1, gallery_size):
            enrolled = range(start, start + gallery_size)
            model = unit.fit(Enrolment([speakers[index].enrolment for index in enrolled], labels, labels))
            impostors = rng.permutation([index for index in range(len(speakers)) if index not in enrolled])[
                :4
            ]
            for index in (*enrolled, *impostors):
                is_genuine = index in enrolled
                for probe in speakers[index].probes:
                    design_matrix = unit.build_design_matrix(model, probe, labels)
                    rows = np.insert(design_matrix, [0, 0], [is_genuine, gallery_size], axis=1)
                    yield rows[[index - start]] if is_genuine else rows


def extract_features(
    create_pathway: PathwayFactory, recordings: Sequence[SpeakerRecordings]
) -> list[SpeakerFeatures]:
    """Extract each speaker's features, omitting speakers whose enrolment has no speech."""
    names = create_pathway().produces
    return [
        SpeakerFeatures(
            enrolment_features,
            [features for probe in probes for features in create_pathway().extract(probe, names).features],
        )
        for enrolment, probes in recordings
        for enrolment_features in create_pathway().enrol([enrolment])
    ]


def build_methods(parameters: Model) -> list[tuple[PrecalibratedUnit, PathwayFactory]]:
    return [
        (GmmUbm(parameters=parameters), MfccPathway),
        (SupervectorUnit(parameters=parameters), partial(StatisticsPathway, parameters=parameters)),
        (FusionUnit(parameters=parameters), partial(ResemblyzerPathway, parameters=parameters)),
    ]


def collect_synthetic_trials(parameters: Model, rng: np.random.Generator) -> dict[str, Floats]:
    rows_by_unit: dict[str, list[Floats]] = defaultdict(list)
    for seed in TRIAL_SEEDS:
        recordings = list(synthesise_speakers(seed, 2 * max(GALLERY_SIZES), rng))
        for unit, create_pathway in build_methods(parameters)[1:]:  # GmmUbm has no background cohort
            rows_by_unit[unit.name] += generate_trials(
                unit, extract_features(create_pathway, recordings), rng
            )
    return {name: np.vstack(rows) for name, rows in rows_by_unit.items()}


def collect_held_out_trials(
    speakers: Sequence[BackgroundSpeaker],
    synthetic_speech: Sequence[list[SpeechSegment]],
    rng: np.random.Generator,
) -> dict[str, Floats]:
    rows_by_unit: dict[str, list[Floats]] = defaultdict(list)
    for fold in range(FOLD_COUNT):
        training_speakers = [speaker for index, speaker in enumerate(speakers) if index % FOLD_COUNT != fold]
        test_speakers = speakers[fold::FOLD_COUNT]
        methods = build_methods(fit_background(training_speakers, synthetic_speech))
        for repeat in range(REPEAT_COUNT):
            halves = np.array_split(rng.permutation(len(test_speakers)), 2)
            for shared_channel, indices in zip((False, True), halves, strict=True):
                group = [test_speakers[index] for index in indices]
                recordings = list(split_recordings(group, rng, shared_channel=shared_channel))
                for unit, create_pathway in methods if repeat < RESEMBLYZER_REPEAT_COUNT else methods[:-1]:
                    features = extract_features(create_pathway, recordings)
                    rows_by_unit[unit.name] += generate_trials(unit, features, rng)
    return {name: np.vstack(rows) for name, rows in rows_by_unit.items()}


def fit_calibration(rows: Floats) -> Floats:
    """Return the term weights and the offset, by logistic regression with equal weight per stratum."""
    is_genuine, terms = rows[:, 0], rows[:, 2:]
    _, strata, stratum_sizes = np.unique(rows[:, :2], axis=0, return_inverse=True, return_counts=True)
    weights = np.where(is_genuine, GENUINE_PRIOR, 1 - GENUINE_PRIOR) / stratum_sizes[strata] * len(rows)
    scales = np.sqrt(np.square(terms).mean(axis=0))
    regression = LogisticRegression(alpha=1 / 3, solver="newton-cholesky").fit(
        terms / scales, is_genuine, weights
    )
    offset = regression.intercept_ - np.log(GENUINE_PRIOR / (1 - GENUINE_PRIOR))
    return np.append(regression.coef_[0] / scales, offset).astype(np.float32)


@click.command(help=__doc__)
@click.argument("directory", type=click.Path(exists=True, file_okay=False, path_type=Path))
def main(directory: Path) -> None:
    rng, synthesis_rng = np.random.default_rng(0), np.random.default_rng(1)
    speakers = [BackgroundSpeaker.from_file(path, rng) for path in sorted(directory.glob("*/*.flac"))]
    population_size = -(-len(speakers) // len(COHORT_SEEDS))
    populations = (synthesise_speakers(seed, population_size, synthesis_rng) for seed in COHORT_SEEDS)
    # Interleave the populations, so that any prefix covers all of their rooms.
    synthetic_speech = [
        detect_speech([recordings.enrolment]) for row in zip(*populations, strict=True) for recordings in row
    ]
    parameters = dict(fit_background(speakers, synthetic_speech))
    synthetic_trials = collect_synthetic_trials(parameters, synthesis_rng)
    for name, rows in collect_held_out_trials(speakers, synthetic_speech, rng).items():
        all_rows = np.vstack([rows, synthetic_trials.get(name, rows[:0])])
        parameters[f"{name}.calibration"] = fit_calibration(all_rows)
    parameters["cohort"] = parameters["cohort"].astype(np.int8)
    save_file({name: np.ascontiguousarray(array) for name, array in parameters.items()}, BACKGROUND_PATH)


if __name__ == "__main__":
    main()
