import numpy as np
import pytest
from pyroomacoustics.experimental import measure_rt60

from sim.sensors.acoustics import AcousticGeometry, compute_noise_gain, compute_reflections
from sim.world.scene import Box


def test_noise_gain_equals_the_level_at_1_khz():
    assert compute_noise_gain(np.array([1000.0]), 40, slope_db_octave=-5) == pytest.approx(100, rel=0.01)


def test_reflections_match_the_reverberation_time_and_sabine_energy():
    room = Box((0, 0, 1.5), (10, 6, 3))
    geometry = AcousticGeometry(np.array([2, 1, 1.6]), np.pi, np.array([-1, 0, 1.4]), 0.0)
    response = compute_reflections(room, 0.9, geometry, 0.0, np.random.default_rng(0))
    assert measure_rt60(response, 16_000, decay_db=30) == pytest.approx(0.9, rel=0.15)
    absorption_m2 = 0.161 * 180 / 0.9
    assert response @ response == pytest.approx(16 * np.pi / absorption_m2 / 2, rel=0.15)
