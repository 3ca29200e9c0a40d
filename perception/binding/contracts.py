"""The binder protocol, its top-down input and its result."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Protocol

from perception.common.arrays import Bools, Floats, Ints
from perception.pipeline.scores import MatchScores


@dataclass(frozen=True, eq=False)
class SearchState:
    """The shortlist, prior and threshold relaxation at one tick."""

    active: Bools
    """(candidates,) mask of the candidates that may win."""
    prior: Floats
    """(candidates + 1,) probabilities, the last for a stranger. Inactive candidates keep their mass."""
    threshold_relaxation: float = 0.0
    """From 0 to 1: how far the deadline and urgency have lowered the threshold toward its floor."""
    stranger_weight: float = 1.0
    """The factor on the stranger's probability when a name is tested against the threshold."""


class FusionResult(Protocol):
    """The result of one fusion update, which can be evaluated at any threshold."""

    @property
    def evidence(self) -> Floats:
        """(candidates,) undecayed ranking scores; -inf for unscored and inactive candidates."""

    @property
    def by_modality(self) -> Mapping[str, Floats]:
        """The ranking scores of every modality that has produced evidence."""

    @property
    def confidence(self) -> Floats:
        """(candidates + 1,) confidence in every candidate and, last, in a stranger."""

    def compute_decisions(self, thresholds: Floats) -> tuple[Ints, Ints]:
        """Return the winner (candidate index, UNKNOWN or NO_DECISION) and latency in ticks per threshold."""

    def compute_winners(self, thresholds: Floats) -> Ints:
        """Return the winners of `compute_decisions` without their latency, which can avoid a simulation."""

    def compute_potentials(self, threshold: float, after_s: Floats) -> Floats:
        """Return (candidates + 1, times) last-stage potentials, normalised so that a neuron fires at 1."""


class Binder(Protocol):
    """Fuses the evidence of one track."""

    def bind(self, tick: int, match_scores: Iterable[MatchScores], search_state: SearchState) -> FusionResult:
        """Add the `match_scores` (possibly none) that arrive at `tick`, which must not decrease."""
