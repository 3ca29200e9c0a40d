"""Compiled kernels of the scanline rasteriser.

The kernels share two buffers of shape (rows, columns). `inverse_depth` is 1 / depth, which is linear in
screen space across a planar face, and 0 where nothing is drawn. `primitive_ids` holds the index of the
visible triangle at each sample, or -1 - k for entry k of the background palette.
"""

import math

import numpy as np
from numba import njit

from perception.common.arrays import Floats, Ints, Pixels

NEAR_PLANE_M = 0.05
_kernel = njit(cache=True, fastmath=True, error_model="numpy")
_inline_kernel = njit(cache=True, fastmath=True, error_model="numpy", inline="always")

_Index = np.uint32  # an unsigned index avoids Numba's wraparound check
_Affine = tuple[float, float, float]
"""Coefficients (a, b, c) of the screen-space function a x + b y + c."""


# (x z, y z, z) = projection (point - origin)
@_kernel
def project_points(points: Floats, origin: Floats, projection: Floats) -> Floats:
    projected = np.empty((len(points), 3))
    for i in range(len(points)):
        x, y, z = points[i, 0] - origin[0], points[i, 1] - origin[1], points[i, 2] - origin[2]
        for k in range(3):
            projected[i, k] = projection[k, 0] * x + projection[k, 1] * y + projection[k, 2] * z
    return projected


@_kernel
def apply_perspective_divide(projected: Floats) -> Floats:
    """Convert homogeneous points (n, 3) to (x, y, inverse depth); all 0 for a depth below the near plane."""
    screen = np.empty((len(projected), 3), np.float32)
    for i in range(len(projected)):
        w = 1 / projected[i, 2] if projected[i, 2] > NEAR_PLANE_M else 0.0
        screen[i, 0], screen[i, 1], screen[i, 2] = projected[i, 0] * w, projected[i, 1] * w, w
    return screen


@_inline_kernel
def _compute_cross_product(points: Floats, i: int, j: int) -> _Affine:
    return (
        points[i, 1] * points[j, 2] - points[i, 2] * points[j, 1],
        points[i, 2] * points[j, 0] - points[i, 0] * points[j, 2],
        points[i, 0] * points[j, 1] - points[i, 1] * points[j, 0],
    )


@_inline_kernel
def _clip_span(x_min: float, x_max: float, edge: _Affine, y: int) -> tuple[float, float]:
    """Clip a span of row `y` to the half-plane in which the edge function is non-negative."""
    crossing = -(edge[1] * y + edge[2]) / (edge[0] + 1e-30)
    return (max(x_min, crossing), x_max) if edge[0] >= 0 else (x_min, min(x_max, crossing))


