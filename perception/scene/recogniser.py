"""The recogniser of whole frames and audio: detection, tracking, association and identification."""

import itertools
import math
from collections.abc import Callable, Iterable
from dataclasses import replace
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np

from perception.clock import to_seconds, to_ticks
from perception.common.errors import InputError
from perception.common.threads import limit_blas_threads
from perception.face.mesh import FaceMesh
from perception.gallery import Gallery
from perception.messages import AudioMessage, DepthMessage, ImageMessage, SensorMessage, validate_message
from perception.observations import Audio, Observation
from perception.recogniser import MAX_TRACKS, Recogniser
from perception.scene.faces import FaceScene
from perception.scene.identities import TrackRegistry
from perception.scene.results import TrackEvent, TrackRecord, TrackView
from perception.scene.track import SceneTrack
from perception.settings import Settings
from perception.tracking.boxes import compute_overlap
from perception.tracking.speakers import MicrophoneArray, SpeakerAssociator, SpeechSegment

if TYPE_CHECKING:
    from perception.tracking.bodies import BodyTracker

_FRAME_INTERVAL_TICKS = to_ticks(0.095)
_LIP_FRAME_INTERVAL_TICKS = to_ticks(0.06)
_MAX_DEPTH_AGE_TICKS = to_ticks(0.1)
_BODY_VIEW_TICKS = to_ticks(0.6)
_LOST_TICKS, _VOICE_LOST_TICKS = to_ticks(1), to_ticks(4)
_END_TICKS = to_ticks(30)
"""A track ends after this time out of view. Until then, a person who returns gets it back."""
_MAX_SKEW_TICKS = to_ticks(5)
_SPEAKING_S = 2.0
"""A track counts as speaking for this long after its last speech, which covers the association's delay."""
_MIN_ASSOCIATION = 0.9
_DEFAULT_FIELD_OF_VIEW_RAD = math.radians(69)


