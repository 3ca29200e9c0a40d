from math import hypot

import numpy as np
import pytest

from perception.face.paper import (
    FIDUCIAL_POINTS,
    WAVELENGTHS_PX,
    PaperPathway,
    compute_distance_ratios,
    compute_fiducial_points,
    compute_gabor_jets,
)


def test_distance_ratios_match_table_1():
    points_px = np.array([-5, -3.5, -2, 2, 3.5, 5, 0, -1.5 + 5j, 1.5 + 5j, -7 + 3j, 4j, 12j, 7 + 3j])
    expected = [3 / 4, 4 / 12, 14 / 4, 7 / 4, 14 / hypot(2, 4), 4 / 3, 4 / 10]
    expected += [hypot(2, 4) / hypot(5, 4), hypot(2, 12) / 13]
    assert compute_distance_ratios(points_px * (3 + 1j) + 50) == pytest.approx(expected)


def test_fiducial_points_match_layout_of_figure_13(render_portrait):
    face = PaperPathway().find_face(render_portrait(head_yaw_rad=0, head_roll_rad=0))
    points = dict(zip(FIDUCIAL_POINTS, compute_fiducial_points(face.points_px), strict=True))
    for expected_order in ("JABCGDEFM", "HKI"):
        assert "".join(sorted(expected_order, key=lambda name: points[name].real)) == expected_order
    assert points["G"].imag < points["K"].imag < points["L"].imag
    assert points["G"] == pytest.approx((points["B"] + points["E"]) / 2)


@pytest.mark.parametrize(("scale_index", "orientation_index"), [(0, 0), (2, 3), (3, 6)])
def test_matched_kernel_responds_with_half_the_grating_amplitude_at_any_phase(scale_index, orientation_index):
    rows, columns = np.indices((128, 128))
    angle_rad = orientation_index * np.pi / 8
    positions_px = columns * np.cos(angle_rad) + rows * np.sin(angle_rad)
    grating = (100 + 10 * np.cos(2 * np.pi * positions_px / WAVELENGTHS_PX[scale_index])).astype(np.float32)
    jets = compute_gabor_jets(grating, np.array([60 + 60j, 61 + 62j]))
    assert jets.shape == (2, 48)
    assert jets.argmax(axis=1).tolist() == [8 * scale_index + orientation_index] * 2
    assert jets.max(axis=1) == pytest.approx([5, 5], rel=0.02)


def test_gabor_kernels_have_no_dc_response():
    assert compute_gabor_jets(np.full((128, 128), 200, np.float32), np.array([64 + 64j])).max() < 1e-3
