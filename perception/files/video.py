"""Reader of video and audio files as sensor messages."""

import heapq
from collections.abc import Callable, Generator, Iterator
from contextlib import ExitStack, closing, suppress
from itertools import chain, islice
from operator import attrgetter
from pathlib import Path
from typing import Literal

import av
from av.container import InputContainer
from av.stream import Discard, Disposition, Stream

from perception.clock import to_ticks
from perception.common.audio import check_sample_rate
from perception.common.errors import InputError
from perception.files.audio_decoding import AUDIO_DEMUXERS, check_channel_count, check_duration
from perception.files.frame_conversion import (
    MAX_FRAME_PIXELS,
    MAX_FRAME_RATE_HZ,
    AudioConverter,
    FrameRateLimiter,
    VideoConverter,
    check_frame_size,
)
from perception.messages import ImageMessage, SensorMessage

type MediaStream = av.VideoStream | av.AudioStream
type MediaFrame = av.VideoFrame | av.AudioFrame
type StreamKind = Literal["video", "audio"]

STREAM_KINDS: tuple[StreamKind, ...] = ("video", "audio")
AUDIO_TOLERANCE_S = 0.04  # above the rounding and jitter of containers' timestamps

_DEMUXERS = f"{AUDIO_DEMUXERS},avi,dv,flv,gif,h264,hevc,ivf,m4v,mpeg,mpegts,mpegvideo,mxf,nut,yuv4mpegpipe"
_DURATION_TOLERANCE_S = 0.3
_MAX_BACKWARD_STEP_S = 0.5
_MAX_FORWARD_STEP_S = 3600
_TS_PACKET_SIZES = (188, 192, 204)
_MAX_TRANSPORT_STEP_S = 10  # FFmpeg's dts_delta_threshold


def open_media_file(path: Path) -> InputContainer:
    """Open a file by its content. Playlists, which open other files and URLs, are refused."""
    try:
        return av.open(path, "r", container_options={"format_whitelist": _DEMUXERS})
    except PermissionError as error:
        raise InputError(f"{path}: cannot be read ({error.strerror})") from None
    except av.FFmpegError:
        raise InputError(
            f"{path}: cannot be read as video or audio; the file is truncated before its index, damaged "
            "or in an unsupported format"
        ) from None


def has_video_stream(path: Path) -> bool:
    """Return whether a file can be opened and has video other than cover art."""
    with suppress(InputError), open_media_file(path) as container:
        return not all(map(_is_cover_art, container.streams.video))
    return False


def select_stream(container: InputContainer, kind: StreamKind, source: str) -> MediaStream | None:
    """Return the main stream of `kind`, checked against the limits. Cover art is not video."""
    stream = container.streams.best(kind)
    if stream is not None and _is_cover_art(stream):
        stream = next((other for other in container.streams.video if not _is_cover_art(other)), None)
    if not isinstance(stream, av.VideoStream | av.AudioStream) or stream.codec_context is None:
        return None
    if isinstance(stream, av.VideoStream):
        check_frame_size(stream.codec_context.width, stream.codec_context.height, source)
        stream.codec_context.options = {"max_pixels": str(MAX_FRAME_PIXELS)}
    else:
        check_channel_count(stream.codec_context.channels, source)
        if stream.codec_context.sample_rate:
            check_sample_rate(stream.codec_context.sample_rate, source=source)
    return stream


def get_frame_time_s(frame: MediaFrame) -> float | None:
    """Return a decoded frame's presentation time, or None if the stream has none."""
    timestamp = frame.best_effort_timestamp
    return None if timestamp is None or not frame.time_base else timestamp * float(frame.time_base)


class MediaReader:
    """The main video and audio streams of a recording, in time order.

    Each stream is read from a container of its own, so memory does not depend on the interleaving.
    """

    start_time_ns = 0

    def __init__(self, open_container: Callable[[], InputContainer], source: str, stack: ExitStack) -> None:
        self.warnings: list[str] = []
        self._source = source
        self._decoders: list[_StreamDecoder] = []
        for kind in STREAM_KINDS:
            container = stack.enter_context(open_container())
            stream = select_stream(container, kind, source)
            if stream is not None and (decoder := _StreamDecoder(container, stream, stack)).has_frames:
                self._decoders.append(decoder)
            elif any(other.type == kind and not _is_cover_art(other) for other in container.streams):
                self.warnings.append(f"the {kind} stream cannot be decoded, and is ignored")
        if not self._decoders:
            raise InputError(f"{source}: contains no video or audio that can be decoded")
        self._origin_s = min(decoder.start_s for decoder in self._decoders)
        stream_ends_s = [_get_declared_end_s(decoder.stream) for decoder in self._decoders]
        end_s = max(stream_ends_s) or (container.duration or 0) / av.time_base
        self.duration_s = end_s - self._origin_s if end_s and end_s > self._origin_s else None
        is_exact = container.duration_estimation_method == "stream" and (
            any(stream_ends_s) or len(container.streams) == len(self._decoders)
        )
        self._declared_duration_s = (self.duration_s or 0) if is_exact else 0
        check_duration(self._declared_duration_s, source)

    def read_messages(self) -> Iterator[SensorMessage]:
        """Yield the messages, and then add to `warnings` what could not be read."""
        streams = [decoder.read_messages(self._origin_s, self._source) for decoder in self._decoders]
        yield from heapq.merge(*streams, key=attrgetter("tick"))
        duration_s = max(decoder.end_s for decoder in self._decoders) - self._origin_s
        if self.duration_s is not None and duration_s > self.duration_s + _DURATION_TOLERANCE_S:
            self.duration_s = duration_s  # the header's was an estimate
        is_short = duration_s < self._declared_duration_s - _DURATION_TOLERANCE_S
        if is_short or any(decoder.is_truncated for decoder in self._decoders):
            self.warnings.append(f"truncated after {duration_s:.1f} s")
        elif damaged_count := sum(decoder.damaged_count for decoder in self._decoders):
            self.warnings.append(f"damaged or truncated; packets with errors: {damaged_count}")


