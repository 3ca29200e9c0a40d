"""An MP4 file with H.264 video and AAC sound, which browsers play."""

from fractions import Fraction
from pathlib import Path

import av
import cv2
import numpy as np

from perception.clock import TICKS_PER_SECOND, to_ticks
from perception.common.arrays import Floats, Pixels
from perception.messages import AudioMessage

_VIDEO_OPTIONS = {
    "preset": "ultrafast",
    "crf": "25",
    "g": "60",
    "threads": "1",
    "colorspace": "smpte170m",  # BT.601, which OpenCV's conversion uses
    "color_range": "tv",
}
_NOMINAL_FRAME_RATE_HZ = 15
_AUDIO_RATE_HZ, _AUDIO_BIT_RATE = 24_000, 64_000
_MAX_AUDIO_DRIFT = round(0.06 * _AUDIO_RATE_HZ)  # in samples
_MAX_CHUNK_TICKS = to_ticks(5)


class Mp4Encoder:
    """Encodes frames of `size`, an even (width, height), and audio. Both come in order of their ticks.

    The frame rate is variable. Gaps in the audio are filled with silence, so the two stay synchronised.
    """

    def __init__(self, path: Path, size: tuple[int, int]) -> None:
        self._container = av.open(f"file:{path}", "w", "mp4", container_options={"movflags": "+faststart"})
        self._video = self._container.add_stream("libx264", _NOMINAL_FRAME_RATE_HZ, _VIDEO_OPTIONS)
        context = self._video.codec_context
        context.width, context.height = size
        context.pix_fmt, context.time_base = "yuv420p", Fraction(1, TICKS_PER_SECOND)
        self._audio = self._container.add_stream(
            "aac", _AUDIO_RATE_HZ, {"aac_coder": "fast"}, layout="stereo", bit_rate=_AUDIO_BIT_RATE
        )
        self._resampler = av.AudioResampler("fltp", "stereo", _AUDIO_RATE_HZ)
        self._sample_count = 0

    def encode_frame(self, tick: int, pixels: Pixels) -> None:
        frame = av.VideoFrame.from_ndarray(
            np.asarray(cv2.cvtColor(pixels, cv2.COLOR_RGB2YUV_I420), np.uint8), "yuv420p"
        )
        frame.pts, frame.time_base = tick, Fraction(1, TICKS_PER_SECOND)
        self._container.mux(self._video.encode(frame))
        # The muxer buffers video until it has the audio of the same time.
        self._encode_silence(_to_sample_index(tick - _MAX_CHUNK_TICKS))

    def encode_audio(self, message: AudioMessage) -> None:
        """Encode the first two channels. They are not mixed, since opposite phases would cancel."""
        channel_indices = [0, min(message.samples.shape[1] - 1, 1)]
        for frame in self._resampler.resample(
            _create_audio_frame(message.samples.T[channel_indices], message.rate_hz)
        ):
            samples = np.asarray(frame.to_ndarray(), np.float32)
            start = _to_sample_index(message.tick) - samples.shape[1]
            if abs(start - self._sample_count) > _MAX_AUDIO_DRIFT:
                self._encode_silence(start)
                samples = samples[:, self._sample_count - start :]
            self._encode_samples(samples)

    def flush(self, end_tick: int) -> None:
        """Extend the audio to `end_tick`, and encode what the codecs have buffered."""
        self._encode_silence(_to_sample_index(end_tick))
        self._container.mux([*self._video.encode(), *self._audio.encode()])

    def close(self) -> None:
        self._container.close()

    def _encode_silence(self, end_index: int) -> None:
        while (count := min(end_index - self._sample_count, _AUDIO_RATE_HZ)) > 0:
            self._encode_samples(np.zeros((2, count), np.float32))

    def _encode_samples(self, samples: Floats) -> None:
        if samples.size:
            frame = _create_audio_frame(samples, _AUDIO_RATE_HZ)
            frame.pts = self._sample_count
            self._sample_count += samples.shape[1]
            self._container.mux(self._audio.encode(frame))


def _create_audio_frame(samples: Floats, rate_hz: int) -> av.AudioFrame:
    frame = av.AudioFrame.from_ndarray(np.ascontiguousarray(samples, np.float32), "fltp", "stereo")
    frame.sample_rate, frame.time_base = rate_hz, Fraction(1, rate_hz)
    return frame


def _to_sample_index(tick: int) -> int:
    return tick * _AUDIO_RATE_HZ // TICKS_PER_SECOND
