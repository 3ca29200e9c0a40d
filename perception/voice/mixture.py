"""Diagonal-covariance Gaussian mixtures, and the bundled background model that stores them."""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
from scipy.special import softmax

from perception.common.arrays import Floats
from perception.contracts import Model
from perception.voice.weights import BACKGROUND_PATH, load_parameters

BACKGROUND_FILES = {"voice_background": BACKGROUND_PATH}
"""The `get_model_files()` entry of a component that reads the background model."""


def load_background() -> Model:
    """Load the parameters that `scripts/train_voice.py` fitted on the background speakers, as float32."""
    return load_parameters(BACKGROUND_PATH)


@dataclass(frozen=True, eq=False)
class DiagonalGmm:
    """`weights` is (components,); `means` and `variances` are (components, dimensions)."""

    weights: Floats
    means: Floats
    variances: Floats

    @classmethod
    def from_parameters(cls, parameters: Model, prefix: str) -> Self:
        return cls(*(parameters[f"{prefix}.{name}"] for name in ("weights", "means", "variances")))

    def compute_posteriors(self, frames: Floats, *, temperature: float = 1.0) -> Floats:
        """Return the (frames, components) responsibilities, as a softmax at `temperature`."""
        coefficients, offsets = self._quadratic_form
        logits = (np.hstack([frames, np.square(frames)]) @ coefficients + offsets) / temperature
        # The floor avoids denormal posteriors, which slow the matrix products that follow.
        return np.asarray(softmax(np.maximum(logits, logits.max(axis=1, keepdims=True) - 30), axis=1))

    @cached_property
    def _quadratic_form(self) -> tuple[Floats, Floats]:
        """The coefficients of [x, x²] and the offsets of the log joint density, up to a shared constant."""
        constant = (np.square(self.means) / self.variances + np.log(self.variances)).sum(axis=1)
        coefficients = np.hstack([self.means / self.variances, -0.5 / self.variances]).T
        return coefficients, np.log(self.weights) - constant / 2
