"""The probability that a face belongs to a pose."""

from collections.abc import Mapping, Sequence

import numpy as np

from perception.common.arrays import Bools
from perception.tracking.bodies.depth_frame import DepthFrame
from perception.tracking.bodies.fitting import compute_head_depth
from perception.tracking.bodies.landmarks import NOSE_AND_EYES, PoseEstimate
from perception.tracking.bodies.lifting import compute_range
from perception.tracking.boxes import Box, compute_centre, compute_size

# Odds that a face which fits a pose exactly is that pose's. Without depth, it may be of somebody behind.
_PEAK_ODDS, _PEAK_ODDS_WITHOUT_DEPTH = 3000.0, 40.0
# For a true pair: the mean of nose and eyes about the box's centre, in face sizes; the log ratio of the
# face's size to the size that the body implies; and the face's depth about the chest's.
_EXPECTED_OFFSET, _OFFSET_SD = -0.12j, 0.18
_LOG_SIZE_SD = 0.25
_DEPTH_SD_M = 0.09
_MAX_INEXACT_PROBABILITY = 0.8
"""Applies unless the pose's nose and eyes all lie on the face, and none lies on another."""
_MIN_PROBABILITY = 0.01
_BOX_MARGIN = 0.1  # in face sizes: the nose of a profile is on the box's edge


def find_landmarks_on_face(pose: PoseEstimate, box: Box) -> Bools:
    """Return whether each of the nose and the two eyes lies in `box`."""
    offsets_px, margin_px = (
        pose.points_px[NOSE_AND_EYES] - compute_centre(box),
        _BOX_MARGIN * compute_size(box),
    )
    return np.asarray(
        (abs(offsets_px.real) <= box[2] / 2 + margin_px) & (abs(offsets_px.imag) <= box[3] / 2 + margin_px)
    )


def associate_faces(
    poses: Sequence[PoseEstimate], face_boxes: Mapping[int, Box], frame: DepthFrame
) -> list[tuple[int | None, float]]:
    """Return each pose's most probable face and its probability, or (None, 1) if no face is at its head."""
    if not poses or not face_boxes:
        return [(None, 1.0)] * len(poses)
    odds = np.array([[_compute_odds(pose, box, frame) for box in face_boxes.values()] for pose in poses])
    # A pair competes with the pose's other faces, the face's other poses, and no match.
    probabilities = odds / (1 + odds.sum(axis=0) + odds.sum(axis=1, keepdims=True) - odds)
    associations: list[tuple[int | None, float]] = []
    for pose, row in zip(poses, probabilities, strict=True):
        index = int(row.argmax())
        is_on_face = np.array([find_landmarks_on_face(pose, box) for box in face_boxes.values()])
        if row[index] < _MIN_PROBABILITY and not is_on_face.any():
            associations.append((None, 1.0))
            continue
        is_exact = is_on_face[index].all() and is_on_face.sum() == len(NOSE_AND_EYES)
        probability = row[index] if is_exact else min(row[index], _MAX_INEXACT_PROBABILITY)
        associations.append((list(face_boxes)[index], float(probability)))
    return associations


def _compute_odds(pose: PoseEstimate, box: Box, frame: DepthFrame) -> float:
    centre_px, size_px = compute_centre(box), compute_size(box)
    offset = (pose.points_px[NOSE_AND_EYES].mean() - centre_px) / size_px - _EXPECTED_OFFSET
    squared_error = (abs(offset) / _OFFSET_SD) ** 2 + (
        np.log(size_px / pose.face_size_px) / _LOG_SIZE_SD
    ) ** 2
    depth_error = (compute_head_depth(frame, centre_px, size_px) - compute_range(pose, frame)) / _DEPTH_SD_M
    if np.isnan(depth_error):
        return float(_PEAK_ODDS_WITHOUT_DEPTH * np.exp(-squared_error / 2))
    return float(_PEAK_ODDS * np.exp(-(squared_error + depth_error**2) / 2))
