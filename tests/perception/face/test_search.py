"""The front end of every method except `paper`: small, turned and rotated faces, and group photos."""

import cv2
import numpy as np
import pytest

from perception.face.adaptive import TexturePathway
from perception.face.front_end import TrackedFace
from perception.observations import Photo

PATHWAY = TexturePathway()


def extract_quality(pixels):
    (features,) = PATHWAY.extract(Photo(pixels), PATHWAY.produces).features
    return features.quality


def detect_people(pixels, pathway=PATHWAY):
    return pathway.extract_all(Photo(pixels), pathway.produces)


def test_finds_face_of_13_px_in_a_frame(render_portrait, compose_frame):
    scale = 13 / PATHWAY.find_face(render_portrait()).width_px
    small = cv2.resize(render_portrait(), None, fx=scale, fy=scale, interpolation=cv2.INTER_AREA)
    face = PATHWAY.find_face(compose_frame((240, 320), (small, 220, 60)))
    assert face.width_px == pytest.approx(13, rel=0.2)
    assert 220 < face.box.centre_px.real < 220 + len(small)


@pytest.mark.parametrize("pose_fields", [{"x_m": 6}, {"head_yaw_rad": 1.2}])
def test_small_or_turned_face_has_low_quality_and_is_not_refused(render_portrait, pose_fields):
    assert 0 < extract_quality(render_portrait(**pose_fields)) < 0.75 * extract_quality(render_portrait())


def test_blur_lowers_quality(render_portrait):
    pixels = render_portrait(x_m=1)
    assert extract_quality(cv2.GaussianBlur(pixels, (0, 0), 4)) < 0.6 < 0.85 < extract_quality(pixels)


def test_options_refuse_small_and_turned_faces(render_portrait):
    assert TexturePathway(min_width_px=30).find_face(render_portrait(x_m=4)) == "the face is under 30 px wide"
    assert TexturePathway(max_turn_deg=15).find_faces(render_portrait(head_yaw_rad=0.6)) == []


@pytest.mark.parametrize("turn_count", [1, 2, 3])
@pytest.mark.parametrize("margin_px", [0, 250])
def test_rotated_photo_gives_the_same_descriptor(render_portrait, turn_count, margin_px):
    pixels = np.pad(render_portrait(x_m=1.5), ((0, margin_px), (2 * margin_px, 0), (0, 0)), mode="edge")
    upright, rotated = (
        PATHWAY.extract(Photo(image), PATHWAY.produces).features[0].values.ravel()
        for image in (pixels, np.ascontiguousarray(np.rot90(pixels, turn_count)))
    )
    assert np.corrcoef(upright, rotated)[0, 1] > 0.8


def test_finds_no_face_in_rear_view_or_blank_frames(render_portrait, compose_frame):
    blank_frames = [compose_frame(shape) for shape in ((240, 320), (9, 900), (0, 0))]
    for pixels in (*(render_portrait(index, heading_rad=0) for index in range(3)), *blank_frames):
        assert PATHWAY.find_face(pixels) == "no face found"
        assert detect_people(pixels) == []


def test_single_face_is_the_subject_wherever_it_is(render_portrait, compose_frame):
    frame = compose_frame((300, 600), (render_portrait(), 10, 20))
    (detection,) = detect_people(frame)
    x, y, width, height = detection.box
    assert detection.is_subject
    assert 10 < x < x + width < 10 + len(render_portrait())
    assert 20 < y < y + height < 20 + len(render_portrait())
    (expected,) = PATHWAY.extract(Photo(frame), PATHWAY.produces).features
    assert np.array_equal(detection.features[0].values, expected.values)


@pytest.mark.parametrize(
    ("large_left", "small_left", "expected"), [(240, 20, True), (0, 480, False), (480, 300, False)]
)
def test_subject_must_be_both_central_and_largest(
    render_portrait, compose_frame, large_left, small_left, expected
):
    large, small = render_portrait(x_m=1.4), render_portrait(1)
    detections = detect_people(compose_frame((260, 720), (large, large_left, 10), (small, small_left, 40)))
    assert [detection.is_subject for detection in detections] == [expected, False]


def test_refused_face_still_makes_the_subject_ambiguous(render_portrait, compose_frame):
    frame = compose_frame((260, 480), (render_portrait(x_m=1.4), 0, 10), (render_portrait(1), 280, 40))
    (detection,) = detect_people(frame, TexturePathway(min_width_px=62))
    assert not detection.is_subject


def test_tracked_face_is_described_without_a_search(render_portrait, compose_frame):
    frame = compose_frame((260, 480), (render_portrait(x_m=1.4), 0, 10), (render_portrait(1), 280, 40))
    _, second_face = PATHWAY.find_faces(frame)
    (features,) = PATHWAY.extract(TrackedFace(frame, second_face), PATHWAY.produces).features
    assert np.array_equal(features.values, detect_people(frame)[1].features[0].values)
