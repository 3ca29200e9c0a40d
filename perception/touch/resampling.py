"""Streaming resampling of pressure frames to the common rate of all touch methods."""

import numpy as np

from perception.common.arrays import Floats

RATE_HZ = 54.0  # The frame rate of the HAART data set.


class Resampler:
    """Box-filter resampler: each output frame is the mean pressure over 1/54 s, regardless of chunking."""

    def __init__(self) -> None:
        self._pending_fraction = 0.0  # Fraction of the next output frame that has been received.
        self._pending_integral: Floats = np.zeros((1, 8, 8))

    def resample_chunk(self, frames: Floats, rate_hz: float) -> Floats:
        """Consume `frames` (n, 8, 8), and return the output frames (m, 8, 8) that they complete."""
        if not len(frames) or (rate_hz == RATE_HZ and not self._pending_fraction):
            return frames
        ratio = RATE_HZ / rate_hz
        integral = np.cumsum(np.concatenate([self._pending_integral, frames * np.float64(ratio)]), axis=0)
        end_position = self._pending_fraction + ratio * len(frames)
        edges = (np.arange(1, int(end_position + 1e-6) + 1) - self._pending_fraction) / ratio
        indices = np.minimum(edges.astype(int), len(frames) - 1)
        edge_integrals = integral[indices] + ((edges - indices) * ratio)[:, None, None] * frames[indices]
        means = np.diff(np.concatenate([np.zeros((1, 8, 8)), edge_integrals, integral[-1:]]), axis=0)
        self._pending_fraction, self._pending_integral = max(0.0, end_position - len(edges)), means[-1:]
        return means[:-1].astype(np.float32)
