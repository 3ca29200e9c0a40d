"""Triangle meshes, materials and linear blend skinning."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numba import njit

from perception.common.arrays import Floats, Ints, Pixels

TEXTURE_PX = 192


@dataclass(frozen=True, eq=False)
class SkinnedMesh:
    """A mesh in the template's pose: `vertices` (n, 3), bone `weights` (n, 16) and `triangles` (t, 3)."""

    vertices: Floats
    weights: Floats
    triangles: Ints


@dataclass(frozen=True, eq=False)
class Material:
    """The surface properties of some `triangles` (t, 3) of a mesh with n vertices.

    `texture` has shape (TEXTURE_PX, TEXTURE_PX, 3). `uv` (n, 2) holds each vertex's (column, row) in [0, 1].
    `tint`, (n, 3) or (n, 1), multiplies the texture's colour. `gloss` is the specular strength.
    """

    triangles: Ints
    texture: Pixels
    uv: Floats
    tint: Floats
    gloss: float = 0.0


def concatenate_meshes(meshes: Sequence[SkinnedMesh]) -> SkinnedMesh:
    offsets = np.cumsum([0] + [len(mesh.vertices) for mesh in meshes[:-1]])
    triangles = [mesh.triangles + offset for mesh, offset in zip(meshes, offsets, strict=True)]
    return SkinnedMesh(
        np.vstack([mesh.vertices for mesh in meshes], dtype=np.float32),
        np.vstack([mesh.weights for mesh in meshes], dtype=np.float32),
        np.vstack(triangles, dtype=np.int32),
    )


def triangulate_grid(row_count: int, column_count: int) -> Ints:
    """Triangulate a vertex grid. The winding is anticlockwise when rows run down and columns run right."""
    indices = np.arange(row_count * column_count).reshape(row_count, column_count)
    a, b, c, d = indices[:-1, :-1], indices[1:, :-1], indices[1:, 1:], indices[:-1, 1:]
    return np.stack([a, b, c, a, c, d], axis=-1).reshape(-1, 3)


# p' = sum over bones b of w_b (M_b p + t_b)
@njit(cache=True, fastmath=True)
def skin_vertices(vertices: Floats, weights: Floats, transforms: Floats) -> Floats:
    """Apply linear blend skinning to `vertices` (n, 3) with the bone `transforms` (16, 3, 4)."""
    skinned = np.zeros((len(vertices), 3), np.float32)
    for i in range(len(vertices)):
        x, y, z = vertices[i, 0], vertices[i, 1], vertices[i, 2]
        for bone in range(len(transforms)):
            weight = weights[i, bone]
            if weight > 0:
                for k in range(3):
                    skinned[i, k] += weight * (
                        transforms[bone, k, 0] * x
                        + transforms[bone, k, 1] * y
                        + transforms[bone, k, 2] * z
                        + transforms[bone, k, 3]
                    )
    return skinned


# n_i = normalise(sum of (b - a) x (c - a) over the triangles abc that contain vertex i)
@njit(cache=True, fastmath=True)
def compute_normals(points: Floats, triangles: Ints) -> Floats:
    """Compute the area-weighted unit normals (n, 3) at the vertices `points` (n, 3)."""
    normals = np.zeros((len(points), 3), np.float32)
    for t in range(len(triangles)):
        a, b, c = np.uint32(triangles[t, 0]), np.uint32(triangles[t, 1]), np.uint32(triangles[t, 2])
        ux, uy, uz = points[b, 0] - points[a, 0], points[b, 1] - points[a, 1], points[b, 2] - points[a, 2]
        vx, vy, vz = points[c, 0] - points[a, 0], points[c, 1] - points[a, 1], points[c, 2] - points[a, 2]
        for corner in (a, b, c):
            normals[corner, 0] += uy * vz - uz * vy
            normals[corner, 1] += uz * vx - ux * vz
            normals[corner, 2] += ux * vy - uy * vx
    for i in range(len(normals)):
        squared_norm = normals[i, 0] ** 2 + normals[i, 1] ** 2 + normals[i, 2] ** 2 + np.float32(1e-30)
        scale = np.float32(1) / np.sqrt(squared_norm)
        for k in range(3):
            normals[i, k] *= scale
    return normals
