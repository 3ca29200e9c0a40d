import itertools
from dataclasses import replace

import numpy as np
import pytest

from benchmarks.speaker_scenes import (
    RATE_HZ,
    compute_face_fraction,
    concatenate_videos,
    read_grid_clip,
    run_scene,
    shift_video,
    split_audio,
    track_face,
)
from perception.clock import to_ticks
from perception.face.mesh import FaceMesh
from perception.tracking.speakers import SpeakerAssociator


def test_speech_goes_to_the_face_whose_lips_move_with_it(voices, animate_face):
    videos = [animate_face(voices["Luis"]), animate_face(voices["Gus"])]
    segments = run_scene(voices["Gus"], videos)
    assert compute_face_fraction(segments, 1) == 1
    assert max(segment.probability for segment in segments) > 0.995


@pytest.mark.parametrize("delay_s", [-0.1, 0.12])
def test_an_audio_video_offset_is_tolerated(voices, animate_face, delay_s):
    video = shift_video(animate_face(voices["Gus"]), delay_s)
    assert compute_face_fraction(run_scene(voices["Gus"], [video]), 0) > 0.9


@pytest.mark.parametrize("face", ["still", "moving", "mouthing", "tiny"])
def test_an_off_screen_voice_goes_to_no_face(voices, animate_face, face):
    video = animate_face(voices["Gus"] * (face == "mouthing"))
    if face == "moving":
        shifts = np.random.default_rng(0).integers(-4, 5, (len(video), 2))
        video = [
            replace(
                frame,
                pixels=np.roll(frame.pixels, shift, axis=(1, 0)),
                face=FaceMesh(frame.face.mesh_px + np.append(shift, 0)),
            )
            for frame, shift in zip(video, shifts, strict=True)
        ]
    elif face == "tiny":
        video = [replace(frame, face=FaceMesh(frame.face.mesh_px / 20)) for frame in video]
    assert compute_face_fraction(run_scene(voices["Omar"], [video]), None) == 1


def test_a_face_loses_even_the_same_voice_when_its_lips_stop(voices, animate_face):
    samples = voices["Gus"]
    segments = run_scene(samples, [animate_face(samples * (np.arange(len(samples)) < 5 * RATE_HZ))])
    assert compute_face_fraction([item for item in segments if item.end_tick < to_ticks(4)], 0) == 1
    assert compute_face_fraction([item for item in segments if item.start_tick > to_ticks(5)], None) == 1


def test_a_speaker_who_leaves_the_view_briefly_keeps_the_face_without_certainty(voices, animate_face):
    video = [frame for frame in animate_face(voices["Gus"]) if frame.tick < to_ticks(5)]
    unseen = next(item for item in run_scene(voices["Gus"], [video]) if item.start_tick > to_ticks(5))
    assert unseen.face_track == 0
    assert unseen.probability < 0.995


def test_a_loop_accumulates_no_evidence(voices, animate_face):
    samples = np.pad(voices["Gus"][: round(1.5 * RATE_HZ)], (RATE_HZ // 2, RATE_HZ))
    video = animate_face(samples)
    once, looped = (
        run_scene(samples, [video]),
        run_scene(np.tile(samples, 4), [concatenate_videos([video] * 4)]),
    )
    doubts = [1 - max(item.probability for item in items if item.face_track == 0) for items in (once, looped)]
    assert doubts[1] > doubts[0] / 3


def test_overlapped_speech_is_no_evidence_for_a_face(voices, animate_face):
    samples = voices["Gus"] + voices["Omar"]
    segments = run_scene(samples, [animate_face(samples)])
    leading = list(itertools.takewhile(lambda segment: segment.is_overlapped, segments))
    assert np.mean([segment.is_overlapped for segment in segments]) > 0.5
    assert all(segment.face_track is None for segment in leading)


def test_no_segment_refers_to_an_ended_face(voices, animate_face):
    associator, samples = SpeakerAssociator(), voices["Gus"][: 5 * RATE_HZ]
    for frame in animate_face(samples):
        associator.observe_face(7, frame.tick, frame.pixels, frame.face, 0)
    early = [segment for message in split_audio(samples) for segment in associator.observe_audio(message)]
    associator.end_face(7)
    assert compute_face_fraction(early, 7) == 1
    assert compute_face_fraction(associator.finish(), None) == 1


def test_the_full_frame_rate_is_needed_only_while_lips_move(voices, animate_face):
    samples = np.pad(voices["Gus"][: 2 * RATE_HZ], 3 * RATE_HZ)
    associator, needs_by_tick = SpeakerAssociator(), {}
    for frame in animate_face(samples):
        associator.observe_face(0, frame.tick, frame.pixels, frame.face, 0)
        needs_by_tick[frame.tick] = associator.needs_lip_motion
    assert [needs_by_tick[to_ticks(time_s)] for time_s in (1, 2.6, 4, 7.6)] == [True, False, True, False]


@pytest.mark.slow
def test_real_lips_get_their_own_speech_and_no_other(real_data):
    clips = [read_grid_clip(path) for path in sorted((real_data / "videos_grid").rglob("*.mpg"))]
    videos = [track_face(frames, 15, 1.0, 23) for frames, _ in clips]
    pairs = list(itertools.permutations(range(len(clips)), 2))
    both = [run_scene(clips[first][1], [videos[first], videos[second]]) for first, second in pairs]
    assert np.mean([compute_face_fraction(segments, 0) > 0.9 for segments in both]) >= 0.9
    assert not any(compute_face_fraction(segments, 1) for segments in both)
    assert not any(compute_face_fraction(run_scene(clips[a][1], [videos[b]]), 0) for a, b in pairs)
