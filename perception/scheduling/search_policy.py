"""Top-down control: which candidates to score, which features to compute, and how to relax the threshold."""

from collections.abc import Sequence

import numpy as np

from perception.binding.contracts import FusionResult, SearchState
from perception.clock import to_ticks
from perception.common.arrays import Bools, Floats
from perception.pipeline.scores import MatchScores
from perception.settings import Settings

_MIN_OBSERVATIONS_TO_DISABLE_FEATURE = 2


def compute_prior(settings: Settings, residents: Bools) -> Floats:
    """Return the (candidates + 1,) prior in a room with these `residents`. The stranger's entry is last."""
    if not len(residents):
        return np.ones(1)
    resident_count, visitor_count = int(residents.sum()), int((~residents).sum())
    # However large the room, a visitor is never more probable than a resident.
    visitor_mass = min(settings.topdown.visitors, visitor_count / len(residents)) if resident_count else 1.0
    enrolled = np.where(
        residents, (1 - visitor_mass) / max(resident_count, 1), visitor_mass / max(visitor_count, 1)
    )
    return np.append(enrolled * (1 - settings.strangers), settings.strangers)


class SearchPolicy:
    """The top-down state of one track.

    `active` is the (candidates,) mask of the shortlist. It is replaced on every change and never modified
    in place, so a change can be detected by identity.
    """

    def __init__(
        self, settings: Settings, candidate_count: int, *, onset_tick: int, deadline_tick: int | None
    ) -> None:
        self._settings = settings
        self._onset_tick, self._deadline_tick = onset_tick, deadline_tick
        self._all_candidates = np.ones(candidate_count, bool)
        self.prior = compute_prior(settings, self._all_candidates)
        self._score_sums: dict[str, tuple[int, Floats]] = {}
        self._leaders: tuple[int, int] | None = None
        self._rejection_delay = to_ticks(settings.topdown.patience) if settings.strangers else 0
        self.active: Bools = self._all_candidates
        self.widening_tick: int | None = None
        self.earliest_rejection_tick: int | None = None
        self.urgency = settings.topdown.urgency

    @property
    def has_shortlist(self) -> bool:
        return self.active is not self._all_candidates

    def set_room_prior(self, residents: Bools) -> None:
        """Apply the prior of the room whose QR code was read."""
        if self._settings.topdown.qr and residents.any() and not residents.all():
            self.prior = compute_prior(self._settings, residents)
            # After the search has been widened, a room changes the prior but excludes no candidate.
            if self.widening_tick is None or self.has_shortlist:
                self.active = residents

    def clear_shortlist(self) -> None:
        self.active = self._all_candidates

    def allows_rejection(self, tick: int) -> bool:
        """Return whether all candidates are active and the minimum time to a rejection has elapsed."""
        earliest_tick = self.earliest_rejection_tick
        elapsed = not self._rejection_delay or (earliest_tick is not None and tick >= earliest_tick)
        return elapsed and not self.has_shortlist

    def get_state(self, tick: int) -> SearchState:
        onset_tick, deadline_tick = self._onset_tick, self._deadline_tick
        elapsed_fraction = (tick - onset_tick) / (deadline_tick - onset_tick) if deadline_tick else 0.0
        relaxation = min(1.0, self.urgency + self._settings.topdown.relax * elapsed_fraction)
        return SearchState(self.active, self.prior, relaxation, self._settings.binder.stream_stranger_weight)

    def is_feature_enabled(self, feature: str) -> bool:
        """Return whether `feature` separates the two leading candidates by at least `feature_margin`."""
        observation_count, score_sum = self._score_sums.get(feature, (0, self.prior))
        if self._leaders is None or observation_count < _MIN_OBSERVATIONS_TO_DISABLE_FEATURE:
            return True
        first, second = self._leaders
        margin = abs(score_sum[first] - score_sum[second])
        return bool(margin >= observation_count * self._settings.topdown.feature_margin)

    def update(self, tick: int, match_scores: Sequence[MatchScores], result: FusionResult) -> list[int]:
        """Update the policy after new scores were fused into `result`.

        The first call starts the widening and rejection timers, and returns the ticks at which they expire.
        """
        settings, timer_ticks = self._settings.topdown, []
        if self.widening_tick is None:
            self.widening_tick = tick + to_ticks(settings.widen_after)
            timer_ticks.append(self.widening_tick)
            if self._rejection_delay:
                self.earliest_rejection_tick = tick + self._rejection_delay
                timer_ticks.append(self.earliest_rejection_tick)
            if settings.shortlist is not None and settings.shortlist < self.active.sum():
                self.active = self.active & (result.evidence >= np.sort(result.evidence)[-settings.shortlist])
        if settings.feature_margin and len(self.active) > 1:
            for feature, match in {match.unit_info.feature: match for match in match_scores}.items():
                observation_count, score_sum = self._score_sums.get(feature, (0, np.zeros(len(self.active))))
                score_sum = score_sum + np.where(match.scored, match.scores, 0)
                self._score_sums[feature] = observation_count + 1, score_sum
            second, first = np.argsort(result.evidence, kind="stable")[-2:]
            self._leaders = int(first), int(second)
        return timer_ticks
