"""Sources of sensor messages: video and audio files, ROS bags, cameras, microphones and stream URLs.

PyAV and rosbags are imported only when a source needs them.
"""

from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing, contextmanager
from functools import partial
from pathlib import Path
from typing import Protocol

from perception.common.errors import InputError
from perception.files.audio import AUDIO_SUFFIXES
from perception.files.prefetch import Prefetcher
from perception.files.source_options import SourceOptions
from perception.messages import SensorMessage

__all__ = ["BAG_SUFFIXES", "VIDEO_SUFFIXES", "Source", "SourceOptions", "is_recording_source", "open_source"]

VIDEO_SUFFIXES = (
    ".mp4", ".m4v", ".mov", ".3gp", ".3g2", ".mkv", ".webm", ".avi", ".wmv", ".asf", ".flv", ".ogv",
    ".mpg", ".mpeg", ".vob", ".ts", ".mts", ".m2ts", ".mxf", ".dv", ".y4m", ".h264", ".h265", ".hevc",
)  # fmt: skip
BAG_SUFFIXES = (".bag", ".bag.active", ".mcap", ".db3")

_DEFAULT_OPTIONS = SourceOptions()
_BAG_DIRECTORY_SUFFIXES = (".mcap", ".db3", ".db3-shm", ".db3-wal", ".mcap.zstd", ".db3.zstd")


class Source(Protocol):
    """An iterable of sensor messages in time order, with ticks from the source's start. It is read once.

    Attributes
    ----------
    name : str
        For messages and reports. Of a URL, it has only the scheme and the host.
    is_live : bool
    start_time_ns : int
        The stamp of tick 0 for a bag or a live source, and otherwise 0.
    warnings : list of str
        What could not be read. It grows during the iteration.
    """

    name: str
    is_live: bool
    start_time_ns: int
    warnings: list[str]

    @property
    def duration_s(self) -> float | None:
        """The duration that the header declares, or None if it is unknown."""

    def __iter__(self) -> Iterator[SensorMessage]: ...

    def stop(self) -> None:
        """End the iteration. A signal handler or another thread may call this."""


class _RecordingReader(Protocol):
    duration_s: float | None
    start_time_ns: int
    warnings: list[str]

    def read_messages(self) -> Iterator[SensorMessage]: ...


class _Recording(Prefetcher):
    is_live = False

    def __init__(self, reader: _RecordingReader, name: str) -> None:
        super().__init__(reader.read_messages())
        self.name, self.warnings = name, reader.warnings
        self._reader, self.start_time_ns = reader, reader.start_time_ns

    @property
    def duration_s(self) -> float | None:
        return self._reader.duration_s


@contextmanager
def open_source(
    source: str | Path,
    options: SourceOptions = _DEFAULT_OPTIONS,
    before_connect: Callable[[], object] = lambda: None,
) -> Iterator[Source]:
    """Open a source of sensor messages.

    Parameters
    ----------
    source : str or Path
        A video or audio file; a ROS bag; a camera ("0", "/dev/video0"); a microphone ("mic", "mic:hw:1");
        or a URL. An existing file takes precedence over a device of the same name.
    options : SourceOptions
    before_connect : callable, optional
        Called before a device or URL is opened, for slow work that would otherwise cost its first frames.

    Raises
    ------
    InputError
        If the source cannot be opened, exceeds a limit, or has several topics to choose from.
    """
    path = Path(source)
    with ExitStack() as stack:
        if _is_bag(path):
            from perception.files.ros.bags import BagReader

            _check_options(options, is_bag=True)
            yield stack.enter_context(closing(_Recording(BagReader(path, options, stack), str(path))))
        elif path.is_file():
            from perception.files.video import MediaReader, open_media_file

            _check_options(options)
            reader = MediaReader(partial(open_media_file, path), str(path), stack)
            yield stack.enter_context(closing(_Recording(reader, str(path))))
        else:
            yield _open_live_source(str(source), options, stack, before_connect)


def is_recording_source(path: Path) -> bool:
    """Return whether `path` is a video file or a ROS bag. A container with only audio is neither."""
    suffix = path.suffix.lower()
    if suffix not in VIDEO_SUFFIXES or not path.is_file():
        return _is_bag(path)
    if suffix in AUDIO_SUFFIXES:
        from perception.files.video import has_video_stream

        return has_video_stream(path)
    return True


def _is_bag(path: Path) -> bool:
    if not path.is_dir():
        return path.is_file() and path.name.lower().endswith(BAG_SUFFIXES)
    names = [entry.name for entry in path.iterdir() if not entry.name.startswith(".")]
    storage_count = sum(name.endswith(_BAG_DIRECTORY_SUFFIXES) for name in names)
    return storage_count > 0 and ("metadata.yaml" in names or storage_count == len(names))


def _open_live_source(
    source: str, options: SourceOptions, stack: ExitStack, before_connect: Callable[[], object]
) -> Source:
    from perception.files.live import CaptureSource, is_finite_recording, run_interruptibly
    from perception.files.live_inputs import parse_live_source
    from perception.files.video import MediaReader

    if not (inputs := parse_live_source(source, options)):
        raise InputError(_describe_invalid_source(source))
    is_device = inputs[0].device_format is not None
    _check_options(options, is_device=is_device)
    before_connect()
    with ExitStack() as open_containers:
        containers = [
            open_containers.enter_context(run_interruptibly(live_input.open_container))
            for live_input in inputs
        ]
        if is_device or not is_finite_recording(containers[0]):
            capture = CaptureSource(inputs, containers, options.reconnect_timeout_s)
            open_containers.pop_all()
            return stack.enter_context(closing(capture))
    reader = MediaReader(partial(run_interruptibly, inputs[0].open_container), inputs[0].name, stack)
    return stack.enter_context(closing(_Recording(reader, inputs[0].name)))


def _describe_invalid_source(source: str) -> str:
    if Path(source).is_dir():
        return f"{source} is a directory, but not a ROS 2 bag"
    if Path(source).exists():
        return f"{source} is not a regular file or a camera"
    name = source.rpartition("@")[2] if ":" in source else source  # a URL with a mistyped scheme
    return (
        f"{name.partition('?')[0]}: no such file; a source is a video or audio file, a ROS bag, "
        "a camera (0), a microphone (mic) or a URL"
    )


def _check_options(options: SourceOptions, *, is_bag: bool = False, is_device: bool = False) -> None:
    if not is_bag and (options.image_topic or options.depth_topic or options.audio_topic):
        raise InputError("--image-topic, --depth-topic and --audio-topic apply only to a ROS bag")
    if not is_device and options.audio_device:
        raise InputError("--audio-device applies only to a camera")
