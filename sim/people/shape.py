"""Morphing of the template to a person's shape, and binding of that shape to their skeleton."""

from dataclasses import dataclass

import numpy as np

from perception.common.arrays import Floats
from perception.common.skeleton import JOINTS
from sim.people.anthropometry import (
    HEAD_JOINT_TO_CROWN_M,
    MEASURES,
    draw_anthropometry,
    get_mean_anthropometry,
)
from sim.people.population import Person
from sim.people.rig import PIVOTS
from sim.people.template import EXPRESSIONS, SEXES, get_landmark, load_template
from sim.people.traits import TraitSampler

_HEAD_HEIGHT_M = {"female": 0.222, "male": 0.242}  # chin to crown
_GIRTH_CORRECTION = 1.08  # MakeHuman's average body is leaner than the ANSUR II mean


@dataclass(frozen=True, eq=False)
class Demographics:
    """`ancestry` (3,) holds blend weights of `ANCESTRIES`; `age` ranges from 0 (25 years) to 1 (90 years)."""

    ancestry: Floats
    age: float


def draw_demographics(person: Person) -> Demographics:
    rng = person.create_rng("lineage")
    return Demographics(rng.dirichlet([0.2, 0.2, 0.4]), 0.7 * rng.beta(1, 2.2))


def morph_template(person: Person, appearance_seed: int) -> Floats:
    """Compute the template's vertices (n, 3) with the person's face and a resting expression."""
    template, demographics = load_template(), draw_demographics(person)
    weights = np.outer([1 - demographics.age, demographics.age], demographics.ancestry).astype(np.float32)
    vertices = np.tensordot(weights, template.types[SEXES.index(person.sex)], axes=2)
    traits = TraitSampler(person, appearance_seed, "shape")
    morph_weights = traits.draw_array(len(template.features), 1.1, daily_sd=0.12)
    vertices += np.tensordot(morph_weights, template.features, axes=1)
    adiposity = draw_anthropometry(person).waistbreadth / get_mean_anthropometry(person.sex).waistbreadth - 1
    vertices += 1.6 * adiposity * template.fullness
    for name in ("brows_up", "frown", "squint"):
        expression_weight = max(traits.draw_scalar(0, 0.1, daily_sd=0.12), 0)
        vertices += expression_weight * template.expressions[EXPRESSIONS.index(name)]
    return vertices


def compute_bind_transforms(person: Person, vertices: Floats, rest_joints_m: Floats) -> Floats:
    """Compute each bone's affine map (16, 3, 4) from `vertices` (n, 3) to offsets from its pivot at rest."""
    template = load_template()
    measures, mean_measures = draw_anthropometry(person), get_mean_anthropometry(person.sex)
    ratios = {name: getattr(measures, name) / getattr(mean_measures, name) for name in MEASURES}
    left_hip, left_shoulder, head = (
        rest_joints_m[JOINTS.index(name)] for name in ("HipLeft", "ShoulderLeft", "Head")
    )
    mesh_pelvis = get_landmark(vertices, "l-upper-leg") * (1, 0, 1)
    mesh_shoulder = get_landmark(vertices, "l-shoulder")
    crown_z = vertices[template.scalp, 2].max()
    body_scale = mean_measures.stature / (crown_z - get_landmark(vertices, "l-foot-1")[2] + 0.01)
    girth_scale = body_scale * _GIRTH_CORRECTION

    height_scale = (left_shoulder[2] - left_hip[2]) / (mesh_shoulder[2] - mesh_pelvis[2])
    trunk_scales = [
        (girth_scale * ratios["buttockdepth"], body_scale * ratios["hipbreadth"], height_scale),
        (girth_scale * ratios["waistdepth"], girth_scale * ratios["waistbreadth"], height_scale),
        (girth_scale * ratios["chestdepth"], left_shoulder[1] / mesh_shoulder[1], height_scale),
    ]
    transforms = [
        _build_affine(np.diag(scales), mesh_pelvis, left_hip * (1, 0, 1)) for scales in trunk_scales
    ]

    chin_z = vertices[np.argmin(np.linalg.norm(template.points - (0.13, 0, -0.112), axis=1)), 2]
    head_scale = _HEAD_HEIGHT_M[person.sex] / (crown_z - chin_z)
    head_scales = head_scale * np.array(
        [ratios["headlength"], ratios["bizygomaticbreadth"], ratios["mentonsellionlength"]]
    )
    head_scales[2] = (head_scales[2] + head_scale) / 2  # the face spans half of the head's height
    mesh_crown = np.array([get_landmark(vertices, "head")[0] + 0.035, 0, crown_z])
    crown = np.add(head, (0, 0, HEAD_JOINT_TO_CROWN_M))
    transforms.append(_build_affine(np.diag(head_scales), mesh_crown, crown))

    def bind_limb(proximal_name: str, distal_name: str, pivot: int, radial_scale: float) -> Floats:
        origin = get_landmark(vertices, proximal_name)
        axis = get_landmark(vertices, distal_name) - origin
        axial_scale = np.linalg.norm(rest_joints_m[pivot + 1] - rest_joints_m[pivot]) / np.linalg.norm(axis)
        linear = np.diag([radial_scale, radial_scale, axial_scale]) @ _compute_downward_rotation(axis)
        return _build_affine(linear, origin, rest_joints_m[pivot])

    upper_arm_scale = girth_scale * ratios["bicepscircumferenceflexed"]
    forearm_scale = girth_scale * ratios["forearmcircumferenceflexed"]
    for side, shoulder in (("l", JOINTS.index("ShoulderLeft")), ("r", JOINTS.index("ShoulderRight"))):
        transforms += [
            bind_limb(f"{side}-shoulder", f"{side}-elbow", shoulder, upper_arm_scale),
            bind_limb(f"{side}-elbow", f"{side}-hand", shoulder + 1, forearm_scale),
            bind_limb(f"{side}-hand", f"{side}-finger-3-1", shoulder + 2, body_scale * ratios["handlength"]),
        ]
    for side, hip in (("l", JOINTS.index("HipLeft")), ("r", JOINTS.index("HipRight"))):
        mesh_ankle, ankle = get_landmark(vertices, f"{side}-ankle"), rest_joints_m[hip + 2]
        instep_scale = ankle[2] / (mesh_ankle[2] - get_landmark(vertices, f"{side}-foot-1")[2] + 0.01)
        foot_scales = [girth_scale * ratios["footlength"], girth_scale, instep_scale]
        transforms += [
            bind_limb(f"{side}-upper-leg", f"{side}-knee", hip, girth_scale * ratios["thighcircumference"]),
            bind_limb(f"{side}-knee", f"{side}-ankle", hip + 1, girth_scale * ratios["calfcircumference"]),
            _build_affine(np.diag(foot_scales), mesh_ankle, ankle),
        ]
    bind_transforms = np.array(transforms)
    bind_transforms[:, :, 3] -= rest_joints_m[PIVOTS]
    return bind_transforms


def _build_affine(linear: Floats, source: Floats, target: Floats) -> Floats:
    """Build the affine map (3, 4) that has the given `linear` part and maps `source` to `target`."""
    return np.column_stack([linear, target - linear @ source])


def _compute_downward_rotation(direction: Floats) -> Floats:
    """Compute the minimal rotation that aligns `direction` with -z (Rodrigues' formula)."""
    x, y, z = direction / np.linalg.norm(direction)
    skew = np.array([[0, 0, x], [0, 0, y], [-x, -y, 0]])
    return np.asarray(np.eye(3) + skew + skew @ skew / (1 - z))
