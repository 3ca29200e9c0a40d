"""Timelines of synthetic evidence about one person."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import get_args

from perception.common.errors import InputError
from perception.common.labels import UNKNOWN
from perception.settings import Modality

MODALITIES: tuple[str, ...] = get_args(Modality)


@dataclass(frozen=True)
class Evidence:
    """The match scores of one observation.

    Parameters
    ----------
    time_s : float
        Time from the onset at which the scores reach the binder. It is rounded to 0.1 ms.
    modality : {"face", "body", "voice", "touch"}
        The modality that produced the scores.
    scores : sequence of float, of length candidate_count
        Per candidate, the log-likelihood ratio against a stranger in nats: 0 is uninformative, and 3 is
        odds of 20 to 1 for the candidate.
    feature : int, default=0
        Index of the feature within the modality, below the timeline's `feature_count`.
    quality : float, default=1.0
        Positive weight of this observation among those of the same feature.
    """

    time_s: float
    modality: str
    scores: Sequence[float]
    feature: int = 0
    quality: float = 1.0

    def __post_init__(self) -> None:
        object.__setattr__(self, "scores", tuple(map(float, self.scores)))
        if not 0 <= self.time_s < math.inf:
            raise InputError(f"time_s must be finite and non-negative, got {self.time_s}")
        if self.modality not in MODALITIES:
            raise InputError(f"modality must be one of {', '.join(MODALITIES)}, got {self.modality!r}")
        if not all(map(math.isfinite, self.scores)):
            raise InputError(f"scores must be finite, got {self.scores}")
        if not 0 < self.quality < math.inf:
            raise InputError(f"quality must be finite and above 0, got {self.quality}")


@dataclass(frozen=True)
class Timeline:
    """All evidence about one person in one encounter. Derive variants with `dataclasses.replace`.

    Parameters
    ----------
    candidate_count : int
        Size of the gallery. Candidates are the indices 0 to candidate_count - 1.
    subject : int
        The true candidate, or -1 for a stranger. The binder never sees it.
    evidence : sequence of Evidence
        In any order; it is stored as a tuple sorted by time.
    residents : sequence of int, default=()
        The candidates of the room whose code is read at the onset. Empty if no code is read.
    feature_count : int, default=1
        Number of features per modality. Different features count as independent evidence.
    correlation : float, default=0.8
        From 0 to 1: the correlation between the errors of two observations of one feature.
    """

    candidate_count: int
    subject: int
    evidence: Sequence[Evidence]
    residents: Sequence[int] = ()
    feature_count: int = 1
    correlation: float = 0.8

    def __post_init__(self) -> None:
        object.__setattr__(self, "evidence", tuple(sorted(self.evidence, key=lambda item: item.time_s)))
        object.__setattr__(self, "residents", tuple(sorted(self.residents)))
        count = self.candidate_count
        if count < 1:
            raise InputError(f"candidate_count must be at least 1, got {count}")
        if self.subject not in range(UNKNOWN, count):
            raise InputError(
                f"subject must be from 0 to {count - 1}, or -1 for a stranger, got {self.subject}"
            )
        if not all(resident in range(count) for resident in self.residents):
            raise InputError(f"residents must be from 0 to {count - 1}, got {self.residents}")
        if self.feature_count < 1:
            raise InputError(f"feature_count must be at least 1, got {self.feature_count}")
        if not 0 <= self.correlation <= 1:
            raise InputError(f"correlation must be from 0 to 1, got {self.correlation}")
        for item in self.evidence:
            if len(item.scores) != count:
                raise InputError(f"scores must have candidate_count={count} elements, got {item.scores}")
            if item.feature not in range(self.feature_count):
                raise InputError(f"feature must be from 0 to {self.feature_count - 1}, got {item.feature}")

    def get_arrival_time(self, modality: str) -> float:
        """Return the time in seconds of the first evidence of `modality`, or inf if there is none."""
        return min((item.time_s for item in self.evidence if item.modality == modality), default=math.inf)
