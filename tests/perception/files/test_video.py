"""Video and audio files as sensor messages."""

import threading
import time
from fractions import Fraction

import av
import numpy as np
import pytest

from perception.common.errors import InputError
from perception.files import frame_conversion
from perception.files.prefetch import Prefetcher
from perception.files.sources import is_recording_source, open_source
from perception.messages import AudioMessage, ImageMessage
from tests.media import (
    create_frames,
    create_tones,
    get_frame_index,
    read_source,
    select_messages,
    write_video,
)

CODECS = {
    "mp4": {"container_options": {"movflags": "faststart"}},
    "mkv": {},
    "ts": {},
    "webm": {"video_codec": "libvpx-vp9", "crf": 1, "audio_codec": "libopus"},
}


def read_images(path):
    return select_messages(read_source(path)[1], ImageMessage)


def join_samples(messages):
    return np.concatenate([message.samples for message in select_messages(messages, AudioMessage)])


@pytest.mark.parametrize("suffix", CODECS)
@pytest.mark.parametrize("start_s", [0, 5000])
def test_frames_and_audio_are_in_time_order_from_the_start(tmp_path, suffix, start_s):
    path = tmp_path / f"clip.{suffix}"
    write_video(path, create_frames(30), samples=create_tones(2), start_s=start_s, **CODECS[suffix])
    source, messages = read_source(path)
    ticks, images = [message.tick for message in messages], select_messages(messages, ImageMessage)
    assert ticks == sorted(ticks)
    assert [get_frame_index(image.pixels) for image in images] == list(range(30))
    assert 0 <= images[0].tick <= 640  # AAC's delay of 1024 samples, if the container does not skip it
    np.testing.assert_allclose(
        [image.tick - images[0].tick for image in images], np.arange(30) * 1e4 / 15, atol=10
    )
    assert ticks[-1] == pytest.approx(20_000, abs=1300)
    assert source.duration_s == pytest.approx(2, abs=0.13)
    assert (source.warnings, source.is_live, source.start_time_ns) == ([], False, 0)


def test_variable_frame_rate_keeps_its_times(tmp_path):
    times_s = [0, 0.04, 0.2, 0.25, 1.5, 21.5]
    images = read_images(write_video(tmp_path / "clip.mp4", create_frames(6), times_s=times_s))
    assert [image.tick for image in images] == [0, 400, 2000, 2500, 15_000, 215_000]


@pytest.mark.parametrize(("frame_rate_hz", "expected_count"), [(30, 60), (60, 62), (240, 62)])
def test_at_most_31_frames_a_second_are_converted(tmp_path, frame_rate_hz, expected_count):
    path = write_video(tmp_path / "clip.mkv", create_frames(2 * frame_rate_hz), frame_rate_hz=frame_rate_hz)
    assert len(read_images(path)) in (expected_count, expected_count + 1)


