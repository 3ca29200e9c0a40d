"""Channels for testing speaker recognition. Each maps samples at 16 kHz to samples at 16 kHz.

They share no code with the augmentation that the models were trained on, which has no codec and no clipping.
"""

import io
from collections.abc import Callable
from functools import partial

import numpy as np
import soundfile
import soxr
from scipy import signal

from perception.common.arrays import Floats

RATE_HZ = 16_000

type Degradation = Callable[[Floats, np.random.Generator], Floats]


def transcode(samples: Floats, rate_hz: int, container: str, codec: str, **options: float) -> Floats:
    """Resample to `rate_hz`, encode, decode and resample back."""
    file, resampled = io.BytesIO(), soxr.resample(samples, RATE_HZ, rate_hz)
    soundfile.write(
        file, 0.7 * resampled / np.abs(resampled).max(), rate_hz, codec, format=container, **options
    )
    file.seek(0)
    return soxr.resample(soundfile.read(file)[0], rate_hz, RATE_HZ)


def apply_filter(
    samples: Floats, cutoff_hz: float | tuple[float, float], kind: str, order: int = 6
) -> Floats:
    return signal.sosfilt(signal.butter(order, cutoff_hz, kind, fs=RATE_HZ, output="sos"), samples)


def mix_signals(samples: Floats, interference: Floats, snr_db: float) -> Floats:
    return samples + interference * samples.std() / interference.std() * 10 ** (-snr_db / 20)


def add_hum(samples: Floats, rng: np.random.Generator, *, snr_db: float) -> Floats:
    harmonics = np.arange(1, 13)[:, None]
    phases = 2 * np.pi * (50 * harmonics * np.arange(len(samples)) / RATE_HZ + rng.random(harmonics.shape))
    return mix_signals(samples, (np.sin(phases) / harmonics).sum(axis=0), snr_db)


def add_music(samples: Floats, rng: np.random.Generator, *, snr_db: float) -> Floats:
    """Add a four-chord loop of decaying triads, from a random position."""
    times_s = np.arange(len(samples)) / RATE_HZ + rng.uniform(0, 2)
    roots_hz = np.array([220.0, 174.6, 261.6, 196.0])[(times_s // 0.5).astype(int) % 4]
    chords = sum(
        np.sin(2 * np.pi * roots_hz * interval * harmonic * times_s) / harmonic
        for interval in (1, 1.26, 1.5)
        for harmonic in range(1, 6)
    )
    return mix_signals(samples, chords * np.exp(-3 * (times_s % 0.5)), snr_db)


def add_reverberation(samples: Floats, rng: np.random.Generator) -> Floats:
    """Add a diffuse tail with an RT60 of 0.5 s, as strong as the direct sound."""
    tail = rng.standard_normal(RATE_HZ // 2) * np.logspace(0, -3, RATE_HZ // 2)
    response = np.concatenate([[1], np.zeros(80), tail / np.linalg.norm(tail)])
    return signal.fftconvolve(samples, response)[: len(samples)]


CHANNELS: dict[str, Degradation] = {
    "clean": lambda x, rng: x,
    "telephone": lambda x, rng: transcode(apply_filter(x, (300, 3400), "bandpass"), 8000, "WAV", "ULAW"),
    "8 kHz": lambda x, rng: transcode(x, 8000, "WAV", "PCM_16"),
    "11 kHz": lambda x, rng: transcode(x, 11_025, "WAV", "PCM_16"),
    "low-pass 7 kHz": lambda x, rng: apply_filter(x, 7000, "lowpass", 10),
    "high-pass 300 Hz": lambda x, rng: apply_filter(x, 300, "highpass"),
    "DC offset": lambda x, rng: x + 0.1,
    "comb 0.375 ms": lambda x, rng: x + np.pad(x, (6, 0))[:-6],
    "hum 5 dB": partial(add_hum, snr_db=5),
    "music 10 dB": partial(add_music, snr_db=10),
    "white noise 15 dB": lambda x, rng: mix_signals(x, rng.standard_normal(len(x)), 15),
    "reverberation": add_reverberation,
    "MP3": lambda x, rng: transcode(x, RATE_HZ, "MP3", "MPEG_LAYER_III", compression_level=0.8),
    "Opus": lambda x, rng: transcode(x, RATE_HZ, "OGG", "OPUS", compression_level=0.97),
    "GSM": lambda x, rng: transcode(x, 8000, "WAV", "GSM610"),
    "clipping": lambda x, rng: np.clip(x, -2 * x.std(), 2 * x.std()),
}
