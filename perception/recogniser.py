"""The streaming recogniser that a robot calls."""

import statistics
import zlib
from collections import deque
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from functools import partial

import numpy as np

from perception.clock import to_ticks
from perception.common.errors import InputError
from perception.gallery import Gallery
from perception.gallery.snapshot import GallerySnapshot
from perception.observations import Observation, validate_observation
from perception.scheduling.live_track import LiveTrack, Verdict
from perception.scheduling.rooms import RoomDirectory
from perception.scheduling.session import TrackSession
from perception.scheduling.track_clock import TrackClock
from perception.settings import Settings

MAX_TRACKS = 256
"""Beyond this number of open tracks, the one that has been idle longest is ended."""
_EXPIRY_GRACE_CALLS = 16
"""A track that was used this recently is alive, even if its stamps come from another clock."""


@dataclass(frozen=True)
class Decision:
    """The identity of a track.

    Attributes
    ----------
    track : int or str
    person : str or None
        The enrolled name, or None for a stranger.
    confidence : float
        The posterior probability of that answer.
    tick : int
        The time at which the deciding neuron fired.
    person_id : str or None
        The person's stable id, which survives a change of name.
    """

    track: int | str
    person: str | None
    confidence: float
    tick: int
    person_id: str | None = None


@dataclass(eq=False)
class _OpenTrack:
    state: LiveTrack
    clock: TrackClock
    last_stamp: int
    last_call: int = 0
    has_jumped: bool = False
    enrolled_recordings: list[tuple[str, str]] = field(default_factory=list)


