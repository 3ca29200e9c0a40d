"""Channel-compensated vector spaces, in which recordings are compared by their cosine."""

from dataclasses import dataclass
from functools import cache
from typing import Literal, Self

import numpy as np

from perception.common.arrays import Floats
from perception.contracts import Model
from perception.units.embeddings import l2_normalise
from perception.voice.weights import SCORING_PATH, load_parameters

type SpaceName = Literal["embedding", "supervector"]

TOP_COHORT_SIZE = 40


@dataclass(frozen=True, eq=False)
class SpeakerSpace:
    """Nuisance attenuation, and a cohort for adaptive score normalisation.

    Attributes
    ----------
    centre : ndarray of shape (length,)
        The mean of the background's unit vectors.
    nuisance_axes : ndarray of shape (axes, length)
        Orthonormal directions in which one speaker's vectors vary most between channels and utterances.
    attenuations : ndarray of shape (axes,)
        The fraction of each such component that is removed.
    cohort : ndarray of shape (recordings, length)
        Projected recordings of background speakers, through many channels.
    """

    centre: Floats
    nuisance_axes: Floats
    attenuations: Floats
    cohort: Floats

    @classmethod
    def from_parameters(cls, parameters: Model, name: SpaceName) -> Self:
        fields = (parameters[f"{name}.{field}"] for field in ("centre", "nuisance_axes", "attenuations"))
        centre, nuisance_axes, attenuations = fields
        return cls(centre, nuisance_axes, attenuations, l2_normalise(parameters[f"{name}.cohort"]))

    def attenuate(self, vectors: Floats) -> Floats:
        """Return what remains of the unit `vectors` after centring and nuisance attenuation."""
        centred = l2_normalise(vectors) - self.centre
        return np.asarray(centred - (centred @ self.nuisance_axes.T * self.attenuations) @ self.nuisance_axes)

    def project(self, vectors: Floats) -> Floats:
        """Return compensated unit vectors, with the shape of `vectors`."""
        return l2_normalise(self.attenuate(vectors))


@cache
def load_space(name: SpaceName) -> SpeakerSpace:
    """Return a bundled space. That of `embedding` takes the outputs of `perception.voice.encoder`."""
    return SpeakerSpace.from_parameters(load_parameters(SCORING_PATH), name)


def summarise_cohort_scores(cosines: Floats) -> Floats:
    """Return the (rows, 2) mean and SD of each row's highest cosines with the cohort.

    The nearest cohort recordings tend to share the channel, so they measure what the channel alone scores.
    """
    top_cosines = np.partition(cosines, -TOP_COHORT_SIZE, axis=1)[:, -TOP_COHORT_SIZE:]
    return np.column_stack([top_cosines.mean(axis=1), np.maximum(top_cosines.std(axis=1), 1e-3)])


def normalise_scores(cosines: Floats, probe_summaries: Floats, template_summaries: Floats) -> Floats:
    """Return `cosines` in SDs above the nearest cohort, averaged over the probe's and the template's."""
    summaries = (probe_summaries + template_summaries) / 2
    return np.asarray((cosines - summaries[..., 0]) / summaries[..., 1])