class SceneRecogniser:
    """Finds, tracks and identifies everybody in the messages of one camera and one audio stream.

    It serves one thread. Frames are kept for about a second, so do not reuse their arrays.

    Parameters
    ----------
    gallery : Gallery
        It may be empty, and may be changed at any time.
    settings : Settings, optional
        Replaces the gallery's own binder and top-down settings.
    microphone_array : MicrophoneArray, optional
        The geometry of the audio's channels, with which speech is assigned by its direction too.
    on_observation : callable, optional
        Called with every `Observation` of a track, and the probability that it belongs to that track.

    Attributes
    ----------
    recogniser : Recogniser
        Its `get_belief`, `enrol_track`, `correct_track` and `read_code` apply to this scene's tracks.
    """

    def __init__(
        self,
        gallery: Gallery,
        settings: Settings | None = None,
        *,
        microphone_array: MicrophoneArray | None = None,
        on_observation: Callable[[Observation, float], object] | None = None,
    ) -> None:
        settings = settings or gallery.settings
        self.recogniser = Recogniser(gallery.fit(), settings, track_timeout_s=86_400)
        self._gallery, self._microphone_array, self._on_observation = (
            gallery,
            microphone_array,
            on_observation,
        )
        self._registry = TrackRegistry(self.recogniser, settings.topdown.patience)
        self._uses_bodies = any(info.modality == "body" for info in gallery.pipeline.pathway_infos.values())
        self._sensors: dict[type, str] = {}
        self._depth: DepthMessage | None
        self._has_started: bool
        self._reset_streams()

    @property
    def records(self) -> list[TrackRecord]:
        """Every track so far, in order of appearance. They are complete after `finish`."""
        return self._registry.records

    def process(self, message: SensorMessage) -> list[TrackEvent]:
        """Take the next message, and return the events that it causes.

        Messages come in time order. If the clock jumps, all open tracks end.

        Raises
        ------
        InputError
            If the message is invalid, or comes from a second sensor of its kind.
        """
        validate_message(message)
        if (sensor := self._sensors.setdefault(type(message), message.sensor)) != message.sensor:
            raise InputError(
                f"a SceneRecogniser takes one sensor of each kind, got '{sensor}' and '{message.sensor}'"
            )
        registry = self._registry
        if self._has_started and not -_MAX_SKEW_TICKS < message.tick - registry.tick < _END_TICKS:
            self._end_all_tracks()
        registry.tick = max(registry.tick, message.tick) if self._has_started else message.tick
        self._has_started = True
        with limit_blas_threads():
            match message:
                case ImageMessage():
                    self._process_image(message)
                case DepthMessage():
                    self._depth = message
                case AudioMessage():
                    self._has_audio = True
                    self._process_speech(self._speakers.observe_audio(message))
        self._update_presence()
        return registry.pop_events()

    def finish(self) -> list[TrackEvent]:
        """End every track, and return the remaining events."""
        self._end_all_tracks()
        return self._registry.pop_events()

    def get_views(self) -> list[TrackView]:
        """Return the tracks that are seen or heard as of the latest message."""
        tick = self._registry.tick
        return [
            TrackView(
                track.record.id,
                track.identity,
                track.face_box if track in self._visible_faces else None,
                track.body_box if tick - track.body_tick <= _BODY_VIEW_TICKS else None,
                bool(track.record.speech) and to_seconds(tick) - track.record.speech[-1][1] < _SPEAKING_S,
            )
            for track in self._registry.open_tracks.values()
            if track.is_present
        ]

    @cached_property
    def _bodies(self) -> BodyTracker:
        from perception.tracking.bodies import BodyTracker

        return BodyTracker()

    def _reset_streams(self) -> None:
        self._faces = FaceScene(self._gallery, self._registry, self._observe)
        self._speakers = SpeakerAssociator(self._microphone_array)
        self.__dict__.pop("_bodies", None)
        self._visible_faces: dict[SceneTrack, FaceMesh] = {}
        self._track_by_body: dict[int, SceneTrack] = {}
        self._track_by_speaker: dict[int, SceneTrack] = {}
        self._depth = None
        self._frame_tick: int | None = None
        self._has_started = self._has_audio = False

    def _observe(self, observation: Observation, association: float = 1.0) -> None:
        self._registry.observe(observation, association)
        if self._on_observation:
            self._on_observation(observation, association)

    def _process_image(self, image: ImageMessage) -> None:
        needs_lips = self._has_audio and self._speakers.needs_lip_motion
        interval_ticks = _LIP_FRAME_INTERVAL_TICKS if needs_lips else _FRAME_INTERVAL_TICKS
        if self._frame_tick is not None and image.tick - self._frame_tick < interval_ticks:
            return
        self._frame_tick = image.tick
        self._visible_faces = dict(self._faces.update(image.tick, image.pixels))
        for track, face in self._visible_faces.items() if self._has_audio else ():
            self._speakers.observe_face(
                track.record.id, image.tick, image.pixels, face, _compute_azimuth(image, face)
            )
        if self._uses_bodies and self._depth and abs(image.tick - self._depth.tick) <= _MAX_DEPTH_AGE_TICKS:
            self._process_bodies(image, self._depth)
        heads = [
            (track.record.id, box)
            for track in self._registry.open_tracks.values()
            if (
                box := track.face_box
                if track in self._visible_faces
                else track.body_tick == image.tick and track.head_box
            )
        ]
        for (first, first_box), (second, second_box) in itertools.combinations(heads, 2):
            if not compute_overlap(first_box, second_box):
                self._registry.claims.add_companions(first, second)
        self._registry.update_identities(self._registry.open_tracks[track_id] for track_id, _ in heads)

    def _process_bodies(self, image: ImageMessage, depth: DepthMessage) -> None:
        open_tracks = self._registry.open_tracks
        face_boxes = {track.record.id: track.face_box for track in self._visible_faces if track.face_box}
        for body in self._bodies.process(image, depth, face_boxes):
            if body.face_track in open_tracks and body.probability >= _MIN_ASSOCIATION:
                self._track_by_body[body.body] = open_tracks[body.face_track]
            elif body.face_track is not None:
                continue  # it may belong to a face that has a track already
            track = self._track_by_body.get(body.body)
            if track is None or track.record.id not in open_tracks:
                track = self._track_by_body[body.body] = self._registry.start_track()
            elif body.face_track is None and track in self._visible_faces:
                continue  # its face is somewhere else, so the body tracker has changed person
            track.body_box, track.head_box, track.body_tick = body.box, body.head_box, image.tick
            track.mark_present(image.tick, image.tick)
            association = 1.0 if body.face_track is None else body.probability
            for observation in body.observations:
                self._observe(replace(observation, track=track.record.id), association)

    def _process_speech(self, segments: Iterable[SpeechSegment]) -> None:
        registry = self._registry
        for segment in segments:
            track, probability = registry.open_tracks.get(segment.face_track or 0), segment.probability
            if track is None:
                track, probability = self._track_by_speaker.get(segment.speaker), 1.0
                if track is None or track.record.id not in registry.open_tracks:
                    track = self._track_by_speaker[segment.speaker] = registry.start_track()
            track.add_speech(segment.start_tick, segment.end_tick)
            if not segment.is_overlapped and probability >= _MIN_ASSOCIATION:
                track.speech_rate_hz, track.speech_probability = segment.rate_hz, probability
                self._observe(
                    Audio(segment.samples, segment.rate_hz, tick=registry.tick, track=track.record.id),
                    probability,
                )
                registry.update_identities([track])

    def _update_presence(self) -> None:
        registry = self._registry
        by_last_tick = sorted(registry.open_tracks.values(), key=lambda track: track.last_tick)
        for track in by_last_tick:
            idle_ticks = registry.tick - track.last_tick
            is_voice = not (track.face_box or track.body_box)
            registry.set_presence(track, idle_ticks <= (_VOICE_LOST_TICKS if is_voice else _LOST_TICKS))
            if idle_ticks > _END_TICKS or (
                len(registry.open_tracks) >= MAX_TRACKS // 2 and not track.is_present
            ):
                self._end_track(track)

    def _end_track(self, track: SceneTrack) -> None:
        self._speakers.end_face(track.record.id)
        self._registry.end_track(track)
        for tracks in (self._track_by_body, self._track_by_speaker):
            for key in [key for key, other in tracks.items() if other is track]:
                del tracks[key]

    def _end_all_tracks(self) -> None:
        self._process_speech(self._speakers.finish())
        for track in list(self._registry.open_tracks.values()):
            self._registry.end_track(track)
        self._reset_streams()


def _compute_azimuth(image: ImageMessage, face: FaceMesh) -> float:
    """Return the face's bearing from the optical axis, positive to the left."""
    width_px = image.pixels.shape[1]
    focal_px, centre_px = width_px / 2 / math.tan(_DEFAULT_FIELD_OF_VIEW_RAD / 2), (width_px - 1) / 2
    if image.intrinsics:
        focal_px, centre_px = image.intrinsics.focal_px[0], image.intrinsics.centre_px[0]
    return float(np.arctan2(centre_px - face.box.centre_px.real, focal_px))
