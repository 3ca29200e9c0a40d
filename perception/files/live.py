"""Capture from cameras, microphones and streams, with one thread for each input."""

import time
from collections.abc import Callable, Sequence
from concurrent.futures import Future
from contextlib import suppress
from threading import Thread

import av
from av.container import InputContainer

from perception.clock import to_ticks
from perception.common.errors import InputError
from perception.files.frame_conversion import AudioConverter, FrameRateLimiter, VideoConverter
from perception.files.live_inputs import LiveInput
from perception.files.live_queue import LiveSource
from perception.files.timeline import MAX_LATENCY_S
from perception.files.video import STREAM_KINDS, MediaStream, get_frame_time_s, select_stream
from perception.messages import AudioMessage, ImageMessage

MIN_BACKOFF_S, MAX_BACKOFF_S = 0.25, 4

_AUDIO_TOLERANCE_S = 0.1
_MAX_STEP_S = 5  # above the skew between the streams of a container
_JOIN_TIMEOUT_S = 0.3
_FORMATS_WITHOUT_TIMESTAMPS = ("mpjpeg", "mjpeg", "jpeg_pipe", "h264", "hevc")  # FFmpeg assumes 25 Hz


def run_interruptibly[Result](function: Callable[[], Result]) -> Result:
    """Call `function` in a daemon thread, because FFmpeg defers Ctrl-C until its timeout."""
    future: Future[Result] = Future()

    def set_outcome() -> None:
        try:
            future.set_result(function())
        except Exception as error:
            future.set_exception(error)

    Thread(target=set_outcome, daemon=True).start()
    return future.result()


def is_finite_recording(container: InputContainer) -> bool:
    """Return whether a URL's container is a file or a finished playlist, and not a live stream."""
    return bool(container.duration) and (
        (container.size or 0) > 0 or container.format.name in ("hls", "rtsp")
    )


class CaptureSource(LiveSource):
    """Reads each of `inputs` from its open container, and reconnects it after a dropout."""

    def __init__(
        self, inputs: Sequence[LiveInput], containers: Sequence[InputContainer], reconnect_timeout_s: float
    ) -> None:
        streams = [
            stream for pair in zip(containers, inputs, strict=True) for stream in _select_streams(*pair)
        ]
        awaited_types = {ImageMessage if stream.type == "video" else AudioMessage for stream in streams}
        super().__init__(inputs[0].name, awaited_types, producer_count=len(inputs))
        self._start_s, self._reconnect_timeout_s = time.monotonic(), reconnect_timeout_s
        self._threads = [
            Thread(target=self.run_producer, args=(self._capture_input, *pair), name="capture", daemon=True)
            for pair in zip(inputs, containers, strict=True)
        ]
        for thread in self._threads:
            thread.start()

    def close(self) -> None:
        """Stop the capture. A thread that is blocked in FFmpeg closes its input at the next timeout."""
        self.stop()
        for thread in self._threads:
            thread.join(_JOIN_TIMEOUT_S)

    def _capture_input(self, live_input: LiveInput, container: InputContainer | None) -> None:
        clock = _InputClock(self._start_s, self.start_time_ns / 1e9)
        audio = AudioConverter(sensor="audio", source=live_input.name, tolerance_s=_AUDIO_TOLERANCE_S)
        backoff_s: float = MIN_BACKOFF_S
        while True:
            if container is not None:
                previous_receipt_s = clock.receipt_s
                with suppress(av.FFmpegError, InputError), container:
                    self._read_container(container, live_input, clock, audio)
                self.add_messages(audio.flush(), flush=True)
                if clock.receipt_s > previous_receipt_s and not self.is_stopped:
                    self.add_warning(f"{live_input.name}: dropout at {clock.time_s:.1f} s")
                    backoff_s = MIN_BACKOFF_S
            if clock.get_elapsed_s() - clock.receipt_s + backoff_s > self._reconnect_timeout_s:
                self.add_warning(
                    f"{live_input.name}: ended, and did not return within {self._reconnect_timeout_s:g} s"
                )
                return
            if self.wait_until_stopped(backoff_s):
                return
            backoff_s, container = min(2 * backoff_s, MAX_BACKOFF_S), None
            with suppress(InputError):
                container = live_input.open_container()

    def _read_container(
        self, container: InputContainer, live_input: LiveInput, clock: _InputClock, audio: AudioConverter
    ) -> None:
        streams, limiter = _select_streams(container, live_input), FrameRateLimiter()
        video = next(
            (VideoConverter(stream) for stream in streams if isinstance(stream, av.VideoStream)), None
        )
        has_timestamps = container.format.name not in _FORMATS_WITHOUT_TIMESTAMPS
        clock.offset_s = None
        for packet in container.demux(tuple(streams)):
            if self.is_stopped:
                return
            try:
                frames = packet.decode()
            except av.FFmpegError:
                continue  # a stream that is joined between key frames, or a lost packet
            for frame in frames:
                if isinstance(frame, av.AudioFrame):
                    time_s = clock.align_stamp(get_frame_time_s(frame))
                    self.add_messages(audio.convert_frame(frame, time_s))
                elif isinstance(frame, av.VideoFrame) and video is not None:
                    time_s = clock.align_stamp(get_frame_time_s(frame) if has_timestamps else None)
                    if limiter.admit_frame(time_s):
                        pixels = video.convert_frame(frame)
                        self.add_messages([ImageMessage(pixels, tick=to_ticks(time_s), sensor="video")])


def _select_streams(container: InputContainer, live_input: LiveInput) -> list[MediaStream]:
    streams = [select_stream(container, kind, live_input.name) for kind in STREAM_KINDS]
    if streams == [None, None]:
        raise InputError(f"{live_input.name}: contains no video or audio that can be decoded")
    return [stream for stream in streams if stream is not None]


class _InputClock:
    """Maps an input's timestamps to seconds since the start, with one offset for all of its streams."""

    def __init__(self, monotonic_start_s: float, absolute_start_s: float) -> None:
        self._monotonic_start_s, self._absolute_start_s = monotonic_start_s, absolute_start_s
        self.offset_s: float | None = None
        self.time_s = self.receipt_s = 0.0

    def get_elapsed_s(self) -> float:
        return time.monotonic() - self._monotonic_start_s

    def align_stamp(self, stamp_s: float | None) -> float:
        receipt_s = self.get_elapsed_s()
        expected_s = self.time_s + receipt_s - self.receipt_s
        if stamp_s is not None and self.offset_s is None:
            is_absolute = abs(stamp_s - self._absolute_start_s - receipt_s) < MAX_LATENCY_S
            self.offset_s = -self._absolute_start_s if is_absolute else expected_s - stamp_s
        if stamp_s is not None and self.offset_s is not None:
            if not self.time_s - _MAX_STEP_S < stamp_s + self.offset_s < expected_s + _MAX_STEP_S:
                self.offset_s = expected_s - stamp_s
            expected_s = stamp_s + self.offset_s
        self.time_s, self.receipt_s = expected_s, receipt_s
        return expected_s
