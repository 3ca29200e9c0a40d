"""Random microphones, rooms and interference for training, as Torch batches at 16 kHz."""

import math

import torch
from torch import Tensor

from perception.voice.frames import SAMPLE_RATE_HZ

_NOTE_LENGTH = 4000


def draw_uniform(count: int, low: float, high: float) -> Tensor:
    return low + (high - low) * torch.rand(count, 1)


def draw_log_uniform(count: int, low: float, high: float) -> Tensor:
    return draw_uniform(count, math.log(low), math.log(high)).exp()


def draw_mask(count: int, probability: float) -> Tensor:
    return torch.rand(count, 1) < probability


def draw_equaliser(sd_db: Tensor, frequencies_hz: Tensor) -> Tensor:
    """Draw (batch, frequencies) gains, as cosine series in mel with decaying coefficients."""
    orders = torch.arange(1, 25)
    basis = torch.cos(math.pi * orders[:, None] * torch.log1p(frequencies_hz / 700) / math.log1p(8000 / 700))
    weights = orders ** -draw_uniform(len(sd_db), 0.4, 1.4)
    return 10 ** (
        sd_db * (torch.randn_like(weights) * weights / weights.norm(dim=1, keepdim=True)) @ basis / 20
    )


def draw_channel_response(count: int, frequencies_hz: Tensor) -> Tensor:
    """Draw (count, frequencies) gains: an equaliser, and sometimes band limits and a comb filter."""
    gains = draw_equaliser(draw_uniform(count, 0, 5), frequencies_hz)
    is_telephone = draw_mask(count, 0.12)
    for is_low_pass, probability, cutoff_hz, telephone_hz in (
        (True, 0.3, draw_log_uniform(count, 3300, 8000), draw_uniform(count, 3200, 3900)),
        (False, 0.2, draw_log_uniform(count, 60, 400), draw_uniform(count, 200, 380)),
    ):
        ratios = frequencies_hz / torch.where(is_telephone, telephone_hz, cutoff_hz)
        orders = draw_log_uniform(count, 4, 100) if is_low_pass else -draw_log_uniform(count, 2, 16)
        butterworth = (1 + ratios ** (2 * orders)).rsqrt()
        gains = gains * torch.where(is_telephone | draw_mask(count, probability), butterworth, 1)
    echo_gains = draw_uniform(count, 0.4, 1.2).clamp(max=1) * draw_mask(count, 0.15)
    phases = 2 * math.pi * frequencies_hz * draw_log_uniform(count, 1e-4, 3e-3)
    return gains * (1 + echo_gains * torch.exp(1j * phases)).abs()


def add_reverberation(samples: Tensor) -> Tensor:
    count, length = samples.shape
    times_s = torch.arange(SAMPLE_RATE_HZ // 2) / SAMPLE_RATE_HZ
    is_reflection = torch.rand(count, len(times_s)) < (times_s / draw_uniform(count, 0.01, 0.15)) ** 2
    tails = (
        torch.randn(count, len(times_s)) * is_reflection * 1e-3 ** (times_s / draw_uniform(count, 0.15, 0.8))
    )
    tails = tails * 10 ** (draw_uniform(count, -14, 5) / 20) / tails.norm(dim=1)[:, None]
    size = -(-(length + len(times_s)) // 8192) * 8192
    colouration = draw_equaliser(draw_uniform(count, 0, 3), torch.fft.rfftfreq(size, 1 / SAMPLE_RATE_HZ))
    spectra = torch.fft.rfft(samples, size) * (1 + torch.fft.rfft(tails, size) * colouration)
    return torch.fft.irfft(spectra)[:, :length]


def draw_tones(fundamentals_hz: Tensor, length: int, max_slope: float) -> Tensor:
    """Draw harmonic tones from (batch, 1 or length) `fundamentals_hz`, by reading random wavetables."""
    count, harmonics = len(fundamentals_hz), torch.arange(1, 41)
    amplitudes = harmonics ** -draw_uniform(count, 0.3, max_slope) * (
        harmonics <= draw_log_uniform(count, 2, 50)
    )
    amplitudes = amplitudes * (harmonics * fundamentals_hz.amax(dim=1, keepdim=True) < SAMPLE_RATE_HZ / 2)
    coefficients = amplitudes * torch.randn(count, len(harmonics), dtype=torch.complex64)
    tables = torch.fft.irfft(torch.nn.functional.pad(coefficients, (1, 0)), 4096)
    return tables.gather(
        1, (fundamentals_hz * torch.arange(length) / SAMPLE_RATE_HZ % 1 * 4096).long() % 4096
    )


def draw_noise(count: int, length: int) -> Tensor:
    size = -(-length // 8192) * 8192
    frequencies_hz = torch.fft.rfftfreq(size, 1 / SAMPLE_RATE_HZ)
    gains = draw_equaliser(draw_uniform(count, 0, 6), frequencies_hz)
    gains = gains * (1 + (frequencies_hz / 150) ** 2) ** draw_uniform(count, -0.6, 0.1)
    return torch.fft.irfft(gains * torch.randn(gains.shape, dtype=torch.complex64))[:, :length]


def draw_hum(count: int, length: int) -> Tensor:
    mains_hz = torch.where(draw_mask(count, 0.5), 50, 60) * torch.where(draw_mask(count, 0.3), 2, 1)
    return draw_tones(mains_hz, length, 1.5)


def draw_music(count: int, length: int) -> Tensor:
    """Draw four parts of random notes, each with its own register, tempo, timbre and decay."""
    part_count = 4 * count
    beats = torch.arange(length) / _NOTE_LENGTH / draw_log_uniform(part_count, 0.7, 12) + torch.rand(
        part_count, 1
    )
    semitones = torch.randint(12, (part_count, 2 * length // _NOTE_LENGTH + 2)).gather(1, beats.long())
    tones = draw_tones(draw_log_uniform(part_count, 70, 500) * 2 ** (semitones / 12), length, 2)
    return (tones * (-draw_uniform(part_count, 0, 3) * (beats % 1)).exp()).view(count, 4, length).sum(dim=1)
