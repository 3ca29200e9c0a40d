"""The search for faces of any size, pose and orientation, which verifies detections with the landmarks."""

from collections.abc import Iterator, Sequence

from perception.common.arrays import Pixels
from perception.face.alignment import RotatedRoi
from perception.face.detector import FaceBox, PyramidLevel, iterate_levels, refine_box
from perception.face.mesh import FaceMesh, estimate_mesh
from perception.face.prominence import compute_prominence

MIN_WIDTH_PX = 12.0
"""Width of the smallest face that the detectors find."""

_ROUTINE_WIDTH_PX = 30.0
"""Faces of this width are searched for in every frame; smaller ones only while that is cheap."""
_MAX_FRAME_RATIO = 55
"""Ratio of the frame's length to the smallest face below `_ROUTINE_WIDTH_PX`, which bounds the tile count."""
_MIN_FRAME_SIDE_PX = 8
_MAX_WINDOW_SIDE_PX = 200
"""Up to this length a frame is covered by the short-range detector, which responds at any orientation."""
_MAX_SIZE_RATIO = 8
"""Ratio of the largest face to the smallest that is searched for beside it."""
_MAX_SUBJECT_SIZE_RATIO = 2.5
"""The same ratio when only the most prominent face is requested."""
_MAX_REJECTIONS_PER_LEVEL = 8
_ROTATED_LEVEL_COUNT = 2
_QUARTER_TURNS = (1j, -1, -1j)

# An inverted face gives detector logits up to 1.9 and presence logits up to 16, the back of a head up to
# 1.1 and -6, and a profile at least 1.6 and -7.
_CERTAIN_CONFIDENCE = 5.4
_CERTAIN_DETECTOR_LOGIT = 2.1
_PROFILE_DETECTOR_LOGIT = 1.6
_PROFILE_PRESENCE_LOGIT = 8.0
_MIN_ROTATED_LOGIT = 1.0
_HEAD_PRESENCE_LOGIT = -7.5
_PRESENCE_WEIGHT = 0.2
"""Detector logits per presence logit, when the two are added."""
_MIN_CONFIDENCE = 0.3
_UPRIGHT_PRIOR = 1.0
"""Confidence by which another orientation must exceed that of the first detection."""


def search_faces(
    pixels: Pixels, *, min_width_px: float | None = None, subject_only: bool = False
) -> list[FaceMesh]:
    """Find the faces in an image, the most prominent first.

    Parameters
    ----------
    pixels : ndarray of uint8, shape (height, width, 3) or (height, width)
    min_width_px : float, optional
        Width down to which to search; smaller faces may be returned too. By default it is 1/55 of the
        frame's length, limited to [12, 30], and at least a quarter to an eighth of the largest face.
    subject_only : bool, default=False
        Stop as soon as the most prominent face is known. The other results are then incomplete.
    """
    height, width = pixels.shape[:2]
    if min(height, width) < _MIN_FRAME_SIDE_PX:
        return []
    default_width_px = min(max(max(height, width) / _MAX_FRAME_RATIO, MIN_WIDTH_PX), _ROUTINE_WIDTH_PX)
    levels = list(iterate_levels(height, width, min_width_px or default_width_px))
    search = _Search(pixels, subject_only=subject_only)
    search.scan_levels(levels, is_exhaustive=min_width_px is not None)
    # Only the full-range detector depends on the orientation. It is the third level and those after it.
    if not search.faces and not search.has_large_head and max(height, width) > _MAX_WINDOW_SIDE_PX:
        for level in levels[2 : 2 + _ROTATED_LEVEL_COUNT]:
            for rotation in _QUARTER_TURNS:
                search.scan_level(level, rotation)
            if search.faces:
                break
    return sorted(search.faces, key=lambda face: -compute_prominence(face, pixels.shape))


