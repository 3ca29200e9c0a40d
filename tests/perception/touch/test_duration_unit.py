import numpy as np
import pytest

from perception.touch.duration_unit import fit_calibration_slope


def test_calibration_slope_inverts_known_overconfidence():
    rng = np.random.default_rng(0)
    logits = 2 * rng.normal(size=(4000, 3))
    labels = (logits + rng.gumbel(size=logits.shape)).argmax(axis=1)
    assert fit_calibration_slope(2.5 * logits, labels) == pytest.approx(0.4, rel=0.1)
