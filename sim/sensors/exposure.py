"""The lens and image sensor model: auto-exposure, blur and noise."""

import math
from functools import cache

import cv2
import numpy as np
from numba import njit

from perception.common.arrays import Floats, Ints, Pixels
from sim.randomness import create_rng
from sim.scenario.camera import CameraSettings

_REFERENCE_EXPOSURE_S = 1 / 30  # the exposure at which `CameraSettings.sensitivity` is specified
_MAX_GAIN = 16.0  # 24 dB, the Flea3's limit
_MAX_GAUSSIAN_MOTION_PX = 2.5  # shorter motion blur is approximated by a Gaussian of equal variance
_MAX_MOTION_BLUR_PX = 60.0
# Drawing normal deviates would dominate the cost of a frame, so blocks are taken from a fixed table.
_NOISE_BLOCK_SIZE = 509


def _compute_required_exposure_s(settings: CameraSettings, lux: float) -> float:
    return _REFERENCE_EXPOSURE_S * settings.sensitivity / max(lux, 1e-6)


def compute_exposure_s(settings: CameraSettings, lux: float) -> float:
    """Return the exposure time that auto-exposure selects."""
    return min(_compute_required_exposure_s(settings, lux), settings.longest_exposure)


def apply_sensor_model(
    radiance: Floats,
    settings: CameraSettings,
    *,
    lux: float,
    motion_px_s: tuple[float, float],
    rng: np.random.Generator,
) -> Pixels:
    """Convert linear `radiance` (rows, columns[, 3]), in which 1 is white, to 8-bit pixels with gamma 2."""
    exposure_s = compute_exposure_s(settings, lux)
    well_fraction = exposure_s / _compute_required_exposure_s(settings, lux)
    blurred = np.ascontiguousarray(radiance, np.float32)
    motion_px = np.multiply(motion_px_s, exposure_s)
    if math.hypot(*motion_px) > _MAX_GAUSSIAN_MOTION_PX:
        blurred = np.asarray(cv2.filter2D(blurred, -1, _build_motion_kernel(motion_px)), np.float32)
        motion_px *= 0
    sd_x, sd_y = np.sqrt(settings.blur**2 + motion_px**2 / 12) + 1e-3
    kernel_size = [2 * math.ceil(2.5 * sd - 0.5) + 1 for sd in (sd_x, sd_y)]
    blurred = np.asarray(cv2.GaussianBlur(blurred, kernel_size, sd_x, sigmaY=sd_y), np.float32)
    noise_table, block_count = _get_noise_table(), -(-blurred.size // _NOISE_BLOCK_SIZE)
    pixels = _digitise_radiance(
        blurred.ravel(),
        np.float32(well_fraction * settings.full_well),
        np.float32(settings.read_noise),
        np.float32(min(1 / well_fraction, _MAX_GAIN) / settings.full_well),
        noise_table,
        rng.integers(len(noise_table) - _NOISE_BLOCK_SIZE, size=block_count),
    )
    return pixels.reshape(radiance.shape)


def _build_motion_kernel(motion_px: Floats) -> Floats:
    """Return the point spread function of a uniform displacement by (columns, rows)."""
    length_px = math.hypot(*motion_px)
    step_count = math.ceil(4 * min(length_px, _MAX_MOTION_BLUR_PX))
    fractions = (np.arange(step_count) + 0.5) / step_count - 0.5
    path_px = np.outer(motion_px, fractions) * min(1, _MAX_MOTION_BLUR_PX / length_px)
    radii_px = np.ceil(abs(path_px).max(axis=1))
    column_weights, row_weights = (
        np.maximum(1 - abs(np.arange(-radius, radius + 1)[:, None] - coordinates), 0)
        for coordinates, radius in zip(path_px, radii_px, strict=True)
    )
    return np.asarray(row_weights @ column_weights.T / step_count, np.float32)


@cache
def _get_noise_table() -> Floats:
    return create_rng("sensor noise").standard_normal(1 << 17, np.float32)


# e = radiance * white_electrons;  pixel = 255 sqrt(gain (e + z sqrt(e + read_noise^2))),  z ~ N(0, 1)
@njit(cache=True, fastmath=True)
def _digitise_radiance(
    radiance: Floats,
    white_electrons: np.float32,
    read_noise: np.float32,
    gain: np.float32,
    noise_table: Floats,
    block_offsets: Ints,
) -> Pixels:
    pixels = np.empty(len(radiance), np.uint8)
    zero, one = np.float32(0), np.float32(1)
    for block in range(len(block_offsets)):
        start, stop = block * _NOISE_BLOCK_SIZE, (block + 1) * _NOISE_BLOCK_SIZE
        inputs, outputs = radiance[start:stop], pixels[start:stop]
        deviates = noise_table[block_offsets[block] :]
        for i in range(len(inputs)):
            electrons = max(inputs[i], zero) * white_electrons
            level = gain * (electrons + deviates[i] * np.sqrt(electrons + read_noise * read_noise))
            outputs[i] = np.int32(np.float32(255) * np.sqrt(min(max(level, zero), one)) + np.float32(0.5))
    return pixels
