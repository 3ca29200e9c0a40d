"""Classification of captures, whole or as a stream."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass

from perception.clock import to_seconds
from perception.common.errors import InputError
from perception.evaluation.touch.gallery_model import GalleryClassifier
from perception.evaluation.touch.model import TouchModel, select_gesture
from perception.files.touches import Capture


@dataclass(frozen=True)
class Classification:
    """One record of `touch classify --json`.

    Attributes
    ----------
    capture : str
        File and first line of the capture.
    gesture : str or None
        Predicted gesture; None for an exact tie.
    confidence : float
        Posterior probability of the most probable gesture.
    answered_s : float
        Decision time in seconds from the start of the capture.
    probabilities : dict of str to float
        Posterior probability of each gesture; empty for an early decision on a stream.
    """

    capture: str
    gesture: str | None
    confidence: float
    answered_s: float
    probabilities: dict[str, float]


def classify_captures(
    model: TouchModel, captures: Iterable[Capture], *, stream: bool = False
) -> Iterator[Classification]:
    """Classify each capture. With `stream`, one that never reaches the threshold is classified whole."""
    if stream and not isinstance(model, GalleryClassifier):
        raise InputError(
            "--stream requires a model of method 'adaptive' or 'paper'; a network needs the whole capture"
        )
    for capture in captures:
        observation = capture.to_observation()
        if stream and isinstance(model, GalleryClassifier) and (decision := model.decide_early(observation)):
            decision_s = to_seconds(decision.tick)
            yield Classification(capture.source, decision.person, decision.confidence, decision_s, {})
            continue
        probabilities = model.predict_probabilities(observation)
        yield Classification(
            capture.source,
            select_gesture(model, probabilities),
            float(probabilities.max()),
            capture.duration_s,
            dict(zip(model.gestures, probabilities.tolist(), strict=True)),
        )
