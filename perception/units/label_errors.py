"""Removal of the calibration trials that a mislabelled enrolment sample causes."""

import numpy as np

from perception.common.arrays import Floats, Ints

_MIN_CANDIDATE_COUNT = 4
"""With fewer, one pair of candidates is too large a part of the trials to be an outlier."""
_CANDIDATES_PER_ERROR = 20
_OUTLIER_SDS = 3.0


def drop_label_errors(
    genuine: Floats, impostor: Floats, pairs: Ints, candidate_count: int
) -> tuple[Floats, Floats]:
    """Drop the trials of at most one label error per 20 candidates.

    A mislabelled sample scores like an impostor against its label, and like a genuine probe against its
    owner. A trial is dropped only if it is both an outlier of its own kind and typical of the other.

    Parameters
    ----------
    genuine, impostor : ndarray
        Raw scores.
    pairs : ndarray of int, shape (len(impostor),)
        Identifies the two candidates of each impostor trial. All trials of a confused pair are dropped,
        because the sample also contaminates the model of its label.
    candidate_count : int

    Returns
    -------
    genuine, impostor : ndarray
        The remaining scores.
    """
    if min(candidate_count, len(genuine)) < _MIN_CANDIDATE_COUNT:
        return genuine, impostor
    max_error_count = -(-candidate_count // _CANDIDATES_PER_ERROR)
    genuine_floor = min(_compute_outlier_bounds(genuine)[0], float(np.quantile(impostor, 0.99)))
    lowest = np.argsort(genuine)[:max_error_count]
    genuine = np.delete(genuine, lowest[genuine[lowest] < genuine_floor])
    impostor_ceiling = max(_compute_outlier_bounds(impostor)[1], float(np.quantile(genuine, 0.05)))
    highest = np.argsort(-impostor)[: np.count_nonzero(impostor > impostor_ceiling)]
    # People who look alike score high in all their trials, and these must stay in the calibration.
    highest = highest[np.isin(pairs[highest], pairs[impostor < np.quantile(impostor, 0.95)])]
    confused_pairs = list(dict.fromkeys(pairs[highest].tolist()))[:max_error_count]
    return genuine, impostor[~np.isin(pairs, confused_pairs)]


def _compute_outlier_bounds(scores: Floats) -> tuple[float, float]:
    low, median, high = np.quantile(scores, [0.16, 0.5, 0.84])  # one SD apart for a Gaussian
    return median - _OUTLIER_SDS * (median - low), median + _OUTLIER_SDS * (high - median)