@pytest.mark.parametrize("rotation_deg", [0, 90, 180, -90])
@pytest.mark.parametrize("is_mirrored", [False, True])
def test_frames_are_upright(tmp_path, rotation_deg, is_mirrored):
    frames = create_frames(2)
    path = write_video(tmp_path / "clip.mov", frames, rotation_deg=rotation_deg, is_mirrored=is_mirrored)
    for image, frame in zip(read_images(path), frames, strict=True):
        expected = np.rot90(frame, rotation_deg // 90)[:, :: -1 if is_mirrored else 1]
        np.testing.assert_array_equal(image.pixels[..., 0] > 128, expected[..., 0] > 128)
        assert image.pixels.flags.c_contiguous


def test_anamorphic_pixels_become_square(tmp_path):
    path = write_video(tmp_path / "clip.mp4", create_frames(1), pixel_aspect_ratio=Fraction(3, 2))
    assert read_images(path)[0].pixels.shape == (48, 96, 3)


def test_channels_are_kept_and_late_audio_stays_late(tmp_path):
    samples = create_tones(1, (100, 200, 300, 400, 500, 600))
    path = tmp_path / "clip.mkv"
    write_video(path, create_frames(30), samples=samples, audio_delay_s=0.5, audio_codec="pcm_f32le")
    chunks = select_messages(read_source(path)[1], AudioMessage)
    np.testing.assert_array_equal(join_samples(chunks), samples)
    assert (chunks[0].tick, chunks[-1].tick) == (5000 + 640, 15_000)


def test_concatenated_transport_streams_continue_the_clock(tmp_path):
    path = write_video(tmp_path / "clip.ts", create_frames(15), start_s=100)
    path.write_bytes(path.read_bytes() * 2)
    np.testing.assert_allclose([image.tick for image in read_images(path)], np.arange(30) * 1e4 / 15, atol=10)


def test_stream_without_timestamps_uses_its_frame_rate(tmp_path):
    assert read_images(write_video(tmp_path / "clip.h264", create_frames(16)))[-1].tick == 10_000


def test_cover_art_is_not_video(tmp_path):
    speech = write_video(tmp_path / "speech.m4a", samples=create_tones(1))
    with av.open(speech) as source, av.open(tmp_path / "cover.mp4", "w") as container:
        audio = container.add_stream_from_template(source.streams.audio[0])
        cover = container.add_stream("mjpeg", width=64, height=48, pix_fmt="yuvj420p")
        cover.disposition = av.stream.Disposition.attached_pic
        container.mux(cover.encode(av.VideoFrame.from_ndarray(create_frames(1)[0])) + cover.encode(None))
        for packet in source.demux():
            if packet.size:
                packet.stream = audio
                container.mux(packet)
    source, messages = read_source(tmp_path / "cover.mp4")
    assert ({type(message) for message in messages}, source.warnings) == ({AudioMessage}, [])
    assert not is_recording_source(tmp_path / "cover.mp4")
    assert is_recording_source(write_video(tmp_path / "clip.MP4", create_frames(1)))


@pytest.mark.parametrize("suffix", CODECS)
def test_truncated_video_gives_its_first_frames_and_a_warning(tmp_path, suffix):
    path = write_video(
        tmp_path / f"clip.{suffix}", create_frames(45), samples=create_tones(3), **CODECS[suffix]
    )
    path.write_bytes(path.read_bytes()[: path.stat().st_size * 6 // 10])
    source, messages = read_source(path)
    indices = [get_frame_index(image.pixels) for image in select_messages(messages, ImageMessage)]
    assert 15 < len(indices) < 40
    assert indices[:-1] == list(range(len(indices) - 1))  # the decoder conceals the frame that is cut
    assert len(source.warnings) == 1
    assert "truncated" in source.warnings[0]


@pytest.mark.parametrize(("suffix", "codec"), [("wav", "pcm_s16le"), ("flac", "flac"), ("mp3", "libmp3lame")])
def test_audio_file_warns_only_if_it_is_truncated(tmp_path, suffix, codec):
    path = write_video(tmp_path / f"speech.{suffix}", samples=create_tones(3), audio_codec=codec)
    source, messages = read_source(path)
    assert (source.warnings, len(join_samples(messages))) == ([], pytest.approx(48_000, abs=1152))
    path.write_bytes(path.read_bytes()[: path.stat().st_size * 7 // 10])
    source, messages = read_source(path)
    assert 16_000 < len(join_samples(messages)) < 40_000
    assert "truncated" in source.warnings[0]


def test_invalid_samples_become_silence(tmp_path):
    samples = create_tones(0.2)
    samples[5:7, 0] = np.nan, np.inf
    messages = read_source(write_video(tmp_path / "speech.wav", samples=samples, audio_codec="pcm_f32le"))[1]
    np.testing.assert_array_equal(join_samples(messages), np.nan_to_num(samples, posinf=0))


@pytest.mark.parametrize("content", [b"", b"text" * 100, b"ffconcat version 1.0\nfile clip.mp4\n"])
def test_file_of_another_format_is_refused(tmp_path, content):
    write_video(tmp_path / "clip.mp4", create_frames(1))
    (tmp_path / "other.mp4").write_bytes(content)
    with pytest.raises(InputError, match=r"other\.mp4: cannot be read as video or audio"):
        read_source(tmp_path / "other.mp4")


def test_invalid_sources_and_options_are_named(tmp_path, monkeypatch):
    path = write_video(tmp_path / "clip.mp4", create_frames(1))
    with pytest.raises(InputError, match=r"missing\.mp4: no such file"):
        read_source(tmp_path / "missing.mp4")
    with pytest.raises(InputError, match="is a directory, but not a ROS 2 bag"):
        read_source(tmp_path)
    with pytest.raises(InputError, match="apply only to a ROS bag"):
        read_source(path, image_topic="/image")
    monkeypatch.setattr(frame_conversion, "MAX_FRAME_PIXELS", 64 * 48 - 1)
    with pytest.raises(InputError, match="frames of 64 x 48 exceed the limit"):
        read_source(path)


def test_stop_ends_the_iteration_and_close_ends_the_thread(tmp_path):
    with open_source(write_video(tmp_path / "clip.mp4", create_frames(200))) as source:
        assert [source.stop() for _ in source] == [None]
    assert "prefetch" not in [thread.name for thread in threading.enumerate()]
    assert source.warnings == []


def test_prefetch_is_bounded_and_passes_on_errors():
    produced = []

    def generate_messages():
        for tick in range(10):
            produced.append(tick)
            yield ImageMessage(np.empty((4096, 4096), np.uint8), tick=tick)
        raise InputError("damaged")

    prefetcher = Prefetcher(generate_messages())
    time.sleep(0.05)
    assert len(produced) <= 2  # of 16 MiB each
    ticks = []
    with pytest.raises(InputError, match="damaged"):
        ticks.extend(message.tick for message in prefetcher)
    assert ticks == list(range(10))


def test_real_clip_is_complete(real_data):
    source, messages = read_source(real_data / "videos_grid/enroll/p001/pwij3p.mpg")
    assert [image.tick for image in select_messages(messages, ImageMessage)] == list(range(0, 30_000, 400))
    assert (source.warnings, join_samples(messages).shape[1]) == ([], 2)
