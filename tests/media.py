"""Factories of small video files and ROS bags."""

import functools
import heapq
from collections.abc import Iterable, Sequence
from fractions import Fraction
from pathlib import Path

import av
import cv2
import numpy as np
from rosbags import rosbag1, rosbag2
from rosbags.typesys import Stores, get_types_from_msg, get_typestore

from perception.files.ros.records import (
    AUDIO_DATA,
    AUDIO_DATA_STAMPED,
    AUDIO_DEFINITIONS,
    AUDIO_INFO,
    CAMERA_INFO,
    COMPRESSED_IMAGE,
    IMAGE,
)
from perception.files.sources import SourceOptions, open_source

BAG_START_NS = 1_700_000_000 * 10**9

_FAST_ENCODER_OPTIONS = {"libx264": {"preset": "ultrafast"}, "libvpx-vp9": {"cpu-used": "8"}}
_TIME_BASE = Fraction(1, 90_000)


def create_frames(count: int, width: int = 64, height: int = 48) -> list[np.ndarray]:
    """Return grey frames whose level is 4 times their index modulo 60, with a red top left corner."""
    frames = [np.full((height, width, 3), 4 * (index % 60), np.uint8) for index in range(count)]
    for pixels in frames:
        pixels[:16, :16] = (255, 0, 0)
    return frames


def get_frame_index(pixels: np.ndarray) -> int:
    """Return the index of a frame from `create_frames`."""
    return round(float(np.median(pixels)) / 4)


def create_tones(duration_s: float, frequencies_hz: Sequence[float] = (440,), rate_hz: int = 16_000):
    """Return one sine of amplitude 0.5 in each channel, with shape (sample_count, channels)."""
    times_s = np.arange(round(duration_s * rate_hz))[:, None] / rate_hz
    return (0.5 * np.sin(2 * np.pi * times_s * frequencies_hz)).astype(np.float32)


def write_video(
    path: Path,
    frames: Iterable[np.ndarray] = (),
    *,
    frame_rate_hz: int = 15,
    times_s: Sequence[float] | None = None,
    samples: np.ndarray | None = None,
    rate_hz: int = 16_000,
    start_s: float = 0,
    audio_delay_s: float = 0,
    rotation_deg: int = 0,
    is_mirrored: bool = False,
    pixel_aspect_ratio: Fraction | None = None,
    video_codec: str = "libx264",
    audio_codec: str = "aac",
    crf: int = 18,
    container_options: dict[str, str] | None = None,
) -> Path:
    """Write RGB `frames` and float `samples` of shape (count,) or (count, channels). Either may be absent.

    The suffix selects the container. A player turns the frames counterclockwise by `rotation_deg`.
    """
    frames = iter(frames)
    pixels = next(frames, None)
    with av.open(str(path), "w", container_options=container_options or {}) as container:
        packets = []
        if pixels is not None:
            options = {"crf": str(crf), "g": "15"} | _FAST_ENCODER_OPTIONS.get(video_codec, {})
            video = container.add_stream(video_codec, rate=frame_rate_hz, options=options)
            video.codec_context.height, video.codec_context.width = pixels.shape[:2]
            video.codec_context.thread_count = 1
            if times_s is not None:
                video.codec_context.time_base = _TIME_BASE
            if rotation_deg or is_mirrored:
                video.set_display_rotation(rotation_deg, hflip=is_mirrored)
            if pixel_aspect_ratio:
                video.codec_context.sample_aspect_ratio = pixel_aspect_ratio
        if samples is not None:
            samples = np.ascontiguousarray(samples, np.float32).reshape(len(samples), -1)
            layout = f"{samples.shape[1]}c"
            audio = container.add_stream(audio_codec, rate=rate_hz, layout=layout)
            for offset in range(0, len(samples), 1024):
                frame = av.AudioFrame.from_ndarray(
                    samples[offset : offset + 1024].reshape(1, -1), "flt", layout
                )
                frame.sample_rate, frame.time_base = rate_hz, Fraction(1, rate_hz)
                frame.pts = round((start_s + audio_delay_s) * rate_hz) + offset
                packets += audio.encode(frame)
            packets += audio.encode(None)
        index = 0
        while pixels is not None:
            frame = av.VideoFrame.from_ndarray(pixels, "rgb24")
            time_s = start_s + (index / frame_rate_hz if times_s is None else times_s[index])
            frame.pts, frame.time_base = round(time_s / _TIME_BASE), _TIME_BASE
            packets += video.encode(frame)
            index, pixels = index + 1, next(frames, None)
        packets += video.encode(None) if index else []
        container.mux(sorted(packets, key=lambda packet: packet.dts * float(packet.time_base)))
    return path


