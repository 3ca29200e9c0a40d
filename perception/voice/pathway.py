"""The adaptive voice pathway: a speaker embedding and Baum-Welch statistics of the speech so far."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from perception.common.arrays import Floats
from perception.common.threads import limit_blas_threads
from perception.contracts import Extraction, Features, Pathway
from perception.observations import Audio
from perception.voice.activity import NO_SPEECH_REASON, SpeechSegment, compute_levels_db, compute_quality
from perception.voice.encoder import EMBEDDING_LENGTH, PARTIAL_FRAMES, SpeakerEncoder
from perception.voice.frames import SAMPLE_RATE_HZ, Framer
from perception.voice.mixture import BACKGROUND_FILES, DiagonalGmm, load_background
from perception.voice.spectrum import DESCRIPTOR_LENGTH, analyse_frames
from perception.voice.speech import SpeechDetector
from perception.voice.statistics import (
    CONDITION_COUNT,
    DECAY_TIME_CONSTANT_S,
    DURATION_INDEX,
    MIN_SPEECH_S,
    STATISTICS_LENGTH,
    WEIGHTED_SNR_INDEX,
    accumulate_statistics,
    add_noise,
)
from perception.voice.weights import RESEMBLYZER_PATH, SILERO_PATH

_MIN_SNR_DB = 1.0
_NOISY_SNR_DB, _TELEPHONE_SNR_DB = 15, 38
_AUGMENTATION_BLOCK_LENGTH = 3 * SAMPLE_RATE_HZ
_TAP_TIMES_S = np.arange(-64, 65) / SAMPLE_RATE_HZ
_TELEPHONE_FILTER = np.asarray(  # a band-pass from 300 to 3,400 Hz
    np.hamming(len(_TAP_TIMES_S))
    * (6800 * np.sinc(6800 * _TAP_TIMES_S) - 600 * np.sinc(600 * _TAP_TIMES_S))
    / SAMPLE_RATE_HZ,
    np.float32,
)


class SpeechAccumulator:
    """Sums features over speech at `SAMPLE_RATE_HZ`, in blocks of 3 s that are aligned to its start.

    Earlier blocks decay with `time_constant_s`, in seconds of speech.
    """

    _frame_features: Floats
    _embedding: Floats

    def __init__(self, time_constant_s: float = np.inf) -> None:
        self._time_constant_s = time_constant_s
        self._framer, self._encoder = Framer(), SpeakerEncoder()
        self._gmm = DiagonalGmm.from_parameters(load_background(), "sounds")
        self._completed_row = np.zeros(STATISTICS_LENGTH + EMBEDDING_LENGTH, np.float32)
        self._levels_db = np.zeros(0, np.float32)  # of the last 3 s, which may begin in the previous block
        self._start_block()

    def add_speech(self, samples: Floats) -> None:
        frames = self._framer.extract_frames(Audio(samples, SAMPLE_RATE_HZ))
        while len(frames):
            block, frames = np.split(frames, [PARTIAL_FRAMES - len(self._frame_features)])
            power, _, frame_features = analyse_frames(block)
            self._embedding += self._encoder.encode_spectra(power).sum(axis=0)
            self._frame_features = np.concatenate([self._frame_features, frame_features])
            self._levels_db = np.concatenate([self._levels_db, compute_levels_db(power)])[-PARTIAL_FRAMES:]
            if len(self._frame_features) == PARTIAL_FRAMES:
                self._completed_row = self.compute_row()
                self._start_block()

    def compute_row(self) -> Floats:
        """Return the `STATISTICS_LENGTH` statistics, followed by the embedding."""
        if not len(self._frame_features):
            return self._completed_row
        level_db = float(10 * np.log10(np.mean(10 ** (self._levels_db / 10))))
        snr_db = max(level_db - float(np.sort(self._levels_db)[len(self._levels_db) // 20]), _MIN_SNR_DB)
        speech_mask = np.ones(len(self._frame_features), bool)
        segment = SpeechSegment(self._frame_features, speech_mask, level_db, snr_db, is_wideband=False)
        row = np.concatenate([accumulate_statistics(self._gmm, [segment]), self._embedding])
        return row + self._completed_row * np.float32(np.exp(-segment.duration_s / self._time_constant_s))

    def _start_block(self) -> None:
        self._frame_features = np.zeros((0, DESCRIPTOR_LENGTH), np.float32)
        self._embedding = np.zeros(EMBEDDING_LENGTH, np.float32)


class SpeakerPathway(Pathway):
    """Extracts the row of `SpeechAccumulator`, as (1, length), from the speech that Silero VAD detects.

    An enrolment has three rows: the recording, a noisy copy, and a copy in the telephone band.
    """

    modality = "voice"
    reads = Audio
    produces = ("voice_statistics",)
    cumulative = True

    def __init__(self) -> None:
        self._detector = SpeechDetector()
        self._accumulator = SpeechAccumulator(DECAY_TIME_CONSTANT_S)

    @limit_blas_threads()
    def extract(self, observation: Audio, requested_features: Collection[str]) -> Extraction:
        speech = self._detector.process_chunk(observation).samples.ravel()
        self._accumulator.add_speech(speech)
        if observation.final:
            self._detector = SpeechDetector()
        if not (len(speech) or observation.final) or self.produces[0] not in requested_features:
            return Extraction(why=NO_SPEECH_REASON)
        features = self._build_features([self._accumulator], 0 if observation.final else MIN_SPEECH_S)
        return Extraction(features, "" if features else NO_SPEECH_REASON)

    @limit_blas_threads()
    def enrol(self, recording: Sequence[Audio]) -> Sequence[Features]:
        detector, chunks = SpeechDetector(), [np.zeros(0, np.float32)]
        for number, audio in enumerate(recording, 1):
            is_final = audio.final or number == len(recording)
            chunks.append(detector.process_chunk(replace(audio, final=is_final)).samples.ravel())
        speech, rng = np.concatenate(chunks), np.random.default_rng(0)
        del chunks
        accumulators = clean, noisy, telephone = [SpeechAccumulator() for _ in range(CONDITION_COUNT)]
        for start in range(0, len(speech), _AUGMENTATION_BLOCK_LENGTH):
            block = speech[start : start + _AUGMENTATION_BLOCK_LENGTH]
            filtered = np.convolve(block - block.mean(), _TELEPHONE_FILTER, "same")
            clean.add_speech(block)
            noisy.add_speech(_mix_noise(block, _NOISY_SNR_DB, rng))
            telephone.add_speech(_mix_noise(filtered, _TELEPHONE_SNR_DB, rng))
        return self._build_features(accumulators, 0)

    def get_model_files(self) -> Mapping[str, Path]:
        return {**BACKGROUND_FILES, "voice_vad": SILERO_PATH, "voice_encoder": RESEMBLYZER_PATH}

    def _build_features(
        self, accumulators: Sequence[SpeechAccumulator], min_duration_s: float
    ) -> tuple[Features, ...]:
        rows = np.array([accumulator.compute_row() for accumulator in accumulators])
        duration_s, weighted_snr = rows[0, [DURATION_INDEX, WEIGHTED_SNR_INDEX]]
        if duration_s <= min_duration_s:
            return ()
        return (Features(self.produces[0], rows, compute_quality(duration_s, weighted_snr / duration_s)),)


def _mix_noise(samples: Floats, snr_db: float, rng: np.random.Generator) -> Floats:
    return add_noise(Audio(samples, SAMPLE_RATE_HZ), float(samples.std()) * 10 ** (-snr_db / 20), rng).samples
