import io

import numpy as np
import pytest
from PIL import Image, ImageColor

from perception.report.style import GREEN
from sim.report.animation import render_animation
from tests.perception.report.factories import create_results
from tests.sim.report.factories import create_trial_trace


@pytest.mark.filterwarnings("error")
def test_subject_moves_towards_robot():
    results = create_results(threshold=0.1, names=(r"山田 $\bad{$",))
    gif = Image.open(io.BytesIO(render_animation(results, create_trial_trace(results, 0, duration_s=0.5))))
    subject_columns = []
    for frame in (0, gif.n_frames - 1):
        gif.seek(frame)
        floor_plan = np.asarray(gif.convert("RGB"))[60:380, :450].astype(int)
        is_subject = np.abs(floor_plan - ImageColor.getrgb(GREEN)).max(axis=-1) < 20
        subject_columns.append(np.nonzero(is_subject)[1].mean())
    expected_px = 2 * 440 / 6.2  # 2 m in a view that is 6.2 m and 440 px wide
    assert subject_columns[0] - subject_columns[1] == pytest.approx(expected_px, abs=5)
