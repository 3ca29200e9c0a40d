"""The linking of a new tracklet to the track of a person who was seen before."""

import math
from collections.abc import Collection, Sequence

import numpy as np

from perception.clock import to_ticks
from perception.contracts import Features
from perception.gallery import Gallery
from perception.gallery.snapshot import GallerySnapshot
from perception.scene.track import SceneTrack
from perception.tracking.boxes import Box, compute_centre, compute_overlap, compute_size

_MAX_COMPARED_TRACKS = 24
_MAX_COASTING_TICKS = to_ticks(2)
_NEAR_MATCH_NATS = 1.5
"""The log-likelihood ratio that links a face at the position where a track was expected."""
_FAR_MATCH_NATS = 5.0
"""The same anywhere else, before the allowance for the number of tracks."""


def is_expected_at(track: SceneTrack, tick: int, box: Box) -> bool:
    """Return whether the track's face or head was recently at `box`, or was moving there."""
    if (
        track.head_box
        and tick - track.body_tick <= _MAX_COASTING_TICKS
        and compute_overlap(track.head_box, box) > 0.5
    ):
        return True
    gap_ticks = tick - track.face_tick
    if not track.face_box or gap_ticks > _MAX_COASTING_TICKS:
        return False
    offset_px, size_px = compute_centre(box) - compute_centre(track.face_box), compute_size(track.face_box)
    distance_px = min(abs(offset_px), abs(offset_px - track.face_velocity * gap_ticks))
    return distance_px < 1.5 * size_px and 0.6 < compute_size(box) / max(size_px, 1) < 1.6


class TrackLinker:
    """Compares faces by the gallery's own pathways and units, fitted to the tracks and not to its people."""

    def __init__(self, gallery: Gallery) -> None:
        self._gallery = gallery
        self._fitted: tuple[list[tuple[int, int]], GallerySnapshot] | None = None

    def find_track(
        self,
        features: Sequence[Features],
        tick: int,
        box: Box,
        tracks: Collection[SceneTrack],
        candidates: Collection[SceneTrack],
    ) -> SceneTrack | None:
        """Return the one of `candidates` that the face at `box` continues, if any. `tracks` includes them."""
        expected = [track for track in candidates if is_expected_at(track, tick, box)]
        known = sorted((track for track in tracks if track.appearances), key=lambda track: -track.face_tick)
        known = sorted(known[:_MAX_COMPARED_TRACKS], key=lambda track: track.record.id)
        if features and any(track in candidates for track in known):
            scores = self._fit_tracks(known).compare_recording(features)
            far_limit = _FAR_MATCH_NATS + math.log(len(known))
            margins = scores - [_NEAR_MATCH_NATS if track in expected else far_limit for track in known]
            margins[[track not in candidates for track in known]] = -np.inf
            if margins.max() > 0:
                return known[int(margins.argmax())]
        # A body whose face has never been described has no appearance to contradict.
        unseen = [track for track in expected if not track.appearances]
        return unseen[0] if len(unseen) == len(expected) == 1 else None

    def _fit_tracks(self, tracks: Sequence[SceneTrack]) -> GallerySnapshot:
        key = [(track.record.id, track.appearance_tick) for track in tracks]
        if self._fitted is None or self._fitted[0] != key:
            # A track is one recording, however many frames it has.
            recordings = [
                [[features for frame in track.appearances for features in frame]] for track in tracks
            ]
            self._fitted = key, self._gallery.fit_subset(recordings)
        return self._fitted[1]
