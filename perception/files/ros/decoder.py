"""Conversion of the records of a camera's and a microphone's topics to sensor messages."""

from typing import Any, Literal

from perception.clock import to_ticks
from perception.common.errors import InputError
from perception.files.frame_conversion import FrameRateLimiter
from perception.files.ros.audio import (
    INFERENCE_DURATION_S,
    AudioDecoder,
    get_payload,
    infer_audio_format,
    parse_audio_info,
)
from perception.files.ros.images import convert_to_depth, convert_to_pixels, decode_image, decode_intrinsics
from perception.files.ros.records import Deserialiser, Record, get_stamp_s
from perception.files.source_options import SourceOptions
from perception.files.timeline import StampAligner
from perception.messages import DepthMessage, ImageMessage, SensorMessage

type Role = Literal["image", "depth", "audio", "image_info", "depth_info", "audio_info"]

_MAX_INFERENCE_MESSAGES = 1000


class RosDecoder:
    """Decodes records in their order of receipt. Tick 0 is at `start_time_ns` on the receiver's clock.

    Attributes
    ----------
    errors : dict of str to (int, str)
        By topic, the number of messages that could not be decoded, and the first reason.
    """

    def __init__(self, deserialiser: Deserialiser, start_time_ns: int, options: SourceOptions) -> None:
        self.errors: dict[str, tuple[int, str]] = {}
        self._deserialiser, self._start_time_ns, self._options = deserialiser, start_time_ns, options
        self._aligner = StampAligner(-start_time_ns / 1e9)
        self._limiters = {"image": FrameRateLimiter(), "depth": FrameRateLimiter()}
        self._infos: dict[str, Any] = {}
        self._audio_decoder: AudioDecoder | None = None
        self._payloads: list[bytes] = []
        self._payload_times_s: list[float] = []

    @property
    def has_audio_format(self) -> bool:
        """Whether the audio's format is known. Until then, audio records serve only to infer it."""
        return self._audio_decoder is not None

    def decode_record(self, role: Role, record: Record) -> list[SensorMessage]:
        """Return the messages that `record` completes. Raise InputError if the audio's format is unusable."""
        receipt_s = (record.receipt_ns - self._start_time_ns) / 1e9
        try:
            message = self._deserialiser.deserialise_record(record)
            if role in ("image", "depth"):
                return self._decode_frame(role, record.topic, message, receipt_s)
        except InputError as error:
            count, reason = self.errors.get(record.topic, (0, str(error)))
            self.errors[record.topic] = (count + 1, reason)
            return []
        if role == "audio":
            return self._decode_audio(record.topic, message, receipt_s)
        self._infos[role] = message
        return []

    def resolve_audio_format(self, topic: str) -> None:
        """Take the audio's format from the AudioInfo, or else from the audio records so far."""
        if "audio_info" in self._infos:
            self._audio_decoder = AudioDecoder(parse_audio_info(self._infos["audio_info"], topic), topic)
        elif self._payloads:
            pcm_format = infer_audio_format(self._payloads, self._payload_times_s, self._options, topic)
            self._audio_decoder = AudioDecoder(pcm_format, topic)
        self._payloads, self._payload_times_s = [], []

    def flush(self) -> list[SensorMessage]:
        """Return the remaining audio."""
        return list(self._audio_decoder.flush()) if self._audio_decoder else []

    def _decode_frame(self, role: Role, topic: str, message: Any, receipt_s: float) -> list[SensorMessage]:
        time_s = self._aligner.align_stamp(role, get_stamp_s(message), receipt_s)
        if not self._limiters[role].admit_frame(time_s):
            return []
        array, camera_info = decode_image(message), self._infos.get(f"{role}_info")
        intrinsics = decode_intrinsics(camera_info, array.shape[1], array.shape[0]) if camera_info else None
        if role == "depth":
            return [DepthMessage(convert_to_depth(array), intrinsics, tick=to_ticks(time_s), sensor=topic)]
        return [ImageMessage(convert_to_pixels(array), intrinsics, tick=to_ticks(time_s), sensor=topic)]

    def _decode_audio(self, topic: str, message: Any, receipt_s: float) -> list[SensorMessage]:
        stamp_s, payload = get_stamp_s(message), get_payload(message)
        if self._audio_decoder is not None:
            time_s = self._aligner.align_stamp("audio", stamp_s, receipt_s)
            return list(self._audio_decoder.decode_payload(payload, time_s, is_start_time=bool(stamp_s)))
        self._payloads.append(payload)
        self._payload_times_s.append(receipt_s)
        if (
            "audio_info" in self._infos
            or receipt_s - self._payload_times_s[0] >= INFERENCE_DURATION_S
            or len(self._payloads) >= _MAX_INFERENCE_MESSAGES
        ):
            self.resolve_audio_format(topic)
        return []
