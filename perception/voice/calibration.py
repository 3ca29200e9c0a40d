"""Calibration of raw voice scores to log-likelihood ratios.

A speaker is often enrolled from one recording, which rules out cross-validation. The calibration is
therefore pretrained: its slope and offset are linear in a few covariates of the trial, such as the speech
duration and the probe's scores against a cohort of other candidates.
"""

from abc import abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from perception.common.arrays import Floats, Ints, subsample_evenly
from perception.contracts import Enrolment, Features, Model, Unit
from perception.units.calibration import apply_calibration
from perception.voice.mixture import BACKGROUND_FILES, load_background

_MAX_COHORT_SIZE = 48
_PRIOR_COHORT_SIZE = 3.0


@dataclass(frozen=True, eq=False)
class CohortStatistics:
    """Per candidate, the mean and SD of the scores of the rest of the gallery cohort.

    `shrinkage_weight` is 0 for an empty cohort and tends to 1 as it grows.
    """

    mean: Floats
    sd: Floats
    shrinkage_weight: Floats


def select_cohort(gallery_size: int) -> Ints:
    """Return the candidates that are always scored, so that no score depends on the shortlist."""
    return subsample_evenly(np.arange(gallery_size), _MAX_COHORT_SIZE)


def compute_shrinkage_weight(cohort_size: Ints | int) -> Floats:
    return np.asarray(cohort_size / (cohort_size + _PRIOR_COHORT_SIZE))


def compute_cohort_statistics(scores: Floats, candidates: Ints) -> CohortStatistics:
    """Summarise the cohort for each of `candidates`. `scores` (gallery size,) must cover the cohort."""
    cohort = select_cohort(len(scores))
    is_other = cohort != candidates[:, None]
    cohort_size = is_other.sum(axis=1)
    mean = is_other @ scores[cohort] / np.maximum(cohort_size, 1)
    sum_of_squares = (is_other * np.square(scores[cohort] - mean[:, None])).sum(axis=1)
    variance = sum_of_squares / np.maximum(cohort_size - 1, 1)
    return CohortStatistics(mean, np.sqrt(variance), compute_shrinkage_weight(cohort_size))


class PrecalibratedUnit(Unit):
    """A unit whose score is a pretrained affine function of its design matrix.

    `parameters` replaces the bundled background model, and holds the weights under `<name>.calibration`.
    """

    name: str

    def __init__(self, *, parameters: Model | None = None) -> None:
        self.parameters = parameters or load_background()
        self._uses_background = not parameters

    @abstractmethod
    def fit(self, enrolment: Enrolment) -> Model: ...

    @abstractmethod
    def build_design_matrix(self, model: Model, features: Features, candidates: Ints) -> Floats:
        """Return the (candidates, terms) regressors of the calibration."""

    def score(self, model: Model, features: Features, candidates: Ints) -> Floats:
        weights = self.parameters[f"{self.name}.calibration"]
        scores = self.build_design_matrix(model, features, candidates) @ weights[:-1]
        return apply_calibration(np.array([1.0, weights[-1]]), scores)

    def get_model_files(self) -> Mapping[str, Path]:
        return dict(BACKGROUND_FILES) if self._uses_background else {}


def stack_columns(*columns: Floats | float) -> Floats:
    """Broadcast vectors and scalars, and stack them as the columns of a float64 matrix."""
    return np.stack(np.broadcast_arrays(*columns), axis=1, dtype=float)
