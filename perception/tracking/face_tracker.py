"""Frame-to-frame tracking of faces, as tracklets that end wherever the identity could have changed."""

import itertools
import math
from collections import deque
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from functools import cached_property

import cv2
import numpy as np

from perception.clock import to_ticks
from perception.common.arrays import Floats, Pixels
from perception.face.alignment import RotatedRoi, to_complex, to_grey, to_rgb
from perception.face.mesh import FaceMesh, estimate_mesh
from perception.face.prominence import clip_bounds
from perception.tracking.boxes import Box, compute_overlap
from perception.tracking.face_scanner import FaceScanner, is_known

MAX_FACES = 100
_FLOW_SIDE_PX = 640
_FLOW_LANDMARKS = np.array([33, 133, 362, 263, 1, 61, 291, 152, 10, 105, 334, 168])
_CHIP_SIDE_PX = 20
_MIN_PRESENCE_LOGIT = 1.0
_MIN_CORRELATION = 0.8
"""Below this correlation with its previous frame, a face may be somebody else's."""
_TEMPLATE_RATE = 0.15
_DUPLICATE_OVERLAP = 0.6
_OCCLUSION_OVERLAP = 0.1
_MIN_VISIBLE_FRACTION = 0.45
_MAX_BACKFILL_TICKS = to_ticks(1.2)
_MAX_BACKFILL_BYTES = 100_000_000


