import numpy as np
import pytest
import segno

from perception.codes import format_room_code, parse_room_code, read_codes


def render_code(text):
    modules = np.array(list(segno.make_qr(text, version=3).matrix_iter(scale=4)), bool)
    return np.where(modules, 20, 230).astype(np.uint8)


@pytest.mark.parametrize("room", ["robotics", "007", "Büro 3", "room:inner"])
def test_room_code_round_trips(room):
    (text,) = read_codes(render_code(format_room_code(room)))
    assert parse_room_code(text) == room


def test_other_codes_are_not_room_codes():
    assert parse_room_code("https://example.org/room:1") is None


def test_reads_all_codes_in_colour_images_and_crops():
    image = np.dstack([np.hstack([render_code("one"), render_code("two")])] * 3)
    assert sorted(read_codes(image)) == ["one", "two"]
    assert read_codes(image[:, : image.shape[1] // 2]) == ["one"]


def test_noise_contains_no_code():
    assert read_codes(np.random.default_rng(0).integers(256, size=(100, 100), dtype=np.uint8)) == []
