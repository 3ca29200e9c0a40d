"""Face pathways that compute embeddings with network weights that are not bundled."""

from abc import abstractmethod
from collections.abc import Callable, Mapping
from copy import copy
from functools import cache
from pathlib import Path
from typing import ClassVar

import cv2
import numpy as np

from perception.common.arrays import Array, Floats, Pixels
from perception.common.errors import InputError
from perception.common.model_store import ModelFile
from perception.common.onnx_embedder import load_onnx_embedder
from perception.contracts import Enrolment
from perception.face.alignment import RotatedRoi, to_rgb
from perception.face.dlib_network import DlibNetwork
from perception.face.front_end import FacePathway
from perception.face.mesh import FaceMesh
from perception.locations import ASSETS
from perception.observations import Photo
from perception.units.cohort import enrol_cohort
from perception.units.embeddings import l2_normalise

SFACE = ModelFile(
    "face_recognition_sface_2021dec.onnx",
    "opencv/face_recognition_sface",
    revision="3d7082438a6e4551e840c9b2bb60b71e8da4b524",
    sha256="0ba9fbfa01b5270c96627c4ef784da859931e02f04419c829e83484087c34e79",
)
DLIB_RESNET = ModelFile("dlib_face_recognition_resnet_model_v1.dat")

COHORT_PATH = ASSETS / "cohort" / "faces.webp"
"""Square photos of synthetic people, with one row per person and one column per session."""
COHORT_TILE_PX = 160

type _Embedder = Callable[[Pixels], Floats]
"""Maps RGB chips of shape (batch, side_px, side_px, 3) to embeddings of shape (batch, dimension)."""


class _EmbeddingPathway(FacePathway):
    side_px: ClassVar[int]
    alignment_template: ClassVar[dict[tuple[int, ...], complex]]
    """Maps groups of landmark indices to the position of their mean in the normalised network input."""
    _weights_key: ClassVar[str]
    _weights: ModelFile
    _cohorts: ClassVar[dict[_Embedder, Enrolment]] = {}

    def __init__(self, *, folder: str | None = None, **quality_limits: float) -> None:
        super().__init__(**quality_limits)
        self._weights_directory = folder

    @abstractmethod
    def _load_embedder(self, path: Path) -> _Embedder:
        """Return the embedder, which is the same object for the same file and options."""

    def compute_descriptor(self, feature_name: str, pixels: Pixels, face: FaceMesh) -> Floats:
        """Return the mean direction of the embeddings of the aligned face and of its mirror image."""
        template = self.alignment_template
        points_px: Array = np.array([face.points_px[list(indices)].mean() for indices in template])
        roi = RotatedRoi.from_points(points_px, np.array(list(template.values())))
        chip = to_rgb(roi.crop(pixels, self.side_px))
        embeddings = self._load_embedder(self._locate_weights())(np.stack([chip, chip[:, ::-1]]))
        return l2_normalise(l2_normalise(embeddings).sum(axis=0))

    def extract_cohort(self, feature: str) -> Enrolment:
        embedder = self._load_embedder(self._locate_weights())
        if embedder not in self._cohorts:
            pathway = copy(self)
            FacePathway.__init__(pathway)  # the user's limits on size and pose do not apply to the cohort
            self._cohorts[embedder] = enrol_cohort(pathway, _read_cohort_photos())
        return self._cohorts[embedder]

    def get_model_files(self) -> Mapping[str, Path]:
        return {**super().get_model_files(), self._weights_key: self._locate_weights()}

    def _locate_weights(self) -> Path:
        return self._weights.locate(self._weights_directory)