class _Search:
    """The faces found so far in one image, and the boxes that were rejected."""

    def __init__(self, pixels: Pixels, *, subject_only: bool) -> None:
        self._pixels, self._subject_only = pixels, subject_only
        self._rejected_boxes: list[RotatedRoi] = []
        self._centre_px = complex(pixels.shape[1] - 1, pixels.shape[0] - 1) / 2
        self.faces: list[FaceMesh] = []
        self.has_large_head = False

    def scan_levels(self, levels: list[PyramidLevel], *, is_exhaustive: bool) -> None:
        for level in levels:
            self.scan_level(level, 1)
            largest_px = max((face.width_px for face in self.faces), default=0)
            # A face's prominence is at most its size, so a smaller one cannot become the subject.
            prominences = [compute_prominence(face, self._pixels.shape) for face in self.faces]
            rival_px = max([largest_px / _MAX_SUBJECT_SIZE_RATIO, *prominences])
            if self._subject_only and (self._has_central_face() or level.min_width_px <= rival_px):
                return
            # A window around a head that faces away is a tracker's commonest input, and must stay cheap.
            if self.has_large_head and not self.faces:
                last_width_px = _ROUTINE_WIDTH_PX
            else:
                last_width_px = max(largest_px / _MAX_SIZE_RATIO, min(largest_px / 4, _ROUTINE_WIDTH_PX))
            if not is_exhaustive and level.min_width_px <= last_width_px:
                return

    def scan_level(self, level: PyramidLevel, rotation: complex) -> None:
        boxes = level.detect_boxes(self._pixels, rotation=rotation)
        # The central box goes first, since it can end the search for the subject.
        boxes.sort(key=lambda box: (not self._is_central(box), -box.logit))
        max_rejection_count = len(self._rejected_boxes) + _MAX_REJECTIONS_PER_LEVEL
        for box in boxes:
            if len(self._rejected_boxes) >= max_rejection_count or (
                self._subject_only and self._has_central_face()
            ):
                return
            if self._is_known(box):
                continue
            face = verify_box(self._pixels, level, box)
            if face is None:
                self._rejected_boxes.append(box)
                self.has_large_head |= abs(box.edge_px) > 0.2 * max(self._pixels.shape[:2])
            elif not any(_overlaps(face.box, other.box) for other in self.faces):
                self.faces.append(face)

    def _is_known(self, box: RotatedRoi) -> bool:
        return any(_overlaps(box, face.box) for face in self.faces) or any(
            max(abs(box.centre_px - other.centre_px), abs(box.edge_px - other.edge_px))
            < 0.4 * abs(box.edge_px)
            for other in self._rejected_boxes
        )

    def _is_central(self, box: RotatedRoi) -> bool:
        return abs(box.centre_px - self._centre_px) < 0.6 * abs(box.edge_px)

    def _has_central_face(self) -> bool:
        return any(self._is_central(face.box) for face in self.faces)


def _overlaps(box: RotatedRoi, other: RotatedRoi) -> bool:
    return abs(box.centre_px - other.centre_px) < 0.45 * max(abs(box.edge_px), abs(other.edge_px))


def verify_box(
    pixels: Pixels, level: PyramidLevel, box: FaceBox, rotations: Sequence[complex] = _QUARTER_TURNS
) -> FaceMesh | None:
    """Return the best landmarks for a detection, or None if the two models together do not support a face.

    A doubtful detection is tried again after multiplying its edge by each unit vector of `rotations`.
    """
    best_face, best_confidence = None, _MIN_CONFIDENCE
    for face, confidence in _iterate_hypotheses(pixels, level, box, rotations):
        if confidence >= _CERTAIN_CONFIDENCE:
            return face
        if confidence > best_confidence:
            best_face, best_confidence = face, confidence
    return best_face


def _iterate_hypotheses(
    pixels: Pixels, level: PyramidLevel, box: FaceBox, rotations: Sequence[complex]
) -> Iterator[tuple[FaceMesh, float]]:
    """Yield landmarks and their confidence: as detected, as a profile, and at the other orientations."""
    first_box = next(level.confirm_box(pixels, box), None)
    if first_box and first_box.edge_px.real < abs(first_box.edge_px.imag):
        # The roll of a face that lies on its side is underestimated.
        first_box = next(refine_box(pixels, first_box), first_box)
    if first_box:
        face = estimate_mesh(pixels, first_box)
        yield face, _compute_confidence(first_box, face)
        if first_box.logit >= _PROFILE_DETECTOR_LOGIT and face.presence_logit < _PROFILE_PRESENCE_LOGIT:
            # The eyes of a profile coincide, so that their roll is arbitrary.
            face = estimate_mesh(pixels, _align_with_mouth(first_box))
            yield face, _compute_confidence(first_box, face)
        if first_box.logit >= _CERTAIN_DETECTOR_LOGIT or face.presence_logit < _HEAD_PRESENCE_LOGIT:
            return
    rotated_boxes = [
        refined_box
        for rotation in rotations
        for refined_box in refine_box(pixels, RotatedRoi(box.centre_px, box.edge_px * rotation))
        if refined_box.logit > (first_box.logit if first_box else _MIN_ROTATED_LOGIT)
    ]
    if rotated_boxes:
        rotated_box = max(rotated_boxes, key=lambda candidate: candidate.logit)
        face = estimate_mesh(pixels, rotated_box)
        yield face, _compute_confidence(rotated_box, face) - _UPRIGHT_PRIOR


def _align_with_mouth(box: FaceBox) -> RotatedRoi:
    return RotatedRoi(box.centre_px, abs(box.edge_px) * box.downward_px / abs(box.downward_px) / 1j)


def _compute_confidence(box: FaceBox, face: FaceMesh) -> float:
    return box.logit + _PRESENCE_WEIGHT * face.presence_logit
