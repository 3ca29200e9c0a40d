from dataclasses import replace

import numpy as np
import pytest

from benchmarks.speaker_scenes import RATE_HZ, compute_face_fraction, run_scene, simulate_room
from perception.common.errors import InputError
from perception.face.mesh import FaceMesh
from perception.tracking.speakers import load_microphone_array
from perception.tracking.speakers.direction import AZIMUTHS_RAD, DirectionEstimator

ARRAY = load_microphone_array("respeaker")


def record_speech(voices, azimuth_deg, duration_s=4):
    samples = voices["Gus"][: duration_s * RATE_HZ]
    return simulate_room(samples, ARRAY, np.radians(azimuth_deg), 0.3, np.random.default_rng(0))


@pytest.fixture
def create_face_videos(animate_face):
    """Return a function that makes videos of faces whose lips cannot be measured, at given azimuths."""

    def create_videos(*azimuths_deg):
        videos = [animate_face(np.zeros(4 * RATE_HZ), np.radians(angle)) for angle in azimuths_deg]
        return [
            [replace(frame, face=FaceMesh(frame.face.mesh_px, -1)) for frame in video] for video in videos
        ]

    return create_videos


@pytest.mark.parametrize("azimuth_deg", [-120, 0, 30])
def test_the_response_peaks_at_the_speaker(voices, azimuth_deg):
    response = DirectionEstimator(ARRAY).compute_response(record_speech(voices, azimuth_deg, 1))
    assert np.degrees(AZIMUTHS_RAD[response.argmax()]) == pytest.approx(azimuth_deg, abs=7)


def test_direction_alone_selects_a_face_but_never_with_certainty(voices, create_face_videos):
    segments = run_scene(record_speech(voices, 20), create_face_videos(-15, 20), ARRAY)
    assert compute_face_fraction(segments, 1) == 1
    assert max(segment.probability for segment in segments) < 0.995


def test_a_voice_from_behind_goes_to_no_face(voices, create_face_videos):
    assert (
        compute_face_fraction(run_scene(record_speech(voices, 160), create_face_videos(20), ARRAY), None) == 1
    )


def test_still_lips_outweigh_the_direction(voices, animate_face):
    segments = run_scene(record_speech(voices, 0), [animate_face(np.zeros(4 * RATE_HZ))], ARRAY)
    assert compute_face_fraction(segments, None) == 1


def test_audio_without_the_arrays_channels_is_refused(voices):
    with pytest.raises(InputError, match="needs audio with at least 5 channels, got 1"):
        run_scene(voices["Gus"], array=ARRAY)


def test_an_array_file_takes_units_and_defaults_to_the_first_channels(tmp_path):
    (path := tmp_path / "array.yaml").write_text("positions: [[0, 5 cm, 0], [0, -0.05, 0]]")
    array = load_microphone_array(str(path))
    np.testing.assert_allclose(array.positions_m, [[0, 0.05, 0], [0, -0.05, 0]])
    assert array.channels == (0, 1)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("positions: [[0, 0, 0]]", "needs 2 to 16 positions"),
        ("positions: []", "needs 2 to 16 positions"),
        ("positions: [[0, 50, 0], [0, -50, 0]]", "must span 0.01 to 1 m horizontally, got 100 m"),
        ("positions: [[0, 0, 0], [0, 0.1, 0]]\nchannels: [1, 1]", r"2 distinct indices .* got \[1, 1\]"),
        ("position: [[0, 0, 0], [0, 0.1, 0]]", "did you mean 'positions'"),
    ],
)
def test_an_invalid_array_file_is_refused(tmp_path, content, message):
    (path := tmp_path / "array.yaml").write_text(content)
    with pytest.raises(InputError, match=rf"array\.yaml.*{message}"):
        load_microphone_array(path)


def test_a_misspelt_preset_is_refused_with_a_suggestion():
    with pytest.raises(InputError, match="did you mean 'respeaker'"):
        load_microphone_array("respeeker")
