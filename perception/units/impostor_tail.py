"""Calibration of similarity scores by the upper tail of the impostor distribution.

A score's surprisal is u = -ln P(an impostor scores at least as high). For impostors, u is exponential with
mean 1, whatever produced the scores. With a genuine density g(u), the log-likelihood ratio is ln g(u) + u.
An error in g therefore costs identifications, but cannot make false matches more frequent than exp(-ratio).

A tail curve holds the score at each of `_SURPRISALS`.
"""

import math
from dataclasses import dataclass

import numpy as np
from scipy.special import gammaln, ndtri

from perception.common.arrays import Floats

_SURPRISALS = np.concatenate([[0.01, 0.05, 0.15, 0.3, 0.5], math.log(2) + np.arange(0, 30, 0.5), [1000]])
_MEDIAN_INDEX = 5
_SLOPE_SPAN = 1.5
"""Range of surprisals over which the tail's slope is measured, by quantiles, which ignore label errors."""
_PRIOR_PERSON_COUNT = 9
"""Number of other people at which the gallery's trials weigh as much as the prior."""

_GENUINE_LEVELS = (0.1, 0.5)
_DEFAULT_GENUINE_SURPRISALS = (1.0, 5.0)
"""The quantiles at `_GENUINE_LEVELS` to assume without any genuine trial."""
_MAX_GENUINE_MEAN = 16.0
_MAX_GENUINE_MARGIN = 7.0
"""Limit on the genuine mean for matches, above ln(gallery size). It keeps density at the threshold."""
_GENUINE_SHIFT_FRACTION = 0.6
"""Where real impostors score lower than the prior's, the assumed fraction of that for genuine probes."""
_SHAPE_DISCOUNT = 0.7
"""Widens the genuine density, for conditions that neither the gallery nor the prior has met."""
_OUTLIER_FRACTION = 0.01
"""Fraction of genuine probes that score like impostors. It bounds the ratio below, at -4.6 nats."""

_RANKING_SLOPE = 1e-3
"""Nats per unit of score, which keep the ratio strictly increasing where it would be constant."""
_SCORE_RANGE = 100.0


@dataclass(frozen=True, eq=False)
class Trials:
    """Scores of genuine and impostor comparisons among `person_count` people. Higher is more similar."""

    genuine: Floats
    impostor: Floats
    person_count: int


@dataclass(frozen=True, eq=False)
class TailPrior:
    """What is known about the scores before anybody is enrolled.

    Attributes
    ----------
    curve : ndarray
        An upper bound on the impostors' tail curve.
    lowest_median : float
        A lower bound on their median.
    genuine : ndarray
        Genuine scores across sessions. It may be empty.
    """

    curve: Floats
    lowest_median: float
    genuine: Floats


def build_tail_prior(trials: Trials, lowest_median: float, min_slope: float) -> TailPrior:
    """Return the prior of `trials`, with a curve at least `min_slope` per unit surprisal from its median."""
    curve = _fit_tail_curve(trials)
    median, steps = curve[_MEDIAN_INDEX], _SURPRISALS - _SURPRISALS[_MEDIAN_INDEX]
    curve = median + np.sign(steps) * np.maximum(abs(curve - median), min_slope * abs(steps))
    return TailPrior(curve, lowest_median, trials.genuine)


def fit_llr_table(trials: Trials, prior: TailPrior) -> Floats:
    """Fit the map from scores to log-likelihood ratios.

    A small gallery only bounds the impostors' curve. Evidence for a candidate is therefore computed from the
    upper bound, evidence against from the lower bound, and the ratio is 0 where their signs differ.

    Parameters
    ----------
    trials : Trials
        Comparisons within the gallery. Either kind may be empty.
    prior : TailPrior

    Returns
    -------
    table : ndarray of shape (2, point_count)
        Increasing scores, and their ratios in nats, as `np.interp` takes them.
    """
    upper_curve, lower_curve = _bound_tail_curve(trials, prior)
    upper_shift, lower_shift = (
        curve[_MEDIAN_INDEX] - prior.curve[_MEDIAN_INDEX] for curve in (upper_curve, lower_curve)
    )
    # Samples that were enrolled together are more alike than later probes, so a rejection never relies on
    # the gallery's genuine trials alone.
    upper_quantiles = _combine_genuine_quantiles(
        upper_curve, trials.genuine, prior.genuine + max(upper_shift, 0), _compute_gallery_weight(trials) ** 2
    )
    lower_quantiles = _combine_genuine_quantiles(
        lower_curve, trials.genuine, prior.genuine + _GENUINE_SHIFT_FRACTION * lower_shift, 0
    )
    scores = np.unique([*upper_curve, *lower_curve, lower_curve[0] - _SCORE_RANGE])
    max_match_mean = math.log(trials.person_count) + _MAX_GENUINE_MARGIN
    least = _compute_llr(np.interp(scores, upper_curve, _SURPRISALS), upper_quantiles, max_match_mean)
    greatest = _compute_llr(np.interp(scores, lower_curve, _SURPRISALS), lower_quantiles, _MAX_GENUINE_MEAN)
    llr = np.maximum(least, 0) + np.minimum(greatest, 0)
    return np.array([scores, llr + _RANKING_SLOPE * (scores - upper_curve[_MEDIAN_INDEX])])


