import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from sim.people.pose import Pose
from sim.world.motion import WalkMotion


@given(st.floats(0, 5), st.floats(0, 3), st.floats(0.1, 3), st.booleans())
def test_walk_is_monotonic_and_ends_at_its_target(length_m, initial_speed_m_s, speed_m_s, continues):
    start = Pose(0, 0, 1, speed_m_s=initial_speed_m_s)
    walk = WalkMotion(start, (length_m, 0), cruise_speed_m_s=speed_m_s, final_speed_m_s=speed_m_s * continues)
    positions_m = [walk.compute_pose(time_s).x_m for time_s in np.linspace(0, walk.duration_s, 20)]
    assert (np.diff(positions_m) >= -1e-12).all()
    assert (positions_m[0], positions_m[-1]) == pytest.approx((0, length_m), abs=1e-9)
