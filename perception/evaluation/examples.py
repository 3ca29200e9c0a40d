"""Example recordings on which pathways and units are profiled and checked."""

import math
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import numpy as np

from perception.files.folders import people, read_encounter
from perception.gallery import Gallery
from perception.locations import SAMPLES
from perception.observations import Audio, Observation, Pressure
from perception.settings import Settings

type Example = tuple[str, list[Observation]]
_AUDIO_CHUNK_S = 0.5


def _split_into_chunks(observation: Observation) -> Iterator[Observation]:
    """Split audio as a live stream would deliver it."""
    if isinstance(observation, Audio):
        chunk_size = round(_AUDIO_CHUNK_S * observation.rate_hz)
        for start in range(0, len(observation.samples), chunk_size):
            final = observation.final and start + chunk_size >= len(observation.samples)
            yield Audio(observation.samples[start : start + chunk_size], observation.rate_hz, final)
    else:
        yield observation


def load_examples(directory: Path | None) -> list[Example]:
    """Return (name, recording) pairs of the people in `directory` or the samples, plus random touches."""
    rng = np.random.default_rng(0)
    examples: list[Example] = []
    for name, paths in people(directory or SAMPLES / "enroll").items():
        for path in paths:
            chunks = [
                chunk for observation in read_encounter(path) for chunk in _split_into_chunks(observation)
            ]
            examples.append((name, chunks))
        for touch in rng.uniform(0, 400, (3, 16, 14, 8, 8)):
            examples.append((name, [Pressure(frames, 54.0) for frames in touch]))
    return examples


def build_example_gallery(settings: Settings, examples: list[Example], *, min_candidates: int = 0) -> Gallery:
    """Enrol `examples`, then perturbed copies of all but their touches, up to `min_candidates`."""
    gallery, rng = Gallery(settings), np.random.default_rng(0)
    recordings = [
        (name, gallery.pipeline.extract_enrolment_features(recording)) for name, recording in examples
    ]
    for name, extracted in recordings:
        gallery.add_features(name, extracted)
    touch_features = {
        info.feature for info in gallery.pipeline.unit_infos.values() if info.modality == "touch"
    }
    for copy_index in range(1, math.ceil(min_candidates / max(len(gallery.names), 1))):
        for name, extracted in recordings:
            perturbed = [
                replace(features, values=features.values * rng.normal(1, 0.02, features.values.shape))
                for features in extracted
                if features.name not in touch_features
            ]
            gallery.add_features(f"{name} {copy_index}", perturbed)
    return gallery
