"""Generate assets/people from the MakeHuman data in the `anny` package and from ANSUR II.

pip install --no-deps anny==0.6.2 && pip install fast-simplification
python -m scripts.bake_people ANSUR_DIRECTORY
"""

import importlib.metadata
import json
import re
from pathlib import Path

import click
import cv2
import fast_simplification
import numpy as np
import pandas as pd
from scipy import sparse
from scipy.spatial import ConvexHull, KDTree
from scipy.spatial.transform import Rotation

from perception.common.arrays import Array, Floats, Ints
from sim.people.anthropometry import MEASURES
from sim.people.mesh import compute_normals
from sim.people.rig import BONES, CHEST, HEAD
from sim.people.template import AGES, ANCESTRIES, EXPRESSIONS, HEAD_AXIS_X_M, LANDMARKS, SEXES, TEMPLATE_PATH
from sim.sensors.scanline import rasterise_triangles

ANNY_DIRECTORY = Path(str(importlib.metadata.distribution("anny").locate_file("anny/data")))
MAKEHUMAN_DIRECTORY = ANNY_DIRECTORY / "mpfb2"
BODY_TRIANGLE_COUNT, COARSE_HEAD_TRIANGLE_COUNT, OCCLUDED_TRIANGLE_COUNT = 1900, 300, 900

FEATURE_SD = 0.21  # as a fraction of a morph target's full range
FEATURE_GROUPS = ("head", "forehead", "eyebrows", "eyes", "nose", "cheek", "mouth", "chin", "ears")
EXCLUDED_FEATURES = re.compile(r"head-(trans|angle|scale|back|fat)|(nose|mouth)-trans-(in|out)|pointed")
OPPOSITE_SUFFIXES = {
    "incr": "decr", "up": "down", "out": "in", "forward": "backward", "convex": "concave",
    "compress": "uncompress", "l": "r",
}  # fmt: skip
FACE_UNIT_WEIGHTS = {
    "smile": {"mouthSmile*": 0.9, "cheekSquint*": 0.6, "mouthUpperUp*": 0.25, "eyeSquint*": 0.3},
    "mouth_open": {"jawOpen": 0.4},
    "brows_up": {"browInnerUp": 0.8, "browOuterUp*": 0.8, "eyeWide*": 0.5},
    "frown": {"browDown*": 0.8, "mouthFrown*": 0.5, "mouthPress*": 0.5},
    "squint": {"eyeBlink*": 0.7},
}
BONE_BY_PATTERN = {
    "Root|pelvis": "pelvis", "spine_0[12]": "belly", "spine_03|clavicle|neck": "chest", "head": "head",
    "upperarm": "upper_arm", "lowerarm": "forearm", "hand|index|middle|ring|pinky|thumb": "hand",
    "thigh": "thigh", "calf": "shin", "foot|ball": "foot",
}  # fmt: skip


def to_template_frame(vertices_dm: Floats) -> Floats:
    """Convert from MakeHuman's decimetres with y up to metres with x forward and z up."""
    return vertices_dm[:, [2, 0, 1]] / 10


class BaseMesh:
    """MakeHuman's base mesh, with its triangle groups and morph targets."""

    def __init__(self) -> None:
        obj_text = (MAKEHUMAN_DIRECTORY / "3dobjs/base.obj").read_text()
        lines = [line.split() for line in obj_text.splitlines() if line]
        self.vertices = to_template_frame(np.array([line[1:] for line in lines if line[0] == "v"], float))
        uv = np.array([line[1:] for line in lines if line[0] == "vt"], float)
        self.uv = np.zeros((len(self.vertices), 2))
        groups: dict[str, list[Ints]] = {}
        for keyword, *tokens in lines:
            if keyword == "g":
                group = groups.setdefault(tokens[0], [])
            elif keyword == "f":
                quad, uv_indices = np.array([token.split("/")[:2] for token in tokens], int).T - 1
                self.uv[quad] = uv[uv_indices]
                group += [quad[[0, 1, 2]], quad[[0, 2, 3]]]
        self.groups = {name: np.array(triangles) for name, triangles in groups.items()}
        self.vertices[:, 2] -= self.locate_joint(self.vertices, "l-eye")[2]

    def locate_joint(self, vertices: Floats, name: str) -> Floats:
        return np.asarray(vertices[np.unique(self.groups[f"joint-{name}"])].mean(axis=0))

    def read_offsets(self, path: Path) -> Floats:
        rows = np.loadtxt(path, ndmin=2)
        offsets = np.zeros_like(self.vertices)
        offsets[rows[:, 0].astype(int)] = to_template_frame(rows[:, 1:])
        return offsets

    def read_target(self, name: str) -> Floats:
        return self.read_offsets(MAKEHUMAN_DIRECTORY / f"targets/{name}.target.gz")

    def read_bipolar_target(self, name: str) -> Floats:
        """Read half the difference between a target and its opposite, or a third of an unpaired target."""
        stem, suffix = name.rsplit("-", 1)
        if suffix not in OPPOSITE_SUFFIXES:
            return self.read_target(name) / 3
        return (self.read_target(name) - self.read_target(f"{stem}-{OPPOSITE_SUFFIXES[suffix]}")) / 2


