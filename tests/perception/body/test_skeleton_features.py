import numpy as np
import pytest

from perception.body.covariates import COVARIATE_COUNT
from perception.body.skeleton_features import SkeletonPathway, compute_skeleton_features
from perception.common.skeleton import get_joint_indices
from perception.observations import Skeleton


def test_pathway_requires_six_joints(joints_m):
    pathway = SkeletonPathway()
    joints_m[get_joint_indices("Foot*")] = np.nan
    (features,) = pathway.extract(Skeleton(joints_m), pathway.produces).features
    assert 0 < np.isnan(features.values).sum() < 15
    joints_m[5:] = np.nan
    assert pathway.extract(Skeleton(joints_m), pathway.produces).why == "15 joints lost"


def test_measurements_are_invariant_to_yaw_and_translation(joints_m, rotate_joints):
    joints_m += np.random.default_rng(0).normal(0, 0.02, (20, 3))
    expected = compute_skeleton_features(joints_m)[COVARIATE_COUNT:]
    transformed_m = rotate_joints(joints_m, 1.0) + np.array([0.5, -0.4, 0.7])
    assert compute_skeleton_features(transformed_m)[COVARIATE_COUNT:] == pytest.approx(expected)


def test_interpolated_trunk_gives_covariates_but_no_measurements(joints_m):
    hip_m, shoulder_m = (joints_m[get_joint_indices(names)].mean(axis=0) for names in ("Hip*", "Shoulder*"))
    joints_m[:3] = hip_m, (hip_m + shoulder_m) / 2, shoulder_m
    features = compute_skeleton_features(joints_m)
    joints_m[:3] = np.nan
    expected = compute_skeleton_features(joints_m)[COVARIATE_COUNT:]
    assert features[COVARIATE_COUNT:] == pytest.approx(expected, nan_ok=True)
    assert features[COVARIATE_COUNT - 1] == pytest.approx(3 - 2.35)
