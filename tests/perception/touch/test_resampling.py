import numpy as np

from perception.touch.resampling import Resampler

RAMP = np.arange(10.0)[:, None, None] * np.ones((8, 8))


def test_downsampling_averages_over_each_output_frame():
    expected = np.array([2, 8, 14.5, 20.5]) / 2.5
    np.testing.assert_allclose(Resampler().resample_chunk(RAMP, 135)[:, 0, 0], expected)


def test_upsampling_repeats_input_frames():
    np.testing.assert_allclose(Resampler().resample_chunk(RAMP[:3], 27)[:, 0, 0], [0, 0, 1, 1, 2, 2])