class Recogniser:
    """Identifies tracks from a stream of observations, each as soon as the evidence suffices.

    It goes on checking a decided track at a low rate, and returns another decision only if the evidence
    contradicts the last one. It serves one thread. The gallery may be empty, and may be changed at any time,
    by any thread or through its file.

    Parameters
    ----------
    gallery : Gallery
    settings : Settings, optional
        Replaces the gallery's own binder, top-down and cost settings.
    rooms : mapping of str to iterable of str, optional
        For the text of each door's QR code, the names of that room's residents.
    deadline_s : float, optional
        The time from a track's first observation over which `topdown.relax` lowers the threshold.
    delays : bool, default=False
        Whether results take the time that `settings.costs` gives, as in the twin.
    seed : int, default=0
        Seeds the binder's noise.
    track_timeout_s : float, default=60
        A track that is idle for this long is ended.

    Attributes
    ----------
    urgency : float
        From 0 to 1: how far the threshold is relaxed toward its floor. It can be set at any time.
    """

    def __init__(
        self,
        gallery: Gallery,
        settings: Settings | None = None,
        *,
        rooms: Mapping[str, Iterable[str]] | None = None,
        deadline_s: float | None = None,
        delays: bool = False,
        seed: int = 0,
        track_timeout_s: float = 60,
    ) -> None:
        if not 0 < track_timeout_s < 1e9:
            raise InputError(f"track_timeout_s must be above 0 and finite, got {track_timeout_s}")
        self._gallery, self._settings = gallery, settings or gallery.settings
        self._verification_settings = self._settings.model_copy(
            update={
                "binder": self._settings.binder.model_copy(
                    update={"model": "lif", "code": "calibrated", "noise": 0.0}
                ),
                "topdown": self._settings.topdown.model_copy(update={"shortlist": None, "feature_margin": 0}),
            }
        )
        self._rooms = RoomDirectory(gallery, rooms or {})
        self._deadline_s, self._delays, self._seed = deadline_s, delays, seed
        self._timeout_ticks = to_ticks(track_timeout_s)
        self._tracks: dict[int | str, _OpenTrack] = {}  # the longest idle comes first
        self._recent_stamps: deque[int] = deque(maxlen=3)
        self._call_count = 0
        self.urgency = self._settings.topdown.urgency

    @property
    def tracks(self) -> tuple[int | str, ...]:
        """The ids of the open tracks."""
        return tuple(self._tracks)

    def read_code(self, text: str, tick: int) -> None:
        """Apply the prior of the room whose QR code was read at `tick`. Unknown codes are ignored."""
        if self._rooms.enter_room(text):
            for track in self._tracks.values():
                residents = self._rooms.get_residents(track.state.snapshot)
                if residents is not None and not track.state.verdict:
                    track.state.session.set_room_prior(track.clock.to_tick(tick), residents)

    def observe(self, observation: Observation, *, association: float = 1.0) -> Decision | None:
        """Process one observation, and return its track's decision if that has just been made or revised.

        Parameters
        ----------
        observation : Observation
        association : float, default=1.0
            The probability that the observation shows this track's person, in (0, 1]. Its evidence alone
            cannot give a name more than about this posterior.

        Raises
        ------
        InputError
            If the observation is invalid. The recogniser is unchanged then.
        """
        validate_observation(observation)
        if not 0 < association <= 1:
            raise InputError(f"association must be in (0, 1], got {association}")
        track = self._advance_clock(observation.track, int(observation.tick))
        track.state.submit_observation(observation, track.clock.tick, association)
        return self._advance_track(observation.track, track)

    def advance(self, track: int | str, tick: int) -> Decision | None:
        """Advance a track's clock to `tick` without an observation, and return any new decision."""
        validate_observation(Observation(tick=tick, track=track))
        if track not in self._tracks:
            return None
        return self._advance_track(track, self._advance_clock(track, int(tick), is_observation=False))

    def end(self, track: int | str) -> None:
        """Release a track whose person has left. Its id can then be used again."""
        self._tracks.pop(track, None)

    def get_decision(self, track: int | str) -> Decision | None:
        """Return an open track's standing decision, with the person's current name; None if it has none."""
        open_track = self._get_track(track)
        return self._build_decision(track, open_track, open_track.state.verdict)

    def get_belief(self, track: int | str) -> dict[str | None, float]:
        """Return an open track's posterior probability by name. The key None stands for a stranger."""
        state = self._get_track(track).state
        return dict(zip((*state.snapshot.names, None), state.get_posterior().tolist(), strict=True))

    def enrol_track(self, track: int | str, name: str) -> int:
        """Add what was recently seen and heard of an open track to the gallery, and give the track that name.

        Parameters
        ----------
        track : int or str
        name : str
            A new or existing person.

        Returns
        -------
        int
            The number of feature vectors enrolled. Call `Gallery.save` to keep them.

        Raises
        ------
        InputError
            If the track is not open, or has given nothing to enrol.
        """
        open_track = self._get_track(track)
        extracted = self._gallery.pipeline.extract_enrolment_features(
            open_track.state.history.get_observations()
        )
        if not extracted:
            raise InputError(f"track {track!r} has given no face, body or speech to enrol yet")
        recording = self._gallery.add_recording(name, extracted)
        open_track.enrolled_recordings.append(recording)
        self._set_verdict(open_track, recording[0])
        return len(extracted)

    def correct_track(self, track: int | str, name: str | None) -> None:
        """Replace an open track's decision. The wrong name is not given to this track again.

        Whatever `enrol_track` added from this track under another name is removed from the gallery.

        Parameters
        ----------
        track : int or str
        name : str or None
            An enrolled person, or None for a stranger. For somebody new, call `enrol_track` afterwards.
        """
        open_track = self._get_track(track)
        person_id = None if name is None else self._gallery.get_id(name)
        recordings = open_track.enrolled_recordings
        self._gallery.remove_recordings([recording for recording in recordings if recording[0] != person_id])
        recordings[:] = [recording for recording in recordings if recording[0] == person_id]
        self._set_verdict(open_track, person_id)

    def _set_verdict(self, track: _OpenTrack, person_id: str | None) -> None:
        track.state.set_verdict(person_id, track.clock.tick)
        track.state.set_snapshot(self._get_snapshot(), track.clock.tick)

    def _get_snapshot(self) -> GallerySnapshot:
        self._gallery.reload()
        return self._gallery.get_snapshot()

    def _get_track(self, track_id: int | str) -> _OpenTrack:
        if track_id not in self._tracks:
            raise InputError(f"track {track_id!r} is not open; it has had no observation, or has ended")
        track = self._tracks[track_id]
        track.state.set_snapshot(self._get_snapshot(), track.clock.tick)
        return track

    def _advance_clock(self, track_id: int | str, stamp: int, *, is_observation: bool = True) -> _OpenTrack:
        """Return the track, opened if necessary, with its clock at `stamp`."""
        snapshot = self._get_snapshot()
        track = self._tracks.pop(track_id, None)
        if track is None:
            track = _OpenTrack(self._create_state(track_id, snapshot, 0), TrackClock(stamp), stamp)
        if track.has_jumped and not track.clock.is_step_back(stamp):
            track.state.reported = None  # the gap was real, so this is a new encounter
        track.has_jumped = track.clock.advance(stamp) > self._timeout_ticks and is_observation
        if track.has_jumped:
            # The track has expired, or the stamp is wrong. The next stamp shows which.
            reported, track.state = (
                track.state.reported,
                self._create_state(track_id, snapshot, track.clock.tick),
            )
            track.state.reported, track.enrolled_recordings = reported, []
        self._call_count += 1
        track.last_stamp, track.last_call = stamp, self._call_count
        self._end_idle_tracks(stamp)
        self._tracks[track_id] = track
        track.state.set_snapshot(snapshot, track.clock.tick)
        return track

    def _end_idle_tracks(self, stamp: int) -> None:
        self._recent_stamps.append(stamp)
        now = statistics.median_low(self._recent_stamps)  # one wrong stamp ends nothing
        for track_id, track in list(self._tracks.items()):
            track.last_stamp = min(
                track.last_stamp, now + self._timeout_ticks
            )  # the clock may have been reset
            is_idle = self._call_count - track.last_call > _EXPIRY_GRACE_CALLS
            if len(self._tracks) >= MAX_TRACKS or (is_idle and now - track.last_stamp > self._timeout_ticks):
                del self._tracks[track_id]

    def _advance_track(self, track_id: int | str, track: _OpenTrack) -> Decision | None:
        track.state.session.urgency = self.urgency
        return self._build_decision(
            track_id, track, track.state.advance(track.clock.tick, wait_for_spike=self._delays)
        )

    def _build_decision(
        self, track_id: int | str, track: _OpenTrack, verdict: Verdict | None
    ) -> Decision | None:
        if verdict is None:
            return None
        name = None
        if verdict.person_id is not None:
            snapshot = self._gallery.get_snapshot()  # another thread may have changed it during scoring
            if verdict.person_id not in snapshot.index_by_id:
                return None
            name = snapshot.names[snapshot.index_by_id[verdict.person_id]]
        return Decision(
            track_id, name, verdict.confidence, track.clock.to_stamp(verdict.tick), verdict.person_id
        )

    def _create_state(self, track_id: int | str, snapshot: GallerySnapshot, tick: int) -> LiveTrack:
        track_seed = (
            zlib.crc32(track_id.encode(errors="replace")) if isinstance(track_id, str) else abs(track_id)
        )
        rng = np.random.default_rng([self._seed, track_seed])
        return LiveTrack(snapshot, self._settings, partial(self._create_session, rng), tick)

    def _create_session(
        self, rng: np.random.Generator, snapshot: GallerySnapshot, onset_tick: int, *, verify: bool
    ) -> TrackSession:
        session = TrackSession(
            self._verification_settings if verify else self._settings,
            snapshot.pipeline.pathway_infos,
            candidate_count=len(snapshot.ids),
            rng=rng,
            onset_tick=onset_tick,
            deadline_s=None if verify else self._deadline_s,
            thresholds=np.empty(0) if verify else None,
            simulate_delays=self._delays,
        )
        session.urgency = self.urgency
        if not verify and (residents := self._rooms.get_residents(snapshot)) is not None:
            session.set_room_prior(onset_tick, residents)
        return session
