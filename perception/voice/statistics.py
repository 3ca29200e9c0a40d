"""Baum-Welch statistics, and the pathway of format 1 galleries, which extracts nothing else."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from pathlib import Path
from typing import ClassVar

import numpy as np
import soxr

from perception.common.arrays import Floats
from perception.contracts import Extraction, Features, Model, Pathway
from perception.observations import Audio
from perception.voice.activity import NO_SPEECH_REASON, SpeechSegment, VoiceActivityDetector, compute_quality
from perception.voice.frames import SAMPLE_RATE_HZ
from perception.voice.mixture import BACKGROUND_FILES, DiagonalGmm, load_background
from perception.voice.spectrum import (
    DESCRIPTOR_LENGTH,
    ENVELOPE_LENGTH,
    analyse_frames,
    compute_descriptors,
    compute_low_band_power,
)

COMPONENT_COUNT = 64
POSTERIOR_TEMPERATURE = 1.5
DURATION_INDEX, WIDEBAND_DURATION_INDEX, WEIGHTED_SNR_INDEX, HEADER_LENGTH = range(4)
"""A feature row starts with the speech duration (s), the wideband duration (s) and the sum of SNR times
duration (dB s). Then follows, flattened, (COMPONENT_COUNT, 1 + DESCRIPTOR_LENGTH): each background
component's soft frame count and descriptor sum."""

STATISTICS_LENGTH = HEADER_LENGTH + COMPONENT_COUNT * (1 + DESCRIPTOR_LENGTH)
HANGOVER_FRAMES = 20  # keeps weak consonants and breaths, which fall below the VAD threshold
MIN_SPEECH_S = 0.2
DECAY_TIME_CONSTANT_S = 15.0  # in seconds of speech
CONDITION_COUNT = 3
"""The rows of an enrolment sample: the recording, then two degraded copies."""
_AUGMENTATION_SNRS_DB = (22, 12)
_NOISE_FILTER = np.array([1, *(0.42 * 0.92 ** np.arange(40))])  # low-pass, like room noise


def accumulate_statistics(gmm: DiagonalGmm, segments: Sequence[SpeechSegment]) -> Floats:
    """Return the (STATISTICS_LENGTH,) statistics of `segments` under the background mixture `gmm`."""
    row = np.zeros(STATISTICS_LENGTH, np.float32)
    for segment in segments:
        descriptors = compute_descriptors(segment)
        posteriors = gmm.compute_posteriors(
            descriptors[:, :ENVELOPE_LENGTH], temperature=POSTERIOR_TEMPERATURE
        )
        row[:HEADER_LENGTH] += segment.duration_s * np.array([1, segment.is_wideband, segment.snr_db])
        row[HEADER_LENGTH:] += np.column_stack([posteriors.sum(axis=0), posteriors.T @ descriptors]).ravel()
    return row


def estimate_low_band_snr_db(rows: Floats) -> Floats:
    """Return each row's mean power over that of its quietest sounds, in the band of hum and music."""
    statistics = rows[:, HEADER_LENGTH:STATISTICS_LENGTH].reshape(len(rows), COMPONENT_COUNT, -1)
    counts = statistics[:, :, 0] + 1e-9
    power = compute_low_band_power(statistics[:, :, 1:] / counts[:, :, None])
    floors = np.quantile(power, 0.05, axis=1, weights=counts, method="inverted_cdf")
    return np.asarray(10 * np.log10(np.average(power, axis=1, weights=counts) / floors))


class StatisticsPathway(Pathway):
    """Extracts one row of statistics over the speech so far, with exponential decay.

    An enrolment has one row per condition: the clean recording, then each noise augmentation.
    `parameters` replaces the bundled background model.
    """

    modality = "voice"
    reads = Audio
    produces: ClassVar[tuple[str, ...]] = ("voice_statistics",)
    cumulative = True

    def __init__(self, *, parameters: Model | None = None) -> None:
        self._gmm = DiagonalGmm.from_parameters(parameters or load_background(), "sounds")
        self._uses_background = not parameters
        self._detector = self.create_detector()
        self._running_statistics = self.compute_statistics([])

    def extract(self, observation: Audio, requested_features: Collection[str]) -> Extraction:
        vad_result = self._detector.process_chunk(observation)
        for segment in vad_result.final_segments:
            decay = np.float32(np.exp(-segment.duration_s / DECAY_TIME_CONSTANT_S))
            self._running_statistics = self._running_statistics * decay + self.compute_statistics([segment])
        if not (vad_result.has_new_speech or observation.final) or self.produces[0] not in requested_features:
            return Extraction(why=NO_SPEECH_REASON)
        statistics = self._running_statistics + self.compute_statistics(vad_result.provisional_segments)
        if statistics[DURATION_INDEX] <= (0 if observation.final else MIN_SPEECH_S):
            return Extraction(why=NO_SPEECH_REASON)
        return Extraction((self._build_features(statistics[None]),))

    def enrol(self, recording: Sequence[Audio]) -> Sequence[Features]:
        rows = np.array([self.compute_statistics(segments) for segments in self._augment_speech(recording)])
        return [self._build_features(rows)] if rows[0, DURATION_INDEX] else []

    def get_model_files(self) -> Mapping[str, Path]:
        return dict(BACKGROUND_FILES) if self._uses_background else {}

    @staticmethod
    def create_detector() -> VoiceActivityDetector:
        return VoiceActivityDetector(analyse_frames, hangover_frames=HANGOVER_FRAMES)

    def compute_statistics(self, segments: Sequence[SpeechSegment]) -> Floats:
        """Return one feature row, summed over `segments`."""
        return accumulate_statistics(self._gmm, segments)

    def _build_features(self, rows: Floats) -> Features:
        duration_s, weighted_snr = rows[0, [DURATION_INDEX, WEIGHTED_SNR_INDEX]]
        return Features(self.produces[0], rows, compute_quality(duration_s, weighted_snr / duration_s))

    def _augment_speech(self, recording: Sequence[Audio]) -> Iterator[list[SpeechSegment]]:
        """Yield the speech of the clean recording, then of a noisy copy at each augmentation SNR."""
        yield self.create_detector().process_recording(recording)
        energy = sum(float(np.square(audio.samples, dtype=float).sum()) for audio in recording)
        rms = np.sqrt(energy / max(sum(len(audio.samples) for audio in recording), 1))
        rng = np.random.default_rng(0)
        for snr_db in _AUGMENTATION_SNRS_DB:
            yield self.create_detector().process_recording(
                add_noise(audio, rms * 10 ** (-snr_db / 20), rng) for audio in recording
            )


def add_noise(audio: Audio, noise_rms: float, rng: np.random.Generator) -> Audio:
    """Resample to `SAMPLE_RATE_HZ`, and add low-pass noise."""
    taps = _NOISE_FILTER * noise_rms / np.linalg.norm(_NOISE_FILTER)
    samples = soxr.resample(np.asarray(audio.samples, np.float32), audio.rate_hz, SAMPLE_RATE_HZ)
    white_noise = rng.standard_normal(len(samples) + len(taps), np.float32)
    noise = np.convolve(white_noise, taps.astype(np.float32), "valid")[1:]
    return Audio(samples + noise, SAMPLE_RATE_HZ, audio.final)
