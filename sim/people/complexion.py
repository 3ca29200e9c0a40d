"""Face and eye textures: skin, brows, beard, marks and lips. Colours are gamma-encoded RGB in [0, 1]."""

from dataclasses import dataclass

import numpy as np

from perception.common.arrays import Floats, Ints, Pixels
from sim.people.mesh import TEXTURE_PX, Material
from sim.people.population import Person
from sim.people.shape import draw_demographics
from sim.people.template import HEAD_AXIS_X_M, get_landmark, load_template
from sim.people.traits import TraitSampler, compute_ramp

_SKIN_PALETTE = np.array([(0.36, 0.24, 0.18), (0.58, 0.41, 0.30), (0.77, 0.60, 0.47), (0.88, 0.71, 0.62)])
_HAIR_PALETTE = np.array([(0.10, 0.09, 0.09), (0.22, 0.16, 0.12), (0.42, 0.28, 0.18), (0.72, 0.60, 0.40)])
_IRIS_PALETTE = np.array([(0.16, 0.10, 0.07), (0.32, 0.20, 0.10), (0.33, 0.37, 0.24), (0.34, 0.46, 0.58)])

# The face texture is a cylindrical projection of the head. U is horizontal and V vertical, from between
# the eyes.
_RADIUS_MM, _HALF_WIDTH_MM, _TOP_MM, _BOTTOM_MM = 90, 150, 90, -150
_U_MM = np.linspace(-_HALF_WIDTH_MM, _HALF_WIDTH_MM, TEXTURE_PX, dtype=np.float32)[None, :]
_V_MM = np.linspace(_TOP_MM, _BOTTOM_MM, TEXTURE_PX, dtype=np.float32)[:, None]
_LATERAL_MM = abs(_U_MM)


@dataclass(frozen=True, eq=False)
class Pigmentation:
    """Base RGB colours, each of shape (3,)."""

    skin: Floats
    hair: Floats
    iris: Floats


def draw_pigmentation(person: Person, appearance_seed: int) -> Pigmentation:
    demographics, traits = draw_demographics(person), TraitSampler(person, appearance_seed, "colouring")
    skin_lightness = traits.draw_scalar(float(demographics.ancestry @ (0.12, 0.72, 0.9)), 0.1, daily_sd=0.02)
    hair_lightness, iris_lightness = traits.person_rng.random(2) ** (1.5, 0.8) * demographics.ancestry[2] ** 2
    grey_fraction = np.clip(traits.draw_scalar(2.5 * demographics.age - 0.7, 0.2), 0, 0.9)
    skin_tint = 1 + traits.draw_array(3, 0.012, daily_sd=0.005)
    return Pigmentation(
        skin=_interpolate_palette(_SKIN_PALETTE, skin_lightness) * skin_tint,
        hair=_interpolate_palette(_HAIR_PALETTE, hair_lightness) * (1 - grey_fraction) + 0.62 * grey_fraction,
        iris=_interpolate_palette(_IRIS_PALETTE, iris_lightness),
    )


def _interpolate_palette(palette: Floats, position: float) -> Floats:
    return np.array([np.interp(position, np.linspace(0, 1, len(palette)), channel) for channel in palette.T])


def to_texture(planes: Floats) -> Pixels:
    """Convert colour planes that broadcast to (3, TEXTURE_PX, TEXTURE_PX) to an 8-bit RGB texture."""
    full_planes = np.broadcast_to(planes, (3, TEXTURE_PX, TEXTURE_PX))
    return np.stack(list((255 * full_planes.clip(0, 1)).astype(np.uint8)), axis=-1)


def to_planes(colour: Floats | tuple[float, float, float]) -> Floats:
    """Convert an RGB colour to constant colour planes (3, 1, 1)."""
    return np.asarray(colour, np.float32)[:, None, None]


