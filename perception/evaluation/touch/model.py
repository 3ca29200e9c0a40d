"""The interface and the file format of trained touch models."""

from importlib.util import find_spec
from pathlib import Path
from typing import Any, Protocol

import numpy as np

from perception.common.arrays import Array, Floats
from perception.common.errors import InputError, create_missing_extra_error
from perception.common.output_paths import check_writable
from perception.common.storage import load_arrays, save_arrays
from perception.observations import Pressure

_FILE_KIND, _FORMAT_VERSION = "touch model", 1


class TouchModel(Protocol):
    """A trained gesture classifier of any method."""

    @property
    def gestures(self) -> tuple[str, ...]: ...

    def predict_probabilities(self, observation: Pressure) -> Floats:
        """Return the probabilities (gestures,) for a whole touch, or zeros if it yields no features."""

    def serialise(self) -> tuple[dict[str, Any], dict[str, Array]]:
        """Return the header and the arrays of the model file."""


def select_gesture(model: TouchModel, probabilities: Floats) -> str | None:
    """Return the most probable gesture, or None for an exact tie."""
    best_indices = np.flatnonzero(probabilities == probabilities.max())
    return model.gestures[best_indices[0]] if len(best_indices) == 1 else None


def require_torch() -> None:
    if find_spec("torch") is None:
        raise create_missing_extra_error("torch", "a network")


def check_model_path(path: Path) -> None:
    """Raise InputError if `path` is not writable, or holds anything other than a touch model."""
    check_writable(path)
    if path.exists() and path.stat().st_size:
        try:
            load_arrays(path, kind=_FILE_KIND, version=_FORMAT_VERSION)
        except InputError as error:
            raise InputError(f"{error}; refusing to overwrite it: remove it or choose another path") from None


def save_model(model: TouchModel, path: Path) -> None:
    header, arrays = model.serialise()
    save_arrays(path, arrays, kind=_FILE_KIND, version=_FORMAT_VERSION, header=header)


def load_model(path: Path) -> TouchModel:
    """Load a model of any method. Only a network imports PyTorch."""
    stored = load_arrays(path, kind=_FILE_KIND, version=_FORMAT_VERSION)
    if "network" in stored.header:
        require_torch()
        from perception.touch.networks.classifier import NetworkClassifier

        return NetworkClassifier.deserialise(stored)
    from perception.evaluation.touch.gallery_model import GalleryClassifier

    return GalleryClassifier.deserialise(stored)
