"""The interfaces of pathways and units, and the data that passes between them."""

from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, ClassVar, Protocol

from perception.common.arrays import Array, Floats, Ints
from perception.observations import Observation


@dataclass(frozen=True, eq=False)
class Features:
    """One feature vector.

    Parameters
    ----------
    name : str
        The feature's name, which is one of its pathway's `produces`.
    values : ndarray
        Any shape that the pathway and its units agree on.
    quality : float, default=1.0
        Above 0, and 1 for a good observation. It falls with low resolution, a turned head, short speech
        or noise.
    """

    name: str
    values: Floats
    quality: float = 1.0


@dataclass(frozen=True)
class Extraction:
    """The result of running a pathway on one observation.

    Parameters
    ----------
    features : tuple of Features, default=()
    why : str, default=""
        If there are no features, the reason for the failure to acquire, as shown to the user.
    """

    features: tuple[Features, ...] = ()
    why: str = ""


@dataclass(frozen=True)
class Detection:
    """One of the people in an observation that can show several, such as a photo.

    Parameters
    ----------
    box : (float, float, float, float)
        x, y, width and height in pixels.
    features : tuple of Features
    is_subject : bool
        Whether position and size alone show that the observation is of this person. It is true for at most
        one detection of an observation.
    """

    box: tuple[float, float, float, float]
    features: tuple[Features, ...]
    is_subject: bool


class Component(Protocol):
    """Base class of pathways and units."""

    def get_model_files(self) -> Mapping[str, Path]:
        """Return the weights or background files that the output depends on, each under a stable name.

        Galleries and the twin's cache record their digests, so that a replaced file is detected.
        """
        return {}


class Pathway(Component, Protocol):
    """Extracts features from observations. Every track gets its own instance, so construction is cheap.

    Attributes
    ----------
    modality : str
        The name of the modality, such as "face".
    reads : type
        The subclass of `Observation` that it accepts.
    produces : tuple of str
        The names of its features.
    cumulative : bool, default=False
        Whether features summarise the track so far. If so, no observation is dropped and every score
        replaces the previous one. Otherwise features depend on one observation only.
    """

    modality: ClassVar[str]
    reads: ClassVar[type[Observation]]
    produces: ClassVar[tuple[str, ...]]
    cumulative: ClassVar[bool] = False

    def extract(self, observation: Any, requested_features: Collection[str], /) -> Extraction:
        """Compute the features named in `requested_features`, and no others."""

    def extract_all(
        self, observation: Any, requested_features: Collection[str], /
    ) -> Sequence[Detection] | None:
        """Describe every person in `observation`, the most prominent first; None if that is not supported."""
        return None

    def extract_cohort(self, feature: str) -> Enrolment | None:
        """Return samples of `feature` from reference people who are in no gallery, if there are any."""
        return None

    def enrol(self, recording: Sequence[Any]) -> Sequence[Features]:
        """Return the features to store for an enrolment recording. A long one is passed in 60 s segments."""
        extractions = (self.extract(observation, self.produces) for observation in recording)
        return [features for extraction in extractions for features in extraction.features]


@dataclass(frozen=True, eq=False)
class Enrolment:
    """All enrolled samples of one feature.

    Parameters
    ----------
    samples : sequence of Features
    labels : ndarray of int, shape (sample_count,)
        The candidate of every sample, numbered consecutively from 0.
    sessions : ndarray of int, shape (sample_count,)
        Samples with equal values come from one recording (for gestures, from one person), and belong in
        the same cross-validation fold.
    load_cohort : callable, optional
        Returns the pathway's `extract_cohort`, for calibrating a small gallery. It can take seconds, so a
        unit keeps what it needs in its model.
    """

    samples: Sequence[Features]
    labels: Ints
    sessions: Ints
    load_cohort: Callable[[], Enrolment | None] = lambda: None

    @property
    def candidates(self) -> int:
        """The number of candidates."""
        return int(self.labels.max()) + 1


type Model = Mapping[str, Array]
"""A unit's fitted parameters, as named numeric arrays, which can be stored without pickle."""


class Unit(Component, Protocol):
    """A dedicated processing unit (DPU), which scores one feature against the candidates.

    An instance holds only its options. Everything that it learns is in the model that `fit` returns.

    Attributes
    ----------
    correlation : float, default=0.8
        The fraction of a score's error that is common to the frames of one encounter. Any number of
        frames counts as at most `1 / correlation` independent observations.
    """

    correlation: float = 0.8

    def fit(self, enrolment: Enrolment) -> Model:
        """Fit a model, deterministically. One sample of one candidate must be enough."""

    def update(self, model: Model, enrolment: Enrolment, fitted_count: int) -> Model:
        """Return a model for `enrolment`, given `model` for its first `fitted_count` samples.

        Those samples keep their labels. `model` is still in use, and must not be modified. The default
        calls `fit`; override it to make enrolment into a large gallery fast.
        """
        return self.fit(enrolment)

    def score(self, model: Model, features: Features, candidates: Ints) -> Floats:
        """Return a finite log-likelihood ratio, in nats, for every label in `candidates`.

        The ratio is of that candidate against anybody else. It allows for `features.quality`, and does
        not depend on which other candidates are requested.
        """
