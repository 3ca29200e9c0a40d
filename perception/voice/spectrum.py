"""Frame descriptors of the adaptive method: narrowband cepstra, pitch, then cepstra above 4 kHz."""

import numpy as np

from perception.common.arrays import Bools, Floats
from perception.voice.activity import SpeechSegment
from perception.voice.frames import (
    FRAME_LENGTH,
    FREQUENCIES_HZ,
    NARROWBAND_MAX_HZ,
    WIDEBAND_MAX_HZ,
    build_dct_matrix,
    build_mel_filterbank,
    compute_power_spectra,
)

_LOW_BAND_COUNT, _PITCH_CLASS_COUNT, _HIGH_BAND_COUNT = 48, 12, 24
NARROWBAND_LENGTH = _LOW_BAND_COUNT + 1 + _PITCH_CLASS_COUNT
"""The number of leading dimensions that a recording sampled at 8 kHz determines."""
DESCRIPTOR_LENGTH = NARROWBAND_LENGTH + _HIGH_BAND_COUNT
ENVELOPE_LENGTH = 13
"""The number of leading dimensions that depend more on the phone than on the speaker."""

_WINDOW = np.hanning(FRAME_LENGTH + 2)[1:-1].astype(np.float32)
_FILTERBANK = np.hstack(
    [
        build_mel_filterbank(0, NARROWBAND_MAX_HZ, _LOW_BAND_COUNT, break_hz=1500),
        build_mel_filterbank(NARROWBAND_MAX_HZ - 100, WIDEBAND_MAX_HZ, _HIGH_BAND_COUNT, break_hz=1500),
    ]
) * (1 + np.square(FREQUENCIES_HZ[:, None] / 500)).astype(np.float32)
_LOW_DCT_MATRIX, _HIGH_DCT_MATRIX = build_dct_matrix(_LOW_BAND_COUNT), build_dct_matrix(_HIGH_BAND_COUNT)
_BASS_BAND_COUNT = 14
_ENERGY_FLOOR = 1e-6  # relative to the speech level

_HARMONIC_BIN_COUNT = 65  # up to 2 kHz
_HIGH_PASS_GAIN = np.square(np.minimum(FREQUENCIES_HZ[:_HARMONIC_BIN_COUNT] / 120, 1), dtype=np.float32)
_PITCH_GRID_HZ = np.geomspace(64, 400, 128)
_COMB_FILTERS = np.cos(2 * np.pi * FREQUENCIES_HZ[:_HARMONIC_BIN_COUNT, None] / _PITCH_GRID_HZ).astype(
    np.float32
)
_PITCH_CLASS_HZ = np.geomspace(70, 330, _PITCH_CLASS_COUNT)
_PITCH_CLASS_WEIGHTS = np.exp(-0.5 * (np.log(_PITCH_GRID_HZ[:, None] / _PITCH_CLASS_HZ) / 0.133) ** 2)
_PITCH_ENCODING = np.insert(_PITCH_CLASS_WEIGHTS, 0, 1, axis=1).astype(np.float32)
_VOICING_THRESHOLD = 0.15  # low, because the harmonics of a very low pitch are not resolved


def compute_frame_spectra(frames: Floats) -> Floats:
    """Return the (frames, bins) power spectra of Hann-windowed frames, without their DC offset."""
    return compute_power_spectra((frames - frames.mean(axis=1, keepdims=True)) * _WINDOW)


def analyse_frames(frames: Floats) -> tuple[Floats, Bools, Floats]:
    """Return power spectra, a voicing mask, and rows of band energies, periodicity and pitch classes."""
    power = compute_frame_spectra(frames)
    magnitude = np.sqrt(power[:, :_HARMONIC_BIN_COUNT]) * _HIGH_PASS_GAIN
    comb_responses = magnitude @ _COMB_FILTERS
    periodicity = comb_responses.max(axis=1, keepdims=True) / (magnitude.sum(axis=1, keepdims=True) + 1e-12)
    pitch = periodicity * _PITCH_ENCODING[comb_responses.argmax(axis=1)]
    return power, periodicity[:, 0] > _VOICING_THRESHOLD, np.hstack([power @ _FILTERBANK, pitch])


def compute_descriptors(segment: SpeechSegment) -> Floats:
    """Return the (frames, DESCRIPTOR_LENGTH) gain-invariant descriptors of a segment."""
    boundaries = [_LOW_BAND_COUNT + _HIGH_BAND_COUNT, DESCRIPTOR_LENGTH]
    energies, pitch, _ = np.split(segment.frame_features, boundaries, axis=1)
    padded = np.concatenate([energies[:1], energies, energies[-1:]])
    smoothed = (padded[:-2] + padded[2:]) / 4 + energies / 2
    log_energies = np.log(smoothed * 10 ** (-segment.level_db / 10) + _ENERGY_FLOOR)
    low_bands, high_bands = log_energies[:, :_LOW_BAND_COUNT], log_energies[:, _LOW_BAND_COUNT:]
    high_cepstra = (high_bands - low_bands.mean(axis=1, keepdims=True)) @ _HIGH_DCT_MATRIX
    return np.hstack([low_bands @ _LOW_DCT_MATRIX, pitch, high_cepstra])


def compute_low_band_power(descriptors: Floats) -> Floats:
    """Return the power below about 700 Hz, relative to the speech level, of (..., DESCRIPTOR_LENGTH)."""
    log_energies = descriptors[..., :_LOW_BAND_COUNT] @ _LOW_DCT_MATRIX[:_BASS_BAND_COUNT].T
    return np.asarray(np.exp(log_energies).sum(axis=-1))
