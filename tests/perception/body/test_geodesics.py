import numpy as np
import pytest

from perception.body.geodesics import GEODESIC_PAIRS, GeodesicPathway, compute_geodesics, compute_path_lengths
from perception.common.skeleton import compute_pair_lengths


def test_geodesics_on_plane_equal_euclidean_distances(planar_depth):
    expected = compute_pair_lengths(planar_depth.joints_m, GEODESIC_PAIRS)
    assert compute_geodesics(planar_depth) == pytest.approx(expected, rel=0.03)


def test_path_over_half_cylinder_equals_arc_length():
    angles_rad, heights_m = np.meshgrid(np.linspace(0, np.pi, 30), np.linspace(0, 0.1, 5))
    cloud = np.dstack([0.2 * np.cos(angles_rad), heights_m, 3 - 0.2 * np.sin(angles_rad)])
    assert compute_path_lengths(cloud, np.array([[0, 29]])) == pytest.approx([0.2 * np.pi], rel=0.01)


def test_reports_gaps_when_thighs_are_occluded(planar_depth):
    planar_depth.depth_m[135:150] = 2.0
    assert "gaps" in GeodesicPathway().extract(planar_depth, GeodesicPathway.produces).why


def test_reports_failure_reason_without_body(depth_without_body):
    extraction = GeodesicPathway().extract(depth_without_body, GeodesicPathway.produces)
    assert extraction.why
    assert not extraction.features
