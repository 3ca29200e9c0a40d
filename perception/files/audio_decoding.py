"""Streaming decoder of audio with PyAV: a container gives frames, and frames give mono observations."""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from itertools import chain, groupby
from typing import BinaryIO

import av
import numpy as np
from av.container import InputContainer

from perception.clock import to_ticks
from perception.common.arrays import Floats
from perception.common.audio import MAX_AMPLITUDE, check_sample_rate, has_valid_samples
from perception.common.errors import InputError
from perception.files.channels import ChannelSelector
from perception.observations import Audio

MAX_DURATION_HOURS = 24
MAX_CHANNELS = 64

# FFmpeg detects the format from the content. This excludes playlists, which open other files and URLs.
AUDIO_DEMUXERS = "aac,ac3,aiff,amr,ape,asf,au,caf,eac3,flac,matroska,mov,mp3,nistsphere,ogg,w64,wav,wv"
_DEMUXERS_WITH_GAPS = {"matroska", "mov"}  # their timestamps skip the time for which a source was muted
_DURATION_TOLERANCE_S = 0.25  # encoder delay and padding
_MAX_SKIPPED_FRACTION = 0.1


def decode_frames(file: BinaryIO, *, source: str) -> Iterator[av.AudioFrame]:
    """Yield the frames of a container's main audio stream. Raise InputError, prefixed with `source`."""
    try:
        container = av.open(file, "r", container_options={"format_whitelist": AUDIO_DEMUXERS})
    except av.FFmpegError:
        raise InputError(
            f"{source}: cannot be read as audio; the file is truncated, damaged or in an unsupported format"
        ) from None
    with container:
        stream = container.streams.best("audio")
        if not isinstance(stream, av.AudioStream) or stream.codec_context is None:
            raise InputError(f"{source}: the file contains no audio stream in a supported codec")
        check_channel_count(stream.codec_context.channels, source)
        check_duration((container.duration or 0) / av.time_base, source)
        yield from _decode_stream(container, stream, source)


def _decode_stream(container: InputContainer, stream: av.AudioStream, source: str) -> Iterator[av.AudioFrame]:
    demuxer = container.format.name.partition(",")[0]
    if demuxer == "flac":
        stream.codec_context.options = {"err_detect": "crccheck+explode"}
    position_s, frame_count, skipped_count = 0.0, 0, 0
    try:
        for packet in container.demux(stream):
            try:
                frames = packet.decode()
            except av.InvalidDataError:
                if demuxer != "mp3":  # a valid MP3 file may have tags between its frames
                    raise
                frames, skipped_count = [], skipped_count + 1
            for frame in frames:
                if demuxer in _DEMUXERS_WITH_GAPS:
                    position_s = max(position_s, frame.time or 0)
                position_s += frame.samples / frame.sample_rate
                frame_count += 1
                yield frame
    except av.FFmpegError:
        raise InputError(f"{source}: the audio is truncated or damaged at {position_s:.1f} s") from None
    if skipped_count > _MAX_SKIPPED_FRACTION * frame_count:
        raise InputError(f"{source}: the audio is damaged; {skipped_count} packets cannot be decoded")
    declared_s = _get_declared_duration_s(container, stream)
    if position_s < declared_s - _DURATION_TOLERANCE_S:
        raise InputError(
            f"{source}: the audio is truncated or damaged; the header declares {declared_s:.1f} s, "
            f"but {position_s:.1f} s can be decoded"
        )


def _get_declared_duration_s(container: InputContainer, stream: av.AudioStream) -> float:
    """Return the duration that the header states for `stream`, or 0 if it is unknown or estimated."""
    if container.duration_estimation_method != "stream":
        return 0
    if stream.duration and stream.time_base:
        return float(stream.duration * stream.time_base)
    return (container.duration or 0) / av.time_base if len(container.streams) == 1 else 0


def convert_frames(frames: Iterable[av.AudioFrame], *, block_duration_s: int, source: str) -> Iterator[Audio]:
    """Yield mono blocks at the first frame's sample rate. Raise InputError, prefixed with `source`.

    A tick marks a block's end, counted in samples from the first frame. The last block is `final`.
    """
    block, sample_count = None, 0
    for samples, rate_hz in _iterate_mono_blocks(frames, block_duration_s, source):
        if block is not None:
            yield block
        sample_count += len(samples)
        check_duration(sample_count / rate_hz, source)
        block = Audio(samples, rate_hz, tick=to_ticks(sample_count / rate_hz))
    if block is None:
        raise InputError(f"{source}: the file contains no audio samples")
    yield replace(block, final=True)


def _iterate_mono_blocks(
    frames: Iterable[av.AudioFrame], block_duration_s: int, source: str
) -> Iterator[tuple[Floats, int]]:
    rate_hz = 0
    # A resampler accepts one input format, and the format can change where recordings were concatenated.
    for (frame_rate_hz, channel_count, *_), run in groupby(frames, get_frame_format):
        check_sample_rate(frame_rate_hz, source=source)
        check_channel_count(channel_count, source)
        rate_hz = rate_hz or frame_rate_hz
        resampler = av.AudioResampler("flt", rate=rate_hz, frame_size=block_duration_s * rate_hz, threads=1)
        selector = ChannelSelector(rate_hz)
        for frame in chain.from_iterable(map(resampler.resample, chain(run, [None]))):
            samples = np.asarray(frame.to_ndarray(), dtype=np.float32).reshape(-1, channel_count)
            if not has_valid_samples(samples):
                raise InputError(
                    f"{source}: samples must be finite and below {MAX_AMPLITUDE:g} in magnitude "
                    f"(full scale is 1), got a peak of {np.abs(samples).max():g}"
                )
            yield selector.convert_to_mono(samples), rate_hz


def get_frame_format(frame: av.AudioFrame) -> tuple[int, int, str, str]:
    """Return the properties of which a resampler accepts only one combination."""
    return frame.sample_rate, frame.layout.nb_channels, frame.layout.name, frame.format.name


def check_channel_count(channel_count: int, source: str) -> None:
    """Raise InputError, prefixed with `source`, above `MAX_CHANNELS`."""
    if channel_count > MAX_CHANNELS:
        raise InputError(f"{source}: {channel_count} channels exceed the limit of {MAX_CHANNELS}")


def check_duration(duration_s: float, source: str) -> None:
    """Raise InputError, prefixed with `source`, above `MAX_DURATION_HOURS`."""
    if duration_s > MAX_DURATION_HOURS * 3600:
        raise InputError(f"{source}: the duration exceeds the limit of {MAX_DURATION_HOURS} hours")