class OnnxPathway(_EmbeddingPathway):
    """Extract the embedding `face_sface` with SFace or another ONNX model.

    The model must map an RGB tensor of shape (1, 3, 112, 112), aligned as for ArcFace, to one vector. Its
    input is ``(pixel - mean) / scale``.

    Parameters
    ----------
    folder : str, optional
        Directory that contains the weights. Defaults to the environment variable `PERCEPT_TWIN_WEIGHTS`.
        If neither is set, the weights are downloaded from `repository`, which needs the `hub` extra.
    repository : str, optional
        Hugging Face Hub repository that contains the weights. Defaults to `opencv/face_recognition_sface`.
    weights : str, optional
        File name of the model. Defaults to `face_recognition_sface_2021dec.onnx`.
    revision : str, optional
        Commit to download. Defaults to a pinned one of the default `repository`, or else the main branch.
    mean : float, default=0
        Value subtracted from each 8-bit pixel.
    scale : float, default=1
        Divisor applied after subtracting `mean`, above 0.
    **quality_limits : float
        `min_width_px` and `max_turn_deg`; see `FacePathway`.
    """

    produces: ClassVar[tuple[str, ...]] = ("face_sface",)
    side_px = 112
    alignment_template = {
        (33, 133): (38.79 + 52.20j) / side_px,
        (362, 263): (74.03 + 52.00j) / side_px,
        (1, 4): (56.53 + 72.24j) / side_px,
        (61,): (42.05 + 92.87j) / side_px,
        (291,): (71.23 + 92.70j) / side_px,
    }
    _weights_key = "face_onnx_weights"

    def __init__(
        self,
        *,
        folder: str | None = None,
        repository: str | None = None,
        weights: str | None = None,
        revision: str | None = None,
        mean: float = 0,
        scale: float = 1,
        **quality_limits: float,
    ) -> None:
        super().__init__(folder=folder, **quality_limits)
        if not scale > 0:
            raise InputError(f"scale must be above 0, got {scale}")
        self._weights, self._mean, self._scale = SFACE.override(weights, repository, revision), mean, scale

    def _load_embedder(self, path: Path) -> _Embedder:
        return _load_onnx_chip_embedder(path, self._mean, self._scale)


class DlibPathway(_EmbeddingPathway):
    """Extract the embedding `face_dlib`, of shape (128,), with the weights of dlib's ResNet.

    Neither dlib nor its shape predictors are required: alignment uses the MediaPipe landmarks.

    Parameters
    ----------
    folder : str, optional
        Directory that contains the weights. Defaults to the environment variable `PERCEPT_TWIN_WEIGHTS`.
    **quality_limits : float
        `min_width_px` and `max_turn_deg`; see `FacePathway`.
    """

    produces: ClassVar[tuple[str, ...]] = ("face_dlib",)
    side_px = 150
    # dlib's 5-point template (the eye corners and the base of the nose) with its padding of 0.25.
    alignment_template = {
        (33,): 0.247 + 0.309j,
        (133,): 0.389 + 0.319j,
        (362,): 0.597 + 0.319j,
        (263,): 0.740 + 0.309j,
        (2,): 0.493 + 0.585j,
    }
    _weights_key = "face_dlib_weights"
    _weights = DLIB_RESNET

    def _load_embedder(self, path: Path) -> _Embedder:
        return _load_dlib_network(path)


_load_dlib_network = cache(DlibNetwork)


@cache
def _load_onnx_chip_embedder(path: Path, mean: float, scale: float) -> _Embedder:
    compute_embedding = load_onnx_embedder(path, (3, OnnxPathway.side_px, OnnxPathway.side_px))

    def compute_embeddings(chips: Pixels) -> Floats:
        tensors = (chips.transpose(0, 3, 1, 2).astype(np.float32) - mean) / scale
        return np.array([compute_embedding(tensor) for tensor in tensors])

    return compute_embeddings


def _read_cohort_photos() -> list[list[Photo]]:
    mosaic = np.asarray(cv2.imdecode(np.fromfile(COHORT_PATH, np.uint8), cv2.IMREAD_COLOR_RGB))
    tiles = mosaic.reshape(len(mosaic) // COHORT_TILE_PX, COHORT_TILE_PX, -1, COHORT_TILE_PX, 3)
    return [[Photo(np.ascontiguousarray(tile)) for tile in row] for row in tiles.swapaxes(1, 2)]
