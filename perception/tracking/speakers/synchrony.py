"""Audio-visual synchrony: the likelihood ratio that given lips produced given speech.

Four pairs of signals are correlated, each for a phonetic reason:

- The mouth opens as the energy of the formants rises.
- The lips spread and the upper lip rises as the spectrum tilts upwards, in front vowels and sibilants.
- The mouth moves fastest when that energy changes fastest.
- Among vowels, the mouth is more open when the first formant is higher.

The first three use changes between frames. Their levels would also correlate for any face that talks during
the same seconds.
"""

from dataclasses import dataclass

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from scipy.ndimage import gaussian_filter1d

from perception.clock import TICKS_PER_SECOND, to_ticks
from perception.common.arrays import Array, Floats
from perception.tracking.speakers.lips import MIN_JAW_CHANGE
from perception.tracking.speakers.segmentation import Excerpt
from perception.voice.frames import (
    FRAME_LENGTH,
    FREQUENCIES_HZ,
    HOP_LENGTH,
    SAMPLE_RATE_HZ,
    compute_power_spectra,
)

OFFSETS_S = np.linspace(-0.2, 0.2, 21)
"""The delays of the audio behind the video that are tested."""

_STRENGTHS = np.array([[1.2], [2.2]])
"""The z-score of one second of weak and of clear synchrony. Frontal studio video gives the latter."""
_OFFSET_PRIOR = sum(
    weight / sd_s * np.exp(-0.5 * np.square(OFFSETS_S / sd_s)) for weight, sd_s in ((0.75, 0.02), (0.25, 0.1))
)
STATE_PRIOR: Floats = np.array([[0.3], [0.7]]) * _OFFSET_PRIOR / np.sum(_OFFSET_PRIOR)
"""The prior of a speaking face's (strength, offset), which persist from one turn to the next."""

_CORRELATION_WEIGHTS = np.array([1, 0.5, 0.4, 0.4])  # about each pair's mean over its variance under the null
_NULL_MEAN, _NULL_SD = 0.07, 0.44  # of the weighted sum over one second, for lips that say other words
_MAX_FRAME_WEIGHT_S = 0.1  # below 10 frames a second, the frames limit the number of independent samples

_WINDOW = np.hanning(FRAME_LENGTH).astype(np.float32)
_BAND_EDGES = np.searchsorted(FREQUENCIES_HZ, [100, 500, 1200, 2200, 3800, 7500])
_BAND_WEIGHTS = np.array([[0, 1, 1, 1, 0], [-1, -1, 0, 1, 1]]).T  # formant energy, spectral tilt
_FIRST_FORMANT_BINS = slice(*np.searchsorted(FREQUENCIES_HZ, [150, 1100]))
_ENERGY_FLOOR, _VOWEL_ENERGY = 1e-4, 0.05  # relative to a band's loud frames
_NOISE_QUANTILE, _RESIDUAL_NOISE_FRACTION = 0.05, 0.3
_SMOOTHING_FRAMES = 3  # lips move more slowly than the spectrum changes


@dataclass(frozen=True, eq=False)
class AudioFeatures:
    """Formant energy, spectral tilt, first formant and vowel weight, as (4, frames) `values` at `ticks`."""

    ticks: Floats
    values: Floats

    def interpolate(self, ticks: Array) -> Floats:
        """Return the (4, offsets, len(ticks)) features that accompany the video frames at `ticks`."""
        delayed_ticks = ticks + OFFSETS_S[:, None] * TICKS_PER_SECOND
        return np.array([np.interp(delayed_ticks, self.ticks, row) for row in self.values])