def read_source(source: str | Path, **options):
    """Return the closed source and all of its messages."""
    with open_source(source, SourceOptions(**options)) as opened:
        return opened, list(opened)


def select_messages(messages, message_type):
    """Return the messages of one type."""
    return [message for message in messages if isinstance(message, message_type)]


@functools.cache
def get_ros_types(is_ros1: bool = False):
    """Return the standard types of ROS 1 or ROS 2, with those of audio_common_msgs."""
    store = get_typestore(Stores.ROS1_NOETIC if is_ros1 else Stores.ROS2_JAZZY)
    for name, definition in AUDIO_DEFINITIONS.items():
        store.register(get_types_from_msg(definition, name))
    return store


class RosFactory:
    """Creates the messages of ROS 1 or ROS 2. Times count from `BAG_START_NS`; a stamp of None is 0."""

    def __init__(self, *, is_ros1: bool = False) -> None:
        self.is_ros1, self.store = is_ros1, get_ros_types(is_ros1)

    def create_header(self, stamp_s: float | None, frame_id: str = "camera"):
        stamp_ns = 0 if stamp_s is None else BAG_START_NS + round(stamp_s * 1e9)
        stamp = self.store.types["builtin_interfaces/msg/Time"](*divmod(stamp_ns, 10**9))
        return self.store.types["std_msgs/msg/Header"](*[0] * self.is_ros1, stamp, frame_id)

    def create_image(self, array, stamp_s=0.0, encoding="rgb8", *, padding=0, frame_id="camera"):
        """Return an Image with the byte order of `array`, and with `padding` bytes after each row."""
        rows = np.ascontiguousarray(array).reshape(len(array), -1).view(np.uint8)
        rows = np.pad(rows, ((0, 0), (0, padding)), constant_values=77)
        height = len(array) * 2 // 3 if encoding.startswith("nv") else len(array)
        header, is_big_endian = self.create_header(stamp_s, frame_id), array.dtype.byteorder == ">"
        fields = (height, array.shape[1], encoding, is_big_endian, rows.shape[1], rows.ravel())
        return self.store.types[IMAGE](header, *fields)

    def create_compressed_image(self, array, stamp_s=0.0, format="rgb8; jpeg compressed bgr8", prefix=b""):
        """Return a CompressedImage of RGB or one channel: `prefix`, and then a JPEG or else a PNG."""
        array = array[..., ::-1] if array.ndim == 3 else array
        data = prefix + cv2.imencode(".jpg" if "jp" in format else ".png", array)[1].tobytes()
        return self.store.types[COMPRESSED_IMAGE](
            self.create_header(stamp_s), format, np.frombuffer(data, np.uint8)
        )

    def create_camera_info(self, width, height, focal_px, *, frame_id="camera"):
        matrix = np.array([focal_px, 0, (width - 1) / 2, 0, focal_px, (height - 1) / 2, 0, 0, 1.0])
        roi = self.store.types["sensor_msgs/msg/RegionOfInterest"](0, 0, 0, 0, False)
        fields = (height, width, "plumb_bob", np.zeros(5), matrix, np.eye(3).ravel(), np.zeros(12), 0, 0, roi)
        return self.store.types[CAMERA_INFO](self.create_header(0, frame_id), *fields)

    def create_audio(self, payload: bytes, stamp_s: float | None = None):
        """Return an AudioDataStamped, or an AudioData if `stamp_s` is None."""
        audio = self.store.types[AUDIO_DATA](np.frombuffer(payload, np.uint8))
        return (
            audio
            if stamp_s is None
            else self.store.types[AUDIO_DATA_STAMPED](self.create_header(stamp_s), audio)
        )

    def create_audio_info(self, rate_hz, channel_count, sample_format="S16LE", coding_format="wave"):
        return self.store.types[AUDIO_INFO](channel_count, rate_hz, sample_format, 0, coding_format)

    def serialise_message(self, message) -> bytes:
        serialise = self.store.serialize_ros1 if self.is_ros1 else self.store.serialize_cdr
        return bytes(serialise(message, message.__msgtype__))


