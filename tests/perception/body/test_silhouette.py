from dataclasses import replace

import numpy as np
import pytest

from perception.body.silhouette import SilhouettePathway, compute_band_widths


def test_band_widths_equal_rectangle_width(planar_depth):
    assert compute_band_widths(planar_depth) == pytest.approx(np.full(9, 0.5), abs=0.06)


def test_occluded_band_is_nan(planar_depth):
    planar_depth.depth_m[135:150] = 2.0
    assert list(np.isnan(compute_band_widths(planar_depth))) == [False] * 8 + [True]


def test_reports_no_outline_when_wall_is_close_behind(planar_depth):
    depth_with_wall = replace(planar_depth, depth_m=np.where(planar_depth.depth_m > 0, 3.0, 3.2))
    assert "outline" in SilhouettePathway().extract(depth_with_wall, SilhouettePathway.produces).why


def test_reports_failure_reason_without_body(depth_without_body):
    extraction = SilhouettePathway().extract(depth_without_body, SilhouettePathway.produces)
    assert extraction.why
    assert not extraction.features
