from functools import partial

import numpy as np
import pytest

from benchmarks.face_stress import draw_mask, draw_sunglasses
from perception.face.adaptive import Format1TexturePathway, TexturePathway
from perception.face.visibility import estimate_visibility

find_face = TexturePathway().find_face
EYES, MOUTH = np.s_[5:7, 4:12], np.s_[11:13, 6:10]


def estimate_maps(pixels):
    return estimate_visibility(pixels, find_face(pixels))


@pytest.mark.parametrize("person_index", range(4))
def test_bare_face_is_uncovered(render_portrait, person_index):
    assert estimate_maps(render_portrait(person_index)).uncovered_fraction > 0.95


@pytest.mark.parametrize(
    ("draw_occluder", "hidden", "visible"),
    [(draw_mask, MOUTH, EYES), (partial(draw_mask, grey=20), MOUTH, EYES), (draw_sunglasses, EYES, MOUTH)],
)
def test_occluder_hides_its_own_region_and_lowers_quality(render_portrait, draw_occluder, hidden, visible):
    pixels = draw_occluder(render_portrait())
    uncovered = estimate_maps(pixels).uncovered
    assert uncovered[hidden].mean() < 0.3
    assert uncovered[visible].mean() > 0.9
    assert Format1TexturePathway().compute_quality(pixels, find_face(pixels)) < 0.6


def test_region_beyond_the_image_border_is_hidden(render_portrait):
    pixels = render_portrait(x_m=1)
    face = find_face(pixels)
    uncovered = estimate_visibility(pixels[: int(face.points_px[2].imag)], face).uncovered
    assert uncovered[13:].max() == 0
    assert uncovered[EYES].mean() > 0.9


def test_far_cheek_of_a_turned_head_is_hidden(render_portrait):
    facing = estimate_maps(render_portrait(x_m=1, head_yaw_rad=0.9)).facing
    assert facing[8:11, 11:13].mean() < 0.4 < 0.9 < facing[8:11, 3:5].mean()
