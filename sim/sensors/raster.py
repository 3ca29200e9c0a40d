"""Software rendering of a scene's region of interest, at the pixel pitch of the full image."""

import math
from dataclasses import dataclass
from functools import lru_cache

import numpy as np

from perception.common.arrays import Floats, Ints
from sim.people.mesh import compute_normals
from sim.sensors import scanline
from sim.world.pinhole import PinholeCamera, Roi
from sim.world.scene import Box, Light, Scene

_FLOOR = Box((0, 0, -0.5), (2000, 2000, 1), colour=(0.55, 0.53, 0.5))
_CLEAR_RADIANCE = 0.45  # of a sample that no primitive covers
_CUBE_QUADS = np.array(
    [
        [np.roll((sign, sign * u, v), axis) for u, v in ((-1, -1), (1, -1), (1, 1), (-1, 1))]
        for axis in range(3)
        for sign in (1, -1)
    ]
)
"""Corners (6, 4, 3) of a cube's faces, anticlockwise as viewed from outside."""


@dataclass(frozen=True, eq=False)
class _Quads:
    """The k faces of a set of boxes: corners (4 k, 3), normals (k, 3) and linear RGB albedo (k, 3)."""

    corners_m: Floats
    normals: Floats
    albedo: Floats


@lru_cache(maxsize=8)
def _build_quads(boxes: tuple[Box, ...]) -> _Quads:
    boxes = (_FLOOR, *boxes)
    headings_rad = [box.heading_rad for box in boxes]
    cos, sin = np.cos(headings_rad), np.sin(headings_rad)
    rotations = np.array([[cos, sin, 0 * cos], [-sin, cos, 0 * cos], [0 * cos, 0 * cos, 1 + 0 * cos]])
    rotations = rotations.transpose(2, 0, 1)
    local_corners_m = _CUBE_QUADS * np.array([box.size_m for box in boxes])[:, None, None] / 2
    corners_m = (
        local_corners_m @ rotations[:, None] + np.array([box.centre_m for box in boxes])[:, None, None]
    )
    normals = _CUBE_QUADS.mean(axis=1) @ rotations
    albedo = np.repeat([box.colour for box in boxes], len(_CUBE_QUADS), axis=0) ** 2
    return _Quads(corners_m.reshape(-1, 3).astype(np.float32), normals.reshape(-1, 3), albedo)


class _Framebuffer:
    """The buffers that `scanline` describes, initialised with the floor and `boxes`."""

    def __init__(
        self, boxes: tuple[Box, ...], pinhole: PinholeCamera, roi: Roi, samples: tuple[int, int]
    ) -> None:
        (samples_x, samples_y), (column, row) = samples, pinhole.get_principal_point(roi)
        intrinsics = [
            [pinhole.focal_px * samples_x, 0, (column + 0.5) * samples_x - 0.5],
            [0, pinhole.focal_px * samples_y, (row + 0.5) * samples_y - 0.5],
            [0, 0, 1],
        ]
        self._origin_m, self._projection = pinhole.origin_m.astype(float), np.array(intrinsics) @ pinhole.axes
        self.inverse_depth = np.zeros((roi.rows * samples_y, roi.columns * samples_x), np.float32)
        self.primitive_ids = np.full(self.inverse_depth.shape, -1, np.int32)
        self._quads = _build_quads(boxes)
        corners = scanline.project_points(self._quads.corners_m, self._origin_m, self._projection)
        scanline.rasterise_quads(corners, self.inverse_depth, self.primitive_ids)

    def draw_mesh(self, vertices_m: Floats, triangles: Ints) -> Floats:
        """Rasterise a mesh, and return its vertices in screen space."""
        projected = scanline.project_points(vertices_m, self._origin_m, self._projection)
        screen = scanline.apply_perspective_divide(projected)
        scanline.rasterise_triangles(screen, triangles, self.inverse_depth, self.primitive_ids)
        return screen

    def compute_background_palette(self, light: Light) -> Floats:
        """Return the radiance (1 + k, 3) of an uncovered sample and of each matt quad."""
        normals = self._quads.normals.astype(np.float32)
        lighting = _compute_lighting(light, normals, np.ones((len(normals), 4), np.float32), np.zeros(3))
        return np.vstack(
            [np.full(3, _CLEAR_RADIANCE), self._quads.albedo * lighting[:, :1]], dtype=np.float32
        )


def render_depth(scene: Scene, pinhole: PinholeCamera, roi: Roi) -> Floats:
    """Render the depth in metres (rows, columns) along the optical axis; 0 where there is no surface."""
    framebuffer = _Framebuffer(scene.boxes, pinhole, roi, (1, 1))
    framebuffer.draw_mesh(*scene.human_model.build_coarse_mesh(scene.pose))
    inverse_depth = framebuffer.inverse_depth
    return np.divide(1, inverse_depth, out=inverse_depth, where=inverse_depth > 0)


def render_colour(
    scene: Scene, pinhole: PinholeCamera, roi: Roi, *, samples: tuple[int, int] = (2, 2)
) -> Floats:
    """Render linear RGB (rows, columns, 3), in which a white surface under ambient light is 1.

    `samples` is the (horizontal, vertical) number of samples per pixel, each 1 or 2.
    """
    framebuffer = _Framebuffer(scene.boxes, pinhole, roi, samples)
    vertices_m, triangles = scene.human_model.build_mesh(scene.pose)
    screen, materials = framebuffer.draw_mesh(vertices_m, triangles), scene.human_model.materials
    normals = compute_normals(vertices_m, triangles)
    return scanline.shade_pixels(
        framebuffer.primitive_ids,
        *samples,
        framebuffer.compute_background_palette(scene.light),
        screen,
        triangles,
        _compute_lighting(scene.light, normals, materials.tint_gloss, -pinhole.axes[2]),
        materials.texture_indices,
        materials.uv,
        materials.textures,
    )


def render_background(scene: Scene, pinhole: PinholeCamera, roi: Roi) -> tuple[Floats, Floats]:
    """Render without the person: linear RGB (rows, columns, 3) and inverse depth (rows, columns)."""
    framebuffer = _Framebuffer(scene.boxes, pinhole, roi, (1, 1))
    palette = framebuffer.compute_background_palette(scene.light)
    return palette.take(-1 - framebuffer.primitive_ids, axis=0), framebuffer.inverse_depth


def _compute_lighting(light: Light, normals: Floats, tint_gloss: Floats, view_direction: Floats) -> Floats:
    cos_elevation = math.cos(light.elevation_rad)
    x, y = cos_elevation * math.cos(light.azimuth_rad), cos_elevation * math.sin(light.azimuth_rad)
    light_direction = np.array([x, y, math.sin(light.elevation_rad)])
    bisector = light_direction + view_direction
    half_vector = bisector / (math.hypot(*bisector) + 1e-9)
    return scanline.compute_vertex_lighting(
        normals, tint_gloss, light_direction, half_vector, float(light.directional_fraction)
    )
