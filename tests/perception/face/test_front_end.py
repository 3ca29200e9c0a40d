import math
from concurrent.futures import ThreadPoolExecutor

import cv2
import numpy as np
import pytest

from perception.common.errors import InputError
from perception.face.adaptive import TexturePathway
from perception.face.front_end import compute_geometric_quality
from perception.face.paper import PaperPathway
from perception.observations import Photo

find_face = PaperPathway().find_face


@pytest.mark.parametrize(
    ("shape", "left", "top"), [((480, 640), 0, 0), ((1048, 1328), 1100, 400), ((2000, 1500), 655, 1790)]
)
def test_detects_small_face_anywhere_in_large_frame(render_portrait, compose_frame, shape, left, top):
    expected = find_face(render_portrait())
    face = find_face(compose_frame(shape, (render_portrait(), left, top)))
    assert np.abs(face.points_px - complex(left, top) - expected.points_px).mean() < 0.05 * expected.width_px


def test_detects_tightly_cropped_face(render_portrait):
    pixels = render_portrait(x_m=1)
    expected = find_face(pixels)
    (left, top), (right, bottom) = expected.mesh_px[:, :2].min(axis=0), expected.mesh_px[:, :2].max(axis=0)
    face = find_face(pixels[int(top) - 8 : int(bottom), int(left) - 4 : int(right) + 4])
    assert face.width_px == pytest.approx(expected.width_px, rel=0.1)


def test_box_follows_image_rotation(render_portrait):
    pixels = render_portrait(x_m=1)
    matrix = cv2.getRotationMatrix2D((len(pixels) / 2,) * 2, -30, 1)
    rotated_box = find_face(cv2.warpAffine(pixels, matrix, pixels.shape[:2])).box
    assert np.angle(rotated_box.edge_px / find_face(pixels).box.edge_px, deg=True) == pytest.approx(30, abs=4)


@pytest.mark.parametrize(("large_left", "small_left"), [(0, 500), (400, 100)])
def test_selects_largest_face(render_portrait, compose_frame, large_left, small_left):
    large, small = render_portrait(x_m=1), render_portrait(1)
    face = find_face(compose_frame((480, 800), (large, large_left, 50), (small, small_left, 150)))
    assert large_left < face.box.centre_px.real < large_left + len(large)


def test_selects_most_central_of_equal_faces(render_portrait, compose_frame):
    face = find_face(compose_frame((400, 800), *((render_portrait(), left, 110) for left in (10, 310, 610))))
    assert 310 < face.box.centre_px.real < 490


def test_width_is_inverse_to_range_and_limited_by_min_width_px(render_portrait):
    near_face, far_face = find_face(render_portrait(x_m=1.5)), find_face(render_portrait(x_m=2.8))
    assert near_face.width_px / far_face.width_px == pytest.approx(2.8 / 1.5, rel=0.12)
    assert compute_geometric_quality(far_face) < compute_geometric_quality(near_face) <= 1
    assert find_face(render_portrait(x_m=4)) == "the face is under 30 px wide"


def test_yaw_matches_head_pose_and_is_limited_by_max_turn_deg(render_portrait):
    # The person faces the camera, so an anticlockwise turn points the nose to the right of the image.
    assert find_face(render_portrait(head_yaw_rad=0.45)).yaw_rad == pytest.approx(0.45, abs=0.17)
    assert find_face(render_portrait(head_yaw_rad=-0.45)).yaw_rad == pytest.approx(-0.45, abs=0.17)
    failure_reason = PaperPathway(max_turn_deg=15).find_face(render_portrait(head_yaw_rad=0.45))
    assert failure_reason == "the face is turned away by more than 15°"


def test_reports_failure_reason_for_rear_view_and_blank_frames(render_portrait, compose_frame):
    blank_frames = [compose_frame(shape) for shape in ((480, 640), (40, 5000), (0, 0))]
    for pixels in (render_portrait(heading_rad=0), *blank_frames):
        extraction = PaperPathway().extract(Photo(pixels), ["face_gabor"])
        assert not extraction.features
        assert "face" in extraction.why


def test_extracts_only_requested_features(render_portrait):
    (features,) = PaperPathway().extract(Photo(render_portrait()), ["face_geometry"]).features
    assert (features.name, features.values.shape) == ("face_geometry", (9,))


def test_find_face_is_stateless_and_thread_safe(render_portrait):
    images = [render_portrait(0), render_portrait(1)]
    expected = [find_face(pixels).mesh_px for pixels in images]
    with ThreadPoolExecutor(3) as pool:
        assert np.array_equal([face.mesh_px for face in pool.map(find_face, images * 5)], expected * 5)


@pytest.mark.parametrize(
    "pixels", [np.zeros((50, 50)), np.zeros((50, 50, 4), np.uint8), np.zeros(9, np.uint8)]
)
def test_rejects_unsupported_dtype_or_shape(pixels):
    with pytest.raises(InputError, match="8-bit grey or RGB"):
        find_face(pixels)


@pytest.mark.parametrize("options", [{"min_width_px": 0}, {"min_width_px": math.nan}, {"max_turn_deg": -5}])
def test_rejects_out_of_range_options(options):
    with pytest.raises(InputError, match=next(iter(options))):
        PaperPathway(**options)


@pytest.mark.parametrize(
    ("pathway_class", "extra_keys"),
    [(PaperPathway, set()), (TexturePathway, {"face_background", "face_occlusion", "face_projection"})],
)
def test_get_model_files_lists_bundled_models(pathway_class, extra_keys):
    model_files = pathway_class().get_model_files()
    common_keys = {"face_detection_short_range", "face_detection_full_range_sparse", "face_landmark"}
    assert set(model_files) == common_keys | extra_keys
    assert all(path.is_file() for path in model_files.values())
