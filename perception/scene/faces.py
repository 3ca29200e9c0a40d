"""The faces of a scene: from tracklets to tracks, and from tracks to the recogniser's observations."""

from collections.abc import Callable, Iterator, Sequence

from perception.clock import to_ticks
from perception.common.arrays import Pixels
from perception.contracts import Features
from perception.face.front_end import FacePathway
from perception.face.mesh import FaceMesh
from perception.gallery import Gallery
from perception.observations import Observation
from perception.scene.identities import TrackRegistry
from perception.scene.linking import TrackLinker, is_expected_at
from perception.scene.track import SceneTrack, crop_window
from perception.tracking.face_tracker import FaceTracker, Tracklet

_MIN_TRACKLET_FRAMES = 2
_LINKING_TICKS = to_ticks(0.25)
"""For this long, a new face is compared with the tracks that are out of view."""
_NEAR_LINKING_TICKS = to_ticks(1)
"""The same if one of them is expected there, or while the face is occluded."""
_APPEARANCE_INTERVAL_TICKS = to_ticks(3)
_EARLY_TICKS = to_ticks(2)
_EARLY_INTERVAL_TICKS, _LATE_INTERVAL_TICKS, _DECIDED_INTERVAL_TICKS = map(to_ticks, (0.19, 0.5, 0.95))
"""The time between observations of a face: undecided in its first `_EARLY_TICKS`, after them, and decided."""


class FaceScene:
    """Assigns every face to a track of `registry`, and passes windows around the faces to `observe`."""

    def __init__(
        self, gallery: Gallery, registry: TrackRegistry, observe: Callable[[Observation], None]
    ) -> None:
        self._pipeline, self._registry, self._observe = gallery.pipeline, registry, observe
        self._tracker, self._linker = FaceTracker(), TrackLinker(gallery)
        self._tracks: dict[Tracklet, SceneTrack] = {}
        self._first_ticks: dict[Tracklet, int] = {}

    def update(self, tick: int, pixels: Pixels) -> list[tuple[SceneTrack, FaceMesh]]:
        """Process a frame, and return the tracks whose faces are in it."""
        tracklets, open_tracks = self._tracker.update(tick, pixels), self._registry.open_tracks
        self._tracks = {
            tracklet: track
            for tracklet, track in self._tracks.items()
            if tracklet in tracklets and track.record.id in open_tracks
        }
        self._first_ticks = {tracklet: self._first_ticks.get(tracklet, tick) for tracklet in tracklets}
        return list(self._update_tracks(tick, pixels, tracklets))

    def _update_tracks(
        self, tick: int, pixels: Pixels, tracklets: Sequence[Tracklet]
    ) -> Iterator[tuple[SceneTrack, FaceMesh]]:
        for tracklet in tracklets:
            is_new = tracklet not in self._tracks
            if not (
                track := self._link_tracklet(tick, pixels, tracklet) if is_new else self._tracks[tracklet]
            ):
                continue
            for index, (box_tick, box) in enumerate(tracklet.boxes):
                track.add_face_box(box_tick, box, is_continuous=bool(index) or not is_new)
            tracklet.boxes.clear()
            if not tracklet.is_occluded:
                self._observe_face(tick, pixels, tracklet, track)
            yield track, tracklet.face

    def _link_tracklet(self, tick: int, pixels: Pixels, tracklet: Tracklet) -> SceneTrack | None:
        """Return the tracklet's earlier or new track, or None while that is still unclear."""
        if len(tracklet.boxes) < _MIN_TRACKLET_FRAMES:
            return None
        tracks, start_tick = self._registry.open_tracks.values(), tracklet.boxes[0][0]
        in_view = set(self._tracks.values())
        # A track that was seen elsewhere while this face was in view is somebody else.
        candidates = [
            track
            for track in tracks
            if track not in in_view
            and (track.face_box or track.head_box)
            and not (track.face_box and track.face_tick > start_tick)
        ]
        track = None
        if candidates:
            features = () if tracklet.is_occluded else self._describe_face(pixels, tracklet.face)
            track = self._linker.find_track(features, tick, tracklet.box, tracks, candidates)
            is_unclear = tracklet.is_occluded or any(
                is_expected_at(other, tick, tracklet.box) for other in candidates
            )
            if not track and tick - self._first_ticks[tracklet] < (
                _NEAR_LINKING_TICKS if is_unclear else _LINKING_TICKS
            ):
                return None
        self._tracks[tracklet] = track or self._registry.start_track()
        return self._tracks[tracklet]

    def _observe_face(self, tick: int, pixels: Pixels, tracklet: Tracklet, track: SceneTrack) -> None:
        is_early = tick - self._first_ticks[tracklet] < _EARLY_TICKS
        if track.decision.outcome == "undecided":
            interval_ticks = _EARLY_INTERVAL_TICKS if is_early else _LATE_INTERVAL_TICKS
        else:
            interval_ticks = _LATE_INTERVAL_TICKS if is_early else _DECIDED_INTERVAL_TICKS
        if track.observation_tick is None or tick - track.observation_tick >= interval_ticks:
            track.observation_tick = tick
            track.update_thumbnail(pixels, tracklet.face)
            self._observe(crop_window(pixels, tracklet.face, tick, track.record.id))
        is_due = not track.appearances or tick - track.appearance_tick >= _APPEARANCE_INTERVAL_TICKS
        if is_due and (features := self._describe_face(pixels, tracklet.face)):
            track.add_appearance(tick, features)

    def _describe_face(self, pixels: Pixels, face: FaceMesh) -> list[Features]:
        return [
            features
            for name, pathway in self._pipeline.pathways.items()
            if isinstance(pathway, FacePathway)
            for features in pathway.describe_face(pixels, face, self._pipeline.pathway_infos[name].features)
        ]
