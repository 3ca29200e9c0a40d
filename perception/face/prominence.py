"""Which of several faces a photo is of, by position and size."""

import math
from collections.abc import Sequence

from perception.face.mesh import FaceMesh

_OFFSET_SD = 0.25
_VERTICAL_WEIGHT = 0.5
"""A subject's head is often above the centre, so vertical offsets count less."""
_MAX_SUBJECT_OFFSET = 0.1
_MIN_OFFSET_MARGIN = 0.12
_MAX_BYSTANDER_SIZE = 0.92
_MAX_BACKGROUND_SIZE = 0.25
"""Relative size up to which another face is background, wherever the subject is."""


def compute_prominence(face: FaceMesh, shape: Sequence[int]) -> float:
    """Return the size of `face` in pixels, discounted by its offset from the centre of a frame of `shape`."""
    return _compute_size(face, shape) * math.exp(-((_compute_offset(face, shape) / _OFFSET_SD) ** 2) / 2)


def has_clear_subject(faces: Sequence[FaceMesh], shape: Sequence[int]) -> bool:
    """Return whether `faces[0]` is alone, or is central while all others are smaller and off-centre."""
    size, offset = _compute_size(faces[0], shape), _compute_offset(faces[0], shape)
    return all(
        _compute_size(other, shape) <= _MAX_BACKGROUND_SIZE * size
        or (
            offset <= _MAX_SUBJECT_OFFSET
            and _compute_offset(other, shape) >= offset + _MIN_OFFSET_MARGIN
            and _compute_size(other, shape) <= _MAX_BYSTANDER_SIZE * size
        )
        for other in faces[1:]
    )


def clip_bounds(face: FaceMesh, shape: Sequence[int]) -> tuple[float, float, float, float]:
    """Return the x, y, width and height of the part of `face.bounds_px` inside a frame of `shape`."""
    x, y, width, height = face.bounds_px
    left, top = max(x, 0.0), max(y, 0.0)
    return left, top, max(min(x + width, shape[1]) - left, 0.0), max(min(y + height, shape[0]) - top, 0.0)


def _compute_size(face: FaceMesh, shape: Sequence[int]) -> float:
    _, _, width, height = clip_bounds(face, shape)
    return math.sqrt(width * height)


def _compute_offset(face: FaceMesh, shape: Sequence[int]) -> float:
    """Return the distance from the centre in fractions of the frame, along the face's own axes."""
    centre_px, direction = face.box.centre_px, face.box.edge_px / abs(face.box.edge_px)
    offset = complex(centre_px.real / shape[1] - 0.5, centre_px.imag / shape[0] - 0.5) / direction
    return math.hypot(offset.real, _VERTICAL_WEIGHT * offset.imag)
