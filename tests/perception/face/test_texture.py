import numpy as np
import pytest

from perception.face.texture import CHANNEL_COUNT, compute_edge_histograms, compute_ridge_histograms
from perception.face.warp import HEAD_GRID, Frontaliser

MEAN_SHAPE = np.random.default_rng(0).uniform(-0.6, 0.6, (468, 2))
SIDE_PX = HEAD_GRID.side_px


def test_source_map_reproduces_affine_transform():
    frontaliser, (x, y) = Frontaliser(MEAN_SHAPE, HEAD_GRID), MEAN_SHAPE.T
    expected = 40 * frontaliser.compute_source_map(x) - 9 * frontaliser.compute_source_map(y) + 80
    assert frontaliser.compute_source_map(40 * x - 9 * y + 80) == pytest.approx(expected, abs=0.01)


def test_source_map_interpolates_nonlinear_deformation():
    frontaliser, (x, _) = Frontaliser(MEAN_SHAPE, HEAD_GRID), MEAN_SHAPE.T
    interior = np.s_[12:-12, 12:-12]
    expected = np.cos(4 * frontaliser.compute_source_map(x))[interior]
    assert frontaliser.compute_source_map(np.cos(4 * x))[interior] == pytest.approx(expected, abs=0.04)


def test_edge_histograms_peak_at_gradient_orientation():
    vertical_ramp = np.tile(np.geomspace(20, 250, SIDE_PX, dtype=np.float32)[:, None], SIDE_PX)
    assert (compute_edge_histograms(vertical_ramp).argmax(axis=1) == CHANNEL_COUNT // 4).all()


@pytest.mark.parametrize(("line_grey", "expected_channel"), [(30, 2), (250, 6)])
def test_ridge_histograms_distinguish_dark_from_light_horizontal_lines(line_grey, expected_channel):
    image = np.full((96, 96), 100, np.float32)
    image[49:53] = line_grey
    assert (compute_ridge_histograms(image)[:, :, 8].argmax(axis=1) == expected_channel).all()


@pytest.mark.parametrize("compute_histograms", [compute_edge_histograms, compute_ridge_histograms])
def test_mirroring_swaps_the_halves_and_gain_changes_little(compute_histograms):
    image = np.random.default_rng(0).uniform(80, 250, (SIDE_PX, SIDE_PX)).astype(np.float32)
    expected = compute_histograms(image)
    assert compute_histograms(image[:, ::-1])[::-1] == pytest.approx(expected, abs=0.005)
    assert compute_histograms(image / 2) == pytest.approx(expected, abs=0.03)


def test_edge_histograms_of_blank_image_are_zero():
    assert not compute_edge_histograms(np.zeros((SIDE_PX, SIDE_PX), np.float32)).any()
