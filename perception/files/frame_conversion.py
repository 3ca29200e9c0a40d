"""Conversion of PyAV's frames to upright pixels and to chunks of audio, for files, bags and live sources."""

import math

import av
import cv2
import numpy as np
from av.video.reformatter import VideoReformatter

from perception.clock import to_ticks
from perception.common.arrays import Floats, Pixels
from perception.common.audio import MAX_AMPLITUDE, check_sample_rate
from perception.common.errors import InputError
from perception.files.audio_decoding import check_channel_count, get_frame_format
from perception.messages import AudioMessage

MAX_FRAME_PIXELS = 36_000_000  # 8K has 35.4 million
MAX_FRAME_RATE_HZ = 31  # a nominal 30 Hz keeps every frame
MIN_CHUNK_DURATION_S = 0.05

_MAX_PIXEL_ASPECT_RATIO = 3
_SLEW_RATE = 0.02
_MAX_LAG_S, _LAG_WINDOW_S = 0.04, 1.0


def check_frame_size(width: int, height: int, source: str) -> None:
    """Raise InputError, prefixed with `source`, if a frame has more than `MAX_FRAME_PIXELS`."""
    if width * height > MAX_FRAME_PIXELS:
        raise InputError(
            f"{source}: frames of {width} x {height} exceed the limit of "
            f"{MAX_FRAME_PIXELS // 10**6} megapixels"
        )


class FrameRateLimiter:
    """A token bucket that admits `MAX_FRAME_RATE_HZ` frames a second, with half a period of jitter."""

    def __init__(self) -> None:
        self._next_time_s = -math.inf

    def admit_frame(self, time_s: float) -> bool:
        """Return whether the frame captured at `time_s` is to be converted."""
        if time_s < self._next_time_s:
            return False
        self._next_time_s = max(self._next_time_s, time_s - 0.5 / MAX_FRAME_RATE_HZ) + 1 / MAX_FRAME_RATE_HZ
        return True


class VideoConverter:
    """Converts a stream's frames to RGB as a player shows them: upright, and with square pixels."""

    def __init__(self, stream: av.VideoStream) -> None:
        ratio = float(stream.sample_aspect_ratio or 1)
        self._pixel_aspect_ratio = ratio if max(ratio, 1 / ratio) <= _MAX_PIXEL_ASPECT_RATIO else 1
        self._reformatter = VideoReformatter()
        self._rotation_deg: int | None = None
        self._display_matrix = np.eye(3)

    def convert_frame(self, frame: av.VideoFrame) -> Pixels:
        """Return the pixels, of shape (height, width, 3)."""
        if frame.rotation != self._rotation_deg:
            # `rotation` alone reports a horizontal mirror as 180 degrees.
            self._rotation_deg, side_data = frame.rotation, frame.side_data.get("DISPLAYMATRIX")
            matrix = np.eye(3) if side_data is None else np.frombuffer(bytes(side_data), np.int32)
            self._display_matrix = matrix.reshape(3, 3).astype(float)
        width = max(1, round(frame.width * self._pixel_aspect_ratio))
        pixels = self._reformatter.reformat(frame, width, frame.height, "rgb24", threads=1).to_ndarray()
        return _apply_display_matrix(np.ascontiguousarray(pixels, np.uint8), self._display_matrix)


def _apply_display_matrix(pixels: Pixels, matrix: Floats) -> Pixels:
    """Apply the nearest of the eight orientations to `matrix`, which maps (x, y) to (ax + cy, bx + dy)."""
    (a, b), (c, d) = matrix[:2, :2]
    if abs(b) > abs(a):
        pixels, a, d = np.asarray(cv2.transpose(pixels), np.uint8), c, b
    if a < 0 or d < 0:
        pixels = np.asarray(cv2.flip(pixels, -1 if a < 0 and d < 0 else int(a < 0)), np.uint8)
    return pixels


class AudioConverter:
    """Joins a stream's frames into messages at the first frame's sample rate and channel count.

    Ticks follow the sample count. If a timestamp is later than that by over `tolerance_s`, or all those of
    one second are by over 40 ms, samples were lost, and the ticks jump. If the timestamps are earlier by over
    `tolerance_s`, the ticks slew toward them.
    """

    def __init__(self, *, sensor: str, source: str, tolerance_s: float) -> None:
        self._sensor, self._source, self._tolerance_s = sensor, source, tolerance_s
        self._rate_hz = self._channel_count = 0
        self._frame_format: tuple[int, int, str, str] | None = None
        self._resampler = av.AudioResampler()
        self._pending: list[Floats] = []
        self._pending_count = 0
        self._end_s = -math.inf
        self._min_lag_s, self._lag_duration_s = math.inf, 0.0

    def convert_frame(self, frame: av.AudioFrame, start_s: float) -> list[AudioMessage]:
        """Add a frame that starts at `start_s`, and return the messages that it completes."""
        if (frame_format := get_frame_format(frame)) != self._frame_format:
            check_sample_rate(frame.sample_rate, source=self._source)
            check_channel_count(frame.layout.nb_channels, self._source)
            self._frame_format, self._rate_hz = frame_format, self._rate_hz or frame.sample_rate
            self._resampler = av.AudioResampler("flt", rate=self._rate_hz, threads=1)
        frame.pts = None
        messages = []
        for converted in self._resampler.resample(frame):
            samples = np.asarray(converted.to_ndarray(), np.float32).reshape(converted.samples, -1)
            messages += self.add_samples(samples, self._rate_hz, start_s)
        return messages

    def add_samples(self, samples: Floats, rate_hz: int, start_s: float) -> list[AudioMessage]:
        """Add samples of shape (sample_count, channels), and return the messages that they complete."""
        self._rate_hz, self._channel_count = rate_hz, self._channel_count or samples.shape[1]
        if samples.shape[1] != self._channel_count:
            samples = samples[:, np.arange(self._channel_count) % samples.shape[1]]
        messages, duration_s = [], len(samples) / rate_hz
        if gap_s := self._measure_gap(start_s - self._end_s, duration_s):
            messages = self.flush()
            self._end_s = self._end_s + gap_s if math.isfinite(gap_s) else start_s
        elif start_s < self._end_s - self._tolerance_s:
            self._end_s -= _SLEW_RATE * duration_s
        self._pending.append(samples)
        self._pending_count += len(samples)
        self._end_s += duration_s
        return messages + self.flush() if self._pending_count >= MIN_CHUNK_DURATION_S * rate_hz else messages

    def flush(self) -> list[AudioMessage]:
        """Return the pending samples as a message, if there are any. Invalid samples become 0."""
        if not self._pending_count:
            return []
        samples = np.concatenate(self._pending)
        samples[~(np.abs(samples) < MAX_AMPLITUDE)] = 0
        self._pending, self._pending_count = [], 0
        return [AudioMessage(samples, self._rate_hz, tick=to_ticks(self._end_s), sensor=self._sensor)]

    def _measure_gap(self, lag_s: float, duration_s: float) -> float:
        """Return the duration of the lost samples. Transport jitter cancels in the minimum of the lags."""
        self._min_lag_s, self._lag_duration_s = min(self._min_lag_s, lag_s), self._lag_duration_s + duration_s
        if lag_s > self._tolerance_s:
            gap_s = lag_s
        elif lag_s <= _MAX_LAG_S:
            gap_s = 0.0
        elif self._lag_duration_s >= _LAG_WINDOW_S:
            gap_s = self._min_lag_s
        else:
            return 0.0
        self._min_lag_s, self._lag_duration_s = math.inf, 0.0
        return gap_s
