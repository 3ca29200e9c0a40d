"""The motion and appearance of a body between pose estimates, and the matching of estimates to tracks."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import cv2
import numpy as np

from perception.clock import to_seconds
from perception.common.arrays import Array, Floats, Pixels
from perception.face.alignment import to_complex
from perception.tracking.bodies.depth_frame import DepthFrame, compute_median
from perception.tracking.bodies.landmarks import HIPS, SHOULDERS, PoseEstimate, get_landmark_indices
from perception.tracking.bodies.lifting import compute_range
from perception.tracking.face_tracker import Frame

_KNEES = get_landmark_indices("Knee*")
_MIN_FLOW_POINTS = 3
_RANGE_TOLERANCE_M, _MAX_SPEED_M_S = 0.15, 2.0
# SDs of a body's change between estimates. The first two grow by their own value per _DRIFT_S unobserved.
_POSITION_SD_FACES, _RANGE_SD_M, _DRIFT_S = 1.0, 0.15, 0.5
_COLOUR_SD = 9.0
_MAX_COST, _MIN_COST_MARGIN = 16.0, 5.0
"""A match's sum of squared standardised errors, and the lead that it needs over every alternative."""


@dataclass(eq=False)
class BodyTrack:
    """A pose estimate, moved along with the body.

    Attributes
    ----------
    pose : PoseEstimate
    tick : int
        The time at which `pose` was estimated.
    colours : ndarray of shape (2, 3)
        The median colours of the chest and the thighs; NaN where not visible.
    range_m : float
        The current depth of the chest, or NaN.
    fit_count : int
        The number of estimates so far.
    unobserved_s : float
        The time since `tick` during which the body was occluded, so that its motion was extrapolated.
    """

    pose: PoseEstimate
    tick: int
    colours: Floats
    range_m: float
    id: int = 0
    fit_count: int = 1
    velocity_px_s: complex = 0
    unobserved_s: float = 0
    is_occluded: bool = False

    @classmethod
    def from_pose(cls, pose: PoseEstimate, tick: int, pixels: Pixels, frame: DepthFrame) -> Self:
        range_m, colours = compute_range(pose, frame), np.full((2, 3), np.nan)
        thighs_px = pose.points_px[[*HIPS, *_KNEES]].mean()
        for index, centre_px in enumerate((pose.chest_px, thighs_px)):
            points_px = pose.grid_px[pose.select_cells(centre_px, 1)]
            points_px = points_px[~(frame.sample_depth(points_px) < range_m - 2 * _RANGE_TOLERANCE_M)]
            if len(points_px):
                colours[index] = np.median(pixels[points_px.imag.astype(int), points_px.real.astype(int)], 0)
        return cls(pose, tick, colours, range_m)

    @property
    def flow_points_px(self) -> Array:
        """Points on the head, around the outline of the trunk and within it."""
        shoulders_px, hips_px = self.pose.points_px[SHOULDERS], self.pose.points_px[HIPS]
        sides_px = np.linspace(shoulders_px, hips_px, 4)
        points_px = [self.pose.head_px, self.pose.points_px[0], *sides_px.ravel(), *sides_px.mean(axis=1)]
        return np.array(points_px)

    def update_motion(self, shifts_px: Array, frame: DepthFrame, interval_s: float) -> None:
        """Move by the optical flow of those `flow_points_px` that are still at the body's depth."""
        depths_m = frame.sample_depth(self.flow_points_px + np.nan_to_num(shifts_px))
        # Points without depth are trusted, or a body beyond the depth camera's range could not be followed.
        is_on_body = ~(abs(depths_m - self.range_m) > _RANGE_TOLERANCE_M + _MAX_SPEED_M_S * interval_s / 2)
        is_on_body &= np.isfinite(shifts_px)
        self.is_occluded = bool((depths_m[~is_on_body] < self.range_m).sum() > len(depths_m) / 2)
        if self.is_occluded or is_on_body.sum() < _MIN_FLOW_POINTS:
            self.unobserved_s += interval_s
        else:
            shifts_px = shifts_px[is_on_body]
            self.velocity_px_s = complex(np.median(shifts_px.real), np.median(shifts_px.imag)) / interval_s
            self.range_m = compute_median(depths_m[is_on_body])
        self.pose = self.pose.translate(self.velocity_px_s * interval_s)

    def compute_cost(self, estimate: BodyTrack) -> float:
        """Return the sum of squared standardised errors if `estimate` is this body."""
        drift = 1 + self.unobserved_s / _DRIFT_S
        distance_faces = abs(estimate.pose.chest_px - self.pose.chest_px) / self.pose.face_size_px
        errors = [
            distance_faces / (_POSITION_SD_FACES * drift),
            (estimate.range_m - self.range_m) / (_RANGE_SD_M * drift),
            *np.sqrt(((estimate.colours - self.colours) ** 2).mean(axis=1)) / _COLOUR_SD,
        ]
        return float(np.nansum(np.square(errors)))


def follow_tracks(tracks: Sequence[BodyTrack], source: Frame, target: Frame, frame: DepthFrame) -> None:
    """Move `tracks` from `source` to `target`, whose depth is `frame`."""
    points_px = np.concatenate([track.flow_points_px for track in tracks]) / source.flow_scale
    start = np.column_stack([points_px.real, points_px.imag]).astype(np.float32)
    end, is_found, _ = cv2.calcOpticalFlowPyrLK(
        source.flow_image, target.flow_image, start, start.copy(), winSize=(15, 15), maxLevel=3
    )
    shifts_px = np.where(
        is_found[:, 0], to_complex(np.asarray(end - start, float)) * source.flow_scale, np.nan
    )
    for track, track_shifts_px in zip(tracks, shifts_px.reshape(len(tracks), -1), strict=True):
        track.update_motion(track_shifts_px, frame, to_seconds(target.tick - source.tick))


def match_tracks(estimates: Sequence[BodyTrack], tracks: Sequence[BodyTrack]) -> list[BodyTrack]:
    """Give each estimate the id of the track that it clearly continues; return the tracks that fit none.

    A track that fits but is ambiguous ends, because an id must never pass to another person.
    """
    costs = np.array([[track.compute_cost(estimate) for track in tracks] for estimate in estimates])
    costs = costs.reshape(len(estimates), len(tracks))
    is_missing = np.ones(len(tracks), bool)
    for row, column in np.argwhere(costs < _MAX_COST):
        is_competitive = costs < costs[row, column] + _MIN_COST_MARGIN
        if is_competitive[row].sum() == is_competitive[:, column].sum() == 1:
            estimate, track = estimates[row], tracks[column]
            estimate.id, estimate.velocity_px_s = track.id, track.velocity_px_s
            estimate.fit_count += track.fit_count
            is_missing[column] = False
    for estimate, row_costs in zip(estimates, costs, strict=True):
        if not estimate.id:
            is_missing &= row_costs >= _MAX_COST
    return [track for track, missing in zip(tracks, is_missing, strict=True) if missing]
