"""Direction of arrival, by the steered response power with the phase transform (SRP-PHAT)."""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from scipy.fft import rfft
from scipy.ndimage import gaussian_filter1d

from perception.common.arrays import Floats
from perception.tracking.speakers.microphone_array import MicrophoneArray
from perception.voice.frames import SAMPLE_RATE_HZ

_STEP_DEG = 3
AZIMUTHS_RAD = np.radians(np.arange(-180, 180, _STEP_DEG))
"""The directions that are searched, positive to the left."""

_SPEED_OF_SOUND_M_S = 343.0
_WINDOW = np.hanning(256).astype(np.float32)
_HOP_LENGTH = 128
_BINS = slice(8, 96)  # 0.5 to 6 kHz
_ONSET_POWER_RATIO = 4.0
_PEAK_TOLERANCE = 0.02  # relative to the response's range; it admits a linear array's mirror image
_MIN_RESPONSE_RANGE = 0.1  # a point source without reverberation gives about 1
_AZIMUTH_SD_DEG = 7.0  # of the estimate, the face's azimuth and the array's mounting together
_OUTLIER_FRACTION = 0.03
# An unseen speaker is less probable near a face's direction, where the camera would usually see them.
_VISIBLE_ANGLE_RAD, _HIDDEN_WEIGHT = np.radians(20), 0.3


class DirectionEstimator:
    """Estimates the azimuth of speech that `array` recorded."""

    def __init__(self, array: MicrophoneArray) -> None:
        self._channels = list(array.channels)
        self._first, self._second = np.triu_indices(len(array.channels), 1)
        positions_m = np.asarray(array.positions_m)[:, :2]
        directions = np.array([np.cos(AZIMUTHS_RAD), np.sin(AZIMUTHS_RAD)])
        leads_s = (positions_m[self._first] - positions_m[self._second]) @ directions / _SPEED_OF_SOUND_M_S
        frequencies_hz = np.fft.rfftfreq(len(_WINDOW), 1 / SAMPLE_RATE_HZ)[_BINS]
        phases = 2 * np.pi * leads_s[:, None] * frequencies_hz[:, None]
        self._steering = np.exp(-1j * phases).astype(np.complex64).reshape(-1, len(AZIMUTHS_RAD))

    def compute_response(self, samples: Floats) -> Floats:
        """Return the response at `AZIMUTHS_RAD`, in [-1, 1], to (sample_count, channels) at 16 kHz."""
        frames = sliding_window_view(samples.T[self._channels], len(_WINDOW), axis=1)[:, ::_HOP_LENGTH]
        spectra = rfft(frames * _WINDOW)[..., _BINS]
        magnitudes = np.abs(spectra) + 1e-12
        power = np.square(magnitudes).mean(axis=0)
        # An onset is the direct sound: it precedes the reflections, and stationary noise has none.
        is_onset = power[2:] > _ONSET_POWER_RATIO * np.maximum(power[:-2], np.quantile(power, 0.3, axis=0))
        phasors = (spectra / magnitudes)[:, 2:] * is_onset
        cross_spectra = (phasors[self._first] * phasors[self._second].conj()).sum(axis=1)
        return np.asarray((cross_spectra.ravel() @ self._steering).real) / max(
            int(is_onset.sum()) * len(self._first), 1
        )


def compute_direction_ratio(response: Floats, azimuth_rad: float) -> float:
    """Return the likelihood ratio of the face at `azimuth_rad` against a speaker who is not seen."""
    response_range = np.ptp(response)
    if response_range < _MIN_RESPONSE_RANGE:
        return 1.0
    is_peak = response >= response.max() - _PEAK_TOLERANCE * response_range
    density = gaussian_filter1d(is_peak / is_peak.mean(), _AZIMUTH_SD_DEG / _STEP_DEG, mode="wrap")
    likelihoods = _OUTLIER_FRACTION + (1 - _OUTLIER_FRACTION) * density
    unseen_prior = np.where(
        np.cos(AZIMUTHS_RAD - azimuth_rad) > np.cos(_VISIBLE_ANGLE_RAD), _HIDDEN_WEIGHT, 1
    )
    likelihood = np.interp(azimuth_rad, AZIMUTHS_RAD, likelihoods, period=2 * np.pi)
    return float(likelihood / np.average(likelihoods, weights=unseen_prior))
