import errno
import threading
from contextlib import closing

import av
import numpy as np
import pytest
from PIL.ImageColor import getrgb

from perception.clock import to_ticks
from perception.messages import AudioMessage, ImageMessage
from perception.report.tracking.annotated_video import AnnotatedVideoWriter
from perception.report.tracking.annotations import (
    OUTCOME_COLOURS,
    SPEECH_COLOUR,
    FrameAnnotator,
    refine_views,
)
from perception.report.tracking.mp4_encoder import Mp4Encoder
from perception.scene.results import TrackView
from tests.media import create_tones
from tests.perception.report.tracking.factories import UNKNOWN, create_identity, create_record


def create_images(times_s, shape=(48, 480, 3)):
    return [ImageMessage(np.full(shape, 200, np.uint8), tick=to_ticks(time_s)) for time_s in times_s]


def write_messages(path, messages, views=(), records=()):
    with closing(AnnotatedVideoWriter(path, is_live=False)) as writer:
        for message in sorted(messages, key=lambda message: message.tick):
            writer.write(message, views, records)
        writer.flush(records)
    return path


def read_frames(path):
    with av.open(path) as container:
        return {round(frame.time, 2): frame.to_ndarray(format="rgb24") for frame in container.decode(video=0)}


def find_colour(pixels, colour):
    return abs(pixels.astype(int) - getrgb(colour)).max(axis=2) < 30


def test_video_has_the_codecs_and_the_layout_that_browsers_play(tmp_path):
    path = write_messages(tmp_path / "a.mp4", create_images([0, 0.1]))
    with av.open(path) as container:
        video, audio = (stream.codec_context for stream in container.streams)
        assert (video.name, video.pix_fmt, audio.name) == ("h264", "yuv420p", "aac")
    assert path.read_bytes().index(b"moov") < path.read_bytes().index(b"mdat")


@pytest.mark.parametrize(
    ("shape", "expected_shape"),
    [
        ((1080, 1920, 3), (480, 854)),
        ((641, 361), (640, 360)),
        ((48, 64, 3), (360, 480)),
        ((1, 4000), (2, 854)),
    ],
)
def test_frames_of_any_size_keep_their_times(tmp_path, shape, expected_shape):
    messages = [*create_images([0, 0, 0.1, 0.75], shape), *create_images([7], (30, 30, 3))]
    frames = read_frames(write_messages(tmp_path / "a.mp4", messages))
    assert list(frames) == [0, 0.1, 0.75, 7]
    assert {pixels.shape[:2] for pixels in frames.values()} == {expected_shape}


def test_boxes_are_scaled_and_the_source_pixels_are_unchanged(tmp_path):
    (image,) = create_images([0], (120, 240, 3))
    views = [TrackView(1, create_identity("Ada"), (100, 50, 40, 40), None, False)]
    (pixels,) = read_frames(write_messages(tmp_path / "a.mp4", [image], views)).values()
    is_outline = (pixels[..., 0] < 150)[140]
    assert np.flatnonzero(is_outline)[[0, -1]] == pytest.approx([200, 280], abs=2)
    assert find_colour(pixels[:100], OUTCOME_COLOURS["identified"]).sum() > 200
    (same_size,) = create_images([0], (240, 480, 3))
    write_messages(tmp_path / "b.mp4", [same_size], views)
    assert (same_size.pixels == 200).all()


def test_speech_that_is_assigned_late_is_shown_at_its_own_time(tmp_path):
    records = []
    with closing(AnnotatedVideoWriter(tmp_path / "a.mp4", is_live=False)) as writer:
        for index, image in enumerate(create_images(np.arange(0, 7, 0.5))):
            if index == 11:
                records.append(create_record(1, speech=[(0.9, 2.1)]))
            writer.write(image, [], records)
        writer.flush(records)
    frames = read_frames(tmp_path / "a.mp4")
    assert [time_s for time_s in frames if find_colour(frames[time_s], SPEECH_COLOUR).any()] == [1, 1.5, 2]


