import numpy as np
import pytest

from perception.observations import Pressure

pytest.importorskip("torch")

from perception.touch.networks.classifier import split_windows

RAMP = np.arange(1000.0)[:, None, None] * np.ones((8, 8))


def test_short_touch_is_tiled_to_fill_window():
    assert split_windows(Pressure(RAMP[:100], 54))[0, 98:102, 0, 0].tolist() == [98, 99, 0, 1]


def test_windows_cover_all_frames_of_long_touch():
    assert split_windows(Pressure(RAMP, 54))[:, [0, -1], 0, 0].tolist() == [[0, 431], [432, 863], [568, 999]]
