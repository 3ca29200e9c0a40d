import numpy as np
import pytest

from perception.body.anthropometrics import AnthropometricPathway, compute_anthropometrics
from perception.common.skeleton import get_joint_indices
from perception.observations import Skeleton


def test_measurements_match_table_2(joints_m):
    chest, flank = np.hypot(0.2, 0.25), np.hypot(0.2, 0.35)
    assert compute_anthropometrics(Skeleton(joints_m)) == pytest.approx([
        1.7, 1.5, 0.9, 0.9, 0.9, 0.25, 0.25, 0.25, 0.6 / 0.9, chest, chest, 0.2, 0.4, 0.4, 0.4, 0.5, 0.5,
        0.9, 0.9, 0.3, 0.3, 0.35, 0.35, 0.65, 0.65, 0.6, 1.7, flank, flank,
    ])  # fmt: skip


def test_floor_y_m_overrides_foot_height(joints_m):
    assert compute_anthropometrics(Skeleton(joints_m, floor_y_m=-1.0))[0] == pytest.approx(1.8)


def test_pathway_requires_all_joints(joints_m):
    joints_m[get_joint_indices("Foot*")] = np.nan
    pathway = AnthropometricPathway()
    assert pathway.extract(Skeleton(joints_m), pathway.produces).why == "2 joints lost"
