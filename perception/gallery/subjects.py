"""The choice of whom to enrol from observations that show several people."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field

import numpy as np

from perception.contracts import Detection, Features
from perception.gallery.snapshot import GallerySnapshot
from perception.observations import Observation
from perception.pipeline.pipeline import RecognitionPipeline

_MATCH_NATS = 2.0
"""The log-likelihood ratio, and the lead over everybody else shown, that selects a detection."""
_OVERRIDE_NATS = 4.0
"""The same, if position and size point to another detection."""


@dataclass
class ExtractedRecording:
    """The features of observations with one person, and the detections of each observation with several."""

    features: list[Features] = field(default_factory=list)
    groups: list[Sequence[Detection]] = field(default_factory=list)


def extract_recording(pipeline: RecognitionPipeline, recording: Iterable[Observation]) -> ExtractedRecording:
    """Extract the enrolment features of everybody in `recording`."""
    extracted = ExtractedRecording()

    def select_pathways(observation: Observation) -> Iterator[str]:
        """Collect the detections of the pathways that support them, and yield the names of the others."""
        for name in pipeline.select_pathways(observation):
            detections = pipeline.detect_people(name, observation)
            if detections is None:
                yield name
            elif len(detections) == 1:
                extracted.features += detections[0].features
            elif detections:
                extracted.groups.append(detections)

    remaining_features = pipeline.extract_enrolment_features(recording, select_pathways)
    extracted.features += remaining_features
    return extracted


def select_subject_features(
    extracted: ExtractedRecording,
    references: Sequence[Features],
    fit_reference: Callable[[Sequence[Features]], GallerySnapshot],
) -> list[Features]:
    """Return the features of the person to enrol. Observations in which that is ambiguous are left out.

    In a group, that person is the one who matches `references` (their other recordings) and the rest of this
    recording, or else the clear subject by position and size. `fit_reference` fits a gallery of one.
    """
    selected = list(extracted.features)
    feature_names = {features.name for group in extracted.groups for features in group[0].features}
    references = [features for features in (*references, *selected) if features.name in feature_names]
    reference = fit_reference(references) if references else None
    for group in extracted.groups:
        subject = next((detection for detection in group if detection.is_subject), None)
        if reference:
            scores = np.array([reference.compare_recording(detection.features)[0] for detection in group])
            runner_up, best = np.sort(scores)[-2:]
            if min(best, best - runner_up) >= (_OVERRIDE_NATS if subject else _MATCH_NATS):
                subject = group[int(scores.argmax())]
        if subject:
            selected += subject.features
    return selected