def create_face_material(person: Person, appearance_seed: int, pigmentation: Pigmentation) -> Material:
    template, traits = load_template(), TraitSampler(person, appearance_seed, "face")
    is_male, age = person.sex == "male", draw_demographics(person).age
    cheek_flush = traits.draw_scalar(0.05, 0.025, daily_sd=0.02) * _compute_spot_mask(42, -32, 22, 20)
    flush = cheek_flush + traits.draw_noise((9, 9), 0.012)
    shaded_skin = to_planes(pigmentation.skin) * _draw_skin_shading(traits, age)
    planes = shaded_skin * (1 - to_planes((-0.2, 1, 0.8)) * flush)
    hair_mask = _draw_brow_mask(traits, is_male)
    if is_male:
        hair_mask = np.maximum(hair_mask, _draw_beard_mask(traits))
    planes += hair_mask * (to_planes(0.75 * pigmentation.hair) - planes)

    x, y, z = template.points.T
    lip_redness = traits.draw_scalar(0.9 if is_male else 1.2, 0.25, daily_sd=0.06 if is_male else 0.15)
    lash_darkness = traits.draw_scalar(0.5 if is_male else 0.62, 0.07, daily_sd=0.03)
    tint = 1 - max(lip_redness, 0.3) * template.lips[:, None] * np.array([0.1, 0.27, 0.22], np.float32)
    upper_lid_weight = 0.55 + 0.45 * compute_ramp(z, -0.004, 0)
    tint *= ((1 - lash_darkness * template.lashes * upper_lid_weight) * template.ambient_shading)[:, None]
    tint *= template.ambient_shading[:, None] ** np.array([0, 0.11, 0.14])  # subsurface scattering is red

    u_mm = _RADIUS_MM * np.arctan2(y, np.maximum(x - HEAD_AXIS_X_M, 0.2 * abs(y) + 1e-3))
    posterior_mm = 1000 * np.maximum(HEAD_AXIS_X_M + 0.035 - x, 0) * compute_ramp(z, -0.04, -0.09)
    uv = np.column_stack(
        [0.5 + u_mm / (2 * _HALF_WIDTH_MM), (_TOP_MM - 1000 * z + 2 * posterior_mm) / (_TOP_MM - _BOTTOM_MM)]
    )
    gloss = max(traits.draw_scalar(0.06, 0.02, daily_sd=0.02), 0)
    return Material(template.head, to_texture(planes), uv, tint, gloss)


def _compute_spot_mask(lateral_mm: float, v_mm: float, width_mm: float, height_mm: float) -> Floats:
    """Compute a Gaussian spot that is mirrored about the midline of the face."""
    lateral_profile = _compute_gaussian((_LATERAL_MM - lateral_mm) / width_mm)
    return lateral_profile * _compute_gaussian((_V_MM - v_mm) / height_mm)


def _compute_gaussian(values: Floats) -> Floats:
    return np.asarray(np.exp(-np.minimum(values * values, 30)))


def _draw_skin_shading(traits: TraitSampler, age: float) -> Floats:
    """Draw the skin's lightness factor: mottling, eye sockets, nasolabial folds, furrows and moles."""
    darkness = traits.draw_noise((14, 16), 0.036, daily_sd=0.006)
    darkness += traits.draw_noise((40, 48), 0.014, daily_sd=0.004)
    darkness += traits.draw_scalar(0.17, 0.07, daily_sd=0.012) * _compute_spot_mask(28, 4, 20, 10)
    under_eye_depth = max(traits.draw_scalar(0.05 + 0.1 * age, 0.05, daily_sd=0.015), 0)
    darkness += under_eye_depth * _compute_spot_mask(27, -12, 15, 5)

    fold_mm = traits.draw_scalar(21, 2) + traits.draw_scalar(0.5, 0.1) * (-40 - _V_MM)
    fold_depth = max(traits.draw_scalar(0.05 + 0.2 * age, 0.04), 0)
    fold_profile = _compute_gaussian((_LATERAL_MM - fold_mm) / 2.5)
    darkness += fold_depth * fold_profile * _compute_gaussian((_V_MM + 54) / 16)

    furrow_v_mm = _V_MM + _LATERAL_MM * _LATERAL_MM / 400
    furrows = np.sin(furrow_v_mm / traits.draw_scalar(1.7, 0.2) + traits.draw_scalar(0, 2))
    darkness += max(traits.draw_scalar(0.1 * age, 0.015), 0) * furrows * _compute_spot_mask(0, 48, 42, 14)

    for u_mm, v_mm, mole_depth in traits.person_rng.uniform((-70, -95, -0.5), (70, 50, 0.4), (5, 3)).tolist():
        u_profile = _compute_gaussian((_U_MM - u_mm) / 1.8)
        darkness += max(mole_depth, 0) * u_profile * _compute_gaussian((_V_MM - v_mm) / 1.8)
    return 1 - darkness