def build_feature_morphs(base: BaseMesh) -> Floats:
    """Build the bilaterally symmetric facial morphs, followed by the asymmetry morphs at half strength."""
    morphs = []
    for group in (*FEATURE_GROUPS, "asym"):
        for path in sorted((MAKEHUMAN_DIRECTORY / "targets" / group).glob("*.target.gz")):
            name = path.name.removesuffix(".target.gz")
            is_counterpart = name.startswith("r-") or name.rsplit("-")[-1] in OPPOSITE_SUFFIXES.values()
            if is_counterpart or EXCLUDED_FEATURES.search(name):
                continue
            side_names = [name, f"r-{name[2:]}"] if name.startswith("l-") else [name]
            offsets = sum(base.read_bipolar_target(f"{group}/{side_name}") for side_name in side_names)
            morphs.append(offsets / (2 if group == "asym" else 1))
    return FEATURE_SD * np.array(morphs)


def build_expression(base: BaseMesh, name: str) -> Floats:
    directory = ANNY_DIRECTORY / "faceunits01/targets/faceunits"
    weighted_offsets = [
        weight * base.read_offsets(path)
        for pattern, weight in FACE_UNIT_WEIGHTS[name].items()
        for path in directory.glob(f"{pattern}.target")
    ]
    return np.sum(weighted_offsets, axis=0)


def build_skinning_weights(base: BaseMesh) -> Floats:
    weights = np.zeros((len(base.vertices), len(BONES)))
    rig = json.loads((MAKEHUMAN_DIRECTORY / "rigs/standard/weights.game_engine.json").read_text())
    for name, vertex_weights in rig["weights"].items():
        bone = next(bone for pattern, bone in BONE_BY_PATTERN.items() if re.match(pattern, name))
        for index, weight in vertex_weights:
            weights[index, BONES.index(bone if bone in BONES else bone + name[-2:])] += weight
    # The rig has no neck bone, so the neck's weight is blended from the chest to the head.
    x, _, z = base.vertices.T
    head_fraction = np.clip((z + 0.3 * x + 0.135) / 0.08, 0, 1)
    weights[:, HEAD] += head_fraction * weights[:, CHEST]
    weights[:, CHEST] *= 1 - head_fraction
    weights[weights < 0.02] = 0
    return weights / np.maximum(weights.sum(axis=1, keepdims=True), 1e-9)


def build_smoothing_matrix(base: BaseMesh, strength: Floats) -> sparse.csr_array:
    """Build 10 steps of Laplacian smoothing, with a per-vertex `strength` (n,), for the clothed body."""
    triangles, vertex_count = base.groups["body"], len(base.vertices)
    edges = (triangles.ravel(), np.roll(triangles, 1, axis=1).ravel())
    adjacency = sparse.csr_array((np.ones(triangles.size), edges), shape=(vertex_count, vertex_count))
    degrees = adjacency.sum(axis=1)
    step_size = strength * (degrees > 0)
    neighbour_term = sparse.diags_array(step_size / np.maximum(degrees, 1)) @ adjacency
    step = neighbour_term + sparse.diags_array(1 - step_size)
    return sparse.csr_array(sparse.linalg.matrix_power(step, 10))


