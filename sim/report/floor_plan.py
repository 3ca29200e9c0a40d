"""The floor plan of a trial, with the robot and the people as sprites. Data are in metres; north is up."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection, PolyCollection
from matplotlib.colors import to_rgba
from matplotlib.patches import Patch
from matplotlib.path import Path
from matplotlib.transforms import Affine2D, Bbox
from numpy.typing import ArrayLike

from perception.common.arrays import Floats
from perception.report.figures import encode_tooltips
from perception.report.style import (
    BLACK,
    BLUE,
    DARK_GREY,
    GREEN,
    GREY,
    ORANGE,
    PINK,
    RED,
    WHITE,
    shorten_text,
)
from sim.report.trial_view import Sprite, TrialView
from sim.scenario.kinect import FOV_RAD as KINECT_FOV_RAD
from sim.world.floor_plan import FloorPlan
from sim.world.scene import Box

_MARGIN_M = 1.1
_LEGEND_HEIGHT = 22
_OUTSIDE_COLOUR, _ROOM_COLOUR, _WALL_COLOUR, _FURNITURE_COLOUR = "#e9ecf1", "#fbfbfc", "#4a5568", "#cdbfa8"
_CHASSIS_LEFT_M = [(-0.25, 0.12), (-0.17, 0.18), (0.15, 0.18), (0.26, 0.08)]  # a Pioneer 3DX facing +x


class _Polygon(NamedTuple):
    vertices_m: ArrayLike
    colour: str
    opacity: float = 1.0
    tooltip: str = ""


def draw_floor_plan(view: TrialView, ax: Axes) -> list[Sprite]:
    """Draw the area that the robot and the subject cover, and return the moving artists."""
    trace, plan, role = view.trial_trace.trace, view.trial_trace.plan, view.trial_trace.role
    robot_poses = view.interpolate_poses(trace.robot)
    people_poses = [view.interpolate_poses(poses) for poses in trace.people]
    paths_m = [robot_poses[:, :2], people_poses[role][:, :2]]
    low_m, high_m = np.min(paths_m, axis=(0, 1)) - _MARGIN_M, np.max(paths_m, axis=(0, 1)) + _MARGIN_M
    points_per_m = float(np.min(ax.bbox.size / (high_m - low_m)))
    size_m = np.divide(ax.bbox.size, points_per_m)
    bounds_m = Bbox.from_bounds(*(low_m + high_m - size_m) / 2, *size_m)
    ax.set(xlim=bounds_m.intervalx, ylim=bounds_m.intervaly)
    ax.set_axis_off()

    floors = [_Polygon(_create_rectangle(*bounds_m.extents), _OUTSIDE_COLOUR)]
    for room in plan.rooms:
        if visible := Bbox.intersection(Bbox(np.transpose([room.x_m, room.y_m])), bounds_m):
            floors.append(_Polygon(_create_rectangle(*visible.extents), _ROOM_COLOUR))
            if visible.width * points_per_m > 50 and visible.height * points_per_m > 50:
                name = shorten_text(room.name, visible.width * points_per_m - 14)
                ax.text(visible.x0 + 8 / points_per_m, visible.y1 - 18 / points_per_m, name, color=DARK_GREY)
    _add_polygons(ax, floors)
    sprites = [Sprite(_add_polygons(ax, _build_fields_of_view(view, 2 * size_m.max())), robot_poses)]
    _add_polygons(ax, _build_fixtures(plan, bounds_m))
    ax.add_collection(LineCollection(paths_m, colors=DARK_GREY, linestyles="--", linewidths=1))

    sprites.append(Sprite(_add_polygons(ax, _build_robot(), zorder=3), robot_poses))
    circle = _create_arc(1, 2 * math.pi)
    head = [_Polygon([(0.2, 0), (0.05, 0.08), (0.05, -0.08)], BLACK), _Polygon(0.1 * circle, BLACK)]
    for index, poses in enumerate(people_poses):
        shoulders = _Polygon(circle * (0.14, 0.27), GREEN if index == role else GREY)
        gaze_poses = np.column_stack([poses[:, :2], poses[:, 2] + poses[:, 4]])
        sprites.append(Sprite(_add_polygons(ax, [shoulders], zorder=3), poses[:, :3]))
        sprites.append(Sprite(_add_polygons(ax, head, zorder=3), gaze_poses))
    label = ax.text(0.3 + 4 / points_per_m, 0, shorten_text(view.subject, 120), va="center")
    sprites.append(Sprite(label, people_poses[role][:, :3] * (1, 1, 0)))
    _draw_legend(ax, bounds_m, points_per_m)
    return sprites


def _draw_legend(ax: Axes, bounds_m: Bbox, points_per_m: float) -> None:
    """Draw a white band along the bottom edge, with the colour key and a 1 m scale bar."""
    left, bottom, right, _ = bounds_m.extents
    height = _LEGEND_HEIGHT / points_per_m
    band = _create_rectangle(left - 1, bottom - 1, right + 1, bottom + height)
    scale_bar = _create_rectangle(right - 1, bottom + 0.35 * height, right, bottom + 0.45 * height)
    _add_polygons(ax, [_Polygon(band, WHITE), _Polygon(scale_bar, DARK_GREY)], zorder=4)
    ax.text(right - 1 - height / 4, bottom + height / 4, "1 m", ha="right", zorder=4)
    styles = (("camera", BLUE, 0.25), ("Kinect", ORANGE, 0.4), ("QR sign", PINK, 1))
    handles = [Patch(facecolor=colour, alpha=alpha, label=name) for name, colour, alpha in styles]
    ax.legend(handles=handles, loc=(0, 0.008), ncols=len(handles))


def _add_polygons(ax: Axes, polygons: Sequence[_Polygon], zorder: float = 1) -> PolyCollection:
    collection = PolyCollection(
        [polygon.vertices_m for polygon in polygons],
        facecolors=[to_rgba(polygon.colour, polygon.opacity) for polygon in polygons],
        linewidths=0,
        urls=encode_tooltips(polygon.tooltip for polygon in polygons) or None,
        zorder=zorder,
    )
    ax.add_collection(collection, autolim=False)
    return collection


def _build_fixtures(plan: FloorPlan, bounds_m: Bbox) -> list[_Polygon]:
    """Build the furniture, walls and signs that overlap `bounds_m`."""
    polygons = [_Polygon(_compute_footprint(box), _FURNITURE_COLOUR, 0.9) for box in plan.furniture]
    polygons += [_Polygon(_compute_footprint(box), _WALL_COLOUR) for box in plan.walls]
    for sign in plan.signs:
        plate = Box(sign.centre_m, (0.16, max(sign.size_m, 0.25), 0), sign.facing_rad)
        polygons.append(_Polygon(_compute_footprint(plate), PINK, tooltip=f"QR sign: {sign.text}"))
    return [polygon for polygon in polygons if bounds_m.overlaps(Path(polygon.vertices_m).get_extents())]


def _build_fields_of_view(view: TrialView, camera_range_m: float) -> list[_Polygon]:
    camera, kinect = view.trial_trace.sensors.camera, view.trial_trace.sensors.kinect
    near, far = (_create_arc(range_m, KINECT_FOV_RAD) for range_m in (kinect.min_range, kinect.max_range))
    return [
        _Polygon([(0, 0), *_create_arc(camera_range_m, camera.fov)], BLUE, 0.08),
        _Polygon([*near, *far[::-1]], ORANGE, 0.16),
    ]


def _build_robot() -> list[_Polygon]:
    chassis = [*_CHASSIS_LEFT_M, *((x, -y) for x, y in reversed(_CHASSIS_LEFT_M))]
    return [
        _Polygon(_create_rectangle(-0.06, -0.22, 0.14, 0.22), BLACK),
        _Polygon(chassis, RED, tooltip="robot"),
        _Polygon([(0.17, 0), (0, 0.09), (0, -0.09)], WHITE),
    ]


def _compute_footprint(box: Box) -> Floats:
    transform = Affine2D().scale(*box.size_m[:2]).rotate(box.heading_rad).translate(*box.centre_m[:2])
    return transform.transform(_create_rectangle(-0.5, -0.5, 0.5, 0.5))


def _create_rectangle(left: float, bottom: float, right: float, top: float) -> Floats:
    return np.array([(left, bottom), (right, bottom), (right, top), (left, top)])


def _create_arc(radius: float, span_rad: float) -> Floats:
    angles = np.linspace(-span_rad / 2, span_rad / 2, 25)
    return np.column_stack([radius * np.cos(angles), radius * np.sin(angles)])
