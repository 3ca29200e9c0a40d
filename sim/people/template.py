"""The template mesh from which every person is morphed. `scripts/bake_people.py` generates it."""

from dataclasses import dataclass
from functools import cache

import numpy as np

from perception.common.arrays import Floats, Ints
from perception.locations import ASSETS

TEMPLATE_PATH = ASSETS / "people" / "template.npz"

LANDMARKS = (
    "head", "neck",
    "l-shoulder", "l-elbow", "l-hand", "l-finger-3-1", "r-shoulder", "r-elbow", "r-hand", "r-finger-3-1",
    "l-upper-leg", "l-knee", "l-ankle", "l-foot-1", "r-upper-leg", "r-knee", "r-ankle", "r-foot-1",
    "l-eye", "r-eye",
)  # fmt: skip
"""The MakeHuman joints that are stored as the last vertices of every shape."""
ANCESTRIES = ("african", "asian", "caucasian")
SEXES = ("female", "male")
AGES = ("young", "old")
EXPRESSIONS = ("smile", "mouth_open", "brows_up", "frown", "squint")
HEAD_AXIS_X_M = 0.055


@dataclass(frozen=True, eq=False)
class Template:
    """A body in the A-pose, in metres: x forward, y left and z up, with the origin between the eyes.

    It has n vertices, including the `LANDMARKS`. Triangles (t, 3) wind anticlockwise when viewed from
    outside. The field names are the array keys of the file.
    """

    points: Floats
    """(n, 3): vertices of the neutral shape, from which texture coordinates are computed."""
    types: Floats
    """(sex, age, ancestry, n, 3): complete shapes, to be blended."""
    features: Floats
    """(k, n, 3): facial morph targets, each scaled to one SD."""
    fullness: Floats
    """(n, 3): the morph target for facial adiposity."""
    expressions: Floats
    """(5, n, 3): the blend shape of each of the `EXPRESSIONS`."""
    weights: Floats
    """(n, 16): skinning weights."""
    openness: Floats
    """(n,): the fraction of ambient light that reaches each vertex."""
    lips: Floats
    """(n,): the mask of the lips, in [0, 1]."""
    lashes: Floats
    """(n,): the mask of the eyelid margins, in [0, 1]."""
    scalp: Ints
    """Vertex indices of the scalp. The remaining fields are triangles."""
    body: Ints
    head: Ints
    coarse_head: Ints
    eyes: Ints
    teeth: Ints

    @property
    def ambient_shading(self) -> Floats:
        """(n,): the ambient occlusion factor on gamma-encoded colours."""
        return (0.1 + 0.9 * self.openness) ** 0.7


@cache
def load_template() -> Template:
    with np.load(TEMPLATE_PATH) as archive:
        arrays = {
            name: array.astype(np.float32 if array.dtype.kind == "f" else np.int32)
            for name, array in archive.items()
        }
    return Template(**arrays)


def get_landmark(vertices: Floats, name: str) -> Floats:
    """Get the position (3,) of one of the `LANDMARKS` from a shape's `vertices` (n, 3)."""
    return np.asarray(vertices[LANDMARKS.index(name) - len(LANDMARKS)])