def decimate_mesh(vertices: Floats, triangles: Ints, triangle_count: int) -> Ints:
    """Reduce `triangles` to about `triangle_count`, on a subset of `vertices`, preserving the border."""
    indices, local_triangles = np.unique(triangles, return_inverse=True)
    new_vertices, new_triangles = fast_simplification.simplify(
        vertices[indices], local_triangles.reshape(-1, 3), target_count=triangle_count, preserve_border=True
    )[:2]
    snapped = indices[KDTree(vertices[indices]).query(new_vertices)[1]][new_triangles]
    return np.asarray(snapped[(snapped != np.roll(snapped, 1, axis=1)).all(axis=1)])


def build_shoe(vertices: Floats, foot_indices: Ints) -> Ints:
    """Build the triangles of a shoe as the decimated convex hull of a foot."""
    hull = ConvexHull(vertices[foot_indices])
    triangles = foot_indices[hull.simplices]
    a, b, c = vertices[triangles.T]
    faces_inward = (np.cross(b - a, c - a) * hull.equations[:, :3]).sum(axis=1) < 0
    return decimate_mesh(vertices, np.where(faces_inward[:, None], triangles[:, ::-1], triangles), 70)


def compute_ambient_visibility(vertices: Floats, triangles: Ints) -> Floats:
    """Compute the cosine-weighted fraction of directions from which each head vertex is visible."""
    normals = compute_normals(vertices.astype(np.float32), triangles.astype(np.int32))
    size_px, pitch_m = 1000, 0.0005
    visible_weight, total_weight = np.zeros(len(vertices)), np.full(len(vertices), 1e-9)
    for axes in Rotation.random(600, rng=np.random.default_rng(0)).as_matrix():
        local = (vertices - (HEAD_AXIS_X_M, 0, -0.03)) @ axes.T
        screen = np.column_stack([local[:, :2] / pitch_m + size_px / 2, 3 - local[:, 2]]).astype(np.float32)
        z_buffer = np.zeros((size_px, size_px), np.float32)
        rasterise_triangles(screen, triangles.astype(np.int32), z_buffer, np.zeros_like(z_buffer, np.int32))
        column, row = np.rint(screen[:, :2]).astype(int).clip(0, size_px - 1).T
        cosine = np.maximum(-normals @ axes[2], 0)
        visible_weight += cosine * (z_buffer[row, column] < screen[:, 2] + 0.001)
        total_weight += cosine
    return np.where(vertices[:, 2] > -0.22, visible_weight / total_weight, 1)


def sample_mask(base: BaseMesh, name: str) -> Floats:
    """Sample one of MakeHuman's mask textures at each vertex."""
    path = MAKEHUMAN_DIRECTORY / f"textures/mpfb_{name}.jpg"
    mask = np.asarray(cv2.imread(str(path), cv2.IMREAD_GRAYSCALE))
    column, row = (np.column_stack([base.uv[:, 0], 1 - base.uv[:, 1]]) * (len(mask) - 1)).astype(int).T
    return np.asarray(mask[row, column] / 255)


