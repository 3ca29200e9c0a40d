import numpy as np

from perception.touch.multiscale_features import compute_haar_moments, compute_multiscale_features
from tests.perception.touch.factories import create_frames


def test_features_are_invariant_to_reflection():
    frames = create_frames("sweep", duration_s=3)
    expected = compute_multiscale_features(frames.reshape(-1, 64))
    actual = compute_multiscale_features(frames[:, ::-1, ::-1].reshape(-1, 64))
    np.testing.assert_allclose(actual, expected, atol=0.01)


def test_haar_kernel_matches_numpy_reference():
    signals = np.random.default_rng(0).normal(size=(5, 40)).astype(np.float32)
    cumulative_sums = np.pad(signals.cumsum(axis=1), ((0, 0), (1, 0)))
    moments = compute_haar_moments(cumulative_sums, np.array([0, 2, 5]), np.array([1, 4]))
    for filter_index, channels in enumerate((signals[:2], signals[2:])):
        for scale_index, scale in enumerate((1, 4)):
            means = np.lib.stride_tricks.sliding_window_view(channels, scale, axis=1).mean(axis=2)
            coefficients = means[:, scale:] - means[:, :-scale]
            expected = [
                np.abs(coefficients).mean(),
                *((coefficients**power).mean() for power in (2, 3, 4)),
                *(np.sqrt((coefficients**2).mean(axis=axis)).mean() for axis in (0, 1)),
                np.abs(coefficients).max(axis=0).mean(),
            ]
            np.testing.assert_allclose(moments[:, filter_index, scale_index], expected, atol=1e-3)
