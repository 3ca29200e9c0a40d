"""Match scores, and the metadata of the pathways and units that produce them."""

from dataclasses import dataclass, replace

import numpy as np
from scipy.special import logsumexp

from perception.common.arrays import Bools, Floats


@dataclass(frozen=True)
class PathwayInfo:
    """The properties of a pathway that scheduling needs. `features` are those that some unit scores."""

    modality: str
    features: tuple[str, ...]
    cumulative: bool


@dataclass(frozen=True)
class UnitInfo:
    """The properties of a unit that fusion needs. `unit` is its name, and `feature` its input."""

    unit: str
    feature: str
    modality: str
    correlation: float
    cumulative: bool


@dataclass(frozen=True, eq=False)
class MatchScores:
    """One unit's scores of one observation: the paper's intermediate output.

    `scores` (candidates,) holds log-likelihood ratios in nats, which are valid where `scored` is true.
    """

    unit_info: UnitInfo
    capture_tick: int
    scores: Floats
    scored: Bools
    quality: float


def apply_association(match: MatchScores, probability: float) -> MatchScores:
    """Allow for the chance, 1 - `probability`, that the observation shows somebody other than the track.

    That somebody is equally likely to be a stranger or any scored candidate, which gives the ratio `other`:

        ratio' = (p ratio + (1 - p) other) / (p + (1 - p) other)
    """
    if probability >= 1:
        return match
    scores = match.scores[match.scored]
    log_other = np.log1p(-probability) + np.logaddexp(0, logsumexp(scores) - np.log(len(scores))) - np.log(2)
    log_probability = np.log(probability)
    mixed = np.logaddexp(log_probability + match.scores, log_other) - np.logaddexp(log_probability, log_other)
    return replace(match, scores=np.where(match.scored, mixed, 0))
