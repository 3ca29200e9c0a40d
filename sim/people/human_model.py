"""The articulated, textured model of a person in one encounter."""

from dataclasses import dataclass
from functools import cached_property, lru_cache, partial

import numpy as np

from perception.common.arrays import Floats, Ints, Pixels
from sim.people import complexion, hair
from sim.people.anthropometry import compute_rest_joints
from sim.people.clothing import Outfit
from sim.people.mesh import SkinnedMesh, concatenate_meshes, skin_vertices
from sim.people.population import Person
from sim.people.pose import Pose
from sim.people.proportions import apply_recorded_bone_lengths
from sim.people.rig import HEAD, PIVOTS, compute_forward_kinematics
from sim.people.shape import compute_bind_transforms, morph_template
from sim.people.template import EXPRESSIONS, load_template

_HEAD_TO_MOUTH_M = np.array([0.07, 0, -0.068])
_TEETH_COLOUR = (0.72, 0.69, 0.62)
_SPECTACLES_COLOUR = (0.18, 0.15, 0.14)


@dataclass(frozen=True, eq=False)
class MaterialSet:
    """The k materials of a mesh with t triangles and n vertices, packed for the rasteriser.

    `texture_indices` (t,) maps each triangle to an entry of `textures` (k, side, side, 3) and of `uv`
    (k, n, 2). `tint_gloss` (n, 4) holds each vertex's linear RGB tint and its gloss.
    """

    texture_indices: Ints
    textures: Pixels
    uv: Floats
    tint_gloss: Floats


class HumanModel:
    """A person's skeleton, meshes and materials. Meshes and materials are built lazily.

    `rng` supplies `appearance_seed`, which determines the clothing, hair and daily variation of the face.
    """

    def __init__(self, person: Person, rng: np.random.Generator) -> None:
        self.person = person
        self.appearance_seed = int(rng.integers(2**63))
        self.rest_joints_m = apply_recorded_bone_lengths(person, compute_rest_joints(person))
        # Cached because several sensors query the same pose in one tick.
        self._pose_skeleton = lru_cache(maxsize=2)(partial(compute_forward_kinematics, self.rest_joints_m))

    def compute_joints(self, pose: Pose) -> Floats:
        """Compute the ground-truth world positions (20, 3) of the Kinect joints."""
        return self._pose_skeleton(pose).joints_m

    def compute_head_position(self, pose: Pose) -> Floats:
        """Compute the world position (3,) of the centre of the head."""
        return np.asarray(self.compute_joints(pose)[PIVOTS[HEAD]])

    def compute_mouth_position(self, pose: Pose) -> Floats:
        """Compute the world position (3,) of the mouth."""
        skeleton = self._pose_skeleton(pose)
        return np.asarray(skeleton.joints_m[PIVOTS[HEAD]] + skeleton.rotations[HEAD] @ _HEAD_TO_MOUTH_M)

    def build_coarse_mesh(self, pose: Pose) -> tuple[Floats, Ints]:
        """Build the low-resolution mesh used for depth: world vertices (n, 3) and triangles (t, 3)."""
        mesh = self._coarse_mesh
        return skin_vertices(mesh.vertices, mesh.weights, self._compute_bone_transforms(pose)), mesh.triangles

    def build_mesh(self, pose: Pose) -> tuple[Floats, Ints]:
        """Build the full mesh to which `materials` applies: world vertices (n, 3) and triangles (t, 3)."""
        mesh, blend_shapes = self._full_mesh, load_template().expressions
        vertices = mesh.vertices.copy()
        for name, weight in (("smile", pose.smile), ("mouth_open", pose.mouth_open)):
            vertices[: blend_shapes.shape[1]] += np.float32(weight) * blend_shapes[EXPRESSIONS.index(name)]
        return skin_vertices(vertices, mesh.weights, self._compute_bone_transforms(pose)), mesh.triangles

    @cached_property
    def materials(self) -> MaterialSet:
        person, seed = self.person, self.appearance_seed
        pigmentation = complexion.draw_pigmentation(person, seed)
        materials = [
            self._outfit.create_material(pigmentation.skin),
            complexion.create_face_material(person, seed, pigmentation),
            complexion.create_eye_material(person, seed, pigmentation),
            complexion.create_uniform_material(_TEETH_COLOUR, load_template().teeth),
            hair.create_hair_material(person, seed, pigmentation, self._hair_mesh),
        ]
        vertex_offsets = [0, 0, 0, 0, len(self._body_vertices)]
        if spectacles := self._spectacles_mesh:
            materials.append(complexion.create_uniform_material(_SPECTACLES_COLOUR, spectacles.triangles))
            vertex_offsets.append(len(self._body_vertices) + len(self._hair_mesh.vertices))

        vertex_count = len(self._full_mesh.vertices)
        uv = np.zeros((len(materials), vertex_count, 2), np.float32)
        tint_gloss = np.zeros((vertex_count, 4), np.float32)
        for texture_index, (offset, material) in enumerate(zip(vertex_offsets, materials, strict=True)):
            indices = np.flatnonzero(np.bincount(material.triangles.ravel()))
            uv[texture_index, offset + indices] = material.uv[indices]
            tint_gloss[offset + indices, :3] = material.tint[indices] ** 2
            tint_gloss[offset + indices, 3] = material.gloss
        triangle_counts = [len(material.triangles) for material in materials]
        texture_indices = np.repeat(np.arange(len(materials), dtype=np.uint8), triangle_counts)
        textures = np.array([material.texture for material in materials])
        return MaterialSet(texture_indices, textures, uv, tint_gloss)

    def _compute_bone_transforms(self, pose: Pose) -> Floats:
        skeleton = self._pose_skeleton(pose)
        transforms = skeleton.rotations @ self._bind_transforms
        transforms[:, :, 3] += skeleton.joints_m[PIVOTS]
        return transforms.astype(np.float32)

    @cached_property
    def _outfit(self) -> Outfit:
        return Outfit.from_seed(self.appearance_seed)

    @cached_property
    def _body_vertices(self) -> Floats:
        return self._outfit.displace_vertices(morph_template(self.person, self.appearance_seed))

    @cached_property
    def _bind_transforms(self) -> Floats:
        return compute_bind_transforms(self.person, self._body_vertices, self.rest_joints_m)

    @cached_property
    def _hair_mesh(self) -> SkinnedMesh:
        return hair.build_hair_mesh(self.person, self.appearance_seed, self._body_vertices)

    @cached_property
    def _spectacles_mesh(self) -> SkinnedMesh | None:
        return hair.build_spectacles_mesh(self.person, self.appearance_seed, self._body_vertices)

    @cached_property
    def _full_mesh(self) -> SkinnedMesh:
        template = load_template()
        triangles = np.vstack([template.body, template.head, template.eyes, template.teeth])
        body = SkinnedMesh(self._body_vertices, template.weights, triangles)
        return concatenate_meshes([body, self._hair_mesh, *filter(None, [self._spectacles_mesh])])

    @cached_property
    def _coarse_mesh(self) -> SkinnedMesh:
        template = load_template()
        indices, triangles = np.unique(np.vstack([template.body, template.coarse_head]), return_inverse=True)
        body = SkinnedMesh(self._body_vertices[indices], template.weights[indices], triangles.reshape(-1, 3))
        return concatenate_meshes([body, self._hair_mesh])
