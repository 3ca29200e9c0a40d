import math

import numpy as np
import pytest

from sim.scenario.camera import CameraSettings
from sim.sensors.exposure import apply_sensor_model, compute_exposure_s


def measure_radiance(radiance, *, lux=150, motion_px_s=(0, 0), **settings):
    """Apply the sensor model, and convert the pixels back to linear radiance."""
    rng = np.random.default_rng(0)
    pixels = apply_sensor_model(
        radiance, CameraSettings(**settings), lux=lux, motion_px_s=motion_px_s, rng=rng
    )
    return (pixels / 255) ** 2


def test_exposure_is_inversely_proportional_to_illuminance_up_to_its_limit():
    exposures_s = [compute_exposure_s(CameraSettings(), lux) for lux in (600, 150, 5)]
    assert exposures_s == pytest.approx([1 / 120, 1 / 30, 1 / 30])


@pytest.mark.parametrize(("lux", "white_electrons"), [(600, 8000), (15, 800)])
def test_shot_noise_and_read_noise_add_in_quadrature(lux, white_electrons):
    measured = measure_radiance(np.full((200, 200), 0.25), lux=lux)
    assert measured.mean() == pytest.approx(0.25, rel=0.005)
    assert measured.std() == pytest.approx(
        math.sqrt(0.25 * white_electrons + 8**2) / white_electrons, rel=0.04
    )


def test_noise_is_uncorrelated_between_rows_and_between_frames():
    rng, radiance = np.random.default_rng(0), np.full((120, 509), 0.25)
    first, second = (
        apply_sensor_model(radiance, CameraSettings(), lux=15, motion_px_s=(0, 0), rng=rng) for _ in range(2)
    )
    assert abs(np.corrcoef(first.ravel(), second.ravel())[0, 1]) < 0.03
    assert abs(np.corrcoef(first[1:].ravel(), first[:-1].ravel())[0, 1]) < 0.03


def test_image_is_underexposed_beyond_the_maximum_gain():
    assert measure_radiance(np.full((99, 99), 0.5), lux=150 / 32).mean() == pytest.approx(0.25, rel=0.02)
    assert measure_radiance(np.full((99, 99), 0.5), lux=0).mean() < 0.01


@pytest.mark.parametrize("motion_px", [2, 12])
def test_motion_blur_adds_variance_only_along_the_motion(motion_px):
    impulse = np.zeros((41, 41))
    impulse[20, 20] = 1
    response = measure_radiance(impulse, motion_px_s=(30 * motion_px, 0), blur=1, read_noise=0, full_well=1e6)
    variance_x, variance_y = ((response.sum(axis=axis) * np.arange(-20, 21) ** 2).sum() for axis in (0, 1))
    assert variance_x == pytest.approx(1 + motion_px**2 / 12, rel=0.1)
    assert variance_y == pytest.approx(1, rel=0.1)
