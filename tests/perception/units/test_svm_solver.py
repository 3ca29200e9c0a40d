import numpy as np
import pytest
from scipy.optimize import minimize

from perception.units.svm_solver import solve_svm_dual


def test_solution_matches_scipy_minimize():
    rng = np.random.default_rng(0)
    points, targets = rng.normal(size=(30, 3)), np.repeat([1.0, -1.0], [8, 22])
    kernel = np.exp(-((points[:, None] - points) ** 2).sum(axis=2))
    hessian = kernel * np.outer(targets, targets)

    def compute_objective_and_gradient(alpha):
        return alpha @ hessian @ alpha / 2 - alpha @ (1 + targets), hessian @ alpha - 1 - targets

    reference = minimize(compute_objective_and_gradient, np.zeros(30), jac=True, bounds=[(0, 2)] * 30)
    expected = kernel @ (reference.x * targets)
    assert kernel @ solve_svm_dual(kernel, targets, 2.0) == pytest.approx(expected, abs=0.02)
