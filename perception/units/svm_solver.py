"""Dual coordinate descent for a kernel SVM. It is a separate module so that scoring does not import Numba.

A gallery's grid search solves over a thousand of these small problems per unit. scikit-learn's SVC takes
8 to 75 times as long on each, and cannot fix the intercept.
"""

import numba
import numpy as np

from perception.common.arrays import Floats


# With f(x) = Σ α_j y_j K(x_j, x) − 1, minimise  ½ Σ α_i α_j y_i y_j K_ij − Σ α_i (1 + y_i),  0 ≤ α_i ≤ cost,
# by exact minimisation along one α_i at a time (K_ii = 1).
@numba.njit(cache=True)
def solve_svm_dual(kernel: Floats, targets: Floats, cost: float) -> Floats:
    """Return the dual coefficients α·y, given `kernel` of shape (n, n) and `targets` of ±1, of shape (n,)."""
    sample_count = len(targets)
    alpha, decision_values = np.zeros(sample_count), np.full(sample_count, -1.0)
    for _ in range(300):
        max_step = 0.0
        for i in range(sample_count):
            step = min(max(alpha[i] + 1 - targets[i] * decision_values[i], 0.0), cost) - alpha[i]
            if step != 0:
                alpha[i] += step
                max_step = max(max_step, abs(step))
                for j in range(sample_count):
                    decision_values[j] += step * targets[i] * kernel[i, j]
        if max_step < 2e-3:
            break
    return alpha * targets
