"""One open track of a `Recogniser`: its decision, and the continued verification of that decision."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from typing import Protocol

import numpy as np

from perception.clock import to_ticks
from perception.common.arrays import Bools, Floats
from perception.common.labels import NO_DECISION, UNKNOWN
from perception.gallery.snapshot import GallerySnapshot
from perception.observations import Observation
from perception.pipeline.extractor import FeatureExtractor
from perception.pipeline.scores import MatchScores, apply_association
from perception.scheduling.scheduler import NEVER
from perception.scheduling.session import TrackSession
from perception.scheduling.track_history import TrackHistory
from perception.settings import Settings

_CHECK_INTERVAL_TICKS = to_ticks(0.5)
"""A decided track scores one observation per pathway in this time."""
_WINDOW_TICKS = to_ticks(3)
"""A decided track starts afresh after this time, so that old evidence cannot hide a change of person."""
_PERSISTENCE_TICKS = to_ticks(1)
"""A contradiction must last this long, so that one bad frame or a passer-by changes nothing."""
_NAME_CONTRADICTION_NATS = -4.6  # a Bayes factor of 100 against the name
_STRANGER_CONTRADICTION_NATS = -6.9  # 1,000, because a stranger who stays is tested in every window
_OVERRULING_POSTERIOR = 0.99


class SessionFactory(Protocol):
    def __call__(self, snapshot: GallerySnapshot, onset_tick: int, *, verify: bool) -> TrackSession:
        """Return a new session. One that serves to `verify` a decision fuses evidence but never decides."""


@dataclass(frozen=True)
class Verdict:
    """A decision by stable id; `person_id` is None for a stranger. `is_manual` marks a user's correction."""

    person_id: str | None
    confidence: float
    tick: int
    is_manual: bool = False


@dataclass(frozen=True, eq=False)
class _LiveJob:
    pathway: str
    tick: int
    observation: Observation
    association: float
    track: LiveTrack

    def execute(self, requested_features: Collection[str], active: Bools) -> Sequence[MatchScores]:
        return self.track.score_observation(self, requested_features, active)


