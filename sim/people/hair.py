"""Meshes of the hair, modelled as a shell around the scalp, and of spectacle frames."""

import math

import numpy as np

from perception.common.arrays import Floats
from sim.people.complexion import Pigmentation, to_planes, to_texture
from sim.people.mesh import Material, SkinnedMesh, concatenate_meshes, triangulate_grid
from sim.people.population import Person
from sim.people.rig import BONES, CHEST, HEAD
from sim.people.shape import draw_demographics
from sim.people.template import get_landmark, load_template
from sim.people.traits import TraitSampler, compute_ramp

_ROW_COUNT, _COLUMN_COUNT = 11, 41
_INNER_SHELL_ROWS = [2, 4, 7, 10]  # the inner side of loose hair is visible
_AZIMUTH_RAD = np.linspace(-math.pi, math.pi, _COLUMN_COUNT)
_SKULL_RADIUS_M = 0.1


def _draw_hair_extent(person: Person, traits: TraitSampler) -> tuple[Floats, bool]:
    """Draw the arc from the crown to the hair's edge at each azimuth, and whether the hair is loose."""
    is_male = person.sex == "male"
    is_loose = traits.draw_flag(0.06 if is_male else 0.75, dropout_probability=0.08)
    fringe_rad = traits.draw_flag(0.25 if is_male else 0.3) * traits.draw_scalar(0.24, 0.05, daily_sd=0.04)
    recession_rad = is_male * max(traits.draw_scalar(0.5 * draw_demographics(person).age, 0.1), 0)
    hairline_rad = traits.draw_scalar(1.06, 0.06, daily_sd=0.015) + fringe_rad
    asymmetry = traits.draw_scalar(0, 0.2, daily_sd=0.06) * (0.4 + 2 * fringe_rad)
    length_rad = math.pi / 2 + max(traits.draw_scalar(1.7, 0.5, daily_sd=0.05), 0.8)
    if is_loose:
        knots = {0: hairline_rad - 0.05, 0.45: hairline_rad + 0.08, 0.8: 1.45, 0.95: 1.7}
        knots |= {1.1: length_rad, math.pi: length_rad + 0.2}
    else:
        knots = {0: hairline_rad - recession_rad / 2, 0.6: hairline_rad + 0.04 - recession_rad, 0.95: 1.4}
        knots |= {1.1: 1.6, 1.26: 1.9, 1.42: 1.68, 1.75: 1.68, 2.1: 2.15, math.pi: 2.35}
    extent_rad = np.interp(abs(_AZIMUTH_RAD), list(knots), list(knots.values()))
    edge_noise_rad = traits.draw_array(_COLUMN_COUNT, 0.012, daily_sd=0.012)
    extent_rad += asymmetry * _AZIMUTH_RAD * np.exp(-2 * _AZIMUTH_RAD**2) + edge_noise_rad
    return extent_rad, is_loose


def build_hair_mesh(person: Person, appearance_seed: int, vertices: Floats) -> SkinnedMesh:
    """Build the hair around the scalp of the body with the given `vertices` (n, 3)."""
    traits = TraitSampler(person, appearance_seed, "hair")
    extent_rad, is_loose = _draw_hair_extent(person, traits)
    arc_rad = (1 - np.linspace(1, 0, _ROW_COUNT)[:, None] ** 1.3) * extent_rad
    polar_rad = np.minimum(arc_rad, math.pi / 2) if is_loose else arc_rad
    sin_polar = np.sin(polar_rad)
    directions = np.stack(
        [sin_polar * np.cos(_AZIMUTH_RAD), sin_polar * np.sin(_AZIMUTH_RAD), np.cos(polar_rad)], axis=-1
    )

    # The skull's radius in each direction is a kernel-weighted mean over the scalp vertices.
    scalp, eye_z = vertices[load_template().scalp], get_landmark(vertices, "l-eye")[2]
    centre = np.array([(scalp[:, 0].max() + scalp[:, 0].min()) / 2, 0, eye_z + 0.018])
    radii_m = np.linalg.norm(scalp - centre, axis=1)
    cosines = directions.astype(np.float32) @ ((scalp - centre) / radii_m[:, None]).T.astype(np.float32)
    kernel = np.exp(np.maximum(90 * (cosines - 1), -40))
    skull_radius_m = kernel @ radii_m / kernel.sum(axis=-1)

    mean_thickness_m = 0.011 if person.sex == "male" else 0.013
    crown_thickness_m = max(traits.draw_scalar(mean_thickness_m, 0.004, daily_sd=0.002), 0.005)
    looseness = is_loose * compute_ramp(extent_rad, 1.6, 2.2)
    taper = 1 - (1 - looseness) * (0.55 * compute_ramp(arc_rad, 0.8, 1.7))
    thickness_m = crown_thickness_m * taper + 0.006 * looseness * compute_ramp(arc_rad, 1, 1.6)
    roughness = traits.draw_array((_ROW_COUNT, _COLUMN_COUNT), 0.08, daily_sd=0.08)
    thickness_m = thickness_m * (1 + roughness * np.sin(polar_rad / 2) * 1.5)
    thickness_m[-1] = looseness * thickness_m[-1] - (1 - looseness) * 0.002  # hide the edge below the skin
    drop_m = (arc_rad - polar_rad) * _SKULL_RADIUS_M
    shell = centre + directions * (skull_radius_m + thickness_m)[..., None]
    shell[..., 2] -= drop_m
    shell[:, -1] = shell[:, 0]

    chest_weight = 0.7 * compute_ramp(drop_m, 0.08, 0.2)
    outer_shell = _attach_to_head(shell, chest_weight)
    inner_shell = _attach_to_head(shell[_INNER_SHELL_ROWS, ::-1], chest_weight[_INNER_SHELL_ROWS, ::-1])
    return concatenate_meshes([outer_shell, inner_shell]) if is_loose else outer_shell