def test_boxes_are_interpolated_but_not_across_an_absence():
    record = create_record(1, face_intervals=[(0, 0.1), (2, 2.1)])
    record.box_values[6] = 50  # x at 0.1 s
    view = TrackView(1, UNKNOWN, (10, 20, 30, 40), None, True)
    (refined,) = refine_views(0.05, [view], [record])
    assert (refined.face_box, refined.is_speaking) == (pytest.approx((30, 20, 30, 40)), False)
    assert refine_views(1, [], [record])[0].face_box is None


def test_face_keeps_its_identity_of_the_time_and_a_voice_gets_the_later_one():
    face = create_record(1, create_identity("Ada"), face_intervals=[(0, 2)])
    voice = create_record(2, create_identity("Bea"), speech=[(0, 2)])
    views = refine_views(1, [TrackView(1, UNKNOWN, (10, 20, 30, 40), None, False)], [face, voice])
    assert [view.identity for view in views] == [UNKNOWN, voice.identity]


def test_audio_keeps_its_times_across_a_gap_and_with_opposite_phases(tmp_path):
    chunk = create_tones(0.1, rate_hz=44_100) * np.float32([1, -1, 0])
    end_times_s = [*np.arange(0.6, 1.05, 0.1), *np.arange(7.1, 7.55, 0.1)]
    messages = [AudioMessage(chunk, 44_100, tick=to_ticks(time_s)) for time_s in end_times_s]
    with av.open(write_messages(tmp_path / "a.mp4", [*messages, *create_images(range(1, 9))])) as container:
        frames = list(container.decode(audio=0))
    left = np.concatenate([frame.to_ndarray()[0] for frame in frames])
    loud_times_s = frames[0].time + np.flatnonzero(abs(left) > 0.3) / frames[0].sample_rate
    first, second = loud_times_s[loud_times_s < 4], loud_times_s[loud_times_s > 4]
    assert [first[0], first[-1], second[0], second[-1]] == pytest.approx([0.5, 1, 7, 7.5], abs=0.02)


def test_audio_alone_creates_no_file(tmp_path):
    assert not write_messages(
        tmp_path / "a.mp4", [AudioMessage(create_tones(1), 16_000, tick=10_000)]
    ).exists()


def test_names_in_other_scripts_have_their_own_glyphs():
    def draw_name(name):
        pixels = np.zeros((100, 640, 3), np.uint8)
        views = [TrackView(1, create_identity(name), (-20, -20, 60, 60), None, False)]
        FrameAnnotator((640, 100)).draw_views(pixels, (640, 100), views)
        return pixels.tobytes()

    names = ["???", "Zoë", "Оля", "Ζωή", "علي", "דוד", "Անի", "a\0\udc80"]
    assert len(set(map(draw_name, names))) == len(names)


def test_live_source_drops_frames_while_the_encoder_is_blocked(tmp_path, monkeypatch):
    is_released, encode_frame = threading.Event(), Mp4Encoder.encode_frame
    monkeypatch.setattr(
        Mp4Encoder, "encode_frame", lambda *arguments: is_released.wait(60) and encode_frame(*arguments)
    )
    with closing(AnnotatedVideoWriter(tmp_path / "a.mp4", is_live=True)) as writer:
        for image in create_images(range(100)):
            writer.write(image, [], [])
        is_released.set()
        writer.flush([])
    assert 0 < len(read_frames(tmp_path / "a.mp4")) < 30


def test_error_of_the_thread_is_raised_in_the_caller(tmp_path, monkeypatch):
    def raise_full_disk(*arguments):
        raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr(Mp4Encoder, "encode_frame", raise_full_disk)
    with pytest.raises(OSError, match="No space left"):
        write_messages(tmp_path / "a.mp4", create_images([0]))
