"""The acoustic channel from a mouth to a microphone: direct path, room reflections and noise.

Gains are relative to the free-field sound pressure 1 m in front of the mouth.
"""

from dataclasses import dataclass

import numpy as np

from perception.common.arrays import Floats
from sim.people.voice_synthesis import RATE_HZ
from sim.world.scene import Box

_SPEED_OF_SOUND_M_S = 343.0
_MAX_IMAGE_SOURCE_ORDER = 2
_MIXING_TIME_S = 0.02  # later reflections are treated as a diffuse field
_MOUTH_DIRECTIVITY_FACTOR = 2.0  # on-axis power divided by the mean power over all directions


@dataclass(frozen=True, eq=False)
class AcousticGeometry:
    """World positions (3,) and headings of a mouth and a microphone."""

    mouth_m: Floats
    mouth_heading_rad: float
    microphone_m: Floats
    microphone_heading_rad: float
    occluded: bool = False

    @property
    def range_m(self) -> float:
        return max(float(np.linalg.norm(self.mouth_m - self.microphone_m)), 0.1)


def compute_diffuse_gain(directivity: float) -> float:
    """Return the RMS gain of a first-order microphone in a diffuse field."""
    return float(np.sqrt((1 - directivity) ** 2 + directivity**2 / 3))


def compute_direct_gain(geometry: AcousticGeometry, directivity: float, frequencies_hz: Floats) -> Floats:
    """Return the magnitude response of the direct path."""
    direction = (geometry.mouth_m - geometry.microphone_m) / geometry.range_m
    polar_gain = abs(_compute_polar_gain(direction, geometry.microphone_heading_rad, directivity))
    # Head shadow: directly behind a speaker, the loss is about 3 dB at 250 Hz and 18 dB at 4 kHz.
    shadow_fraction = (1 + direction @ _compute_heading_vector(geometry.mouth_heading_rad)) / 2
    loss_db = shadow_fraction * 27 * frequencies_hz / (frequencies_hz + 2000)
    if geometry.occluded:  # Maekawa's barrier attenuation for a path difference of 10 cm
        loss_db += 10 * np.log10(3 + 40 * 0.1 * frequencies_hz / _SPEED_OF_SOUND_M_S)
    gain: Floats = polar_gain / geometry.range_m * 10 ** (-loss_db / 20)
    return gain


def compute_reflections(
    room: Box,
    reverberation_s: float,
    geometry: AcousticGeometry,
    directivity: float,
    rng: np.random.Generator,
) -> Floats:
    """Return the room impulse response without the direct path, whose arrival is at sample 0.

    Early reflections come from image sources. The late tail is decaying noise, scaled so that the total
    energy equals that of Sabine's diffuse field: 16π(1 - α)/A for an omnidirectional source.
    """
    if reverberation_s < _MIXING_TIME_S:
        return np.zeros(1, np.float32)
    size_m = np.array(room.size_m)
    surface_m2 = 2 * size_m @ np.roll(size_m, 1)
    absorption = 1 - np.exp(-0.161 * size_m.prod() / surface_m2 / reverberation_s)  # Eyring's formula
    energy = 16 * np.pi * (1 - absorption) / (absorption * surface_m2)
    energy *= compute_diffuse_gain(directivity) ** 2 / _MOUTH_DIRECTIVITY_FACTOR

    times_s = np.arange(round(0.75 * reverberation_s * RATE_HZ)) / RATE_HZ  # truncated at -45 dB
    early = _compute_early_reflections(room, absorption, geometry, directivity, len(times_s))
    tail = rng.standard_normal(len(times_s)) * 10 ** (-3 * times_s / reverberation_s)
    tail *= np.minimum(times_s / _MIXING_TIME_S, 1)
    tail *= np.sqrt(max(energy - early @ early, energy / 4) / (tail @ tail))
    response: Floats = (early + tail).astype(np.float32)
    return response


def _compute_early_reflections(
    room: Box, absorption: float, geometry: AcousticGeometry, directivity: float, sample_count: int
) -> Floats:
    import pyroomacoustics

    size_m = np.array(room.size_m)
    x_axis, y_axis = map(_compute_heading_vector, (room.heading_rad, room.heading_rad + np.pi / 2))
    axes = np.array([x_axis, y_axis, [0, 0, 1]])
    positions_m = np.array([geometry.mouth_m, geometry.microphone_m])
    # A position outside the room is clipped to the nearest position inside it.
    mouth_m, microphone_m = (
        np.clip((positions_m - room.centre_m) @ axes.T / size_m + 0.5, 0.02, 0.98) * size_m
    )
    shoebox = pyroomacoustics.ShoeBox(
        size_m,
        fs=RATE_HZ,
        max_order=_MAX_IMAGE_SOURCE_ORDER,
        materials=pyroomacoustics.Material(float(absorption)),
    )
    shoebox.add_source(mouth_m).add_microphone(microphone_m).image_source_model()
    source = shoebox.sources[0]
    paths_m = source.images.T - microphone_m
    ranges_m = np.maximum(np.linalg.norm(paths_m, axis=1), 0.1)
    heading_rad = geometry.microphone_heading_rad - room.heading_rad
    polar_gains = _compute_polar_gain(paths_m / ranges_m[:, None], heading_rad, directivity)
    gains = (
        source.damping[0] * polar_gains / ranges_m / np.sqrt(_MOUTH_DIRECTIVITY_FACTOR) * (source.orders > 0)
    )
    delays = np.rint((ranges_m - ranges_m.min()) / _SPEED_OF_SOUND_M_S * RATE_HZ).astype(int)
    return np.bincount(delays, gains, sample_count)[:sample_count].astype(float)


def compute_noise_gain(frequencies_hz: Floats, level_db: float, *, slope_db_octave: float) -> Floats:
    """Return the filter that shapes unit-power white noise to an A-weighted `level_db` (0 dB is power 1)."""
    slope = np.hypot(1, frequencies_hz / 150) ** (slope_db_octave / 6.02)
    spectrum = slope * frequencies_hz / np.hypot(frequencies_hz, 75)
    squared_hz = frequencies_hz.astype(float) ** 2
    # A-weighting as defined in IEC 61672.
    weighting = 1.259 * 12194**2 * squared_hz**2 / (squared_hz + 20.6**2) / (squared_hz + 12194**2)
    weighting /= np.sqrt((squared_hz + 107.7**2) * (squared_hz + 737.9**2))
    gain: Floats = spectrum * 10 ** (level_db / 20) / np.sqrt(np.mean((spectrum * weighting) ** 2))
    return gain


def _compute_heading_vector(heading_rad: float) -> Floats:
    return np.array([np.cos(heading_rad), np.sin(heading_rad), 0.0])


def _compute_polar_gain(directions: Floats, heading_rad: float, directivity: float) -> Floats:
    return np.asarray(1 - directivity + directivity * directions @ _compute_heading_vector(heading_rad))