def _attach_to_head(grid: Floats, chest_weight: Floats | float = 0.0) -> SkinnedMesh:
    """Triangulate a vertex `grid` (rows, columns, 3) and skin it to the head and chest bones."""
    weights = np.zeros((*grid.shape[:2], len(BONES)))
    weights[..., CHEST], weights[..., HEAD] = chest_weight, 1 - chest_weight
    triangles = triangulate_grid(*grid.shape[:2])
    return SkinnedMesh(grid.reshape(-1, 3), weights.reshape(-1, len(BONES)), triangles)


def create_hair_material(
    person: Person, appearance_seed: int, pigmentation: Pigmentation, mesh: SkinnedMesh
) -> Material:
    traits = TraitSampler(person, appearance_seed, "strands")
    fine_noise = traits.draw_noise((7, 130), 0.06, daily_sd=0.1)
    strand_shading = 1 + fine_noise + traits.draw_noise((5, 24), 0.05, daily_sd=0.05)
    rows, columns = np.divmod(np.arange(len(mesh.vertices)), _COLUMN_COUNT)
    uv = np.column_stack([columns / (_COLUMN_COUNT - 1), rows / (_ROW_COUNT - 1)])
    tint = np.where(rows < _ROW_COUNT, 1.0, 0.6)[:, None]
    texture = to_texture(to_planes(pigmentation.hair) * strand_shading)
    return Material(mesh.triangles, texture, uv, tint, 0.025)


def build_spectacles_mesh(person: Person, appearance_seed: int, vertices: Floats) -> SkinnedMesh | None:
    """Build the spectacle frames, or return None if the person wears none in this encounter."""
    traits = TraitSampler(person, appearance_seed, "spectacles")
    if not traits.draw_flag(0.22, dropout_probability=0.1):
        return None
    half_width_m, half_height_m = traits.draw_scalar(0.0255, 0.001), traits.draw_scalar(0.017, 0.002)
    rim_m, roundness = max(traits.draw_scalar(0.0026, 0.0008), 0.0012), traits.draw_scalar(0.7, 0.12)
    angle_rad = np.linspace(0, 2 * math.pi, 17)
    circle = np.stack([0 * angle_rad, np.cos(angle_rad), np.sin(angle_rad)], axis=-1)
    superellipse = np.sign(circle) * abs(circle) ** roundness
    lens_offset_m = np.array([0.031, 0.002, traits.draw_scalar(-0.002, 0.001, daily_sd=0.001)])
    lens = get_landmark(vertices, "l-eye") + lens_offset_m
    rim = [
        lens + superellipse * (0, half_width_m - inset_m, half_height_m - inset_m) for inset_m in (rim_m, 0)
    ]
    hinge = lens + np.array([0, half_width_m, 0.006])
    x, y, z = lens
    ear = np.array([x - 0.11, vertices[load_template().scalp, 1].max() + 0.002, z + 0.008])
    bridge = np.array([(x, 0, z + 0.007), (x, y - half_width_m + rim_m, z + 0.005)])
    temple = np.array([hinge, (hinge[0] - 0.012, ear[1] - 0.004, hinge[2]), ear])
    strips = [np.array(rim), *(np.array([line, line - (0, 0, rim_m)]) for line in (bridge, temple))]
    return concatenate_meshes(
        [_attach_to_head(grid) for strip in strips for grid in (strip, strip[::-1] * (1, -1, 1))]
    )
