"""The building's geometry as boxes and signs, shared by the physics world and the reports."""

import math
from dataclasses import dataclass

import numpy as np

from perception.codes import format_room_code
from perception.common.arrays import Floats
from sim.scenario.building import Area, Building, Room
from sim.scenario.footprints import WALL_THICKNESS_M, compute_wall_footprints
from sim.world.scene import Box

_WALL_COLOUR = (0.78, 0.77, 0.73)
_SIGN_GAP_M = 0.03  # between the edge of the doorway and the sign


@dataclass(frozen=True)
class Sign:
    """A vertical, square QR code. `name` is the name of its room or poster."""

    name: str
    text: str
    centre_m: tuple[float, float, float]
    facing_rad: float
    size_m: float

    @property
    def normal(self) -> Floats:
        return np.array([math.cos(self.facing_rad), math.sin(self.facing_rad), 0.0])

    @property
    def corners_m(self) -> Floats:
        """Corner positions (4, 3) in the world frame."""
        x, y, _ = self.normal
        corners = np.array([[-y, x, 1], [-y, x, -1], [y, -x, -1], [y, -x, 1]])
        return np.asarray(self.centre_m + corners * self.size_m / 2)


@dataclass(frozen=True)
class FloorArea:
    """A room or the corridor, with (west, east) and (south, north) bounds."""

    name: str
    x_m: tuple[float, float]
    y_m: tuple[float, float]


@dataclass(frozen=True)
class FloorPlan:
    """The static geometry of a building. It is hashable, and serves as a cache key."""

    walls: tuple[Box, ...]
    furniture: tuple[Box, ...]
    rooms: tuple[FloorArea, ...]
    signs: tuple[Sign, ...]

    @property
    def boxes(self) -> tuple[Box, ...]:
        return self.walls + self.furniture


def build_floor_plan(building: Building) -> FloorPlan:
    """Convert a scenario's building to geometry."""
    walls = tuple(
        Box((*wall.centre_m, building.height / 2), (*wall.size_m, building.height), colour=_WALL_COLOUR)
        for wall in compute_wall_footprints(building)
    )
    furniture = tuple(
        Box((*item.at, item.lift + item.size[2] / 2), item.size, item.heading, item.colour)
        for item in building.furniture.values()
    )
    areas: list[tuple[str, Area | None]] = [*building.rooms.items(), ("corridor", building.corridor)]
    signs = [_create_door_sign(name, room) for name, room in building.rooms.items() if room.sign.posted]
    signs += [
        Sign(name, poster.text, (*poster.at, poster.height), poster.facing, poster.size)
        for name, poster in building.posters.items()
    ]
    rooms = tuple(FloorArea(name, area.x, area.y) for name, area in areas if area)
    return FloorPlan(walls, furniture, rooms, tuple(signs))


def _create_door_sign(name: str, room: Room) -> Sign:
    x, y, facing_rad = room.doorway
    outward_m, lateral_m = WALL_THICKNESS_M / 2, (room.door.width + room.sign.size) / 2 + _SIGN_GAP_M
    cos, sin = math.cos(facing_rad), math.sin(facing_rad)
    centre_m = (
        x + outward_m * cos - lateral_m * sin,
        y + outward_m * sin + lateral_m * cos,
        room.sign.height,
    )
    return Sign(name, room.sign.text or format_room_code(name), centre_m, facing_rad, room.sign.size)


def get_room_volume(building: Building, x_m: float, y_m: float) -> Box:
    """Return the interior, from floor to ceiling, of the room or corridor that contains a position."""
    area = next(area for area in building.areas if area.contains(x_m, y_m))
    (west, east), (south, north), height = area.x, area.y, building.height
    return Box(((west + east) / 2, (south + north) / 2, height / 2), (east - west, north - south, height))
