"""Voice activity detection (VAD) by energy, for the `paper` method and the features of format 1 galleries.

Frames are classified in fixed blocks, aligned to the start of the stream, against the noise floor of the
current and the previous block. The current block is reclassified as it fills, so the result does not depend
on chunk boundaries.
"""

from collections.abc import Callable, Iterable
from dataclasses import dataclass

import numpy as np

from perception.common.arrays import Bools, Floats
from perception.observations import Audio
from perception.voice.frames import (
    FREQUENCIES_HZ,
    HOP_DURATION_S,
    NARROWBAND_MAX_HZ,
    Framer,
    build_mel_filterbank,
)

NO_SPEECH_REASON = "no speech was heard"

_BLOCK_FRAMES = 300
_SMOOTHING_KERNEL = np.full(4, 0.25)  # cancels the beat between mains buzz and the frame rate
_NOISE_MARGIN_DB = 3.0  # stationary noise deviates by up to 2 dB from its floor
_DYNAMIC_RANGE_DB = 35.0
_MIN_VOICED_FRAMES = 3
_STATIONARY_MIN_FRAMES, _STATIONARY_MAX_RANGE_DB = 40, 1.3
_DIGITAL_SILENCE_DB = -110.0  # quieter frames are dropped, because they would bias the noise floor
_WIDEBAND_MIN_RATIO_DB = -28.0
_LEVEL_FILTERBANK = build_mel_filterbank(100, NARROWBAND_MAX_HZ, 24)
_BANDWIDTH_FILTERBANK = np.column_stack(
    [(FREQUENCIES_HZ > 2600) & (FREQUENCIES_HZ < 3400), (FREQUENCIES_HZ > 4500) & (FREQUENCIES_HZ < 5300)]
).astype(np.float32)

type FrameAnalyser = Callable[[Floats], tuple[Floats, Bools, Floats]]
"""Maps (frames, FRAME_LENGTH) samples to power spectra, a voicing mask and (frames, n) features."""


@dataclass(frozen=True, eq=False)
class SpeechSegment:
    """The speech of one block.

    `frame_features` covers the speech frames and their hangover; `speech_mask` marks the speech frames.
    `level_db` is the mean speech level, and `is_wideband` is true if the speech has energy above 4 kHz.
    """

    frame_features: Floats
    speech_mask: Bools
    level_db: float
    snr_db: float
    is_wideband: bool

    @property
    def duration_s(self) -> float:
        return int(np.count_nonzero(self.speech_mask)) * HOP_DURATION_S


@dataclass(frozen=True, eq=False)
class VadResult:
    """The speech in one chunk. The next result supersedes `provisional_segments`."""

    final_segments: list[SpeechSegment]
    provisional_segments: list[SpeechSegment]
    has_new_speech: bool


