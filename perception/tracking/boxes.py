"""Geometry of axis-aligned boxes, given as (x, y, width, height) in pixels."""

import math

type Box = tuple[float, float, float, float]


def compute_overlap(first: Box, second: Box) -> float:
    """Return the area of the intersection as a fraction of the smaller box's."""
    width = min(first[0] + first[2], second[0] + second[2]) - max(first[0], second[0])
    height = min(first[1] + first[3], second[1] + second[3]) - max(first[1], second[1])
    return max(width, 0) * max(height, 0) / max(min(first[2] * first[3], second[2] * second[3]), 1e-9)


def compute_centre(box: Box) -> complex:
    return complex(box[0] + box[2] / 2, box[1] + box[3] / 2)


def compute_size(box: Box) -> float:
    return math.sqrt(box[2] * box[3])
