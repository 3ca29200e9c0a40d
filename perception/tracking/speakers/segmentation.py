"""Segmentation of a continuous audio stream into excerpts of speech of about 0.8 s."""

from dataclasses import dataclass

import numpy as np
import soxr

from perception.clock import TICKS_PER_SECOND, to_ticks
from perception.common.arrays import Floats
from perception.files.channels import ChannelSelector
from perception.messages import AudioMessage
from perception.observations import Audio
from perception.voice.frames import SAMPLE_RATE_HZ
from perception.voice.silero import CONTEXT_LENGTH, WINDOW_LENGTH
from perception.voice.speech import SpeechDetector

# These lengths are in windows of the speech detector, of 32 ms.
_BLOCK_WINDOWS = 8
_MIN_EXCERPT_WINDOWS, _MAX_EXCERPT_WINDOWS = 20, 30  # unless the speech starts or ends within them
_CONTEXT_WINDOWS = 12
_MAX_PAUSE_WINDOWS = 12  # a shorter pause is part of the speech
_BUFFER_WINDOWS = 96
_MAX_SELECTION_WINDOWS = 64

_SILENT_CHANNEL_POWER = 1e-3  # relative to the loudest channel
_MAX_CLOCK_ERROR_TICKS = to_ticks(0.25)
_CLOCK_TIME_CONSTANT_S = 1.0


@dataclass(frozen=True, eq=False)
class Excerpt:
    """A stretch of speech with the audio around it, at 16 kHz.

    Attributes
    ----------
    start_tick, end_tick : int
    context : ndarray of shape (sample_count,)
        The clearest channel, from up to 0.4 s before the excerpt to as long after it.
    core : slice
        The excerpt within `context`.
    speech : slice
        The continuous speech within `context` that contains the excerpt.
    channels : ndarray of shape (sample_count, channels)
        All channels of `speech`.
    """

    start_tick: int
    end_tick: int
    context: Floats
    core: slice
    speech: slice
    channels: Floats


