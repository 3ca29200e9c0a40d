"""The `world` section of a scenario, with validation of its cross-references and paths."""

import itertools
import math
from collections.abc import Mapping
from typing import Annotated, Self

from pydantic import Field, model_validator

from perception.common.config.fields import Metres, Section, TurnRate
from sim.scenario.building import Building
from sim.scenario.cast import Role, Walk
from sim.scenario.distributions import (
    Direction,
    Position,
    RandomDecibels,
    RandomFraction,
    RandomLux,
    RandomRadians,
    RandomSeconds,
    RandomSpeed,
    Time,
    get_bounds,
    require_range,
)
from sim.scenario.footprints import Footprint, Point, compute_wall_footprints, get_furniture_footprint
from sim.scenario.validation import Location, Name, Named, check_reference, raise_validation_error

ROBOT_RADIUS_M = 0.3  # the swing radius of the Pioneer 3DX
PERSON_RADIUS_M = 0.15
_MAX_SEAT_HEIGHT_M = 0.5  # furniture up to this height does not obstruct people

type _Obstacles = list[tuple[str, Footprint]]  # each with its label for error messages


class Lighting(Section):
    """The illumination, which is constant during an episode."""

    level: Annotated[RandomLux, require_range(0.1, 100_000, "lx")] = 400.0
    """The illuminance. An office has 300 to 500 lx."""
    azimuth: Direction = 0.0
    """The azimuth of the directional light source: 0 is east, 90 deg north."""
    elevation: Annotated[RandomRadians, require_range(0, 1.571, "rad")] = 0.8
    """The elevation angle of the directional light source."""
    directional: RandomFraction = 0.4
    """The fraction of the light that is directional. The remainder is ambient."""


class AcousticsSettings(Section):
    """The room acoustics, which are constant during an episode."""

    reverberation: Annotated[RandomSeconds, require_range(0, 3, "s")] = 0.45
    """The reverberation time (RT60); 0 is free field."""
    noise: Annotated[RandomDecibels, require_range(0, 110, "dB")] = 40.0
    """The A-weighted level of stationary background noise: 35 dB is a quiet office, 55 dB a busy hall."""
    speech: Annotated[RandomDecibels, require_range(30, 100, "dB")] = 62.0
    """The level of an average voice at 1 m: 55 dB is relaxed, 68 dB raised."""


class Waypoint(Section):
    """The robot rotates toward the position, drives to it, rotates to the heading and waits."""

    to: Position
    """The target position [x, y]."""
    heading: Direction | None = None
    """The final heading, if any: 0 is east, 90 deg north."""
    wait: Time = 0.0
    """The dwell time at the waypoint."""
    name: Name | None = None
    """The name by which a role's `onset.stop` refers to the waypoint."""


class Robot(Section):
    """The Pioneer 3DX. It is stationary if it has no route."""

    at: Position
    """The initial position [x, y]."""
    heading: Direction = 0.0
    """The initial heading: 0 is east, 90 deg north."""
    speed: Annotated[RandomSpeed, require_range(0.05, 1.6, "m/s")] = 0.7
    """The cruising speed."""
    turn_rate: Annotated[TurnRate, Field(ge=0.1, le=2.5)] = 1.5
    """The angular speed when rotating in place."""
    keep_clear: Annotated[Metres, Field(ge=0.1, le=3)] = 0.4
    """The minimum clearance from an obstacle or person in the robot's path."""
    route: Annotated[tuple[Waypoint, ...], Field(max_length=1000)] = ()
    """The waypoints, in order. Navigation uses odometry only."""
    laps: Annotated[int, Field(ge=1, le=1000, strict=True)] = 1
    """The number of laps of the route. Onsets are triggered in the first lap."""

    def estimate_arrival_time_s(self, waypoint_name: str) -> float:
        """Compute a lower bound on the slowest trial's arrival time, ignoring rotations and obstacles."""
        time_s, origins = 0.0, _list_corners(self.at)
        for waypoint in self.route:
            targets = _list_corners(waypoint.to)
            time_s += min(math.dist(a, b) for a in origins for b in targets) / get_bounds(self.speed)[0]
            if waypoint.name == waypoint_name:
                break
            time_s, origins = time_s + get_bounds(waypoint.wait)[1], targets
        return time_s


