"""Detection of new faces in a video, spread over its frames so that no frame is slow."""

import itertools
from collections.abc import Iterator, Sequence
from dataclasses import replace

from perception.clock import to_ticks
from perception.common.arrays import Pixels
from perception.face.alignment import RotatedRoi
from perception.face.detector import PyramidLevel, iterate_levels
from perception.face.mesh import FaceMesh
from perception.face.search import verify_box

_MIN_WIDTH_PX = 20
_MAX_FRAME_RATIO = 42
"""Ratio of the frame's length to the smallest face that is searched for: 30 px at 1280 × 720."""
_SWEEP_TICKS = to_ticks(1.1)
"""The time in which every tile is searched once."""
_MAX_VERIFICATIONS_PER_TILE = 24


class FaceScanner:
    """Searches the tiles of frames of one `shape` in turn."""

    def __init__(self, shape: Sequence[int]) -> None:
        levels = list(
            iterate_levels(shape[0], shape[1], max(max(shape[:2]) / _MAX_FRAME_RATIO, _MIN_WIDTH_PX))
        )
        # The first level finds the closest faces. The third and the last cover all other sizes between them.
        closest, *whole_frame = (levels[0], *levels[1:3][-1:])
        tiles = [replace(level, tiles=[tile]) for level in levels[3:][-1:] for tile in level.tiles]
        half = len(tiles) // 2
        self._schedule = [closest, *whole_frame, *tiles[:half], *whole_frame, *tiles[half:]]
        self._levels = itertools.cycle(self._schedule)
        self._last_tick: int | None = None
        self._credit = 0.0

    def find_faces(self, pixels: Pixels, tick: int, known_boxes: Sequence[RotatedRoi]) -> list[FaceMesh]:
        """Search the tiles that are due at `tick`, and return the faces that are not among `known_boxes`."""
        known_boxes, faces = list(known_boxes), []
        for level in self._iterate_due_levels(tick):
            detections = (box for box in level.detect_boxes(pixels) if not is_known(box, known_boxes))
            for box in itertools.islice(detections, _MAX_VERIFICATIONS_PER_TILE):
                # The other levels respond to upright faces only, so their doubtful boxes are not rotated.
                is_closest = level is self._schedule[0]
                face = verify_box(pixels, level, box) if is_closest else verify_box(pixels, level, box, ())
                if face and not is_known(face.box, known_boxes):
                    faces.append(face)
                    known_boxes.append(face.box)
        return faces

    def _iterate_due_levels(self, tick: int) -> Iterator[PyramidLevel]:
        elapsed_ticks = _SWEEP_TICKS if self._last_tick is None else min(tick - self._last_tick, _SWEEP_TICKS)
        self._last_tick = tick
        count, self._credit = divmod(self._credit + len(self._schedule) * elapsed_ticks / _SWEEP_TICKS, 1)
        return itertools.islice(self._levels, int(count))


def is_known(box: RotatedRoi, known_boxes: Sequence[RotatedRoi]) -> bool:
    """Return whether `box` is centred on one of `known_boxes`."""
    return any(
        abs(box.centre_px - known.centre_px) < 0.45 * max(abs(box.edge_px), abs(known.edge_px))
        for known in known_boxes
    )