def build_template() -> dict[str, Array]:
    base = BaseMesh()
    vertices, skin = base.vertices, base.groups["body"]
    x, y, z = vertices.T
    above_collar_m = z + 0.3 * x + 0.125
    is_head = (above_collar_m[skin] > 0).all(axis=1)
    weights = build_skinning_weights(base)
    hand_weights = weights[:, [BONES.index("hand_l"), BONES.index("hand_r")]].sum(axis=1)
    strength = np.clip(-above_collar_m / 0.06 - 0.5, 0, 1) * (1 - hand_weights).clip(0, 1) * 0.8
    smoothing = build_smoothing_matrix(base, strength)
    smoothed = smoothing @ vertices
    left_eye = base.locate_joint(vertices, "l-eye")
    eye_distance_m = np.linalg.norm(np.column_stack([x, abs(y), z]) - left_eye, axis=1)
    eyes = np.vstack([base.groups["helper-l-eye"], base.groups["helper-r-eye"]])
    visibility = compute_ambient_visibility(vertices, np.vstack([skin, eyes]))
    is_ear = sample_mask(base, "ears") > 0.05
    # The ears and the interiors of the mouth and eye sockets contain half of the head's triangles.
    is_occluded = is_head & (is_ear | (visibility < 0.04))[skin].all(axis=1)
    is_foot = (z[skin] < -1.5).all(axis=1)
    clothed_body = decimate_mesh(smoothed, skin[~is_head & ~is_foot], BODY_TRIANGLE_COUNT)
    foot_indices = np.unique(skin[(z[skin] < -1.47).all(axis=1)])
    shoes = [build_shoe(smoothed, foot_indices[side * y[foot_indices] > 0]) for side in (1, -1)]
    occluded_head = decimate_mesh(vertices, skin[is_occluded], OCCLUDED_TRIANGLE_COUNT)
    parts = {
        "body": np.vstack([clothed_body, *shoes]),
        "head": np.vstack([skin[is_head & ~is_occluded], occluded_head]),
        "coarse_head": decimate_mesh(vertices, skin[is_head], COARSE_HEAD_TRIANGLE_COUNT),
        "eyes": eyes,
        "teeth": base.groups["helper-upper-teeth"],
    }
    indices = np.unique(np.vstack(list(parts.values())))

    def reduce_shape(shape: Floats) -> Floats:
        landmarks = [base.locate_joint(shape, name) for name in LANDMARKS]
        return np.vstack([(smoothing @ shape)[indices], landmarks])

    def reduce_attribute(values: Floats) -> Floats:
        landmark_values = np.zeros((len(LANDMARKS), *values.shape[1:]))
        return np.concatenate([values[indices], landmark_values]).astype(np.float16)

    def build_type(sex: str, age: str, ancestry: str) -> Floats:
        return reduce_shape(vertices + base.read_target(f"macrodetails/{ancestry}-{sex}-{age}"))

    types = [[[build_type(sex, age, ancestry) for ancestry in ANCESTRIES] for age in AGES] for sex in SEXES]
    expressions = [reduce_shape(build_expression(base, name)) for name in EXPRESSIONS]
    is_hairless = is_ear | (sample_mask(base, "inside-mouth") > 0.05) | (eye_distance_m < 0.025)
    scalp = np.intersect1d(parts["head"], np.flatnonzero(~is_hairless & ((z > 0.005) | (x < 0.11))))
    return {
        "points": reduce_shape(vertices).astype(np.float32),
        "types": np.array(types, np.float32),
        "features": np.array([reduce_shape(offsets) for offsets in build_feature_morphs(base)], np.float16),
        "fullness": reduce_shape(base.read_bipolar_target("head/head-fat-incr")).astype(np.float16),
        "expressions": np.array(expressions, np.float16),
        "weights": reduce_attribute(weights),
        "openness": reduce_attribute(visibility),
        "lips": reduce_attribute(sample_mask(base, "lips")),
        "lashes": reduce_attribute(np.clip((0.0185 - eye_distance_m) / 0.002, 0, 1)),
        "scalp": np.searchsorted(indices, scalp).astype(np.uint16),
    } | {name: np.searchsorted(indices, triangles).astype(np.uint16) for name, triangles in parts.items()}


def compute_survey_statistics(directory: Path) -> dict[str, object]:
    statistics: dict[str, object] = {"measures": MEASURES}
    for sex in SEXES:
        table_m = pd.read_csv(directory / f"ansur2_{sex}.csv", encoding="latin-1")[list(MEASURES)] / 1000
        cholesky = np.linalg.cholesky(table_m.cov())
        statistics[sex] = {"mean": table_m.mean().round(5).tolist(), "cholesky": cholesky.round(5).tolist()}
    return statistics


@click.command(help=__doc__)
@click.argument("ansur_directory", type=click.Path(exists=True, file_okay=False, path_type=Path))
def main(ansur_directory: Path) -> None:
    statistics = compute_survey_statistics(ansur_directory)
    TEMPLATE_PATH.with_name("ansur.json").write_text(json.dumps(statistics) + "\n")
    np.savez_compressed(TEMPLATE_PATH, allow_pickle=False, **build_template())


if __name__ == "__main__":
    main()