def _fit_tail_curve(trials: Trials) -> Floats:
    """Return the impostors' quantiles as far as about one pair per person exceeds them, then a line."""
    anchor = math.log(max(trials.person_count / 2, 2))
    levels = 1 - np.exp(-np.append(np.minimum(_SURPRISALS, anchor), anchor + _SLOPE_SPAN))
    quantiles = np.quantile(trials.impostor, levels)
    slope = (quantiles[-1] - quantiles[-2]) / _SLOPE_SPAN
    return np.asarray(quantiles[:-1] + slope * np.maximum(_SURPRISALS - anchor, 0))


def _compute_gallery_weight(trials: Trials) -> float:
    """Return the gallery's weight against the prior: by people while they are few, and then by pairs."""
    ratio = (trials.person_count - 1) / _PRIOR_PERSON_COUNT
    return 1 - 1 / (1 + max(ratio, ratio**2))


def _bound_tail_curve(trials: Trials, prior: TailPrior) -> tuple[Floats, Floats]:
    """Return an upper and a lower bound on the tail curve, which approach it as the gallery grows."""
    curve = _fit_tail_curve(trials) if len(trials.impostor) else prior.curve
    median, prior_median = curve[_MEDIAN_INDEX], prior.curve[_MEDIAN_INDEX]
    # The shape of a tail needs many pairs.
    weight = _compute_gallery_weight(trials)
    shape_weight = 1 - 1 / (1 + ((trials.person_count - 1) / _PRIOR_PERSON_COUNT) ** 2)
    shape = shape_weight * (curve - median) + (1 - shape_weight) * (prior.curve - prior_median)
    # A gallery that contradicts a bound overrides it much sooner than one that agrees can tighten it.
    fast_weight = max(1 - 1 / trials.person_count, weight)
    upper, lower = prior_median, prior.lowest_median
    upper += (fast_weight if median > upper else weight) * (median - upper)
    lower += (fast_weight if median < lower else weight) * (median - lower)
    # People may be alike because of a condition of their enrolment, which probes need not share.
    return upper + shape, min(lower, upper, prior_median) + shape


def _combine_genuine_quantiles(
    curve: Floats, gallery: Floats, prior: Floats, gallery_weight: float
) -> Floats:
    """Return the surprisals at `_GENUINE_LEVELS`: the lower of both sources', moved toward the gallery's."""
    quantiles = [np.quantile(scores, _GENUINE_LEVELS) for scores in (gallery, prior) if len(scores)]
    if not quantiles:
        return np.array(_DEFAULT_GENUINE_SURPRISALS)
    scores = gallery_weight * quantiles[0] + (1 - gallery_weight) * np.min(quantiles, axis=0)
    return np.asarray(np.interp(scores, curve, _SURPRISALS))


def _compute_llr(surprisals: Floats, genuine_quantiles: Floats, max_mean: float) -> Floats:
    """Return ln g(u) + u, where g is a gamma density fitted to `genuine_quantiles`, mixed with outliers."""
    low, median = genuine_quantiles
    mean = float(np.clip(median, 1, max_mean))
    # Wilson and Hilferty: the cube root of a gamma variable has a relative SD of 1 / (3 sqrt(shape)).
    relative_sd = max(1 - np.cbrt(low / median), 1e-3) / -ndtri(_GENUINE_LEVELS[0])
    # A shape above the mean would make the ratio fall at high scores. With both at 1, the ratio is 0.
    shape = max(_SHAPE_DISCOUNT * min(1 / (3 * relative_sd) ** 2, mean), 1)
    scaled = surprisals * shape / mean
    log_density = shape * np.log(scaled) - scaled - gammaln(shape) - np.log(surprisals)
    inlier_llr = math.log1p(-_OUTLIER_FRACTION) + log_density + surprisals
    return np.asarray(np.logaddexp(math.log(_OUTLIER_FRACTION), inlier_llr))
