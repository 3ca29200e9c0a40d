"""The rank of the true candidate, and the cumulative match characteristic (CMC)."""

import numpy as np
from numpy.typing import ArrayLike

from perception.common.arrays import Floats, Ints
from perception.common.errors import InputError
from perception.common.labels import UNKNOWN


def compute_ranks(scores: Floats, truth: Ints, decision: Ints | None = None) -> Ints:
    """Compute the rank of the true candidate. Ties count against it.

    Parameters
    ----------
    scores : ndarray of shape (..., candidates)
        Higher is a better match. -inf means no evidence, and gives the last rank.
    truth : ndarray of int, broadcastable to (...)
        Index of the true candidate, or -1 for a stranger.
    decision : ndarray of int, broadcastable to (...), optional
        Index of the winner, who ranks first regardless of `scores`; negative for no winner.

    Returns
    -------
    ndarray of int, of shape (...)
        1 + the number of other candidates that score at least as high as the true one; 0 for a stranger.

    Raises
    ------
    InputError
        If `scores` contains NaN.
    """
    if np.isnan(scores).any():
        raise InputError("scores must not contain NaN; use -inf for a candidate with no evidence")
    true_scores = _take_columns(scores, truth)
    ranks = np.count_nonzero(scores >= true_scores[..., None], axis=-1)
    if decision is not None:
        is_displaced = (decision >= 0) & (_take_columns(scores, decision) < true_scores)
        ranks = np.where(decision == truth, 1, ranks + is_displaced)
    return np.where(truth >= 0, ranks, 0)


def cmc(scores: ArrayLike, truth: ArrayLike) -> Floats:
    """Compute the cumulative match characteristic. Ties count against the true candidate.

    Parameters
    ----------
    scores : array-like of shape (probes, candidates)
        Higher is a better match. -inf means no evidence.
    truth : array-like of shape (probes,)
        Column of the true candidate, or -1 for a stranger. Strangers are excluded.

    Returns
    -------
    ndarray of shape (candidates,)
        Element k is the fraction of probes whose true candidate has rank k + 1 or better.

    Raises
    ------
    InputError
        If the shapes disagree, `scores` contains NaN, `truth` is out of range, or all probes are strangers.

    Examples
    --------
    >>> cmc([[0.9, 0.1, 0.0], [0.5, 0.5, 0.1]], [0, 1]).tolist()
    [0.5, 1.0, 1.0]
    """
    matrix, labels = np.asarray(scores, dtype=float), np.asarray(truth)
    if matrix.ndim != 2 or labels.shape != matrix.shape[:1]:
        raise InputError(
            f"scores must be (probes, candidates) and truth (probes,), got {matrix.shape} and {labels.shape}"
        )
    candidate_count = matrix.shape[1]
    invalid = labels[~np.isin(labels, np.arange(UNKNOWN, candidate_count))]
    if invalid.size:
        raise InputError(
            f"truth must be a column from 0 to {candidate_count - 1}, or -1 for a stranger, got {invalid[0]}"
        )
    if not (labels >= 0).any():
        raise InputError("truth must contain at least one probe of an enrolled person, got none")
    return compute_cmc_from_ranks(compute_ranks(matrix, labels.astype(int)), candidate_count)


def compute_cmc_from_ranks(ranks: Ints, candidate_count: int) -> Floats:
    """Return the CMC of (trials,) `ranks`, ignoring strangers (rank 0); empty if all are strangers."""
    counts = np.bincount(ranks, minlength=candidate_count + 1)[1:]
    return np.cumsum(counts) / counts.sum() if counts.any() else np.empty(0)


def promote_winner(scores: Floats, winner: int) -> Floats:
    """Return one trial's scores with the winner's strictly highest, so that the scores alone rank it."""
    best_competitor = np.delete(scores, winner).max(initial=-np.inf) if winner >= 0 else None
    if best_competitor is None or scores[winner] > best_competitor:
        return scores
    promoted = scores.astype(float)
    # The margin survives formatting with six significant digits, and inexact float parsers.
    margin = 1e-4 * max(abs(float(best_competitor)), 1.0)
    promoted[winner] = best_competitor + margin if np.isfinite(best_competitor) else 0.0
    return promoted


def _take_columns(scores: Floats, columns: Ints) -> Floats:
    shape = np.broadcast_shapes(scores.shape[:-1], np.shape(columns))
    index = np.broadcast_to(np.maximum(columns, 0), shape)[..., None]
    return np.take_along_axis(np.broadcast_to(scores, (*shape, scores.shape[-1])), index, axis=-1)[..., 0]