def _is_cover_art(stream: Stream) -> bool:
    return bool(stream.disposition & Disposition.attached_pic)


def _get_declared_end_s(stream: MediaStream) -> float:
    """Return the time at which `stream` ends by its header, or 0."""
    duration = stream.duration or 0
    if stream.container.format.name == "avi" and stream.type == "video":
        duration = stream.frames  # FFmpeg scales `duration` by the fraction of the file that exists
    return ((stream.start_time or 0) + duration) * float(stream.time_base) if duration else 0


class _StreamDecoder:
    """Decodes one stream past damaged packets, on a clock without the timestamps' discontinuities."""

    def __init__(self, container: InputContainer, stream: MediaStream, stack: ExitStack) -> None:
        self.stream = stream
        self.damaged_count, size = 0, max(0, container.size or 0)
        self.is_truncated = container.format.name == "mpegts" and all(
            size % unit for unit in _TS_PACKET_SIZES
        )
        for other in container.streams:
            if other.index != stream.index:
                other.discard = Discard.all
        frames = stack.enter_context(closing(self._decode_frames(container)))
        first_frames = list(islice(frames, 1))
        self._frames = chain(first_frames, frames)
        self.has_frames = bool(first_frames)
        self.start_s = self.end_s = (get_frame_time_s(first_frames[0]) or 0) if first_frames else 0

    def read_messages(self, origin_s: float, source: str) -> Iterator[SensorMessage]:
        limiter = FrameRateLimiter()
        video = VideoConverter(self.stream) if isinstance(self.stream, av.VideoStream) else None
        audio = AudioConverter(sensor="audio", source=source, tolerance_s=AUDIO_TOLERANCE_S)
        for time_s, frame in self._iterate_timed_frames():
            if isinstance(frame, av.AudioFrame):
                yield from audio.convert_frame(frame, time_s - origin_s)
            elif video is not None and limiter.admit_frame(time_s):
                yield ImageMessage(
                    video.convert_frame(frame), tick=to_ticks(time_s - origin_s), sensor="video"
                )
        yield from audio.flush()

    def _iterate_timed_frames(self) -> Iterator[tuple[float, MediaFrame]]:
        is_transport = self.stream.container.format.name in ("mpeg", "mpegts")
        max_step_s = _MAX_TRANSPORT_STEP_S if is_transport else _MAX_FORWARD_STEP_S
        offset_s, time_s = 0.0, self.start_s
        for frame in self._frames:
            stamp_s = get_frame_time_s(frame)
            if stamp_s is not None and not -_MAX_BACKWARD_STEP_S < stamp_s + offset_s - time_s < max_step_s:
                offset_s = self.end_s - stamp_s
            time_s = self.end_s if stamp_s is None else max(time_s, stamp_s + offset_s)
            self.end_s = time_s + self._get_frame_duration_s(frame)
            yield time_s, frame

    def _get_frame_duration_s(self, frame: MediaFrame) -> float:
        if isinstance(frame, av.AudioFrame):
            return frame.samples / frame.sample_rate
        return frame.duration * float(self.stream.time_base) or 1 / MAX_FRAME_RATE_HZ

    def _decode_frames(self, container: InputContainer) -> Generator[MediaFrame]:
        try:
            for packet in container.demux(self.stream):
                try:
                    frames = self.stream.decode(packet)
                except av.FFmpegError:
                    # A valid MP3 file may have tags between its frames.
                    self.damaged_count += container.format.name != "mp3"
                    continue
                self.damaged_count += packet.is_corrupt or any(frame.decode_error_flags for frame in frames)
                yield from frames
        except av.FFmpegError:
            self.is_truncated = True
            with suppress(av.FFmpegError):
                yield from self.stream.decode(None)
