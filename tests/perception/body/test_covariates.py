import numpy as np
import pytest

from perception.body.covariates import compute_covariates


def test_covariates_encode_yaw_and_range(joints_m, rotate_joints):
    covariates = compute_covariates(rotate_joints(joints_m, np.pi / 6))
    assert covariates == pytest.approx([0.25, 0, 0, 0, 0, 0, 0.65])