class SpeechSegmenter:
    """Segments one stream that starts with `first_message`. The result does not depend on chunk lengths."""

    def __init__(self, first_message: AudioMessage) -> None:
        self._rate_hz, channel_count = first_message.rate_hz, first_message.samples.shape[1]
        self._resampler = soxr.ResampleStream(self._rate_hz, SAMPLE_RATE_HZ, channel_count)
        self._selector, self._detector = ChannelSelector(SAMPLE_RATE_HZ), SpeechDetector()
        self._input_count = 0
        self._origin_tick = self._compute_origin_tick(first_message)
        self._unprocessed = self._channels = np.zeros((0, channel_count), np.float32)
        self._mono = np.zeros(0, np.float32)
        # The remaining attributes are indices of windows.
        self._window_count = self._last_selection = 0
        self._speech_start = self._excerpt_start = self._speech_end = 0
        # Align the detector's windows, which follow their context, with the start of the stream.
        self._detector.process_chunk(Audio(np.zeros(CONTEXT_LENGTH, np.float32), SAMPLE_RATE_HZ))

    def is_continued_by(self, message: AudioMessage) -> bool:
        """Return whether `message` has the stream's format, and follows it without a dropout."""
        return (message.rate_hz, message.samples.shape[1]) == (
            self._rate_hz,
            self._channels.shape[1],
        ) and abs(self._compute_origin_tick(message) - self._origin_tick) <= _MAX_CLOCK_ERROR_TICKS

    def process_message(self, message: AudioMessage) -> list[Excerpt]:
        """Return the excerpts that `message` completes."""
        # Follow the drift of the sample clock against the stamps, but not the stamps' jitter.
        gain = min(len(message.samples) / self._rate_hz / _CLOCK_TIME_CONSTANT_S, 1)
        self._origin_tick += gain * (self._compute_origin_tick(message) - self._origin_tick)
        self._input_count += len(message.samples)
        samples = np.ascontiguousarray(message.samples, np.float32)
        return self._process_samples(self._resampler.resample_chunk(samples), _BLOCK_WINDOWS)

    def finish(self) -> list[Excerpt]:
        """Return the remaining excerpts."""
        excerpts = self._process_samples(self._resampler.resample_chunk(self._channels[:0], last=True), 1)
        return excerpts + self._end_speech()

    def _compute_origin_tick(self, message: AudioMessage) -> float:
        return message.tick - (self._input_count + len(message.samples)) * TICKS_PER_SECOND / self._rate_hz

    def _process_samples(self, samples: Floats, block_windows: int) -> list[Excerpt]:
        samples, length = np.concatenate([self._unprocessed, samples]), block_windows * WINDOW_LENGTH
        end = len(samples) // length * length
        self._unprocessed = samples[end:].copy()
        blocks = samples[:end].reshape(-1, length, samples.shape[1])
        return [excerpt for block in blocks for excerpt in self._process_block(block)]

    def _process_block(self, block: Floats) -> list[Excerpt]:
        self._window_count += len(block) // WINDOW_LENGTH
        self._channels = np.concatenate([self._channels, block])[-_BUFFER_WINDOWS * WINDOW_LENGTH :]
        mono = block[:, self._select_channel(block)]
        self._mono = np.concatenate([self._mono, mono])[-len(self._channels) :]
        excerpts = []
        for index in self._detector.process_chunk(Audio(mono, SAMPLE_RATE_HZ)).indices.tolist():
            if index - self._speech_end >= _MAX_PAUSE_WINDOWS:
                excerpts += self._end_speech()
            if self._excerpt_start == self._speech_end:
                self._speech_start = self._excerpt_start = index
            self._speech_end = index + 1
            if self._speech_end - self._excerpt_start >= _MAX_EXCERPT_WINDOWS + _CONTEXT_WINDOWS:
                excerpts.append(self._cut_excerpt(self._find_quietest_window()))
        if self._window_count - self._speech_end >= _MAX_PAUSE_WINDOWS:
            excerpts += self._end_speech()
        return excerpts

    def _find_quietest_window(self) -> int:
        """Return the end of the current excerpt, at the likeliest boundary between words or speakers."""
        first, last = self._excerpt_start + _MIN_EXCERPT_WINDOWS, self._excerpt_start + _MAX_EXCERPT_WINDOWS
        return first + int(
            self._mono[self._to_slice(first, last)].reshape(-1, WINDOW_LENGTH).var(axis=1).argmin()
        )

    def _select_channel(self, block: Floats) -> int:
        """Return the clearest channel.

        Scoring is expensive, so its interval doubles up to 2 s, unless the selected channel is silent.
        """
        window_count, powers = self._window_count - self._last_selection, block.var(axis=0)
        is_silent = powers[self._selector.channel_index or 0] < _SILENT_CHANNEL_POWER * powers.max()
        if is_silent or window_count >= min(self._last_selection, _MAX_SELECTION_WINDOWS):
            self._selector.convert_to_mono(self._channels[-window_count * WINDOW_LENGTH :])
            self._last_selection = self._window_count
        return self._selector.channel_index or 0

    def _end_speech(self) -> list[Excerpt]:
        return [self._cut_excerpt(self._speech_end)] if self._excerpt_start < self._speech_end else []

    def _cut_excerpt(self, end: int) -> Excerpt:
        start, self._excerpt_start = self._excerpt_start, end
        first, last = max(start - _CONTEXT_WINDOWS, 0), min(end + _CONTEXT_WINDOWS, self._window_count)
        speech = max(self._speech_start, first), min(self._speech_end, last)
        return Excerpt(
            self._to_tick(start),
            self._to_tick(end),
            context=self._mono[self._to_slice(first, last)].copy(),
            core=self._to_slice(start, end, origin=first),
            speech=self._to_slice(*speech, origin=first),
            channels=self._channels[self._to_slice(*speech)].copy(),
        )

    def _to_slice(self, start: int, end: int, *, origin: int | None = None) -> slice:
        """Return the samples of the windows [start, end), counted from `origin` or the buffers' start."""
        if origin is None:
            origin = self._window_count - len(self._mono) // WINDOW_LENGTH
        return slice((start - origin) * WINDOW_LENGTH, (end - origin) * WINDOW_LENGTH)

    def _to_tick(self, index: int) -> int:
        return round(self._origin_tick + index * WINDOW_LENGTH * TICKS_PER_SECOND / SAMPLE_RATE_HZ)