def encode_pcm(samples: np.ndarray) -> bytes:
    """Return float samples as S16LE."""
    return np.rint(samples * 32768).clip(-32768, 32767).astype("<i2").tobytes()


def write_ros_messages(path: Path, entries, *, storage: str = "mcap", compression: str | None = None) -> Path:
    """Write (receipt_s, topic, message) entries: as ROS 1 if `path` ends in .bag, else as a directory."""
    factory, connections = RosFactory(is_ros1=path.suffix == ".bag"), {}
    if factory.is_ros1:
        writer = rosbag1.Writer(path)
        if compression:
            writer.set_compression(writer.CompressionFormat[compression.upper()])
    else:
        writer = rosbag2.Writer(path, version=8, storage_plugin=rosbag2.StoragePlugin[storage.upper()])
        if compression:
            writer.set_compression(
                rosbag2.CompressionMode[compression.upper()], rosbag2.CompressionFormat.ZSTD
            )
    with writer:
        for receipt_s, topic, message in entries:
            if topic not in connections:
                connections[topic] = writer.add_connection(
                    topic, message.__msgtype__, typestore=factory.store
                )
            writer.write(
                connections[topic], BAG_START_NS + round(receipt_s * 1e9), factory.serialise_message(message)
            )
    return path


def write_bag(
    path: Path,
    frames: Iterable[np.ndarray] = (),
    *,
    frame_rate_hz: int = 15,
    samples: np.ndarray | None = None,
    rate_hz: int = 16_000,
    depths_m: Iterable[np.ndarray] = (),
    focal_px: float | None = None,
    is_compressed: bool = False,
    **bag_options,
) -> Path:
    """Write what `write_video` does as a bag, optionally with aligned depth frames and a CameraInfo."""
    factory = RosFactory(is_ros1=path.suffix == ".bag")

    def iterate_images():
        for index, pixels in enumerate(frames):
            time_s = index / frame_rate_hz
            if focal_px and index == 0:
                yield (
                    0,
                    "/camera/color/camera_info",
                    factory.create_camera_info(*pixels.shape[1::-1], focal_px),
                )
            if is_compressed:
                yield (
                    time_s,
                    "/camera/color/image_raw/compressed",
                    factory.create_compressed_image(pixels, time_s),
                )
            else:
                yield time_s, "/camera/color/image_raw", factory.create_image(pixels, time_s)

    def iterate_depths():
        for index, depth_m in enumerate(depths_m):
            image = factory.create_image(
                np.rint(depth_m * 1000).astype(np.uint16), index / frame_rate_hz, "16UC1"
            )
            yield index / frame_rate_hz, "/camera/aligned_depth_to_color/image_raw", image

    def iterate_audio():
        yield 0, "/audio/audio_info", factory.create_audio_info(rate_hz, samples[0].size)
        for offset in range(0, len(samples), 1024):
            chunk = samples[offset : offset + 1024]
            audio = factory.create_audio(encode_pcm(chunk), offset / rate_hz)
            yield (offset + len(chunk)) / rate_hz, "/audio/audio_stamped", audio

    streams = (iterate_images(), iterate_depths(), () if samples is None else iterate_audio())
    return write_ros_messages(path, heapq.merge(*streams, key=lambda entry: entry[0]), **bag_options)
