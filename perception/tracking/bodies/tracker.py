"""Detection and tracking of every body in the frames of a colour and depth camera."""

import itertools
import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from perception.clock import to_ticks
from perception.common.arrays import Array, Pixels
from perception.face.alignment import RotatedRoi
from perception.messages import DepthMessage, ImageMessage
from perception.observations import Depth, Skeleton
from perception.tracking.bodies.association import associate_faces, find_landmarks_on_face
from perception.tracking.bodies.depth_frame import DepthFrame
from perception.tracking.bodies.fitting import compute_head_depth, fit_body
from perception.tracking.bodies.landmarks import (
    PoseEstimate,
    compute_face_size,
    create_roi_from_face,
    detect_people,
)
from perception.tracking.bodies.lifting import lift_pose
from perception.tracking.bodies.track import BodyTrack, follow_tracks, match_tracks
from perception.tracking.boxes import Box, compute_centre, compute_size
from perception.tracking.face_tracker import Frame

_MAX_FITS_PER_UPDATE = 6
_UPDATE_INTERVAL_TICKS = to_ticks(0.39)
# A tracker's errors persist through an encounter, so later skeletons add little evidence.
_SETTLED_FIT_COUNT, _SETTLED_INTERVAL_TICKS, _SETTLED_CLEARANCE_FACES = 8, to_ticks(1.1), 4.0
_TIMEOUT_TICKS = to_ticks(2.5)
_SEED_RETRY_TICKS = to_ticks(1.1)
_TILE_STEP = 0.8  # of a tile's side
_DUPLICATE_DISTANCE_FACES = 0.8
_HEAD_RADIUS_FACES = 0.7
_MIN_SEPARATION_M = 0.8
"""A silhouette includes whatever is within 0.4 m of the trunk, such as part of a person this near."""


@dataclass(frozen=True, eq=False)
class BodyObservation:
    """One body in one frame.

    Attributes
    ----------
    body : int
        Its track id, from 1. Where it could have been confused with another body, it gets a new one.
    box, head_box : (x, y, width, height)
        In the colour frame's pixels, clipped to the frame.
    face_track : int or None
        The key of the face box that is most probably this body's; None if no face is at its head.
    probability : float
        That `face_track` is this body's; 1 if it is None.
    observations : list of Skeleton and Depth
        Empty if the body cannot be measured, or was not measured in this update.
    """

    body: int
    box: Box
    head_box: Box
    face_track: int | None
    probability: float
    observations: list[Skeleton | Depth]


class BodyTracker:
    """Estimates poses 2.5 times a second, and follows them by optical flow and depth in between.

    An update refits the known bodies, then tries the faces that have no body, then runs the person detector
    on one tile of the frame. A body that has been followed for 3 s is refitted in every third update.
    """

    def __init__(self) -> None:
        self._tracks: list[BodyTrack] = []
        self._ids = itertools.count(1)
        self._previous: Frame | None = None
        self._update_tick: int | None = None
        self._tiles: Iterator[RotatedRoi] = iter(())
        self._seed_ticks: dict[int, int] = {}

    def process(
        self, image: ImageMessage, depth: DepthMessage, face_boxes: Mapping[int, Box]
    ) -> list[BodyObservation]:
        """Take the next pair of frames, and return the bodies in them, or [] between updates."""
        current, frame = Frame(image.tick, image.pixels), DepthFrame.from_messages(image, depth)
        previous, self._previous = self._previous, current
        if not previous or previous.pixels.shape != image.pixels.shape or image.tick < previous.tick:
            self._tracks, self._update_tick, self._seed_ticks = [], None, {}
            self._tiles = itertools.cycle(_create_tiles(*image.pixels.shape[:2]))
        self._tracks = [track for track in self._tracks if image.tick - track.tick <= _TIMEOUT_TICKS]
        if previous and self._tracks and image.tick > previous.tick:
            follow_tracks(self._tracks, previous, current, frame)
        if self._update_tick is not None and image.tick - self._update_tick < _UPDATE_INTERVAL_TICKS:
            return []
        self._update_tick = image.tick
        face_boxes = {face: box for face, box in face_boxes.items() if min(box[2:]) > 0}
        return self._update_bodies(image, frame, face_boxes)

    def _update_bodies(
        self, image: ImageMessage, frame: DepthFrame, face_boxes: Mapping[int, Box]
    ) -> list[BodyObservation]:
        settled = [track for track in self._tracks if self._is_settled(track, image.tick)]
        self._tracks = [track for track in self._tracks if track not in settled]
        poses = [track.pose for track in settled]
        for roi, range_m in itertools.islice(
            self._iterate_seeds(image, frame, face_boxes, poses), _MAX_FITS_PER_UPDATE
        ):
            pose = fit_body(image.pixels, frame, roi, range_m)
            if pose and not any(_is_duplicate(pose, other) for other in poses):
                poses.append(pose)
        estimates = [
            BodyTrack.from_pose(pose, image.tick, image.pixels, frame) for pose in poses[len(settled) :]
        ]
        visible, bodies = settled + estimates, []
        self._tracks = visible + match_tracks(estimates, self._tracks)
        for track, (face, probability) in zip(
            visible, associate_faces(poses, face_boxes, frame), strict=True
        ):
            track.id = track.id or next(self._ids)
            observations = [] if track in settled else lift_pose(track.pose, frame, image.tick)
            if observations and _has_neighbour(track, visible, frame):
                observations = [item for item in observations if isinstance(item, Skeleton)]
            box, head_box = _compute_boxes(track.pose, image.pixels)
            bodies.append(BodyObservation(track.id, box, head_box, face, probability, observations))
        return bodies

    def _is_settled(self, track: BodyTrack, tick: int) -> bool:
        """Return whether optical flow suffices: the body is well measured, in clear view and alone."""
        clearance_px = _SETTLED_CLEARANCE_FACES * track.pose.face_size_px
        distances_px = (
            abs(other.pose.chest_px - track.pose.chest_px) for other in self._tracks if other is not track
        )
        return (
            track.fit_count >= _SETTLED_FIT_COUNT
            and tick - track.tick < _SETTLED_INTERVAL_TICKS
            and not track.unobserved_s
            and min(distances_px, default=math.inf) > clearance_px
        )

    def _iterate_seeds(
        self,
        image: ImageMessage,
        frame: DepthFrame,
        face_boxes: Mapping[int, Box],
        poses: Sequence[PoseEstimate],
    ) -> Iterator[tuple[RotatedRoi, float]]:
        """Yield each ROI to fit, with its depth. The caller appends to `poses`, so nobody is fitted twice."""
        yield from ((track.pose.roi, track.range_m) for track in self._tracks if not track.is_occluded)
        self._seed_ticks = {
            face: tick for face, tick in self._seed_ticks.items() if image.tick - tick < _SEED_RETRY_TICKS
        }
        for face, box in sorted(face_boxes.items(), key=lambda item: -compute_size(item[1])):
            if face not in self._seed_ticks and not any(
                find_landmarks_on_face(pose, box).any() for pose in poses
            ):
                self._seed_ticks[face] = image.tick
                yield (
                    create_roi_from_face(box),
                    compute_head_depth(frame, compute_centre(box), compute_size(box)),
                )
        for head_px, roi in detect_people(image.pixels, next(self._tiles)):
            if not any(_is_near(pose, pose.head_px, head_px) for pose in poses):
                yield roi, compute_head_depth(frame, head_px, compute_face_size(roi))


