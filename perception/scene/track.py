"""One person in a scene: where they were seen, what they look like, and which answer they have held."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field

import cv2

from perception.clock import to_seconds
from perception.common.arrays import Pixels
from perception.contracts import Features
from perception.face.alignment import RotatedRoi, to_rgb
from perception.face.front_end import TrackedFace, compute_geometric_quality
from perception.face.mesh import FaceMesh
from perception.scene.results import Identity, TrackRecord
from perception.tracking.boxes import Box, compute_centre

_THUMBNAIL_SIDE_PX = 96
_WINDOW_SCALE = 2.4
"""The side of the window that pathways get, in face sizes."""
_MAX_APPEARANCES = 4
_MAX_SPEECH_GAP_S = 0.05


def crop_window(pixels: Pixels, face: FaceMesh, tick: int, track: int) -> TrackedFace:
    """Return a window around `face`, so that pathways neither search the frame nor keep it in memory."""
    half_side_px, centre_px = _WINDOW_SCALE / 2 * abs(face.box.edge_px), face.box.centre_px
    left, top = max(round(centre_px.real - half_side_px), 0), max(round(centre_px.imag - half_side_px), 0)
    window = pixels[top : round(centre_px.imag + half_side_px), left : round(centre_px.real + half_side_px)]
    shifted = FaceMesh(face.mesh_px - (left, top, 0), face.presence_logit)
    return TrackedFace(window.copy(), shifted, tick=tick, track=track)


@dataclass(eq=False)
class SceneTrack:
    """The state of one track. `decision` is the recogniser's, and `identity` that after name conflicts."""

    record: TrackRecord
    last_tick: int
    is_present: bool = True
    face_box: Box | None = None
    face_tick: int = 0
    face_velocity: complex = 0
    """In pixels per tick."""
    body_box: Box | None = None
    head_box: Box | None = None
    body_tick: int = 0
    observation_tick: int | None = None
    appearance_tick: int = 0
    appearances: list[Sequence[Features]] = field(default_factory=list)
    decision: Identity = Identity()
    identity: Identity = Identity()
    was_decided: bool = False
    held_ticks: Counter[str | None] = field(default_factory=Counter)
    decisions: dict[str | None, Identity] = field(default_factory=dict)
    speech_rate_hz: int = 0
    speech_probability: float = 1.0
    _thumbnail_quality: float = 0.0

    def mark_present(self, start_tick: int, end_tick: int) -> None:
        """Extend the track over an interval in which it was seen or heard."""
        if self.decision.outcome != "undecided":
            self.held_ticks[self.decision.person_id] += min(
                end_tick - start_tick, max(end_tick - self.last_tick, 0)
            )
        self.last_tick = max(self.last_tick, end_tick)
        self.record.start_s = min(self.record.start_s, to_seconds(start_tick))
        self.record.end_s = to_seconds(self.last_tick)

    def add_face_box(self, tick: int, box: Box, *, is_continuous: bool) -> None:
        if self.face_box and tick <= self.face_tick:
            return
        self.face_velocity = 0
        if self.face_box and is_continuous:
            self.face_velocity = (compute_centre(box) - compute_centre(self.face_box)) / (
                tick - self.face_tick
            )
        self.mark_present(self.face_tick if self.face_box and is_continuous else tick, tick)
        self.face_box, self.face_tick = box, tick
        self.record.box_values.extend((to_seconds(tick), *box))

    def add_speech(self, start_tick: int, end_tick: int) -> None:
        self.mark_present(start_tick, end_tick)
        speech, start_s = self.record.speech, to_seconds(start_tick)
        if speech and start_s - speech[-1][0] >= 0 and start_s - speech[-1][1] < _MAX_SPEECH_GAP_S:
            start_s = speech.pop()[0]
        speech.append((start_s, to_seconds(end_tick)))

    def add_appearance(self, tick: int, features: Sequence[Features]) -> None:
        """Keep the first appearance and the most recent ones."""
        self.appearances.append(features)
        self.appearance_tick = tick
        del self.appearances[1 : 1 - _MAX_APPEARANCES]

    def update_thumbnail(self, pixels: Pixels, face: FaceMesh) -> None:
        quality = compute_geometric_quality(face) * face.width_px**0.25
        if quality > 1.1 * self._thumbnail_quality:
            roi = RotatedRoi(face.box.centre_px, 1.5 * abs(face.box.edge_px))
            image = cv2.cvtColor(to_rgb(roi.crop(pixels, _THUMBNAIL_SIDE_PX)), cv2.COLOR_RGB2BGR)
            self.record.thumbnail, self._thumbnail_quality = cv2.imencode(".jpg", image)[1].tobytes(), quality

    def get_longest_decision(self) -> Identity:
        """Return the decision that was held longest; of equal ones, the latest."""
        ordered = reversed(self.decisions.values())
        return max(ordered, key=lambda decision: self.held_ticks[decision.person_id], default=Identity())
