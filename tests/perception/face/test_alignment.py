import numpy as np
import pytest

from perception.face.alignment import RotatedRoi


@pytest.mark.parametrize("edge_px", [20, 40 + 9j, -30 + 120j, 230])
def test_crop_samples_the_coordinates_given_by_to_image(edge_px):
    rows, columns = np.indices((400, 400), dtype=np.float32)
    roi = RotatedRoi(201.3 + 190.6j, edge_px)
    crop = roi.crop(np.dstack([columns, rows, rows]), 32)
    pixel_centres = (np.arange(32) + 0.5) / 32
    expected = roi.to_image(pixel_centres + 1j * pixel_centres[:, None])
    assert np.abs(crop[..., 0] + 1j * crop[..., 1] - expected).max() < 0.2


def test_downsampling_does_not_alias():
    stripes = np.tile(np.array([0, 255], np.uint8), (600, 300))
    assert np.ptp(RotatedRoi(300 + 300j, 410).crop(stripes, 41)) <= 1


def test_crop_outside_the_image_replicates_the_border():
    assert (RotatedRoi(-900 - 900j, 500).crop(np.full((50, 60), 9, np.uint8), 16) == 9).all()


def test_from_points_recovers_the_roi():
    expected = RotatedRoi(40 + 70j, 30 - 12j)
    normalised_points = np.array([0.2 + 0.3j, 0.8 + 0.3j, 0.5 + 0.9j])
    roi = RotatedRoi.from_points(expected.to_image(normalised_points), normalised_points)
    assert (roi.centre_px, roi.edge_px) == pytest.approx((expected.centre_px, expected.edge_px))
