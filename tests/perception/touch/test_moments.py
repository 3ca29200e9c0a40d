import numpy as np

from perception.touch.moments import compute_geometric_moments


def test_moments_of_two_point_masses_match_equations_1_to_4():
    frame = np.zeros((8, 8))
    frame[1, 0], frame[5, 4] = 30, 10  # Offsets from the centroid (1, 2): -1 with mass 3/4, +3 with 1/4.
    np.testing.assert_allclose(compute_geometric_moments(frame), [40, 1, 2, 3, 3, 3, 6, 6, 6, 6], rtol=1e-5)


def test_moments_of_empty_frame_are_zero():
    assert not compute_geometric_moments(np.zeros((8, 8))).any()
