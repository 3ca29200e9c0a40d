import numpy as np
import pytest

from perception.touch.augmentation import perturb_speed


@pytest.mark.parametrize("speed", [0.5, 2])
def test_speed_perturbation_scales_frequency_and_preserves_length_and_noise(speed):
    noise = np.random.default_rng(0).integers(0, 2, (432, 64))
    sinusoid = 50 + 40 * np.sin(2 * np.pi * 2 * np.arange(432) / 54)  # 2 Hz for 8 s
    counts = (noise + np.outer(sinusoid, np.arange(64) == 0)).astype(np.float32)
    augmented = perturb_speed(counts, speed)
    assert augmented.shape == counts.shape
    assert np.abs(np.fft.rfft(augmented[:, 0] - 50)).argmax() == 2 * 8 * speed
    assert np.diff(augmented[:, 1:], axis=0).std() == pytest.approx(np.diff(noise, axis=0).std(), rel=0.15)
