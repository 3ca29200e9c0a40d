"""2D footprints of walls and furniture. NumPy is not imported, so that validation starts quickly."""

import math
from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass

from sim.scenario.building import Building, Furniture

WALL_THICKNESS_M = 0.1

type Point = tuple[float, float]
type _Interval = tuple[float, float]


@dataclass(frozen=True)
class Footprint:
    """An oriented rectangle on the floor."""

    centre_m: Point
    size_m: Point
    heading_rad: float = 0.0

    def intersects_segment(self, start: Point, end: Point, *, margin_m: float) -> bool:
        """Return whether a line segment intersects the rectangle expanded by `margin_m` (slab method)."""
        cos, sin = math.cos(self.heading_rad), math.sin(self.heading_rad)
        t_entry, t_exit = 0.0, 1.0
        for (ux, uy), size_m in zip(((cos, sin), (-sin, cos)), self.size_m, strict=True):
            a, b = ((x - self.centre_m[0]) * ux + (y - self.centre_m[1]) * uy for x, y in (start, end))
            half_size_m = size_m / 2 + margin_m
            if min(a, b) >= half_size_m or max(a, b) <= -half_size_m:
                return False
            if a != b:
                t_near, t_far = sorted(((-half_size_m - a) / (b - a), (half_size_m - a) / (b - a)))
                t_entry, t_exit = max(t_entry, t_near), min(t_exit, t_far)
        return t_entry < t_exit


def get_furniture_footprint(furniture: Furniture) -> Footprint:
    return Footprint(furniture.at, furniture.size[:2], furniture.heading)


def compute_wall_footprints(building: Building) -> list[Footprint]:
    """Compute the wall segments, with shared walls merged and doorways removed."""
    # The key is the axis along which a wall runs, and its coordinate on the other axis.
    walls: defaultdict[tuple[int, float], list[_Interval]] = defaultdict(list)
    doors: defaultdict[tuple[int, float], list[_Interval]] = defaultdict(list)
    for area in building.areas:
        for axis, (interval, coordinates) in enumerate(((area.x, area.y), (area.y, area.x))):
            for coordinate in coordinates:
                walls[axis, round(coordinate, 6)].append(interval)
    for room in building.rooms.values():
        axis, doorway, half_width = int(room.door.wall in ("west", "east")), room.doorway, room.door.width / 2
        opening = (doorway[axis] - half_width, doorway[axis] + half_width)
        doors[axis, round(doorway[1 - axis], 6)].append(opening)
    footprints = []
    for (axis, coordinate), intervals in sorted(walls.items()):
        for low, high in _subtract_intervals(_merge_intervals(intervals), sorted(doors[axis, coordinate])):
            centre, size = ((low + high) / 2, coordinate), (high - low, WALL_THICKNESS_M)
            footprints.append(Footprint(centre[::-1], size[::-1]) if axis else Footprint(centre, size))
    return footprints


def _merge_intervals(intervals: Iterable[_Interval]) -> list[_Interval]:
    merged: list[_Interval] = []
    for low, high in sorted(intervals):
        if merged and low <= merged[-1][1]:
            merged[-1] = merged[-1][0], max(high, merged[-1][1])
        else:
            merged.append((low, high))
    return merged


def _subtract_intervals(intervals: Iterable[_Interval], sorted_gaps: list[_Interval]) -> Iterator[_Interval]:
    for low, high in intervals:
        for gap_low, gap_high in sorted_gaps:
            if gap_low < high and gap_high > low:
                if gap_low > low:
                    yield low, gap_low
                low = gap_high
        if high > low:
            yield low, high
