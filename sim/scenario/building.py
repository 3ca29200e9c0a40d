"""The building: rectangular rooms along a corridor. In plan view, x points east and y north."""

import math
from typing import Annotated, Literal, Self

from pydantic import AfterValidator, Field, model_validator

from perception.common.config.fields import Count, Fraction, Metres, Radians, Section
from sim.scenario.distributions import MAX_COORDINATE_M
from sim.scenario.validation import Named, raise_validation_error


def _check_interval(interval: tuple[float, float]) -> tuple[float, float]:
    low, high = interval
    if high - low < 1:
        raise ValueError(f"expected [low, high] with high at least 1 m above low, got [{low:g}, {high:g}]")
    return interval


FixedCoordinate = Annotated[Metres, Field(ge=-MAX_COORDINATE_M, le=MAX_COORDINATE_M)]
Interval = Annotated[tuple[FixedCoordinate, FixedCoordinate], AfterValidator(_check_interval)]
Heading = Annotated[Radians, Field(ge=-6.3, le=6.3)]
Extent = Annotated[Metres, Field(ge=0.01, le=50)]
CodeText = Annotated[str, Field(min_length=1, max_length=300)]


class Area(Section):
    """An axis-aligned rectangle of floor with a wall on each side."""

    x: Interval
    """The x coordinates of the west and east walls."""
    y: Interval
    """The y coordinates of the south and north walls."""

    def contains(self, x_m: float, y_m: float) -> bool:
        return self.x[0] <= x_m <= self.x[1] and self.y[0] <= y_m <= self.y[1]

    def overlaps(self, other: Area) -> bool:
        return all(a[0] < b[1] and b[0] < a[1] for a, b in ((self.x, other.x), (self.y, other.y)))


class Door(Section):
    """An open doorway."""

    wall: Literal["south", "north", "west", "east"] = "south"
    """The wall of the room that contains the door."""
    offset: Annotated[Metres, Field(ge=-MAX_COORDINATE_M, le=MAX_COORDINATE_M)] = 0.0
    """The offset of the door's centre from the wall's midpoint; positive is east or north."""
    width: Annotated[Metres, Field(ge=0.7, le=10)] = 1.0
    """The width of the opening."""


class PrintedCode(Section):
    size: Annotated[Metres, Field(ge=0.02, le=1)] = 0.2
    """The side length of the printed code, including its quiet zone."""
    height: Annotated[Metres, Field(ge=0.1, le=3)] = 1.4
    """The height of the code's centre above the floor."""


class DoorSign(PrintedCode):
    """The QR code outside a room, to the right of the door when entering."""

    posted: bool = True
    """Whether the sign is present."""
    text: CodeText | None = None
    """The encoded text. The default is the code of the sign's room."""


class Poster(PrintedCode):
    """A QR code that is not a door sign, such as a URL on a notice board."""

    text: CodeText
    """The encoded text."""
    at: tuple[FixedCoordinate, FixedCoordinate]
    """The position [x, y]. A wall's surface is 5 cm from its centre line."""
    facing: Heading
    """The direction of the poster's normal: 0 is east, 90 deg north."""


class Room(Area):
    door: Door = Door()
    """The room's doorway."""
    sign: DoorSign = DoorSign()
    """The QR code that identifies the room."""
    residents: Annotated[Count, Field(le=10_000)] = 8
    """The number of enrolled people who are residents of the room."""

    @property
    def doorway(self) -> tuple[float, float, float]:
        """The x and y of the door's centre, and the heading of its outward normal."""
        x, y = sum(self.x) / 2 + self.door.offset, sum(self.y) / 2 + self.door.offset
        return {
            "south": (x, self.y[0], -math.pi / 2),
            "north": (x, self.y[1], math.pi / 2),
            "west": (self.x[0], y, math.pi),
            "east": (self.x[1], y, 0.0),
        }[self.door.wall]

    @model_validator(mode="after")
    def _check_door_fits(self) -> Self:
        door = self.door
        low, high = self.x if door.wall in ("south", "north") else self.y
        if abs(door.offset) + door.width / 2 > (high - low) / 2:
            message = (
                f"a door of width {door.width:g} m at offset {door.offset:g} m does not fit in the "
                f"{door.wall} wall of length {high - low:g} m"
            )
            raise_validation_error(("door",), door, message)
        return self


class Furniture(Section):
    """A solid box that occludes the sensors and obstructs the robot."""

    at: tuple[FixedCoordinate, FixedCoordinate]
    """The position [x, y] of the centre."""
    size: tuple[Extent, Extent, Extent]
    """The extent along x, y and z."""
    heading: Heading = 0.0
    """The anticlockwise rotation about the vertical axis."""
    lift: Annotated[Metres, Field(ge=0, le=3)] = 0.0
    """The height of the underside above the floor, as for a table top."""
    colour: tuple[Fraction, Fraction, Fraction] = (0.55, 0.42, 0.3)
    """The RGB colour, with components from 0 to 1."""


class Building(Section):
    rooms: Annotated[Named[Room], Field(min_length=1)]
    """The rooms, by name."""
    corridor: Area | None = None
    """The corridor. A door in a shared wall connects it to a room."""
    furniture: Named[Furniture] = {}
    """Desks, chairs, screens and other obstacles, by name."""
    posters: Named[Poster] = {}
    """QR codes other than the door signs, by name."""
    height: Annotated[Metres, Field(ge=2.2, le=10)] = 2.8
    """The height of the ceiling."""

    @property
    def areas(self) -> list[Area]:
        return [*self.rooms.values(), *([self.corridor] if self.corridor else [])]

    @model_validator(mode="after")
    def _check_rooms_are_disjoint(self) -> Self:
        previous_areas: dict[str, Area] = {"the corridor": self.corridor} if self.corridor else {}
        for name, room in self.rooms.items():
            for label, area in previous_areas.items():
                if room.overlaps(area):
                    raise_validation_error(("rooms", name), name, f"room '{name}' overlaps {label}")
            previous_areas[f"room '{name}'"] = room
        return self
