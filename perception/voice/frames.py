"""Framing of an audio stream, power spectra, mel filterbanks and the DCT."""

import numpy as np
import soxr
from numpy.lib.stride_tricks import sliding_window_view
from scipy.fft import dct, rfft

from perception.common.arrays import Floats
from perception.common.audio import MAX_AMPLITUDE, check_sample_rate, has_valid_samples
from perception.common.errors import InputError
from perception.observations import Audio

SAMPLE_RATE_HZ = 16_000
FRAME_LENGTH = 512
HOP_LENGTH = 160
HOP_DURATION_S = HOP_LENGTH / SAMPLE_RATE_HZ
FREQUENCIES_HZ = np.fft.rfftfreq(FRAME_LENGTH, 1 / SAMPLE_RATE_HZ)
NARROWBAND_MAX_HZ = 3800
"""The highest usable frequency of a recording sampled at 8 kHz."""
WIDEBAND_MAX_HZ = 7600


class Framer:
    """Resamples a stream and splits it into overlapping frames, independently of its chunk boundaries."""

    _buffer: Floats

    def __init__(self, frame_length: int = FRAME_LENGTH, hop_length: int = HOP_LENGTH) -> None:
        self._frame_length, self._hop_length = frame_length, hop_length
        self._reset_stream(SAMPLE_RATE_HZ)

    def extract_frames(self, audio: Audio) -> Floats:
        """Return the (frames, frame_length) frames at `SAMPLE_RATE_HZ` that `audio` completes."""
        samples = _validate_audio(audio)
        if audio.rate_hz != self._rate_hz:
            self._reset_stream(audio.rate_hz)
        if self._resampler:
            samples = self._resampler.resample_chunk(samples, last=audio.final)
        samples = np.concatenate([self._buffer, samples])
        frame_count = max((len(samples) - self._frame_length) // self._hop_length + 1, 0)
        self._buffer = samples[frame_count * self._hop_length :]
        if audio.final:
            self._reset_stream(SAMPLE_RATE_HZ)
        if not frame_count:
            return np.zeros((0, self._frame_length), np.float32)
        return sliding_window_view(samples, self._frame_length)[:: self._hop_length]

    def _reset_stream(self, rate_hz: int) -> None:
        self._rate_hz = rate_hz
        self._resampler = (
            None if rate_hz == SAMPLE_RATE_HZ else soxr.ResampleStream(rate_hz, SAMPLE_RATE_HZ, 1)
        )
        self._buffer = np.zeros(0, np.float32)


def _validate_audio(audio: Audio) -> Floats:
    """Return the samples as contiguous float32, or raise InputError."""
    check_sample_rate(audio.rate_hz, source="Audio.rate_hz")
    samples = np.ascontiguousarray(audio.samples, np.float32)
    if samples.ndim != 1:
        raise InputError(f"Audio.samples must be one-dimensional (mono), got shape {samples.shape}")
    if not has_valid_samples(samples):
        raise InputError(
            f"Audio.samples must be finite and below {MAX_AMPLITUDE:g} in magnitude (full scale is 1), "
            f"got a peak of {np.abs(samples).max():g}"
        )
    return samples


def compute_power_spectra(windowed_frames: Floats) -> Floats:
    """Return the (frames, bins) power at `FREQUENCIES_HZ`."""
    spectra = rfft(windowed_frames, FRAME_LENGTH)
    power: Floats = np.square(spectra.real) + np.square(spectra.imag)
    return power


def build_mel_filterbank(low_hz: float, high_hz: float, band_count: int, *, break_hz: float = 700) -> Floats:
    """Return (bins, bands) unit-sum triangles, spaced linearly below `break_hz` and logarithmically above."""
    edges = np.geomspace(low_hz + break_hz, high_hz + break_hz, band_count + 2) - break_hz
    rising = (FREQUENCIES_HZ[:, None] - edges[:-2]) / (edges[1:-1] - edges[:-2])
    falling = (edges[2:] - FREQUENCIES_HZ[:, None]) / (edges[2:] - edges[1:-1])
    triangles = np.maximum(np.minimum(rising, falling), 0)
    return np.asarray(triangles / triangles.sum(axis=0), np.float32)


def build_slaney_filterbank(fft_length: int) -> Floats:
    """Return Resemblyzer's (bins, 40) filterbank: triangles of unit area on Slaney's mel scale."""
    log_step = np.log(6.4) / 27
    mels = np.linspace(0, 15 + np.log(SAMPLE_RATE_HZ / 2000) / log_step, 42)
    edges = np.where(mels < 15, mels * 200 / 3, 1000 * np.exp(log_step * (mels - 15)))
    frequencies_hz = np.fft.rfftfreq(fft_length, 1 / SAMPLE_RATE_HZ)
    filters = [
        np.interp(frequencies_hz, corners, [0, 2 / (corners[2] - corners[0]), 0])
        for corners in sliding_window_view(edges, 3)
    ]
    return np.column_stack(filters).astype(np.float32)


def build_dct_matrix(band_count: int) -> Floats:
    """Return the (bands, bands) orthonormal DCT-II matrix, which maps rows of log energies to cepstra."""
    return np.asarray(dct(np.eye(band_count), norm="ortho"), np.float32)
