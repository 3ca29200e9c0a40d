"""Clothing geometry and texture: a top, trousers and shoes."""

import colorsys
from dataclasses import dataclass
from typing import Self

import numpy as np

from perception.common.arrays import Floats
from sim.people.complexion import to_planes, to_texture
from sim.people.mesh import TEXTURE_PX, Material, compute_normals
from sim.people.template import get_landmark, load_template
from sim.people.traits import compute_ramp
from sim.randomness import create_rng

_TROUSER_COLOURS = (
    (0.2, 0.26, 0.38), (0.15, 0.15, 0.17), (0.38, 0.38, 0.4), (0.58, 0.52, 0.41), (0.3, 0.4, 0.54),
)  # fmt: skip
# Heights in template coordinates, whose origin is between the eyes.
_TOP_M, _ANKLE_M, _SOLE_M = -0.1, -1.45, -1.55
_EDGE_RANGE_M = 0.4  # the range of edge distances that the texture spans


@dataclass(frozen=True, eq=False)
class Outfit:
    """The clothing of one encounter.

    `edge_distance_m` (n,) is each template vertex's signed distance from the cloth's edge, positive inside.
    """

    appearance_seed: int
    edge_distance_m: Floats
    hem_height_m: float
    looseness_m: float

    @classmethod
    def from_seed(cls, appearance_seed: int) -> Self:
        rng, template = create_rng(appearance_seed, "outfit"), load_template()
        vertices = template.points
        neckline_radii_m = (0.085, rng.uniform(0.066, 0.08), rng.uniform(0.07, 0.115))
        neckline_offsets = (vertices - (0.025, 0, -0.115)) / neckline_radii_m
        neckline_distance_m = 0.07 * (np.linalg.norm(neckline_offsets, axis=1) - 1)
        mirrored = np.column_stack([vertices[:, 0], abs(vertices[:, 1]), vertices[:, 2]])
        shoulder_distance_m = np.linalg.norm(mirrored - get_landmark(vertices, "l-shoulder"), axis=1)
        is_arm = (mirrored[:, 1] > 0.21) & (vertices[:, 2] > -0.62)
        cuff_distance_m = np.where(is_arm, rng.choice([0.16, 0.32, 0.4, 0.4]) - shoulder_distance_m, 0.1)
        edge_distance_m = np.minimum(neckline_distance_m, cuff_distance_m)
        edge_distance_m[template.head] = -0.02
        return cls(appearance_seed, edge_distance_m, rng.uniform(-0.7, -0.6), rng.uniform(0.003, 0.014))

    def displace_vertices(self, vertices: Floats) -> Floats:
        """Displace the body's `vertices` (n, 3) along their normals to the surface of the cloth."""
        template = load_template()
        height_m = template.points[:, 2]
        trouser_offset_m = (
            0.014 * compute_ramp(height_m, -0.8, -1.2) * compute_ramp(height_m, _ANKLE_M - 0.04, _ANKLE_M)
        )
        coverage = compute_ramp(self.edge_distance_m, 0, 0.06)
        offset_m = trouser_offset_m + self.looseness_m * coverage * compute_ramp(height_m, _SOLE_M, _ANKLE_M)
        return np.asarray(vertices + compute_normals(vertices, template.body) * offset_m[:, None], np.float32)

    def create_material(self, skin_colour: Floats) -> Material:
        """Create the body's material. Texture columns map to edge distance, and rows to height."""
        rng, template = create_rng(self.appearance_seed, "dyes"), load_template()
        height_m = np.linspace(_TOP_M, _SOLE_M, TEXTURE_PX, dtype=np.float32)[:, None]
        distance_m = np.linspace(-_EDGE_RANGE_M / 2, _EDGE_RANGE_M / 2, TEXTURE_PX, dtype=np.float32)
        top = to_planes(colorsys.hsv_to_rgb(rng.random(), 0.7 * rng.beta(1.3, 1.8), rng.uniform(0.25, 0.8)))
        stripes = 1 - (rng.random() < 0.2) * 0.3 * (np.sin(height_m * rng.uniform(70, 130)) > 0)
        cloth = np.where(height_m > self.hem_height_m, top * stripes, to_planes(rng.choice(_TROUSER_COLOURS)))
        cloth = np.where(height_m > _ANKLE_M, cloth, rng.choice([0.14, 0.25, 0.8])).astype(np.float32)
        seam_shading = 0.8 + 0.2 * compute_ramp(distance_m, 0.008, 0.012)
        planes = np.where(distance_m > 0, cloth * seam_shading, to_planes(skin_colour))
        uv = np.column_stack(
            [0.5 + self.edge_distance_m / _EDGE_RANGE_M, compute_ramp(template.points[:, 2], _TOP_M, _SOLE_M)]
        )
        fold_shading = 1 + rng.normal(0, 0.025, len(uv)) * (self.edge_distance_m > 0)
        tint = (fold_shading * template.ambient_shading)[:, None]
        return Material(template.body, to_texture(planes), uv, tint)
