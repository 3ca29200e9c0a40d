"""Decoder of audio_common_msgs' AudioData and AudioDataStamped, as PCM or MP3."""

import re
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from io import BytesIO
from typing import Any

import av
import numpy as np

from perception.common.arrays import Floats
from perception.common.audio import check_sample_rate
from perception.common.errors import InputError
from perception.files.audio_decoding import check_channel_count
from perception.files.frame_conversion import AudioConverter
from perception.files.source_options import SourceOptions
from perception.messages import AudioMessage

INFERENCE_DURATION_S = 3
"""The duration of the messages from which a format is inferred."""

# Rates and channel counts of S16LE. The first is audio_capture's default.
_USUAL_FORMATS = (
    (16_000, 1), (16_000, 2), (16_000, 4), (16_000, 6), (16_000, 8), (8_000, 1), (22_050, 1), (32_000, 1),
    (44_100, 1), (44_100, 2), (48_000, 1), (48_000, 2),
)  # fmt: skip
_BYTE_RATE_TOLERANCE = 0.04  # 44.1 and 48 kHz differ by 8.8 %
_MIN_MEASURED_DURATION_S = 0.5
_MIN_MP3_PROBE_SCORE = 25  # FFmpeg's score for consecutive frames that fill half of the data
_SAMPLE_FORMAT_PATTERN = re.compile(r"([SU]8|[SU](?:16|24|32)|F32|F64)(LE|BE|)")
_JITTER_TOLERANCE_S = 0.25


@dataclass(frozen=True)
class PcmFormat:
    """Interleaved samples. `sample_format` is in GStreamer's notation."""

    rate_hz: int
    channel_count: int
    sample_format: str = "S16LE"


def get_payload(message: Any) -> bytes:
    """Return the bytes of an AudioData or an AudioDataStamped."""
    return bytes(getattr(message, "audio", message).data)


def parse_audio_info(audio_info: Any, source: str) -> PcmFormat | None:
    """Return the format that an AudioInfo states, or None for MP3."""
    coding_format = audio_info.coding_format.strip().lower()
    if coding_format == "mp3":
        return None
    sample_format = audio_info.sample_format.strip().upper().replace("_", "") or "S16LE"
    is_pcm = coding_format in ("wave", "wav", "pcm", "raw", "")
    if not (is_pcm and _SAMPLE_FORMAT_PATTERN.fullmatch(sample_format)):
        raise InputError(
            f"{source}: audio must be MP3 or PCM, got '{coding_format}' with samples '{sample_format}'; "
            "pass --audio-topic none to ignore it"
        )
    check_sample_rate(audio_info.sample_rate, source=source)
    check_channel_count(audio_info.channels, source)
    return PcmFormat(audio_info.sample_rate, audio_info.channels or 1, sample_format)


def infer_audio_format(
    payloads: Sequence[bytes], times_s: Sequence[float], options: SourceOptions, source: str
) -> PcmFormat | None:
    """Return the format of a topic's first messages from their content and byte rate, or None for MP3."""
    if _is_mp3(b"".join(payloads)):
        return None
    rate_hz, channel_count = options.audio_rate_hz, options.audio_channels
    check_channel_count(channel_count or 1, source)
    if (rate_hz and channel_count) or times_s[-1] - times_s[0] < _MIN_MEASURED_DURATION_S:
        return PcmFormat(rate_hz or _USUAL_FORMATS[0][0], channel_count or 1)
    # The median over windows is insensitive to a lost message and to the burst after a subscription.
    offsets, lag = np.cumsum([len(payload) for payload in payloads]), max(1, len(payloads) // 4)
    intervals_s = np.subtract(times_s[lag:], times_s[:-lag]).clip(min=1e-6)
    byte_rate = float(np.median((offsets[lag:] - offsets[:-lag]) / intervals_s))
    formats = dict.fromkeys(
        PcmFormat(rate_hz or rate, channel_count or count) for rate, count in _USUAL_FORMATS
    )
    matches = [
        pcm
        for pcm in formats
        if abs(byte_rate / (2 * pcm.rate_hz * pcm.channel_count) - 1) < _BYTE_RATE_TOLERANCE
    ]
    if len(matches) != 1:
        choices = " or ".join(f"{pcm.rate_hz} Hz x {pcm.channel_count}" for pcm in matches)
        raise InputError(
            f"{source} has no AudioInfo, and its {byte_rate:.0f} bytes a second fit "
            f"{choices or 'no usual format'}; pass --audio-rate and --audio-channels, or --audio-topic none"
        )
    return matches[0]


def _is_mp3(data: bytes) -> bool:
    with (
        suppress(av.FFmpegError),
        av.open(BytesIO(data), "r", container_options={"format_whitelist": "mp3"}) as container,
    ):
        return container.probe_score >= _MIN_MP3_PROBE_SCORE
    return False


class AudioDecoder:
    """Decodes a topic's bytes, whose messages need not end at a sample or at an MP3 frame."""

    def __init__(self, pcm_format: PcmFormat | None, topic: str) -> None:
        self._pcm_format = pcm_format
        self._mp3_codec = av.AudioCodecContext.create("mp3", "r")
        self._converter = AudioConverter(sensor=topic, source=topic, tolerance_s=_JITTER_TOLERANCE_S)
        self._remainder = b""

    def decode_payload(self, payload: bytes, time_s: float, *, is_start_time: bool) -> list[AudioMessage]:
        """Return the messages that `payload` completes. `time_s` is its start, or else its end."""
        if self._pcm_format is None:
            frames = self._decode_mp3(payload)
            durations_s = [frame.samples / frame.sample_rate for frame in frames]
        else:
            samples = self._decode_pcm(payload, self._pcm_format)
            durations_s = [len(samples) / self._pcm_format.rate_hz]
        start_s = time_s if is_start_time else max(0, time_s - sum(durations_s))
        if self._pcm_format is not None:
            return self._converter.add_samples(samples, self._pcm_format.rate_hz, start_s)
        messages = []
        for frame, duration_s in zip(frames, durations_s, strict=True):
            messages += self._converter.convert_frame(frame, start_s)
            start_s += duration_s
        return messages

    def flush(self) -> list[AudioMessage]:
        """Return the samples that are not yet in a message."""
        return self._converter.flush()

    def _decode_mp3(self, payload: bytes) -> list[av.AudioFrame]:
        frames = []
        for packet in self._mp3_codec.parse(payload) if payload else ():
            with suppress(av.FFmpegError):  # a recording starts within a frame
                frames += self._mp3_codec.decode(packet)
        return frames

    def _decode_pcm(self, payload: bytes, pcm_format: PcmFormat) -> Floats:
        if payload.startswith(b"RIFF") and payload[8:12] == b"WAVE":
            payload = payload.partition(b"data")[2][4:]
        kind, bit_count = pcm_format.sample_format[0], int(pcm_format.sample_format[1:].rstrip("LBE"))
        sample_size, data = bit_count // 8, self._remainder + payload
        size = len(data) - len(data) % (sample_size * pcm_format.channel_count)
        octets, self._remainder = np.frombuffer(data[:size], np.uint8).reshape(-1, sample_size), data[size:]
        if pcm_format.sample_format.endswith("BE"):
            octets = octets[:, ::-1].copy()
        if kind == "F":
            samples = octets.view(f"<f{sample_size}")
        else:
            words = np.zeros((len(octets), 4), np.uint8)
            words[:, -sample_size:] = octets
            samples = words.view("<i4") / 2**31 if kind == "S" else words.view("<u4") / 2**31 - 1
        return samples.astype(np.float32).reshape(-1, pcm_format.channel_count)
