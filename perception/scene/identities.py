"""The open tracks of a scene, their answers, and the events that report changes to either."""

import math
from collections.abc import Iterable

import numpy as np

from perception.clock import to_seconds, to_ticks
from perception.observations import Audio, Observation
from perception.recogniser import Recogniser
from perception.scene.conflicts import NameClaims
from perception.scene.results import EventKind, Identity, Outcome, TrackEvent, TrackRecord
from perception.scene.track import SceneTrack

_MIN_PROBABILITY = 1e-300


class TrackRegistry:
    """Starts and ends tracks, and turns the decisions of `recogniser` into identities and events."""

    def __init__(self, recogniser: Recogniser, patience_s: float) -> None:
        self._recogniser, self._rejection_delay = recogniser, to_ticks(patience_s)
        self._events: list[TrackEvent] = []
        self._log_odds: dict[tuple[int, str | None], float] = {}
        self._named_tracks: dict[int, SceneTrack] = {}
        self.claims = NameClaims()
        self.records: list[TrackRecord] = []
        self.open_tracks: dict[int, SceneTrack] = {}
        self.tick = 0

    def start_track(self) -> SceneTrack:
        record = TrackRecord(len(self.records) + 1, to_seconds(self.tick), to_seconds(self.tick))
        self.records.append(record)
        track = self.open_tracks[record.id] = SceneTrack(record, last_tick=-(2**62))
        self._add_event("started", track)
        return track

    def set_presence(self, track: SceneTrack, is_present: bool) -> None:
        if track.is_present != is_present:
            track.is_present = is_present
            self._add_event("resumed" if is_present else "lost", track)

    def observe(self, observation: Observation, association: float = 1.0) -> None:
        self._recogniser.observe(observation, association=association)

    def update_identities(self, tracks: Iterable[SceneTrack]) -> None:
        """Take the recogniser's standing decisions for `tracks`, and resolve conflicts between names."""
        open_ids = set(self._recogniser.tracks)
        for track in tracks:
            if track.record.id in open_ids:
                self._set_decision(track, self._read_decision(track.record.id))
            self._resolve_conflicts(track)

    def end_track(self, track: SceneTrack) -> None:
        """Give the recogniser the end of the speech and the time that a rejection needs, then close it."""
        track_id = track.record.id
        if track.speech_rate_hz:
            silence = Audio(
                np.zeros(0, np.float32), track.speech_rate_hz, True, tick=self.tick, track=track_id
            )
            self.observe(silence, track.speech_probability)
        self._recogniser.advance(track_id, min(self.tick, track.last_tick) + self._rejection_delay + 1)
        self.update_identities([track])
        self._set_decision(track, track.get_longest_decision())
        self._resolve_conflicts(track)
        self._recogniser.end(track_id)
        del self.open_tracks[track_id]
        track.appearances.clear()
        self._add_event("ended", track)

    def pop_events(self) -> list[TrackEvent]:
        events, self._events = self._events, []
        return events

    def _read_decision(self, track_id: int) -> Identity:
        decision = self._recogniser.get_decision(track_id)
        if decision is None:
            return Identity()
        outcome: Outcome = "unknown" if decision.person is None else "identified"
        return Identity(outcome, decision.person, decision.person_id, decision.confidence)

    def _set_decision(self, track: SceneTrack, decision: Identity) -> None:
        if decision == track.decision:
            return
        track_id, competitors = track.record.id, list(self.claims.find_competitors(track.record.id))
        track.decision, key = decision, (track_id, decision.person_id)
        if decision.outcome != "undecided":
            track.decisions.pop(decision.person_id, None)
            track.decisions[decision.person_id] = decision
        if decision.person_id and key not in self._log_odds:
            belief = self._recogniser.get_belief(track_id)
            own_probability = belief.pop(decision.person, 0.0)
            self._log_odds[key] = math.log(
                (own_probability + _MIN_PROBABILITY) / (sum(belief.values()) + _MIN_PROBABILITY)
            )
            self._named_tracks[track_id] = track
        self.claims.set_claim(track_id, decision.person_id, self._log_odds.get(key, 0.0))
        for competitor in competitors:
            self._publish_identity(self._named_tracks[competitor])

    def _resolve_conflicts(self, track: SceneTrack) -> None:
        # Competitors go first, so that a name is withdrawn before it is given.
        for competitor in self.claims.find_competitors(track.record.id):
            self._publish_identity(self._named_tracks[competitor])
        self._publish_identity(track)

    def _publish_identity(self, track: SceneTrack) -> None:
        previous = track.identity
        identity = track.decision if self.claims.is_upheld(track.record.id) else Identity()
        track.identity = track.record.identity = identity
        if (identity.outcome, identity.person) != (previous.outcome, previous.person):
            self._add_event("revised" if track.was_decided else "identified", track)
            track.was_decided = True

    def _add_event(self, kind: EventKind, track: SceneTrack) -> None:
        self._events.append(TrackEvent(kind, self.tick, track.record.id, track.identity))
