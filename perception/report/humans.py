"""Encoder of tracks and identities as the topics of REP-155 (ROS4HRI), serialised as CDR."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, Literal, NamedTuple

import numpy as np
from rosbags.typesys import Stores, get_types_from_msg, get_typestore
from rosbags.typesys.store import Typestore

from perception.clock import TICKS_PER_SECOND, to_ticks
from perception.scene.results import Identity, TrackEvent, TrackView
from perception.tracking.boxes import Box

type Feature = Literal["face", "body", "voice"]

IDS_LIST = "hri_msgs/msg/IdsList"
IDS_MATCH = "hri_msgs/msg/IdsMatch"
REGION_OF_INTEREST = "hri_msgs/msg/NormalizedRegionOfInterest2D"
STRING, BOOL = "std_msgs/msg/String", "std_msgs/msg/Bool"

_ID_TYPES = {"UNSET": 0, "PERSON": 1, "FACE": 2, "BODY": 3, "VOICE": 4}
# The wire format of hri_msgs 2.0.0.
_DEFINITIONS = {
    IDS_LIST: "std_msgs/Header header\nstring[] ids",
    IDS_MATCH: "".join(f"int8 {name}={value}\n" for name, value in _ID_TYPES.items())
    + "string id1\nint8 id1_type\nstring id2\nint8 id2_type\nfloat32 confidence",
    REGION_OF_INTEREST: "std_msgs/Header header\n"
    + "\n".join(f"float32 {name}" for name in ("xmin", "ymin", "xmax", "ymax", "c")),
}
_NAMESPACES: dict[Feature, str] = {"face": "faces", "body": "bodies", "voice": "voices"}
_LINK_CONFIDENCE = 0.5  # from which hri_person_manager links two ids
_UPDATE_INTERVAL_TICKS = to_ticks(0.06)
_MATCH_INTERVAL_TICKS = to_ticks(1)  # candidate_matches is not latched, so a match is repeated


class Publication(NamedTuple):
    """One message in CDR."""

    topic: str
    message_type: str
    data: bytes
    is_latched: bool = False


def create_typestore() -> Typestore:
    """Return ROS 2's standard types, and those of hri_msgs that are published."""
    store = get_typestore(Stores.ROS2_JAZZY)
    for name, definition in _DEFINITIONS.items():
        store.register(get_types_from_msg(definition, name))
    return store


@dataclass
class _TrackState:
    identity: Identity = field(default_factory=Identity)
    features: set[Feature] = field(default_factory=set)
    match_ticks: dict[Feature, int] = field(default_factory=dict)


