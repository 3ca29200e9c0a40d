"""Statistics of the Haar wavelet coefficients of pressure, at time scales from 20 ms to 0.6 s."""

import numba
import numpy as np

from perception.common.arrays import Floats, Ints
from perception.touch.frame_features import CELL_COORDINATES, DOUBLE_CENTRING, GRADIENT_OPERATORS

_SCALES_FRAMES = np.array([1, 2, 4, 8, 16, 32])
_IDENTITY, _MEAN = np.eye(8), np.full((1, 8), 1 / 8)
_BLUR = np.exp(-((np.arange(8)[:, None] - np.arange(8)) ** 2) / 2)
_BLUR /= _BLUR.sum(axis=1, keepdims=True)
# Spatial filters: global mean, row effects, column effects, Gaussian blur, residuals and identity.
_FILTERS = (
    np.kron(_MEAN, _MEAN),
    np.kron(_IDENTITY - _MEAN, _MEAN),
    np.kron(_MEAN, _IDENTITY - _MEAN),
    np.kron(_BLUR, _BLUR),
    DOUBLE_CENTRING,
    np.eye(64),
)
_FILTER_BANK = np.vstack(_FILTERS).astype(np.float32)
_FILTER_OFFSETS = np.cumsum([0, *map(len, _FILTERS)])
_DISPLACEMENTS = CELL_COORDINATES[:, None] - CELL_COORDINATES
_NEIGHBOUR_OFFSETS = ((1, 0), (0, 1), (1, 1), (3, 0), (0, 3))
_NEIGHBOUR_MASKS = np.array(
    [(np.abs(_DISPLACEMENTS) == offset).all(axis=2).ravel() for offset in _NEIGHBOUR_OFFSETS], np.float32
)
_DISPLACEMENT_SIGNS = np.sign(_DISPLACEMENTS).reshape(-1, 2)
_MOMENT_FLOORS = np.array([1e-3, 1e-6, 0, 0, 0, 0, 1e-3])[:, None, None]  # Keep constant input finite.


def compute_multiscale_features(counts: Floats) -> Floats:
    """Return a feature vector from `counts` (frames, 64) at 54 Hz.

    It is invariant to reflection of the array but not to rotation: rows and columns are wired differently.
    """
    log_counts = np.log(counts + 4)
    cumulative_sums = np.zeros((len(counts) + 1, 64), np.float32)
    np.cumsum(log_counts - log_counts.mean(axis=0), axis=0, out=cumulative_sums[1:])
    scales = np.minimum(_SCALES_FRAMES, len(counts) // 4)
    moments = compute_haar_moments(_FILTER_BANK @ cumulative_sums.T, _FILTER_OFFSETS, scales)
    mean_abs, mean_square, mean_cube, mean_fourth, frame_rms, channel_rms, peak = moments + _MOMENT_FLOORS
    rms = np.sqrt(mean_square)
    statistics = [
        np.log(mean_abs),
        np.log(mean_square / mean_abs**2),
        np.arcsinh(mean_cube / rms**3),
        np.log(mean_fourth / mean_square**2 + 1),
        frame_rms / rms,
        channel_rms / rms,
        np.log(peak / mean_abs),
        np.diff(np.log(mean_square)),
    ]
    covariance_features = _compute_covariance_features(cumulative_sums, scales[:-1])
    return np.concatenate([*statistics, covariance_features], axis=None)


# Haar coefficient at a scale of k frames, from cumulative sums S: d[t] = (S[t + 2k] - 2 S[t + k] + S[t]) / k
@numba.njit(cache=True, fastmath=True, error_model="numpy")
def compute_haar_moments(cumulative_sums: Floats, filter_offsets: Ints, scales: Ints) -> Floats:
    """Return moments (7, filters, scales) from `cumulative_sums` (channels of all filters, frames + 1).

    They are the means of |d|, d², d³, d⁴, the RMS per frame, the RMS per channel and the peak |d| per frame.
    """
    moments = np.zeros((7, len(filter_offsets) - 1, len(scales)))
    for filter_index in range(len(filter_offsets) - 1):
        start, stop = filter_offsets[filter_index], filter_offsets[filter_index + 1]
        for scale_index, k in enumerate(scales):
            frame_count, channel_count = cumulative_sums.shape[1] - 2 * k, stop - start
            energy, peak = np.zeros(frame_count, np.float32), np.zeros(frame_count, np.float32)
            for channel in range(start, stop):
                left = cumulative_sums[channel]
                middle, right = cumulative_sums[channel, k:], cumulative_sums[channel, 2 * k :]
                inverse_scale = np.float32(1 / k)
                sum_abs = sum_square = sum_cube = sum_fourth = np.float32(0)
                for t in range(frame_count):
                    d = (right[t] - middle[t] - middle[t] + left[t]) * inverse_scale
                    sum_abs += abs(d)
                    sum_square += d * d
                    sum_cube += d * d * d
                    sum_fourth += d * d * d * d
                    energy[t] += d * d
                    peak[t] = max(peak[t], abs(d))
                for moment_index, total in enumerate((sum_abs, sum_square, sum_cube, sum_fourth)):
                    moments[moment_index, filter_index, scale_index] += total / (frame_count * channel_count)
                moments[5, filter_index, scale_index] += np.sqrt(sum_square / frame_count) / channel_count
            moments[4, filter_index, scale_index] = np.sqrt(energy / channel_count).mean()
            moments[6, filter_index, scale_index] = peak.mean()
    return moments


def _compute_covariance_features(cumulative_sums: Floats, scales: Ints) -> Floats:
    """Summarise the covariance between cells and its lagged antisymmetric part, which indicates motion.

    Returns an array of shape (features, scales).
    """
    covariance, lagged = np.empty((2, len(scales), 64, 64), np.float32)
    for index, scale in enumerate(scales):
        stride = max(scale // 2, 1)  # Coefficients at a smaller stride are redundant.
        sums, lag = cumulative_sums[::stride], scale // stride
        coefficients = (sums[2 * lag :] - 2 * sums[lag:-lag] + sums[: -2 * lag]) / np.float32(scale)
        covariance[index] = coefficients.T @ coefficients
        lagged[index] = coefficients[lag:].T @ coefficients[:-lag]
    trace = np.trace(covariance, axis1=1, axis2=2)[:, None, None] + 1e-4
    covariance, antisymmetric = covariance / trace, (lagged - lagged.transpose(0, 2, 1)) / trace
    covariance, antisymmetric, squared = (
        matrices.reshape(len(scales), -1) for matrices in (covariance, antisymmetric, covariance @ covariance)
    )
    l2_norm, l1_norm = np.linalg.norm(covariance, axis=1) + 1e-6, np.abs(covariance).sum(axis=1) + 1e-6
    return np.array(
        [
            l2_norm,
            np.linalg.norm(squared, axis=1) / l2_norm**2,
            np.linalg.norm(antisymmetric, axis=1) / l2_norm,
            covariance.mean(axis=1),
            covariance.sum(axis=1) / l1_norm,
            np.linalg.norm(antisymmetric @ GRADIENT_OPERATORS.reshape(2, -1).T, axis=1),
            np.linalg.norm(antisymmetric @ _DISPLACEMENT_SIGNS, axis=1) / l1_norm,
            *(_NEIGHBOUR_MASKS @ covariance.T),
        ]
    )
