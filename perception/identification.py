"""Batch identification of a finished recording."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass, replace

import numpy as np

from perception.common.arrays import Floats
from perception.common.labels import NO_DECISION, UNKNOWN
from perception.contracts import Detection, Features
from perception.gallery import Gallery
from perception.observations import Observation, Photo, validate_observation
from perception.pipeline.extractor import FeatureExtractor
from perception.pipeline.scores import MatchScores
from perception.scheduling.session import TrackSession
from perception.settings import Settings

EXCLUSION_NATS = 3.0
"""Of two people in view who match one name, the better match keeps it if it leads by this much."""


@dataclass(frozen=True, eq=False)
class Identification:
    """The result of `identify`.

    Attributes
    ----------
    person : str or None
        The name of the candidate that passed the threshold, if any.
    decision : int
        That candidate's index, UNKNOWN (-1) for a confident stranger, or NO_DECISION (-2).
    outcome : str
        The same as a word: "identified", "unknown" or "undecided".
    confidence : float
        The posterior probability of the answer. If undecided, that of the most probable one, or 0 if there
        was no evidence.
    beliefs : ndarray of shape (candidates,)
        The posterior probability of every candidate.
    evidence : ndarray of shape (candidates,)
        The accumulated log-likelihood ratios in nats; -inf where there is none.
    by_modality : mapping of str to ndarray of shape (candidates,)
        The evidence of each modality that gave any.
    why : str
        If there was no evidence, the reason.
    attempted_modalities : frozenset of str
        The modalities in the recording, whether or not they gave evidence.
    """

    person: str | None
    decision: int
    confidence: float
    beliefs: Floats
    evidence: Floats
    by_modality: Mapping[str, Floats]
    why: str = ""
    attempted_modalities: frozenset[str] = frozenset()

    @property
    def outcome(self) -> str:
        return {UNKNOWN: "unknown", NO_DECISION: "undecided"}.get(self.decision, "identified")


def identify(
    gallery: Gallery,
    observations: Iterable[Observation],
    settings: Settings | None = None,
    *,
    on_features: Callable[[Features], object] | None = None,
) -> Identification:
    """Identify the person in one finished encounter, from all of its evidence.

    Parameters
    ----------
    gallery : Gallery
    observations : iterable of Observation
        The encounter, in any mix of modalities. Memory does not grow with its length.
    settings : Settings, optional
        Replaces the gallery's own binder settings and priors.
    on_features : callable, optional
        Called with every `Features` that is scored.

    Returns
    -------
    Identification

    Raises
    ------
    InputError
        If an observation is invalid.
    """
    extractor = FeatureExtractor(gallery.pipeline)

    def iterate_features() -> Iterator[Features]:
        for features in extractor.extract_recording(observations):
            if on_features:
                on_features(features)
            yield features

    identification = identify_features(gallery, iterate_features(), settings)
    return replace(
        identification,
        why=extractor.get_failure_reason() or identification.why,
        attempted_modalities=frozenset(extractor.attempted_modalities),
    )


def identify_features(
    gallery: Gallery, extracted: Iterable[Features], settings: Settings | None = None
) -> Identification:
    """Identify the person in one encounter from the features that were `extracted`. See `identify`."""
    snapshot, has_features = gallery.get_snapshot(), False

    def iterate_match_scores() -> Iterator[MatchScores]:
        nonlocal has_features
        for features in extracted:
            has_features = True
            yield from snapshot.compute_match_scores([features], 0)

    # With no pathways to schedule, the threshold is relative to the modalities that the recording has.
    session = TrackSession(
        settings or gallery.settings, {}, candidate_count=len(snapshot.ids), rng=np.random.default_rng(0)
    )
    winners, result = session.decide_recording(iterate_match_scores())
    if not result.by_modality:
        decision, reason = NO_DECISION, "nobody has enrolled this kind of recording"
        if has_features and not snapshot.ids:
            decision, reason = UNKNOWN, "the gallery is empty"
        beliefs = np.zeros(len(snapshot.ids))
        return Identification(
            None, decision, float(decision == UNKNOWN), beliefs, result.evidence, {}, reason
        )
    decision, posterior = int(winners[0]), result.confidence
    person = snapshot.names[decision] if decision >= 0 else None
    confidence = posterior.max() if decision == NO_DECISION else posterior[decision]
    return Identification(
        person, decision, float(confidence), posterior[:-1], result.evidence, result.by_modality
    )


def identify_faces(
    gallery: Gallery, photo: Photo, settings: Settings | None = None
) -> list[tuple[Detection, Identification]]:
    """Identify every face in a photo. No two faces get the same name.

    Parameters
    ----------
    gallery : Gallery
    photo : Photo
    settings : Settings, optional
        Replaces the gallery's own binder settings and priors.

    Returns
    -------
    list of (Detection, Identification)
        The most prominent face comes first. `Detection.box` is (x, y, width, height) in pixels.
    """
    validate_observation(photo)
    pipeline = gallery.pipeline
    groups = (pipeline.detect_people(name, photo) for name in pipeline.select_pathways(photo))
    detections = next((group for group in groups if group is not None), ())
    results = [identify_features(gallery, detection.features, settings) for detection in detections]
    exclusive_results = []
    for result in results:
        index = result.decision
        competitors = (other for other in results if other is not result and other.decision == index >= 0)
        if any(result.evidence[index] <= other.evidence[index] + EXCLUSION_NATS for other in competitors):
            result = replace(
                result, person=None, decision=NO_DECISION, why=f"another face also matches {result.person}"
            )
        exclusive_results.append(result)
    return list(zip(detections, exclusive_results, strict=True))
