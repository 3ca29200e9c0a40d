"""Per-trial results of a study or an evaluation, stored by column."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property

from perception.common.arrays import Bools, Floats, Ints
from perception.metrics.outcomes import Outcomes
from perception.metrics.ranking import compute_ranks


@dataclass(frozen=True, eq=False, kw_only=True)
class Timing:
    """Per-trial timing. Arrays are (trials,), with NaN for an event that did not occur."""

    latency_s: Floats
    """Time from the onset to the decision."""
    deadline_s: float | Floats
    """Time from the onset to the deadline."""
    reaction_s: Floats | None = None
    """Time from the capture of the deciding observation to the decision."""
    range_m: Floats | None = None
    """Distance to the subject at the decision."""
    first_s: Mapping[str, Floats] = field(default_factory=dict)
    """Per modality, the time from the onset to the capture of its first evidence."""
    work_s: Floats | None = None
    """Modelled processing time of pathways and units up to the decision."""
    searched: Floats | Ints | None = None
    """Number of active candidates at the decision."""


@dataclass(frozen=True, eq=False, kw_only=True)
class Results:
    """All trials of one configuration. Arrays are (trials,) unless stated otherwise."""

    candidates: tuple[str, ...]
    subjects: tuple[str, ...]
    """Subject name per trial. Equal names form one cluster, so different strangers need different names."""
    truth: Ints
    """The subject's candidate index, or UNKNOWN for a stranger."""
    decision: Ints
    """A candidate index, UNKNOWN or NO_DECISION."""
    confidence: Floats
    """Reported probability that the decision is correct; ignored for undecided trials."""
    scores: Floats
    """(trials, candidates) evidence at the decision or the deadline; -inf for none."""
    modalities: Mapping[str, Floats] = field(default_factory=dict)
    """Per modality, its evidence at the same time, with the shape of `scores`."""
    recorded: Mapping[str, Bools] = field(default_factory=dict)
    """For a modality that some trials lack, the mask of the trials that its metrics cover."""
    timing: Timing | None = None
    visitor: Bools | None = None
    """Mask of the enrolled subjects who are not residents of the room."""
    sources: tuple[str, ...] | None = None
    """The file or directory from which a trial was read."""
    seed: int | None = None
    simulated_s: float | None = None

    @cached_property
    def outcomes(self) -> Outcomes:
        return Outcomes(
            subjects=self.subjects,
            truth=self.truth,
            decision=self.decision,
            rank=compute_ranks(self.scores, self.truth, self.decision),
            latency_s=self.timing.latency_s if self.timing else None,
            deadline_s=self.timing.deadline_s if self.timing else 0.0,
        )
