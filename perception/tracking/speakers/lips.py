"""The motion of a face's lips, from its landmarks and the optical flow around its mouth."""

import math
from collections import deque
from dataclasses import dataclass

import cv2
import numpy as np

from perception.clock import to_ticks
from perception.common.arrays import Array, Floats, Pixels
from perception.face.alignment import RotatedRoi, to_complex, to_grey
from perception.face.mesh import FaceMesh

LIP_MOTION_DTYPE = np.dtype(
    [
        ("start_tick", np.int64),
        ("end_tick", np.int64),
        ("opening_change", float),
        ("spread_change", float),
        ("opening", float),
        ("jaw_change", float),
    ]
)
"""The motion between two frames, and the distance between the lips' outer edges after it, in face widths."""
MIN_JAW_CHANGE = 0.002
"""The RMS of `jaw_change` is above 0.004 during speech, and about 0.001 for a mouth at rest."""

# Three landmarks each: the base of the nose, the upper lip, the lower lip, the chin and the mouth's corners.
_LANDMARKS = np.array([2, 98, 327, 0, 37, 267, 17, 84, 314, 200, 201, 421, 61, 57, 186, 291, 287, 410])
_CHIP_SIDE_PX, _CHIP_SCALE, _CHIP_OFFSET = 32, 0.8, 0.18j  # in face widths; below the nose, in chip sides
_MIN_WIDTH_PX, _MAX_YAW_RAD = 24, math.radians(60)
_MAX_FRAME_INTERVAL_TICKS = to_ticks(0.25)
_HISTORY_LENGTH = 300
_ACTIVITY_TIMEOUT_TICKS = to_ticks(2)


@dataclass(frozen=True, eq=False)
class _MouthView:
    tick: int
    roi: RotatedRoi
    chip: Pixels
    points_px: Array
    opening: float


class LipTracker:
    """Keeps the latest lip motion and azimuths of one face, which is first seen at `tick`."""

    def __init__(self, tick: int) -> None:
        self._view: _MouthView | None = None
        self._motion: deque[tuple[int, int, float, float, float, float]] = deque(maxlen=_HISTORY_LENGTH)
        self._azimuths: deque[tuple[int, float]] = deque(maxlen=_HISTORY_LENGTH)
        self._last_motion_tick = tick
        self._flow_estimator = cv2.DISOpticalFlow.create(cv2.DISOPTICAL_FLOW_PRESET_ULTRAFAST)
        self._flow_estimator.setFinestScale(0)
        self._flow_estimator.setGradientDescentIterations(8)

    def is_active(self, tick: int) -> bool:
        """Return whether the face is new, or its lips have moved in the 2 s before `tick`."""
        return tick - self._last_motion_tick < _ACTIVITY_TIMEOUT_TICKS

    def observe_face(self, tick: int, pixels: Pixels, face: FaceMesh, azimuth_rad: float) -> None:
        """Measure the motion since the previous frame, unless the face is too small or turned away."""
        self._azimuths.append((tick, azimuth_rad))
        if face.width_px < _MIN_WIDTH_PX or abs(face.yaw_rad) > _MAX_YAW_RAD or face.presence_logit < 0:
            return
        previous, view = self._view, _crop_mouth(tick, pixels, face)
        self._view = view
        if previous is None or not 0 < tick - previous.tick <= _MAX_FRAME_INTERVAL_TICKS:
            return
        flow = self._flow_estimator.calc(previous.chip, view.chip, None)  # type: ignore[call-overload]
        upper_lip, lower_lip, chin, left_corner, right_corner = _compute_displacements(previous, view, flow)
        jaw_change = (lower_lip + chin).imag / 2
        opening_change = (2 * jaw_change + view.opening - previous.opening) / 3
        spread_change = (right_corner - left_corner).real - upper_lip.imag
        self._motion.append((previous.tick, tick, opening_change, spread_change, view.opening, jaw_change))
        if abs(jaw_change) > 2 * MIN_JAW_CHANGE:
            self._last_motion_tick = tick

    def get_motion(self, start_tick: int, end_tick: int) -> Array:
        """Return the rows of `LIP_MOTION_DTYPE` whose midpoints are in [start_tick, end_tick)."""
        rows = [row for row in self._motion if start_tick <= (row[0] + row[1]) / 2 < end_tick]
        return np.array(rows, LIP_MOTION_DTYPE)

    def compute_azimuth(self, start_tick: int, end_tick: int) -> float | None:
        """Return the median azimuth in [start_tick, end_tick), or None if the face was not seen."""
        azimuths_rad = [azimuth_rad for tick, azimuth_rad in self._azimuths if start_tick <= tick < end_tick]
        return float(np.median(azimuths_rad)) if azimuths_rad else None


def _crop_mouth(tick: int, pixels: Pixels, face: FaceMesh) -> _MouthView:
    landmarks = face.mesh_px[_LANDMARKS]
    points_px, direction = to_complex(landmarks), complex(*face.lateral_axis[:2])
    edge_px = direction / abs(direction) * face.width_px * _CHIP_SCALE
    roi = RotatedRoi(sum(points_px[:3].tolist()) / 3 + _CHIP_OFFSET * edge_px, edge_px)
    opening = math.dist(landmarks[3].tolist(), landmarks[6].tolist()) / face.width_px
    return _MouthView(tick, roi, to_grey(roi.crop(pixels, _CHIP_SIDE_PX)), points_px, opening)


def _compute_displacements(previous: _MouthView, view: _MouthView, flow: Floats) -> list[complex]:
    """Return the motion of each group of `_LANDMARKS` relative to the nose, as x + i y in face widths.

    The landmarks lose most of a small or compressed mouth's motion, which the optical flow keeps.
    """
    starts = previous.roi.to_normalised(previous.points_px)
    coordinates = (starts * _CHIP_SIDE_PX - (0.5 + 0.5j)).astype(np.complex64).view(np.float32)
    shifts = cv2.remap(
        flow, coordinates.reshape(1, -1, 2), None, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REPLICATE
    )
    # Going through image coordinates cancels the jitter of the two crops.
    ends_px = view.roi.to_image(starts + to_complex(shifts[0]) / _CHIP_SIDE_PX)
    nose_px, *sums_px = (ends_px - previous.points_px).reshape(-1, 3).sum(axis=1).tolist()
    return [(sum_px - nose_px) / 3 * _CHIP_SCALE / view.roi.edge_px for sum_px in sums_px]