@dataclass(eq=False)
class Frame:
    tick: int
    pixels: Pixels

    @cached_property
    def flow_scale(self) -> int:
        return math.ceil(int(max(self.pixels.shape[:2])) / _FLOW_SIDE_PX)

    @cached_property
    def flow_image(self) -> Pixels:
        """A small greyscale copy for optical flow."""
        height, width = (max(side // self.flow_scale, 1) for side in self.pixels.shape[:2])
        return to_grey(np.asarray(cv2.resize(self.pixels, (width, height), interpolation=cv2.INTER_LINEAR)))


@dataclass(eq=False)
class Tracklet:
    """An unbroken sighting of one face.

    `boxes` holds the (tick, box) pairs that its owner has not yet taken. `is_occluded` is true while it
    overlaps another face, so that its pixels are no evidence of identity.
    """

    face: FaceMesh
    chip: Floats
    template: Floats
    boxes: list[tuple[int, Box]] = field(default_factory=list)
    box: Box = (0, 0, 0, 0)
    is_occluded: bool = False


class FaceTracker:
    """Follows faces by optical flow, which absorbs the camera's motion, and by refitting their landmarks."""

    def __init__(self) -> None:
        self._executor = ThreadPoolExecutor(1)  # detects on a second core while the tracklets are followed
        self._frames: deque[Frame] = deque()
        self._scanner: FaceScanner | None = None
        self._tracklets: list[Tracklet] = []
        self._ended_boxes: deque[tuple[int, Box]] = deque(maxlen=4 * MAX_FACES)

    def update(self, tick: int, pixels: Pixels) -> list[Tracklet]:
        """Process the next frame, and return the tracklets in it."""
        frame = Frame(tick, pixels)
        if self._scanner is None or self._frames[-1].pixels.shape != pixels.shape:
            self._scanner, self._tracklets = FaceScanner(pixels.shape), []
            self._frames.clear()
        previous_boxes = [tracklet.face.box for tracklet in self._tracklets]
        scan = self._executor.submit(self._scanner.find_faces, pixels, tick, previous_boxes)
        tracklets = _remove_duplicates(list(self._follow_tracklets(frame)) if self._tracklets else [])
        self._ended_boxes.extend((tick, old.box) for old in self._tracklets if old not in tracklets)
        boxes = [tracklet.face.box for tracklet in tracklets]
        faces = [face for face in scan.result() if not is_known(face.box, boxes)]
        for face in faces[: MAX_FACES - len(tracklets)]:
            chip = _extract_chip(pixels, face)
            tracklets.append(Tracklet(face, chip, chip, self._backfill_boxes(frame, face, chip)))
        for tracklet in tracklets:
            tracklet.box, tracklet.is_occluded = clip_bounds(tracklet.face, pixels.shape), False
            tracklet.boxes.append((tick, tracklet.box))
        for first, second in itertools.combinations(tracklets, 2):
            if compute_overlap(first.box, second.box) > _OCCLUSION_OVERLAP:
                first.is_occluded = second.is_occluded = True
        self._tracklets = tracklets
        self._frames.append(frame)
        while len(self._frames) > 1 and (
            tick - self._frames[0].tick > _MAX_BACKFILL_TICKS
            or len(self._frames) * pixels.nbytes > _MAX_BACKFILL_BYTES
        ):
            self._frames.popleft()
        return tracklets

    def _follow_tracklets(self, frame: Frame) -> Iterator[Tracklet]:
        """Yield each tracklet whose face is found again, or a new one if the face may have been replaced."""
        faces = _follow_faces(self._frames[-1], frame, [tracklet.face for tracklet in self._tracklets])
        for tracklet, face in zip(self._tracklets, faces, strict=True):
            if face:
                chip = _extract_chip(frame.pixels, face)
                if chip @ tracklet.chip < _MIN_CORRELATION:
                    yield Tracklet(face, chip, 0 * chip)
                else:
                    template = tracklet.template if tracklet.template.any() else tracklet.chip
                    tracklet.face, tracklet.chip = face, chip
                    tracklet.template = template + _TEMPLATE_RATE * (chip - template)
                    yield tracklet

    def _backfill_boxes(self, frame: Frame, face: FaceMesh, chip: Floats) -> list[tuple[int, Box]]:
        """Follow a new face back through the frames in which its tile was not searched."""
        boxes = []
        for earlier in reversed(self._frames):
            (earlier_face,) = _follow_faces(frame, earlier, [face])
            if earlier_face is None:
                break
            earlier_chip, box = (
                _extract_chip(earlier.pixels, earlier_face),
                clip_bounds(earlier_face, earlier.pixels.shape),
            )
            was_tracked = any(
                end_tick > earlier.tick and compute_overlap(box, ended_box) > _DUPLICATE_OVERLAP
                for end_tick, ended_box in self._ended_boxes
            )
            if was_tracked or earlier_chip @ chip < _MIN_CORRELATION:
                break
            boxes.append((earlier.tick, box))
            frame, face, chip = earlier, earlier_face, earlier_chip
        return boxes[::-1]


def _follow_faces(source: Frame, target: Frame, faces: list[FaceMesh]) -> list[FaceMesh | None]:
    """Return the landmarks in `target` of each of the `faces` of `source`, or None where it is not found."""
    points = np.concatenate([face.mesh_px[_FLOW_LANDMARKS, :2] for face in faces]) / source.flow_scale
    start = points.astype(np.float32)
    end = cv2.calcOpticalFlowPyrLK(
        source.flow_image, target.flow_image, start, start.copy(), winSize=(13, 13), maxLevel=4
    )[0]
    shifts_px = to_complex(np.median((end - start).reshape(len(faces), -1, 2), axis=1)) * source.flow_scale
    followed: list[FaceMesh | None] = []
    for face, shift_px in zip(faces, shifts_px.tolist(), strict=True):
        refitted = estimate_mesh(target.pixels, RotatedRoi(face.box.centre_px + shift_px, face.box.edge_px))
        _, _, width, height = clip_bounds(refitted, target.pixels.shape)
        is_inside = width * height > _MIN_VISIBLE_FRACTION * refitted.bounds_px[2] * refitted.bounds_px[3]
        followed.append(refitted if is_inside and refitted.presence_logit >= _MIN_PRESENCE_LOGIT else None)
    return followed


def _extract_chip(pixels: Pixels, face: FaceMesh) -> Floats:
    """Return the face's colours at a low resolution, with zero mean and unit norm."""
    chip = to_rgb(face.box.crop(pixels, _CHIP_SIDE_PX)).astype(np.float32).ravel()
    chip -= chip.mean()
    return np.asarray(chip / (np.linalg.norm(chip) + 1e-6))


def _remove_duplicates(tracklets: list[Tracklet]) -> list[Tracklet]:
    """Of tracklets that have converged on one face, keep the one whose appearance has changed least."""
    kept: list[Tracklet] = []
    for tracklet in sorted(tracklets, key=lambda tracklet: -float(tracklet.chip @ tracklet.template)):
        if all(
            compute_overlap(tracklet.face.bounds_px, other.face.bounds_px) < _DUPLICATE_OVERLAP
            for other in kept
        ):
            kept.append(tracklet)
    return [tracklet for tracklet in tracklets if tracklet in kept]