# The ray r = (x, y, 1) hits a quad where r . (q x p) >= 0 for each edge pq, even one behind the camera, so no
# near-plane clipping is needed. There, inverse depth = r . n / (p . n), where n = (a, b, c) is the normal.
@_kernel
def rasterise_quads(corners: Floats, inverse_depth: Floats, primitive_ids: Ints) -> None:
    """Rasterise parallelograms with homogeneous `corners` (4 k, 3). Quad k has primitive id -2 - k."""
    rows, columns = inverse_depth.shape
    for k in range(len(corners) // 4):
        i = 4 * k
        e0, e1 = _compute_cross_product(corners, i + 1, i), _compute_cross_product(corners, i + 2, i + 1)
        e2, e3 = _compute_cross_product(corners, i + 3, i + 2), _compute_cross_product(corners, i, i + 3)
        a, b, c = e0[0] + e1[0] + e2[0] + e3[0], e0[1] + e1[1] + e2[1] + e3[1], e0[2] + e1[2] + e2[2] + e3[2]
        offset = a * corners[i, 0] + b * corners[i, 1] + c * corners[i, 2]
        for y in range(rows if offset > 0 else 0):
            x_min, x_max = 0.0, columns - 1.0
            for edge in (e0, e1, e2, e3):
                x_min, x_max = _clip_span(x_min, x_max, edge, y)
            if x_min <= x_max:
                _fill_span(
                    inverse_depth, primitive_ids, y, x_min, x_max, a / offset, (b * y + c) / offset, -2 - k
                )


@_inline_kernel
def _fill_span(
    inverse_depth: Floats,
    primitive_ids: Ints,
    y: int,
    x_min: float,
    x_max: float,
    slope: float,
    intercept: float,
    primitive_id: int,
) -> None:
    """Write the samples of a span whose inverse depth, `intercept + slope * x`, passes the depth test."""
    row = np.uintp(y)  # unsigned indices let the loop vectorise
    for x in range(np.uintp(math.ceil(x_min)), np.uintp(math.floor(x_max) + 1)):
        w = np.float32(intercept) + np.float32(slope) * np.float32(np.int32(x))
        primitive_ids[row, x] = np.int32(primitive_id) if w > inverse_depth[row, x] else primitive_ids[row, x]
        inverse_depth[row, x] = max(w, inverse_depth[row, x])


@_inline_kernel
def _compute_edge_function(screen: Floats, i: _Index, j: _Index) -> _Affine:
    """Return the edge function of ij: the unnormalised barycentric weight of the opposite vertex."""
    xi, yi = np.float64(screen[i, 0]), np.float64(screen[i, 1])
    xj, yj = np.float64(screen[j, 0]), np.float64(screen[j, 1])
    return yj - yi, xi - xj, xj * yi - xi * yj


@_inline_kernel
def _compute_interpolant(
    e0: _Affine, e1: _Affine, e2: _Affine, value0: float, value1: float, value2: float
) -> _Affine:
    """Return the affine function with the given values at the vertices opposite the given edges."""
    scale = 1 / (e0[2] + e1[2] + e2[2])
    return (
        (e0[0] * value0 + e1[0] * value1 + e2[0] * value2) * scale,
        (e0[1] * value0 + e1[1] * value1 + e2[1] * value2) * scale,
        (e0[2] * value0 + e1[2] * value1 + e2[2] * value2) * scale,
    )


@_inline_kernel
def _compute_bounds(
    screen: Floats, a: _Index, b: _Index, c: _Index, axis: int, size: int
) -> tuple[np.float32, np.float32]:
    """Return the first and last sample of a triangle's bounding box along `axis`, clipped to `size`."""
    first = np.ceil(min(screen[a, axis], screen[b, axis], screen[c, axis]))
    last = np.floor(max(screen[a, axis], screen[b, axis], screen[c, axis]))
    return max(first, np.float32(0)), min(last, np.float32(size - 1))


@_kernel
def _cull_triangles(screen: Floats, triangles: Ints, rows: int, columns: int) -> Ints:
    """Return the indices of the front-facing triangles whose bounding box contains a sample."""
    indices, count = np.empty(len(triangles), np.uint32), 0
    for t in range(len(triangles)):
        a, b, c = np.uint32(triangles[t, 0]), np.uint32(triangles[t, 1]), np.uint32(triangles[t, 2])
        left, right = _compute_bounds(screen, a, b, c, 0, columns)
        top, bottom = _compute_bounds(screen, a, b, c, 1, rows)
        area = (screen[c, 0] - screen[a, 0]) * (screen[b, 1] - screen[a, 1])
        area -= (screen[b, 0] - screen[a, 0]) * (screen[c, 1] - screen[a, 1])
        in_front = min(screen[a, 2], screen[b, 2], screen[c, 2]) > 0
        indices[count] = t  # branchless, because the condition is unpredictable
        count += (left <= right) & (top <= bottom) & (area > 1e-6) & in_front
    return indices[:count]


@_kernel
def rasterise_triangles(screen: Floats, triangles: Ints, inverse_depth: Floats, primitive_ids: Ints) -> None:
    """Rasterise the front-facing `triangles` (t, 3) with vertices `screen` (n, 3: x, y, inverse depth)."""
    rows, columns = inverse_depth.shape
    for t in _cull_triangles(screen, triangles, rows, columns):
        a, b, c = np.uint32(triangles[t, 0]), np.uint32(triangles[t, 1]), np.uint32(triangles[t, 2])
        left, right = _compute_bounds(screen, a, b, c, 0, columns)
        top, bottom = _compute_bounds(screen, a, b, c, 1, rows)
        e0 = _compute_edge_function(screen, b, c)
        e1 = _compute_edge_function(screen, c, a)
        e2 = _compute_edge_function(screen, a, b)
        plane = _compute_interpolant(e0, e1, e2, screen[a, 2], screen[b, 2], screen[c, 2])
        for y in range(np.uint32(top), np.uint32(bottom) + np.uint32(1)):
            x_min, x_max = _clip_span(np.float64(left), np.float64(right), e0, y)
            x_min, x_max = _clip_span(x_min, x_max, e1, y)
            x_min, x_max = _clip_span(x_min, x_max, e2, y)
            if x_min <= x_max:
                _fill_span(
                    inverse_depth, primitive_ids, y, x_min, x_max, plane[0], plane[1] * y + plane[2], t
                )


# diffuse = (1 - d) (0.95 + 0.25 n_z) + 1.5 d max(n . l, 0): hemispheric ambient light plus Lambert's law
# specular = 2 d (n . h)^24: Blinn-Phong
@_kernel
def compute_vertex_lighting(
    normals: Floats,
    tint_gloss: Floats,
    light_direction: Floats,
    half_vector: Floats,
    directional_fraction: float,
) -> Floats:
    """Return diffuse RGB and specular intensity (n, 4) for unit `normals` (n, 3) and `tint_gloss` (n, 4)."""
    lighting = np.empty((len(normals), 4), np.float32)
    for i in range(len(normals)):
        x, y, z = normals[i, 0], normals[i, 1], normals[i, 2]
        lambert = max(x * light_direction[0] + y * light_direction[1] + z * light_direction[2], 0.0)
        diffuse = (1 - directional_fraction) * (0.95 + 0.25 * z) + 1.5 * directional_fraction * lambert
        for k in range(3):
            lighting[i, k] = tint_gloss[i, k] * diffuse
        lighting[i, 3] = (
            tint_gloss[i, 3]
            * 2
            * directional_fraction
            * max(x * half_vector[0] + y * half_vector[1] + z * half_vector[2], 0.1) ** 24
        )
    return lighting


# radiance = texel^2 * diffuse RGB + specular, with barycentric interpolation of the vertex attributes
@_kernel
def shade_pixels(
    primitive_ids: Ints,
    samples_x: int,
    samples_y: int,
    palette: Floats,
    screen: Floats,
    triangles: Ints,
    lighting: Floats,
    texture_indices: Ints,
    uv: Floats,
    textures: Pixels,
) -> Floats:
    """Return the radiance (rows, columns, 3), averaging `samples_x` by `samples_y` (1 or 2) samples a pixel.

    `palette` (k, 3) is the background's radiance. The last three arguments are fields of `MaterialSet`.
    """
    rows, columns = primitive_ids.shape[0] // samples_y, primitive_ids.shape[1] // samples_x
    radiance = np.zeros((rows, columns, 3), np.float32)
    sample_weight, max_texel_index = (
        np.float32(1 / (samples_x * samples_y)),
        np.float32(textures.shape[1] - 1),
    )
    zero, one, texel_scale = np.float32(0), np.float32(1), np.float32(1 / 255**2)
    for y in range(primitive_ids.shape[0]):
        row = np.uintp(y // samples_y)
        for x in range(primitive_ids.shape[1]):
            column = np.uintp(x >> (samples_x - 1))
            if primitive_ids[y, x] < 0:
                for k in range(3):
                    radiance[row, column, k] += (
                        sample_weight * palette[np.uint32(-1 - primitive_ids[y, x]), k]
                    )
                continue
            t = np.uint32(primitive_ids[y, x])
            a, b, c = np.uint32(triangles[t, 0]), np.uint32(triangles[t, 1]), np.uint32(triangles[t, 2])
            ax, bx, cx = (
                screen[a, 0] - np.float32(x),
                screen[b, 0] - np.float32(x),
                screen[c, 0] - np.float32(x),
            )
            ay, by, cy = (
                screen[a, 1] - np.float32(y),
                screen[b, 1] - np.float32(y),
                screen[c, 1] - np.float32(y),
            )
            wa, wb, wc = cx * by - bx * cy, ax * cy - cx * ay, bx * ay - ax * by
            scale, layer = one / max(wa + wb + wc, np.float32(1e-6)), texture_indices[t]
            wa, wb, wc = wa * scale, wb * scale, wc * scale
            u = min(max(wa * uv[layer, a, 0] + wb * uv[layer, b, 0] + wc * uv[layer, c, 0], zero), one)
            v = min(max(wa * uv[layer, a, 1] + wb * uv[layer, b, 1] + wc * uv[layer, c, 1], zero), one)
            i = np.uint32(v * max_texel_index + np.float32(0.5))
            j = np.uint32(u * max_texel_index + np.float32(0.5))
            specular = wa * lighting[a, 3] + wb * lighting[b, 3] + wc * lighting[c, 3]
            for k in range(3):
                texel = np.float32(textures[layer, i, j, k])
                diffuse = wa * lighting[a, k] + wb * lighting[b, k] + wc * lighting[c, k]
                radiance[row, column, k] += sample_weight * (texel * texel * texel_scale * diffuse + specular)
    return radiance
