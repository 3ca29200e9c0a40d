import math

import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from sim.scenario.building import Building
from sim.scenario.footprints import Footprint, compute_wall_footprints

POINTS = st.tuples(st.floats(-3, 3), st.floats(-3, 3))


def test_merges_shared_walls_and_removes_doorways():
    rooms = {
        "a": {"x": [0, 4], "y": [0, 4]},
        "b": {"x": [4, 8], "y": [0, 4], "door": {"offset": 1, "width": 2}},
    }
    building = Building.model_validate({"rooms": rooms, "corridor": {"x": [0, 8], "y": [-2, 0]}})
    walls = compute_wall_footprints(building)
    assert sum(max(wall.size_m) for wall in walls) == 3 * 8 + 2 * 6 + 4 - (1 + 2)
    unobstructed_x = [
        x
        for x in (1, 2, 3, 5, 6.5, 7.5)
        if not any(wall.intersects_segment((x, -1), (x, 1), margin_m=0) for wall in walls)
    ]
    assert unobstructed_x == [2, 6.5, 7.5]


@given(POINTS, POINTS, st.floats(0, math.pi))
def test_segment_intersection_matches_dense_sampling(start, end, heading_rad):
    cos, sin = math.cos(heading_rad), math.sin(heading_rad)
    local_points = (np.linspace(start, end, 2000) - (0.5, 0)) @ np.array([[cos, -sin], [sin, cos]])
    signed_distance_m = (abs(local_points) - (1.1, 0.35)).max(axis=1).min()
    if abs(signed_distance_m) > 0.01:
        footprint = Footprint((0.5, 0), (2, 0.5), heading_rad)
        assert footprint.intersects_segment(start, end, margin_m=0.1) == (signed_distance_m < 0)
