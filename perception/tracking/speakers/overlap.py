"""Detection of overlapped speech: a small convolutional network looks for two series of harmonics.

`scripts/train_overlap_detector.py` trains it.
"""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from scipy.fft import rfft
from scipy.ndimage import uniform_filter1d
from scipy.special import expit

from perception.common.arrays import Array, Floats
from perception.locations import ASSETS
from perception.tracking.speakers.segmentation import Excerpt
from perception.voice.weights import load_parameters

OVERLAP_PATH = ASSETS / "speakers" / "overlap.safetensors"
LAYER_SHAPES = ((12, 3, 8, 4), (24, 3, 5, 2), (32, 1, 5, 2))
"""Each convolution's output channels, extent in frames, extent in bins and stride in bins."""
HEAD_FRAME_COUNT = 3

_WINDOW = np.hanning(1024).astype(np.float32)  # 64 ms, which resolves the harmonics of a low voice
_HOP_LENGTH = 512
_BINS = slice(4, 132)  # 60 Hz to 2 kHz
_POWER_FLOOR = 1e-4  # relative to the mean power
_ENVELOPE_BIN_COUNT = 15
_MARGIN_LENGTH = 2048
_MIN_MEAN_PROBABILITY = 0.2


def detect_overlap(excerpt: Excerpt) -> bool:
    """Return whether several people speak in a substantial part of `excerpt`."""
    samples = excerpt.context[
        max(excerpt.core.start - _MARGIN_LENGTH, 0) : excerpt.core.stop + _MARGIN_LENGTH
    ]
    if len(samples) < 2 * _MARGIN_LENGTH:
        return False
    return bool(compute_overlap_probabilities(samples).mean() > _MIN_MEAN_PROBABILITY)


def compute_spectra(samples: Floats) -> Array:
    """Return the complex (..., frames, bins) spectra of (..., sample_count) at 16 kHz."""
    frames = sliding_window_view(samples, len(_WINDOW), axis=-1)[..., ::_HOP_LENGTH, :]
    return np.asarray(rfft(frames * _WINDOW)[..., _BINS])


def compute_inputs(spectra: Array) -> Floats:
    """Return (..., frames, bins, 2): the harmonic fine structure, and the spectral envelope."""
    power = np.square(spectra.real) + np.square(spectra.imag)
    log_power = np.log(power / (power.mean(axis=(-2, -1), keepdims=True) + 1e-20) + _POWER_FLOOR)
    envelope = uniform_filter1d(log_power, _ENVELOPE_BIN_COUNT)
    return np.stack([(log_power - envelope) / 1.5, envelope / 3 + 1], axis=-1)


def compute_overlap_probabilities(samples: Floats) -> Floats:
    """Return the probability of two voices in every 32 ms of `samples`, less 0.1 s at either end."""
    parameters, activations = load_parameters(OVERLAP_PATH), compute_inputs(compute_spectra(samples))
    for index, (_, frame_count, bin_count, stride) in enumerate(LAYER_SHAPES):
        patches = sliding_window_view(activations, (frame_count, bin_count), axis=(0, 1))[:, ::stride]
        outputs = np.tensordot(patches, parameters[f"layers.{index}.weight"], ([2, 3, 4], [1, 2, 3]))
        activations = np.maximum(outputs + parameters[f"layers.{index}.bias"], 0)
    patches = sliding_window_view(activations.reshape(len(activations), -1), HEAD_FRAME_COUNT, axis=0)
    hidden = np.tensordot(patches, parameters["head.weight"], ([1, 2], [1, 2])) + parameters["head.bias"]
    return np.asarray(
        expit(np.maximum(hidden, 0) @ parameters["output.weight"][0] + parameters["output.bias"])
    )