class VoiceActivityDetector:
    """Detects the speech in one stream, and keeps `hangover_frames` frames on either side of it."""

    def __init__(self, analyse_frames: FrameAnalyser, *, hangover_frames: int) -> None:
        self._analyse_frames = analyse_frames
        self._hangover_frames = hangover_frames
        self._framer = Framer()
        self._buffer: Floats = np.zeros((0, 0), np.float32)  # the previous block, then the current one
        self._block_start = 0
        self._provisional_frame_count = 0

    def process_chunk(self, audio: Audio) -> VadResult:
        frames = self._framer.extract_frames(audio)
        final_segments: list[SpeechSegment] = []
        for start in range(0, len(frames), _BLOCK_FRAMES):
            rows = self._measure_frames(frames[start : start + _BLOCK_FRAMES])
            rows = np.concatenate([self._buffer, rows]) if len(self._buffer) else rows
            self._buffer, overflow = np.split(rows, [self._block_start + _BLOCK_FRAMES])
            if len(self._buffer) == self._block_start + _BLOCK_FRAMES:
                final_segments += self._classify_block()
                self._buffer = np.concatenate([self._buffer[self._block_start :], overflow])
                self._block_start = _BLOCK_FRAMES
        if audio.final:
            final_segments += self._classify_block()
            self._buffer, self._block_start = self._buffer[:0], 0
        provisional_segments = self._classify_block()
        has_new_speech = count_frames(final_segments + provisional_segments) != self._provisional_frame_count
        self._provisional_frame_count = count_frames(provisional_segments)
        return VadResult(final_segments, provisional_segments, has_new_speech)

    def process_recording(self, recording: Iterable[Audio]) -> list[SpeechSegment]:
        """Return all the speech of a recording, including that of its last, incomplete block."""
        segments = [segment for audio in recording for segment in self.process_chunk(audio).final_segments]
        return segments + self._classify_block()

    def _measure_frames(self, frames: Floats) -> Floats:
        """Return a row per non-silent frame: level, voicing, power below and above 4 kHz, then features."""
        power, voiced, features = self._analyse_frames(frames)
        level_db = compute_levels_db(power)
        rows = np.column_stack([level_db, voiced, power @ _BANDWIDTH_FILTERBANK, features])
        return rows.compress(level_db > _DIGITAL_SILENCE_DB, axis=0)

    def _classify_block(self) -> list[SpeechSegment]:
        """Return the speech of the current block, as one segment or none."""
        if len(self._buffer) < self._block_start + len(_SMOOTHING_KERNEL):
            return []
        raw_db, voiced, low_power, high_power = self._buffer[:, :4].T
        smoothed_db = np.convolve(raw_db, _SMOOTHING_KERNEL, "valid")
        level_db = smoothed_db.take(np.arange(len(raw_db)) - len(_SMOOTHING_KERNEL) // 2, mode="clip")
        noise_db = np.sort(level_db)[len(level_db) // 20]
        is_speech = level_db > max(noise_db + _NOISE_MARGIN_DB, level_db.max() - _DYNAMIC_RANGE_DB)
        if (
            voiced[is_speech].sum() < _MIN_VOICED_FRAMES
            or not is_speech[self._block_start :].any()
            or _is_stationary(level_db[is_speech])
        ):
            return []
        hangover = self._hangover_frames
        dilated_mask = np.convolve(is_speech, np.ones(2 * hangover + 1))[hangover:][: len(is_speech)] > 0
        indices = self._block_start + np.flatnonzero(dilated_mask[self._block_start :])
        speech_db = float(10 * np.log10(np.mean(10 ** (level_db[is_speech] / 10))))
        min_high_power = low_power[is_speech].sum() * 10 ** (_WIDEBAND_MIN_RATIO_DB / 10)
        segment = SpeechSegment(
            frame_features=self._buffer[indices, 4:],
            speech_mask=is_speech[indices],
            level_db=speech_db,
            snr_db=speech_db - float(noise_db),
            is_wideband=bool(high_power[is_speech].sum() > min_high_power),
        )
        return [segment]


def compute_levels_db(power: Floats) -> Floats:
    """Return the level of each power spectrum, as the mean over the narrow band's mel bands in dB."""
    bands = power @ _LEVEL_FILTERBANK
    return np.asarray(10 * np.log10(bands + 1e-5 * bands.mean(axis=1, keepdims=True) + 1e-12).mean(axis=1))


def _is_stationary(level_db: Floats) -> bool:
    """Return whether the level is too constant for speech, as when a fan is switched on."""
    if len(level_db) < _STATIONARY_MIN_FRAMES:
        return False
    trim_count, sorted_db = len(level_db) // 6, np.sort(level_db)
    return bool(sorted_db[-trim_count] - sorted_db[trim_count] < _STATIONARY_MAX_RANGE_DB)


def count_frames(segments: Iterable[SpeechSegment]) -> int:
    """Return the total number of frames, including hangover."""
    return sum(len(segment.frame_features) for segment in segments)


def compute_quality(duration_s: float, snr_db: float) -> float:
    """Return a feature quality that saturates at 1 for 2 s of speech at an SNR of 20 dB."""
    return float(np.sqrt(min(duration_s / 2, 1)) * min(snr_db / 20, 1))
