"""What a `SceneRecogniser` reports: events as they occur, the tracks in view, and a record of every track."""

from array import array
from dataclasses import dataclass, field
from typing import Literal

import numpy as np

from perception.common.arrays import Floats
from perception.tracking.boxes import Box

type Outcome = Literal["identified", "unknown", "undecided"]
type EventKind = Literal["started", "identified", "revised", "lost", "resumed", "ended"]


@dataclass(frozen=True)
class Identity:
    """The answer for a track.

    Attributes
    ----------
    outcome : str
        "identified", "unknown" for a confident stranger, or "undecided".
    person : str or None
        The enrolled name, if identified.
    person_id : str or None
        The person's stable id, which matches ``[a-z][0-9a-f]*``.
    confidence : float
        The posterior probability of the answer; 0 if undecided.
    """

    outcome: Outcome = "undecided"
    person: str | None = None
    person_id: str | None = None
    confidence: float = 0.0


@dataclass(frozen=True)
class TrackEvent:
    """A change of one track.

    Attributes
    ----------
    kind : str
        "started"; "identified" for its first decision, which may be "unknown"; "revised" for a later one,
        which may be "undecided"; "lost" when it leaves the view; "resumed" when it returns; and "ended".
    tick : int
    track : int
    identity : Identity
        The track's answer after the event.
    """

    kind: EventKind
    tick: int
    track: int
    identity: Identity


@dataclass(frozen=True)
class TrackView:
    """A track that is seen or heard now. Boxes are (x, y, width, height) in pixels, or None if not seen."""

    track: int
    identity: Identity
    face_box: Box | None
    body_box: Box | None
    is_speaking: bool


@dataclass(eq=False)
class TrackRecord:
    """The course of one track. Times are in seconds on the messages' clock.

    Attributes
    ----------
    id : int
        From 1, in order of appearance. It depends on the gallery's methods, but not on who is enrolled.
    start_s, end_s : float
        The first and last time that it was seen or heard.
    identity : Identity
        The answer that it held longest, not counting the time before its first decision.
    boxes : ndarray of shape (count, 5)
        Rows of time_s, x, y, width and height of the face. A voice with no face has none.
    speech : list of (start_s, end_s)
    thumbnail : bytes or None
        A JPEG of the best view of the face.
    """

    id: int
    start_s: float
    end_s: float
    identity: Identity = Identity()
    speech: list[tuple[float, float]] = field(default_factory=list)
    thumbnail: bytes | None = None
    box_values: array[float] = field(default_factory=lambda: array("d"), repr=False)

    @property
    def boxes(self) -> Floats:
        return np.array(self.box_values).reshape(-1, 5)
