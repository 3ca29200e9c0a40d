"""Speed perturbation. Tempo is the largest source of variation between subjects."""

import numpy as np

from perception.common.arrays import Floats

_NOISE_LIMIT_COUNTS = 1.0
_SMOOTHING_FRAMES = 5


def perturb_speed(counts: Floats, speed: float) -> Floats:
    """Resample `counts` (frames, 64) at `speed` times the tempo, keeping the frame count.

    Sensor noise does not depend on tempo, so it is subtracted before resampling and added back after.
    """
    from scipy.ndimage import uniform_filter1d

    smoothed = uniform_filter1d(counts, _SMOOTHING_FRAMES, axis=0)
    noise = np.clip(counts - smoothed, -_NOISE_LIMIT_COUNTS, _NOISE_LIMIT_COUNTS)
    signal, last_index = counts - noise, len(counts) - 1
    offset = max(last_index * (1 - speed) / 2, 0)
    positions = (offset + speed * np.arange(len(counts), dtype=np.float32)) % last_index
    indices, fraction = positions.astype(int), positions[:, None] % 1
    resampled = (1 - fraction) * signal[indices] + fraction * signal[indices + 1]
    return np.asarray(np.rint(resampled + noise).clip(0))