def _draw_brow_mask(traits: TraitSampler, is_male: bool) -> Floats:
    inner_mm, outer_mm = traits.draw_scalar(10, 2.5), traits.draw_scalar(55, 3)
    position = (_LATERAL_MM - inner_mm) / (outer_mm - inner_mm)  # 0 at the inner end, 1 at the outer end
    arch_mm = traits.draw_scalar(3 if is_male else 4.5, 1.4) * (1 - ((position - 0.55) / 0.55) ** 2)
    base_mm = traits.draw_scalar(15 if is_male else 16.5, 1.6)
    centre_mm = base_mm + arch_mm + traits.draw_scalar(0, 2) * (position - 0.5)
    centre_mm = centre_mm + traits.draw_scalar(0, 0.015) * _U_MM
    taper = 1 - 0.55 * position.clip(0, 1) ** 2
    half_height_mm = max(traits.draw_scalar(4.0 if is_male else 3.0, 0.7), 1.8) * taper
    coverage = (
        compute_ramp(abs(_V_MM - centre_mm) / half_height_mm, 1.4, 0.5)
        * compute_ramp(position, -0.1, 0.12)
        * compute_ramp(position, 1.08, 0.8)
    )
    return np.clip(coverage * (traits.draw_scalar(0.7, 0.15) + traits.draw_noise((50, 70), 0.08)), 0, 1)


def _draw_beard_mask(traits: TraitSampler) -> Floats:
    """Draw stubble that varies daily and, for some people, a moustache, a goatee or a full beard."""
    cheek_line_mm = traits.draw_scalar(-56, 5) + 0.55 * np.maximum(_LATERAL_MM - 45, 0)
    jaw_mask = (
        compute_ramp(_V_MM - cheek_line_mm, 6, -12)
        * compute_ramp(_V_MM, -128, -114)
        * compute_ramp(_LATERAL_MM, 118, 100)
    )
    upper_lip_mask = (
        compute_ramp(_V_MM + _LATERAL_MM * _LATERAL_MM / 130, -47, -52)
        * compute_ramp(_V_MM, -72, -64)
        * compute_ramp(_LATERAL_MM, 33, 26)
    )
    mouth_radius_mm = np.where(_V_MM > -69, np.float32(9), np.float32(14))
    outside_mouth_mask = compute_ramp(np.hypot(_LATERAL_MM / 29, (_V_MM + 69) / mouth_radius_mm), 0.85, 1.15)
    stubble_density = max(traits.draw_scalar(0.13, 0.09, daily_sd=0.035), 0)
    beard_density = traits.draw_scalar(0.7, 0.1, daily_sd=0.04)
    has_moustache, has_goatee, has_full_beard = traits.person_rng.random() < np.array([0.3, 0.24, 0.16])
    goatee_mask = np.float32(has_goatee) * compute_ramp(_LATERAL_MM, 36, 26)
    jaw_density = beard_density * np.maximum(np.float32(has_full_beard), goatee_mask)
    coverage = np.maximum(
        jaw_mask * np.maximum(jaw_density, stubble_density),
        upper_lip_mask * (beard_density if has_moustache else stubble_density),
    )
    return compute_ramp(coverage * outside_mouth_mask * (1 + traits.draw_noise((60, 70), 0.1)), 0, 1)


def create_eye_material(person: Person, appearance_seed: int, pigmentation: Pigmentation) -> Material:
    template, traits = load_template(), TraitSampler(person, appearance_seed, "eyes")
    span_mm = 24
    axis_mm = np.linspace(-span_mm / 2, span_mm / 2, TEXTURE_PX, dtype=np.float32)
    radius_mm = np.sqrt(axis_mm[:, None] ** 2 + axis_mm**2)
    iris = to_planes(pigmentation.iris) * compute_ramp(radius_mm, 1.8, 2.6)
    planes = iris + compute_ramp(radius_mm, 5.7, 6.4) * (to_planes((0.72, 0.67, 0.64)) - iris)
    _, y, z = template.points.T
    gaze_offset_m = traits.draw_scalar(0, 0, daily_sd=0.001)
    lateral_m = y - np.sign(y) * get_landmark(template.points, "l-eye")[1] + gaze_offset_m
    uv = 0.5 + np.column_stack([lateral_m, z]) * 1000 / span_mm
    lid_shading = 1 - 0.4 * compute_ramp(z, -0.002, 0.006)[:, None]
    return Material(template.eyes, to_texture(planes), uv, lid_shading, 0.03)


def create_uniform_material(colour: tuple[float, float, float], triangles: Ints) -> Material:
    vertex_count = triangles.max() + 1
    texture = to_texture(to_planes(colour))
    return Material(triangles, texture, np.zeros((vertex_count, 2)), np.ones((vertex_count, 1)))
