"""A touch model whose gestures are the candidates of a gallery, scored by the recognition pipeline."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any, Self

import numpy as np

from perception.clock import to_ticks
from perception.common.arrays import Array, Floats
from perception.common.storage import StoredArrays
from perception.common.threads import limit_blas_threads
from perception.common.workers import WorkerPool
from perception.contracts import Features
from perception.files.touches import Capture
from perception.gallery import Gallery
from perception.identification import identify
from perception.observations import Pressure
from perception.pipeline.pipeline import RecognitionPipeline
from perception.recogniser import Decision, Recogniser
from perception.settings import Settings

_CHUNK_DURATION_S = 0.25
_MIN_PARALLEL_CAPTURES = 150  # With fewer captures, starting worker processes costs more than it saves.


@dataclass(frozen=True, eq=False)
class TrainingExample:
    """The enrolment features of one capture."""

    gesture: str
    subject: str
    features: Sequence[Features]


def _create_closed_set_settings(method: str) -> Settings:
    return Settings(modalities=("touch",), methods={"touch": method}, strangers=0)


def _extract_example(pipeline: RecognitionPipeline, capture: Capture) -> TrainingExample:
    with limit_blas_threads():
        features = pipeline.extract_enrolment_features([capture.to_observation()])
    return TrainingExample(capture.gesture, capture.subject, features)


def extract_examples(captures: Sequence[Capture], method: str) -> Iterable[TrainingExample]:
    """Extract one example per capture, lazily and in order. A large set uses all CPU cores."""
    pipeline = RecognitionPipeline(_create_closed_set_settings(method).pipeline_spec)
    pool = WorkerPool(None if len(captures) >= _MIN_PARALLEL_CAPTURES else 1)
    return pool.map(partial(_extract_example, pipeline), captures)


@dataclass(frozen=True, eq=False)
class GalleryClassifier:
    """The `TouchModel` of the methods `adaptive` and `paper`."""

    gallery: Gallery

    @classmethod
    def from_examples(cls, examples: Sequence[TrainingExample], method: str) -> Self:
        """Fit the units. Calibration holds out subjects, or single captures if there is only one subject."""
        gallery = Gallery(_create_closed_set_settings(method))
        group_by_subject = len({example.subject for example in examples}) > 1
        for example in sorted(examples, key=lambda example: example.gesture):
            session = example.subject if group_by_subject else None
            gallery.add_features(example.gesture, example.features, session)
        gallery.discard_samples()  # the gallery is never refitted
        return cls(gallery)

    @property
    def gestures(self) -> tuple[str, ...]:
        return self.gallery.names

    def predict_probabilities(self, observation: Pressure) -> Floats:
        """Return the posterior (gestures,), or zeros if the observation is shorter than a frame at 54 Hz."""
        return identify(self.gallery, [observation]).beliefs

    def decide_early(self, observation: Pressure) -> Decision | None:
        """Stream the observation in chunks from tick 0, and return the first decision, if there is one."""
        recogniser = Recogniser(self.gallery)
        chunk_size = max(1, round(_CHUNK_DURATION_S * observation.rate_hz))
        for start in range(0, len(observation.frames), chunk_size):
            frames = observation.frames[start : start + chunk_size]
            tick = to_ticks((start + len(frames)) / observation.rate_hz)
            if decision := recogniser.observe(Pressure(frames, observation.rate_hz, tick=tick)):
                return decision
        return None

    def serialise(self) -> tuple[dict[str, Any], dict[str, Array]]:
        return {}, {"gallery": np.frombuffer(self.gallery.to_bytes(), np.uint8)}

    @classmethod
    def deserialise(cls, stored: StoredArrays) -> Self:
        return cls(Gallery.from_bytes(stored.arrays["gallery"].tobytes()))