def compute_audio_features(excerpt: Excerpt) -> AudioFeatures:
    """Describe an excerpt and its context every 10 ms, independently of the gain."""
    frames = sliding_window_view(excerpt.context - excerpt.context.mean(), FRAME_LENGTH)[::HOP_LENGTH]
    power = compute_power_spectra(frames * _WINDOW).astype(float) + 1e-20
    bands = gaussian_filter1d(np.add.reduceat(power, _BAND_EDGES, axis=1)[:, :-1], 1, axis=0)
    # Spectral subtraction restores the dips of the consonants, which noise fills.
    noise = np.quantile(bands, _NOISE_QUANTILE, axis=0)
    bands = np.maximum(bands - noise, _RESIDUAL_NOISE_FRACTION * noise)
    log_bands = np.log(bands / np.quantile(bands, 0.95, axis=0) + _ENERGY_FLOOR)
    envelopes = gaussian_filter1d(log_bands @ _BAND_WEIGHTS, _SMOOTHING_FRAMES, axis=0)
    frequencies_hz = FREQUENCIES_HZ[_FIRST_FORMANT_BINS]
    low_power = gaussian_filter1d(power[:, _FIRST_FORMANT_BINS], _SMOOTHING_FRAMES / 2, axis=0)
    first_formant = (low_power * frequencies_hz) @ np.log(frequencies_hz) / (low_power @ frequencies_hz)
    energy = low_power.sum(axis=1)
    vowel_weight = energy / (energy + _VOWEL_ENERGY * np.quantile(energy, 0.95))
    centres = np.arange(len(frames)) * HOP_LENGTH + FRAME_LENGTH / 2 - excerpt.core.start
    ticks = excerpt.start_tick + centres * TICKS_PER_SECOND / SAMPLE_RATE_HZ
    return AudioFeatures(ticks, np.vstack([envelopes.T, first_formant, vowel_weight]))


def align_audio(features: AudioFeatures, motion: Array) -> Floats:
    """Return (4, offsets, rows): the change of energy and of tilt, the first formant and the vowel weight."""
    aligned = features.interpolate(motion["end_tick"])
    aligned[:2] -= features.interpolate(motion["start_tick"])[:2]
    return aligned


def compute_z_scores(motion: Array, audio: Floats) -> Floats:
    """Return the synchrony at each offset, which is about standard normal if the lips say other words."""
    energy_change, tilt_change, first_formant, vowel_weight = audio
    opening_change, uniform_weight = motion["opening_change"], np.ones_like(vowel_weight)
    correlations = [
        _compute_cosines(opening_change, energy_change, uniform_weight),
        _compute_cosines(motion["spread_change"], tilt_change, uniform_weight),
        _compute_correlations(np.abs(opening_change), np.abs(energy_change), uniform_weight),
        _compute_correlations(motion["opening"], first_formant, vowel_weight),
    ]
    scores = _CORRELATION_WEIGHTS @ correlations - _NULL_MEAN
    return np.asarray(scores * np.sqrt(compute_duration(motion)) / _NULL_SD)


def compute_log_ratios(motion: Array, audio: Floats) -> Floats:
    """Return the log-likelihood ratio of each (strength, offset), against lips that say other words."""
    expected_scores = _STRENGTHS * np.sqrt(compute_duration(motion))
    return np.asarray(expected_scores * (compute_z_scores(motion, audio) - expected_scores / 2))


def compute_duration(motion: Array) -> float:
    """Return the effective duration of `motion` in seconds."""
    intervals = np.minimum(motion["end_tick"] - motion["start_tick"], to_ticks(_MAX_FRAME_WEIGHT_S))
    return float(intervals.sum() / TICKS_PER_SECOND)


def _compute_correlations(visual: Floats, audio: Floats, weights: Floats) -> Floats:
    fractions = weights / weights.sum(axis=1, keepdims=True)
    visual, audio = (values - (fractions * values).sum(axis=1, keepdims=True) for values in (visual, audio))
    return _compute_cosines(visual, audio, weights)


def _compute_cosines(visual: Floats, audio: Floats, weights: Floats) -> Floats:
    """Return the weighted cosine at each offset. It shrinks if `visual` is within the measurement noise."""
    visual_energy = (weights * np.square(visual)).sum(axis=1).clip(weights.sum(axis=1) * MIN_JAW_CHANGE**2)
    audio_energy = (weights * np.square(audio)).sum(axis=1) + 1e-9
    return np.asarray((weights * visual * audio).sum(axis=1) / np.sqrt(visual_energy * audio_energy))
