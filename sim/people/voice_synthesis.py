"""A source-filter synthesiser: glottal pulses and noise, filtered by a time-varying vocal tract."""

from collections.abc import Sequence

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from scipy import fft

from perception.common.arrays import Floats
from sim.people.voice import RIPPLE_COUNT, Voice
from sim.people.voice_phones import DIGITS, PHONES

RATE_HZ = 16_000
_HOP_LENGTH = 128
_FFT_SIZE = 4 * _HOP_LENGTH  # a window of two hops, zero-padded for the filter's impulse response
_BIN_HZ = np.linspace(0, RATE_HZ / 2, _FFT_SIZE // 2 + 1, dtype=np.float32)
_WINDOW = np.pad(np.hanning(2 * _HOP_LENGTH + 1)[:-1], _HOP_LENGTH).astype(np.float32)
_RIPPLE_BASIS = np.cos(np.pi * np.arange(2, RIPPLE_COUNT + 2)[:, None] * np.log1p(_BIN_HZ / 1000) / np.log(9))
_BIN_OCTAVES = np.log2(np.hypot(1, _BIN_HZ / 300))
_SOURCE_TILT_DB_OCTAVE = -11.0  # calibrated so that noise masks synthetic and real speech equally
_NEUTRAL_FORMANTS_HZ = np.arange(500, 8000, 1000)  # the resonances of a uniform tube 17.5 cm long
_BANDWIDTHS_HZ = np.array([90, 110, 160, 230, 320, 450, 600, 800])
_PHONE_TARGETS = np.array(list(PHONES.values()))
_PHONE_INDICES = {name: index for index, name in enumerate(PHONES)}

# Variation between tokens of one phone, calibrated with `benchmarks.fidelity.voice`.
_TOKEN_STRESS_SD = 0.7
_TOKEN_FORMANT_SD = 0.04
_TOKEN_RIPPLE_SD_DB = 0.8
_TOKEN_TILT_SD_DB_OCTAVE = 1.2


def synthesise_digits(voice: Voice, digits: Sequence[int], rng: np.random.Generator) -> Floats:
    """Synthesise one string of `digits` (10 is "oh") at `RATE_HZ`. The level is not normalised."""
    phones = ["stop", *(phone for digit in digits for phone in (*DIGITS[digit], "stop"))]
    phone_indices = np.array([_PHONE_INDICES[phone] for phone in phones])
    targets = _PHONE_TARGETS[phone_indices]
    weights = _compute_phone_weights(
        targets[:, 0] * rng.lognormal(0, 0.15, len(phones)) / voice.speaking_rate
    )

    formants_hz = np.tile(_NEUTRAL_FORMANTS_HZ * 1.0, (len(phones), 1))
    formants_hz[:, :3] = targets[:, 1:4] * voice.accent_scales[phone_indices]
    token_scales = rng.lognormal(0, _TOKEN_FORMANT_SD, formants_hz.shape)
    formants_hz *= voice.tract_scale * voice.formant_scales * token_scales
    voicing, nasality, frication, frication_hz = targets[:, 4:].T[:, :, None]
    stress = rng.lognormal(0, _TOKEN_STRESS_SD, voicing.shape)

    ripple_db = voice.ripple_db + rng.normal(0, _TOKEN_RIPPLE_SD_DB, (len(phones), RIPPLE_COUNT))
    tilt = voice.tilt_db_octave - 5 * nasality + rng.normal(0, _TOKEN_TILT_SD_DB_OCTAVE, nasality.shape)
    ripple_gain = 10 ** (ripple_db @ _RIPPLE_BASIS / 20)
    tilt_gain = 10 ** ((tilt + _SOURCE_TILT_DB_OCTAVE) * _BIN_OCTAVES / 20)
    source_gain = ripple_gain * tilt_gain * _BIN_HZ / np.hypot(_BIN_HZ, 150)
    frication_peak = _compute_resonator_gain(frication_hz * voice.frication_scale, 2500)
    frication_gain = ripple_gain * frication_peak * (_BIN_HZ / np.hypot(_BIN_HZ, 2000))

    # The first four formants are interpolated in frequency. The rest are cross-faded, which is cheaper.
    bandwidths_hz = _BANDWIDTHS_HZ * voice.bandwidth_scale * (1 + nasality)
    for k in range(4, 8):
        source_gain *= _compute_resonator_gain(formants_hz[:, k, None], bandwidths_hz[:, k, None])
    neutral_hz = _NEUTRAL_FORMANTS_HZ[:, None] * voice.tract_scale
    source_gain /= _compute_resonator_gain(neutral_hz, 700 * voice.tract_scale).prod(axis=0)
    tract_gain = weights @ source_gain.astype(np.float32)
    for k in range(4):
        centre_hz, bandwidth_hz = weights @ formants_hz[:, k, None], weights @ bandwidths_hz[:, k, None]
        tract_gain *= _compute_resonator_gain(centre_hz, bandwidth_hz)

    voiced_gain = _scale_to_rms(tract_gain, weights @ (voicing * stress))
    aspiration_gain = (10 ** (voice.aspiration_db / 20) * (0.1 + 0.9 * _BIN_HZ / 3000)).astype(np.float32)
    noise_gain = voiced_gain * aspiration_gain + weights @ _scale_to_rms(frication_gain, frication * stress)
    sample_count = (len(weights) + 3) * _HOP_LENGTH
    pulses = _generate_glottal_pulses(_draw_pitch_contour(voice, len(weights), rng), sample_count, rng)
    noise = rng.standard_normal(sample_count, np.float32)
    return _overlap_add(_compute_stft(pulses) * voiced_gain + _compute_stft(noise) * noise_gain)


def _compute_phone_weights(durations_s: Floats) -> Floats:
    """Compute interpolation weights (frames, phones): 1 in the central 40 % of a phone, linear in between."""
    ends_s = np.cumsum(durations_s)
    knots_s = (ends_s[:, None] - durations_s[:, None] * [0.7, 0.3]).ravel()
    indices = np.arange(len(durations_s))
    positions = np.interp(np.arange(0, ends_s[-1], _HOP_LENGTH / RATE_HZ), knots_s, indices.repeat(2))
    return np.asarray(np.maximum(0, 1 - np.abs(positions[:, None] - indices)), np.float32)


def _compute_resonator_gain(centre_hz: Floats, bandwidth_hz: Floats | float) -> Floats:
    """Compute the gain (n, bins) of second-order resonators at `centre_hz` (n, 1), with unit DC gain."""
    squared_ratio = np.square(_BIN_HZ / centre_hz.astype(np.float32))
    damping = np.square(bandwidth_hz / centre_hz, dtype=np.float32)
    return np.asarray(1 / np.sqrt(np.square(1 - squared_ratio) + squared_ratio * damping))


def _scale_to_rms(gains: Floats, rms: Floats) -> Floats:
    return np.asarray(gains * (rms / np.sqrt(np.square(gains).mean(axis=1, keepdims=True))), np.float32)


def _draw_pitch_contour(voice: Voice, frame_count: int, rng: np.random.Generator) -> Floats:
    """Draw the pitch (frames,) in Hz, with linear declination and a pitch accent about every 0.25 s."""
    knot_count = frame_count // 28 + 2
    accents = np.interp(
        np.linspace(0, knot_count - 1, frame_count), np.arange(knot_count), rng.normal(0, 0.17, knot_count)
    )
    contour = accents + np.linspace(0.1, -0.1, frame_count) + rng.normal(0, 0.04)
    jitter = rng.normal(0, 0.01, frame_count)
    pitch_hz: Floats = voice.pitch_hz * np.exp(voice.intonation_scale * contour + jitter)
    return pitch_hz


def _generate_glottal_pulses(pitch_hz: Floats, sample_count: int, rng: np.random.Generator) -> Floats:
    """Generate a band-limited pulse train (sample_count,) with shimmer and approximately unit power."""
    cycles = np.cumsum(pitch_hz) * _HOP_LENGTH / RATE_HZ
    frames = np.interp(np.arange(np.ceil(cycles[0]), cycles[-1]), cycles, np.arange(len(pitch_hz)))
    amplitudes = np.sqrt(RATE_HZ / pitch_hz[frames.astype(int)]) * rng.lognormal(0, 0.05, len(frames))
    positions = (frames[:, None] + 2) * _HOP_LENGTH
    taps = positions.astype(int) + np.arange(-3, 5)
    pulses = np.zeros(sample_count, np.float32)
    pulses[taps] = amplitudes[:, None] * np.sinc(taps - positions) * np.sinc((taps - positions) / 4)
    return pulses


def _compute_stft(signal: Floats) -> Floats:
    return np.asarray(fft.rfft(sliding_window_view(signal, _FFT_SIZE)[::_HOP_LENGTH] * _WINDOW))


def _overlap_add(spectra: Floats) -> Floats:
    frames = fft.irfft(spectra).reshape(len(spectra), 4, _HOP_LENGTH)
    blocks = np.zeros((len(frames) + 3, _HOP_LENGTH), np.float32)
    for offset in range(4):
        blocks[offset : offset + len(frames)] += frames[:, offset]
    return blocks.ravel()