class HumansEncoder:
    """Turns the updates of a `SceneRecogniser` into publications under /humans.

    Parameters
    ----------
    start_time_ns : int
        The stamp of tick 0. Unless it is 0, it is also part of every face, body and voice id, so that a
        person manager never applies a match of an earlier run to a new track.
    has_person_manager : bool, default=False
        If True, persons/* is left to the person manager, except for each person's name.
    """

    def __init__(self, start_time_ns: int, *, has_person_manager: bool = False) -> None:
        self.typestore = create_typestore()
        self._start_time_ns, self._has_person_manager = start_time_ns, has_person_manager
        self._id_suffix = f"_{abs(start_time_ns) // 10**6:x}" if start_time_ns else ""
        self._tracks: dict[int, _TrackState] = {}
        self._known_persons: dict[str, None] = {}
        self._tracked_persons: list[str] = []
        self._latched_values: dict[str, object] = {}
        self._frame_size: tuple[int, int] | None = None
        self._update_tick = 0
        self._visible_features: dict[int, list[Feature]] | None = None
        self._publications: list[Publication] = []

    def get_stamp_ns(self, tick: int) -> int:
        """Return the ROS time of `tick`."""
        return max(0, self._start_time_ns + tick * (10**9 // TICKS_PER_SECOND))

    def create_publication(self, topic: str, message_type: str, *fields: Any) -> Publication:
        """Serialise a message from its `fields`, in wire order."""
        message = self.typestore.types[message_type](*fields)
        data = self.typestore.serialize_cdr(message, message_type, little_endian=True)
        return Publication(topic, message_type, bytes(data))

    def encode_update(
        self,
        tick: int,
        frame_size: tuple[int, int] | None,
        views: Sequence[TrackView],
        events: Sequence[TrackEvent],
    ) -> list[Publication]:
        """Return the publications for one update. Without a change, there is at most one update in 60 ms.

        `frame_size` is the (width, height) to which the boxes refer, or None if it is unchanged.
        """
        self._frame_size = frame_size or self._frame_size
        for event in events:
            self._set_identity(event.track, event.identity)
            self._publish_matches(event.track, tick)
            if event.kind == "ended":
                del self._tracks[event.track]
        visible_features = {view.track: _list_features(view) for view in views}
        for view in views:
            self._set_identity(view.track, view.identity)
            self._tracks[view.track].features.update(visible_features[view.track])
            self._publish_matches(view.track, tick)
        is_changed = events or visible_features != self._visible_features
        if is_changed or tick - self._update_tick >= _UPDATE_INTERVAL_TICKS:
            self._update_tick, self._visible_features = tick, visible_features
            stamp = self.typestore.types["builtin_interfaces/msg/Time"](
                *divmod(self.get_stamp_ns(tick), 10**9)
            )
            header = self.typestore.types["std_msgs/msg/Header"](stamp, "")
            self._publish_features(header, views)
            if not self._has_person_manager:
                self._publish_persons(header, views)
        publications, self._publications = self._publications, []
        return publications

    def _get_id(self, feature: Feature, track: int) -> str:
        return f"{feature}_{track}{self._id_suffix}"

    def _publish(self, topic: str, message_type: str, *fields: Any, is_latched: bool = False) -> None:
        publication = self.create_publication(f"/humans/{topic}", message_type, *fields)
        self._publications.append(publication._replace(is_latched=is_latched))

    def _publish_latched(self, topic: str, value: str | bool) -> None:
        if self._latched_values.get(topic) != value:
            self._latched_values[topic] = value
            self._publish(topic, BOOL if isinstance(value, bool) else STRING, value, is_latched=True)

    def _publish_match(self, feature: Feature, track: int, person_id: str, confidence: float) -> None:
        ids = (self._get_id(feature, track), _ID_TYPES[feature.upper()], person_id, _ID_TYPES["PERSON"])
        self._publish("candidate_matches", IDS_MATCH, *ids, confidence)

    def _set_identity(self, track: int, identity: Identity) -> None:
        state = self._tracks.setdefault(track, _TrackState())
        if (person_id := _get_person_id(state.identity)) and person_id != _get_person_id(identity):
            for feature in state.match_ticks:
                self._publish_match(feature, track, person_id, 0.0)
            state.match_ticks.clear()
        state.identity = identity

    def _publish_matches(self, track: int, tick: int) -> None:
        state = self._tracks[track]
        if (person_id := _get_person_id(state.identity)) is None:
            return
        self._known_persons[person_id] = None
        self._publish_latched(f"persons/{person_id}/name", state.identity.person or "")
        for feature in sorted(state.features):
            if feature not in state.match_ticks or tick - state.match_ticks[feature] >= _MATCH_INTERVAL_TICKS:
                state.match_ticks[feature] = tick
                self._publish_match(
                    feature, track, person_id, max(state.identity.confidence, _LINK_CONFIDENCE)
                )

    def _publish_features(self, header: object, views: Sequence[TrackView]) -> None:
        for feature, namespace in _NAMESPACES.items():
            ids = [self._get_id(feature, view.track) for view in views if feature in self._list_tracked(view)]
            self._publish(f"{namespace}/tracked", IDS_LIST, header, ids)
        for view in views:
            for feature in self._list_tracked(view):
                namespace = f"{_NAMESPACES[feature]}/{self._get_id(feature, view.track)}"
                box = view.face_box if feature == "face" else view.body_box
                if feature == "voice":
                    self._publish(f"{namespace}/is_speaking", BOOL, view.is_speaking)
                elif box and self._frame_size:
                    corners = _normalise_box(box, self._frame_size)
                    self._publish(f"{namespace}/roi", REGION_OF_INTEREST, header, *corners, 1.0)

    def _publish_persons(self, header: object, views: Sequence[TrackView]) -> None:
        feature_ids: dict[str, dict[Feature, str]] = {}
        for view in views:
            if person_id := _get_person_id(view.identity):
                ids = {feature: self._get_id(feature, view.track) for feature in self._list_tracked(view)}
                feature_ids.setdefault(person_id, {}).update(ids)
        for person_id in dict.fromkeys([*self._tracked_persons, *feature_ids]):
            self._publish_latched(f"persons/{person_id}/anonymous", False)
            for feature in _NAMESPACES:
                feature_id = feature_ids.get(person_id, {}).get(feature, "")
                self._publish_latched(f"persons/{person_id}/{feature}_id", feature_id)
        self._tracked_persons = list(feature_ids)
        self._publish("persons/tracked", IDS_LIST, header, self._tracked_persons)
        self._publish("persons/known", IDS_LIST, header, list(self._known_persons))

    def _list_tracked(self, view: TrackView) -> list[Feature]:
        """Return the features of `view`. A voice stays tracked through its pauses."""
        features = _list_features(view)
        has_paused = "voice" in self._tracks[view.track].features and "voice" not in features
        return [*features, "voice"] if has_paused else features


def _list_features(view: TrackView) -> list[Feature]:
    evidence: dict[Feature, object] = {
        "face": view.face_box,
        "body": view.body_box,
        "voice": view.is_speaking,
    }
    return [feature for feature, value in evidence.items() if value]


def _get_person_id(identity: Identity) -> str | None:
    return identity.person_id if identity.outcome == "identified" else None


def _normalise_box(box: Box, frame_size: tuple[int, int]) -> list[float]:
    x, y, width, height = box
    return list(np.clip(np.divide((x, y, x + width, y + height), frame_size * 2), 0, 1))
