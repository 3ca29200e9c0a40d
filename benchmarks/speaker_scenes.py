"""Scenes for `SpeakerAssociator`: GRID's talking faces, and voices in simulated rooms."""

import heapq
import io
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from operator import itemgetter
from pathlib import Path

import av
import cv2
import numpy as np
import soxr

from perception.clock import to_ticks
from perception.common.arrays import Floats, Pixels
from perception.face.mesh import FaceMesh, estimate_mesh
from perception.face.search import search_faces
from perception.files.audio import read_audio
from perception.files.sources import open_source
from perception.messages import AudioMessage, ImageMessage
from perception.tracking.speakers import MicrophoneArray, SpeakerAssociator, SpeechSegment

RATE_HZ = 16_000
GRID_DURATION_S, GRID_FRAME_RATE_HZ = 3, 25


@dataclass(frozen=True, eq=False)
class FaceFrame:
    tick: int
    pixels: Pixels
    face: FaceMesh
    azimuth_rad: float = 0.0


def read_samples(path: Path) -> Floats:
    """Read an audio file as mono at `RATE_HZ`."""
    blocks = list(read_audio(path))
    return soxr.resample(np.concatenate([audio.samples for audio in blocks]), blocks[0].rate_hz, RATE_HZ)


def read_grid_clip(path: Path) -> tuple[list[Pixels], Floats]:
    """Return the frames of a GRID clip, and exactly 3 s of its first channel at `RATE_HZ`."""
    with open_source(path) as source:
        messages = list(source)
    chunks = [message for message in messages if isinstance(message, AudioMessage)]
    samples = soxr.resample(
        np.concatenate([chunk.samples[:, 0] for chunk in chunks]), chunks[0].rate_hz, RATE_HZ
    )
    frames = [message.pixels for message in messages if isinstance(message, ImageMessage)]
    return frames, np.pad(samples, (0, RATE_HZ))[: GRID_DURATION_S * RATE_HZ]


def track_face(frames: Sequence[Pixels], frame_rate_hz: int, scale: float, crf: int) -> list[FaceFrame]:
    """Convert GRID frames to H.264 at `frame_rate_hz`, and fit landmarks at up to 15 Hz, like `track`."""
    indices = np.arange(GRID_DURATION_S * frame_rate_hz) * GRID_FRAME_RATE_HZ // frame_rate_hz
    height, width = (round(side * scale / 2) * 2 for side in frames[0].shape[:2])
    file = io.BytesIO()
    with av.open(file, "w", format="mp4") as container:
        options = {"crf": str(crf), "preset": "veryfast", "threads": "1"}
        stream = container.add_stream("libx264", frame_rate_hz, options, width=width, height=height)
        for index in indices:
            pixels = cv2.resize(frames[index], (width, height), interpolation=cv2.INTER_AREA)
            container.mux(stream.encode(av.VideoFrame.from_ndarray(pixels, format="rgb24")))
        container.mux(stream.encode())
    with av.open(io.BytesIO(file.getvalue())) as container:
        decoded = [(frame.time, frame.to_ndarray(format="rgb24")) for frame in container.decode(video=0)]
    face, video = search_faces(decoded[0][1], min_width_px=None, subject_only=True)[0], []
    for time_s, pixels in decoded[:: -(-frame_rate_hz // 15)]:
        face = estimate_mesh(pixels, face.box)
        video.append(FaceFrame(to_ticks(time_s), pixels, face))
    return video


def shift_video(video: Iterable[FaceFrame], delay_s: float) -> list[FaceFrame]:
    return [replace(frame, tick=frame.tick + to_ticks(delay_s)) for frame in video]


def concatenate_videos(videos: Iterable[Sequence[FaceFrame]]) -> list[FaceFrame]:
    """Join GRID clips into the video of one face track."""
    return [
        frame for index, video in enumerate(videos) for frame in shift_video(video, index * GRID_DURATION_S)
    ]


def split_audio(samples: Floats, rate_hz: int = RATE_HZ, chunk_s: float = 0.1) -> list[AudioMessage]:
    """Split (sample_count,) or (sample_count, channels) into messages."""
    channels, length = samples.reshape(len(samples), -1).astype(np.float32), round(chunk_s * rate_hz)
    return [
        AudioMessage(
            channels[start : start + length],
            rate_hz,
            tick=to_ticks(min(start + length, len(samples)) / rate_hz),
        )
        for start in range(0, len(samples), length)
    ]


def run_scene(
    samples: Floats, videos: Sequence[Sequence[FaceFrame]] = (), array: MicrophoneArray | None = None
) -> list[SpeechSegment]:
    """Return the segments of a scene. Each video is the face whose track is its index."""
    associator, segments = SpeakerAssociator(array), []
    streams = [[(frame.tick, track, frame) for frame in video] for track, video in enumerate(videos)]
    audio = [(message.tick, -1, message) for message in split_audio(samples)]
    for _, track, item in heapq.merge(*streams, audio, key=itemgetter(0)):
        if isinstance(item, AudioMessage):
            segments += associator.observe_audio(item)
        else:
            associator.observe_face(track, item.tick, item.pixels, item.face, item.azimuth_rad)
    return segments + associator.finish()


def compute_face_fraction(segments: Sequence[SpeechSegment], track: int | None) -> float:
    """Return the fraction of the speech that went to `track`."""
    durations = [segment.end_tick - segment.start_tick for segment in segments]
    return float(np.average([segment.face_track == track for segment in segments], weights=durations))


def simulate_room(
    samples: Floats, array: MicrophoneArray, azimuth_rad: float, rt60_s: float, rng: np.random.Generator
) -> Floats:
    """Return the array's recording of a speaker 1 to 2.2 m away, in a room of 6 x 5 x 3 m at 15 dB SNR."""
    import pyroomacoustics

    size_m, centre_m = [6, 5, 3], np.array([2.8, 2.4, 1.2])
    absorption, max_order = pyroomacoustics.inverse_sabine(rt60_s, size_m)
    room = pyroomacoustics.ShoeBox(
        size_m, RATE_HZ, materials=pyroomacoustics.Material(absorption), max_order=min(max_order, 20)
    )
    offset_m = rng.uniform(1, 2.2) * np.exp(1j * azimuth_rad)
    room.add_source(centre_m + np.array([offset_m.real, offset_m.imag, 0.4]), signal=samples)
    room.add_microphone_array((centre_m + array.positions_m).T)
    room.simulate()
    signals = room.mic_array.signals.T[: len(samples)]
    recording = np.zeros((len(samples), max(array.channels) + 1), np.float32)
    recording[:, list(array.channels)] = signals + rng.normal(
        0, signals.std() * 10 ** (-15 / 20), signals.shape
    )
    return recording