class LiveTrack:
    """Decides one track, then checks the decision at a low rate and withdraws it if it is contradicted.

    Ticks never decrease. `verdict` is the standing decision, and `reported` the last one that `advance`
    returned; an equal one is not returned again.
    """

    def __init__(
        self, snapshot: GallerySnapshot, settings: Settings, create_session: SessionFactory, tick: int
    ) -> None:
        self.snapshot, self._settings, self._create_session = snapshot, settings, create_session
        self._rejection_delay = to_ticks(settings.topdown.patience)
        self.history = TrackHistory()
        self.verdict: Verdict | None = None
        self.reported: Verdict | None = None
        self._refuted_ids: set[str | None] = set()
        self._verdict_posterior: Floats | None = None
        self._check_ticks: dict[str, int] = {}
        self._first_features_tick: int
        self._start_window(tick)

    def submit_observation(self, observation: Observation, tick: int, association: float) -> None:
        if self._is_settled and tick - self._window_tick >= _WINDOW_TICKS:
            self._start_window(tick)
        pipeline = self.snapshot.pipeline
        for pathway in pipeline.select_pathways(observation):
            if pipeline.pathway_infos[pathway].cumulative or self._is_check_due(pathway, tick):
                self.session.submit_job(
                    _LiveJob(pathway, tick, observation, association, self), is_current=True
                )

    def score_observation(
        self, job: _LiveJob, requested_features: Collection[str], active: Bools
    ) -> Sequence[MatchScores]:
        """Execute a job. Between checks, a cumulative pathway takes in the observation but is not scored."""
        is_due = self._is_check_due(job.pathway, job.tick)
        extraction = self._extractor.extract(
            job.pathway, job.observation, requested_features if is_due else ()
        )
        if is_due:
            self._check_ticks[job.pathway] = job.tick
        cumulative = self.snapshot.pipeline.pathway_infos[job.pathway].cumulative
        self.history.record(job.observation, job.tick, job.association, extraction.features, cumulative)
        if extraction.features:
            self._first_features_tick = min(self._first_features_tick, job.tick)
        match_scores = self.snapshot.compute_match_scores(extraction.features, job.tick, active)
        return [apply_association(match, job.association) for match in match_scores]

    def advance(self, tick: int, *, wait_for_spike: bool) -> Verdict | None:
        """Process everything up to `tick`, and return the decision if it is new."""
        self.session.advance(tick)
        if self.verdict and self._has_persistent_contradiction(self.verdict):
            self._withdraw_verdict(tick)
        if not self.verdict:
            self._decide(tick, wait_for_spike)
        if not self.verdict or (self.reported and self.reported.person_id == self.verdict.person_id):
            return None
        self.reported = self.verdict
        return self.verdict

    def set_snapshot(self, snapshot: GallerySnapshot, tick: int) -> None:
        """Score the track's recent features against a changed gallery, which may contradict the decision."""
        previous, self.snapshot = self.snapshot, snapshot
        if snapshot is previous or (snapshot.ids, snapshot.fitted_units) == (
            previous.ids,
            previous.fitted_units,
        ):
            return
        self._verdict_posterior = None
        if self.verdict and self.verdict.person_id not in (None, *snapshot.ids):
            self._withdraw_verdict(tick)
            return
        self._rescore_history(tick)
        if self.verdict and self._is_settled and self.session.latest_step:
            if self._is_contradicted(self.verdict):
                self._withdraw_verdict(tick)
            else:
                self._verdict_posterior = self.session.get_posterior()

    def set_verdict(self, person_id: str | None, tick: int) -> None:
        """Replace the decision by the user's. The name that it refutes is never given to this track again."""
        if self.verdict and self.verdict.person_id is not None:
            self._refuted_ids.add(self.verdict.person_id)
        self._refuted_ids.discard(person_id)
        self.verdict = self.reported = Verdict(person_id, 1.0, tick, is_manual=True)
        self._start_window(tick)

    def get_posterior(self) -> Floats:
        """Return the (candidates + 1,) posterior. For a settled decision, it is the one that supports it."""
        if not (self.verdict and self._is_settled):
            return self.session.get_posterior()
        if self._verdict_posterior is not None and not self.verdict.is_manual:
            return self._verdict_posterior
        posterior = np.zeros(len(self.snapshot.ids) + 1)
        posterior[self._get_index(self.verdict)] = self.verdict.confidence
        return posterior + (1 - self.verdict.confidence) / len(posterior)

    @property
    def _is_settled(self) -> bool:
        return self.verdict is not None and self._contradiction_tick is None

    def _is_check_due(self, pathway: str, tick: int) -> bool:
        last_tick = self._check_ticks.get(pathway)
        return not self._is_settled or last_tick is None or tick - last_tick >= _CHECK_INTERVAL_TICKS

    def _get_index(self, verdict: Verdict) -> int:
        return UNKNOWN if verdict.person_id is None else self.snapshot.index_by_id[verdict.person_id]

    def _start_window(self, tick: int) -> None:
        """Discard the accumulated evidence, that of cumulative pathways included."""
        self.session = self._create_session(self.snapshot, tick, verify=self.verdict is not None)
        self._extractor = FeatureExtractor(self.snapshot.pipeline)
        self._window_tick = tick
        self._first_features_tick = NEVER
        self._contradiction_tick: int | None = None

    def _rescore_history(self, tick: int) -> None:
        """Replace the session by one that holds the recent features, scored against the current snapshot."""
        pending_jobs = self.session.pop_pending_jobs()
        self.session = self._create_session(self.snapshot, self._window_tick, verify=self.verdict is not None)
        start_tick = self._contradiction_tick
        if start_tick is None:
            start_tick = tick - to_ticks(self._settings.binder.memory)
        self.session.restore_evidence(
            tick,
            [
                apply_association(match, association)
                for capture_tick, association, features in self.history.iterate_features(start_tick)
                for match in self.snapshot.compute_match_scores([features], capture_tick)
            ],
        )
        for job in pending_jobs:
            self.session.submit_job(job)

    def _decide(self, tick: int, wait_for_spike: bool) -> None:
        decisions = self.session.get_decisions(tick if wait_for_spike else None)
        winner, step = int(decisions.winners[0]), decisions.steps[0]
        if winner != NO_DECISION and step:
            person_id, posterior = (
                None if winner == UNKNOWN else self.snapshot.ids[winner],
                step.result.confidence,
            )
            if person_id not in self._refuted_ids:
                self.verdict = Verdict(person_id, float(posterior[winner]), int(decisions.ticks[0]))
                self._verdict_posterior = posterior
            self._start_window(tick)
        elif not self.snapshot.ids and tick - self._first_features_tick >= self._rejection_delay:
            # An empty gallery gives no scores, and everybody is a stranger.
            self.verdict = Verdict(None, 1.0, tick)
            self._start_window(tick)

    def _is_contradicted(self, verdict: Verdict) -> bool:
        index = self._get_index(verdict)
        if verdict.is_manual:
            # The user overruled misleading evidence, so only a clear match with a third person counts.
            posterior = self.session.get_posterior()[:-1]
            matches = np.flatnonzero(posterior > _OVERRULING_POSTERIOR).tolist()
            return any(
                match != index and self.snapshot.ids[match] not in self._refuted_ids for match in matches
            )
        limit = _STRANGER_CONTRADICTION_NATS if index == UNKNOWN else _NAME_CONTRADICTION_NATS
        return self.session.compute_log_bayes_factor(index) < limit

    def _has_persistent_contradiction(self, verdict: Verdict) -> bool:
        step = self.session.latest_step
        if not step or not self._is_contradicted(verdict):
            self._contradiction_tick = None
            return False
        if self._contradiction_tick is None:
            self._contradiction_tick = step.capture_tick
        return step.capture_tick - self._contradiction_tick >= _PERSISTENCE_TICKS

    def _withdraw_verdict(self, tick: int) -> None:
        if self._contradiction_tick is not None:
            self.history.discard_before(self._contradiction_tick)  # it may show somebody else
        self.verdict = self._contradiction_tick = self._verdict_posterior = None
        self._window_tick = tick
        self._rescore_history(tick)