class World(Section):
    building: Building
    """Rooms, doors, signs and furniture."""
    light: Lighting = Lighting()
    """The illumination."""
    acoustics: AcousticsSettings = AcousticsSettings()
    """The reverberation, noise and speech level."""
    robot: Robot
    """The robot's initial pose and route."""
    cast: Annotated[Named[Role], Field(min_length=1)]
    """The roles of the people whom the robot meets, by name. Track ids follow the sorted role names."""

    @model_validator(mode="after")
    def _check_references(self) -> Self:
        waypoint_names: list[str] = []
        for index, waypoint in enumerate(self.robot.route):
            if waypoint.name in waypoint_names:
                message = f"duplicate waypoint name '{waypoint.name}'"
                raise_validation_error(("robot", "route", index, "name"), waypoint.name, message)
            waypoint_names += [waypoint.name] if waypoint.name else []
        for name, role in self.cast.items():
            check_reference(("cast", name, "room"), role.room, self.building.rooms, "room")
            if role.onset.stop:
                check_reference(("cast", name, "onset", "stop"), role.onset.stop, waypoint_names, "stop")
            if room_name := role.onset.door:
                location = ("cast", name, "onset", "door")
                check_reference(location, room_name, self.building.rooms, "room")
                corners = (corner for waypoint in self.robot.route for corner in _list_corners(waypoint.to))
                if not any(self.building.rooms[room_name].contains(*corner) for corner in corners):
                    message = f"world.robot.route has no waypoint in room '{room_name}'"
                    raise_validation_error(location, room_name, message)
        return self

    @model_validator(mode="after")
    def _check_collisions(self) -> Self:
        walls = [("a wall", footprint) for footprint in compute_wall_footprints(self.building)]
        all_furniture: _Obstacles = []
        tall_furniture: _Obstacles = []
        for name, furniture in self.building.furniture.items():
            obstacle = (f"the furniture '{name}'", get_furniture_footprint(furniture))
            all_furniture.append(obstacle)
            if furniture.lift + furniture.size[2] > _MAX_SEAT_HEIGHT_M:
                tall_furniture.append(obstacle)

        route = self.robot.route
        start: dict[Location, Position] = {("robot", "at"): self.robot.at}
        waypoints: dict[Location, Position] = {
            ("robot", "route", index, "to"): waypoint.to for index, waypoint in enumerate(route)
        }
        # Furniture is allowed on the route, because the robot stops in front of it.
        self._check_path(start, all_furniture, ROBOT_RADIUS_M)
        self._check_path(start | waypoints, walls, ROBOT_RADIUS_M)
        if self.robot.laps > 1 and route:
            last, first = route[-1].to, route[0].to
            self._check_path({("robot", "route"): last, ("robot", "laps"): first}, walls, ROBOT_RADIUS_M)

        for name, role in self.cast.items():
            path: dict[Location, Position] = {("cast", name, "start", "at"): role.start.at}
            for index, step in enumerate(role.script):
                if isinstance(step, Walk):
                    path["cast", name, "script", index, "walk"] = step.walk
            self._check_path(path, walls + tall_furniture, PERSON_RADIUS_M)
        return self

    def _check_path(self, path: Mapping[Location, Position], obstacles: _Obstacles, radius_m: float) -> None:
        """Check that `path` stays in the building and `radius_m` from `obstacles` at its extreme draws."""
        previous_corners: list[Point] = []
        for location, position in path.items():
            corners = _list_corners(position)
            for x, y in corners:
                if not any(area.contains(x, y) for area in self.building.areas):
                    raise_validation_error(location, [x, y], f"({x:g}, {y:g}) is outside the building")
            origins = previous_corners or corners
            diagonal_m = max(math.dist(points[0], points[-1]) for points in (origins, corners))
            for label, footprint in obstacles:
                # Broad phase: one segment with a margin that covers all the others.
                if not footprint.intersects_segment(origins[0], corners[0], margin_m=radius_m + diagonal_m):
                    continue
                for x, y in corners:
                    if footprint.intersects_segment((x, y), (x, y), margin_m=radius_m):
                        message = f"({x:g}, {y:g}) is in {label} or within {radius_m} m of it"
                        raise_validation_error(location, [x, y], message)
                for origin, (x, y) in itertools.product(origins, corners):
                    if footprint.intersects_segment(origin, (x, y), margin_m=radius_m):
                        segment = f"from ({origin[0]:g}, {origin[1]:g}) to ({x:g}, {y:g})"
                        raise_validation_error(location, [x, y], f"the path {segment} intersects {label}")
            previous_corners = corners


def _list_corners(position: Position) -> list[Point]:
    """List the distinct corners of the bounding box of the support of `position`, in sorted order."""
    return sorted(set(itertools.product(get_bounds(position[0]), get_bounds(position[1]))))