def _create_tiles(height: int, width: int) -> list[RotatedRoi]:
    """Cover the frame with overlapping squares, in which the detector finds people beyond 4 m."""
    side_px = min(height, width)
    excess_px, centre_px = complex(width - side_px, height - side_px), complex(width - 1, height - 1) / 2
    tile_count = 1 + math.ceil(abs(excess_px) / (_TILE_STEP * side_px))
    return [RotatedRoi(centre_px + step * excess_px, side_px) for step in np.linspace(-0.5, 0.5, tile_count)]


def _is_near(pose: PoseEstimate, first_px: complex, second_px: complex) -> bool:
    return abs(first_px - second_px) < _DUPLICATE_DISTANCE_FACES * pose.face_size_px


def _is_duplicate(pose: PoseEstimate, other: PoseEstimate) -> bool:
    return _is_near(pose, pose.head_px, other.head_px) or _is_near(pose, pose.chest_px, other.chest_px)


def _has_neighbour(track: BodyTrack, tracks: Sequence[BodyTrack], frame: DepthFrame) -> bool:
    ranges_m = np.array([other.range_m for other in (track, *tracks)])
    x_m = ranges_m * frame.compute_rays(np.array([other.pose.chest_px for other in (track, *tracks)])).real
    return bool((np.hypot(x_m[1:] - x_m[0], ranges_m[1:] - ranges_m[0]) < _MIN_SEPARATION_M).sum() > 1)


def _compute_boxes(pose: PoseEstimate, pixels: Pixels) -> tuple[Box, Box]:
    """Return the boxes of the body and of the head."""

    def compute_bounds(points_px: Array) -> Box:
        columns, rows = points_px.real.clip(0, pixels.shape[1]), points_px.imag.clip(0, pixels.shape[0])
        return float(columns.min()), float(rows.min()), float(np.ptp(columns)), float(np.ptp(rows))

    head_corners_px = pose.head_px + _HEAD_RADIUS_FACES * pose.face_size_px * np.array([-1 - 1j, 1 + 1j])
    # The mask can include a neighbour, so keep it near the landmarks.
    x, y, width, height = compute_bounds(pose.points_px)
    offsets_px = pose.grid_px - complex(x + width / 2, y + height / 2)
    is_near = (abs(offsets_px.real) < width / 2 + pose.face_size_px / 2) & (
        abs(offsets_px.imag) < height / 2 + pose.face_size_px
    )
    return compute_bounds(np.append(pose.grid_px[pose.mask & is_near], head_corners_px)), compute_bounds(
        head_corners_px
    )
