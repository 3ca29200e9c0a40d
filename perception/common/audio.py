"""Validation of audio, shared by the file reader and the voice pathways."""

import numpy as np

from perception.common.arrays import Floats
from perception.common.errors import InputError

SAMPLE_RATES_HZ = range(8_000, 384_001)
MAX_AMPLITUDE = 1e6
"""The exclusive bound on a sample's magnitude, where full scale is 1. It keeps power spectra finite."""


def check_sample_rate(rate_hz: int, *, source: str) -> None:
    """Raise InputError, prefixed with `source`, unless `rate_hz` is in `SAMPLE_RATES_HZ`."""
    if rate_hz not in SAMPLE_RATES_HZ:
        raise InputError(f"{source}: the sample rate must be between 8 and 384 kHz, got {rate_hz} Hz")


def has_valid_samples(samples: Floats) -> bool:
    """Return whether all samples are finite and smaller in magnitude than `MAX_AMPLITUDE`."""
    return bool((np.abs(samples) < MAX_AMPLITUDE).all())
