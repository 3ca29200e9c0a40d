"""Identification of files and directories, one at a time or as a labelled probe set."""

from collections import deque
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, cast

import numpy as np

from perception.common.digests import compute_source_digests
from perception.common.errors import InputError
from perception.common.labels import UNKNOWN
from perception.contracts import Detection, Features
from perception.enrolment.recordings import read_subject
from perception.files.folders import people
from perception.files.photos import PHOTO_SUFFIXES
from perception.gallery import Gallery
from perception.gallery.samples import compute_content_digest
from perception.identification import Identification, identify, identify_faces
from perception.metrics.results import Results
from perception.observations import Photo
from perception.settings import Settings

_TOP_CANDIDATE_COUNT = 5
_MAX_COMPARED_FEATURES = 64


def build_result_record(gallery: Gallery, path: Path, settings: Settings) -> dict[str, Any]:
    """Identify one encounter, and return its entry in the output of `identify --json`."""
    record: dict[str, Any] = {
        "path": str(path),
        "person": None,
        "outcome": "undecided",
        "confidence": 0.0,
        "candidates": [],
        "why": "",
    }
    try:
        result, faces = _identify_encounter(gallery, path, settings)
    except InputError as error:
        return record | {"error": str(error)}
    names = gallery.names
    candidates = [
        {
            "person": names[index],
            "confidence": float(result.beliefs[index]),
            "score": float(result.evidence[index]),
        }
        for index in np.argsort(-result.evidence, kind="stable")[:_TOP_CANDIDATE_COUNT]
        if np.isfinite(result.evidence[index])
    ]
    return record | {
        "person": result.person,
        "outcome": result.outcome,
        "confidence": result.confidence,
        "candidates": candidates,
        "why": result.why,
        **({} if faces is None else {"faces": [_describe_face(*face) for face in faces]}),
    }


def _identify_encounter(
    gallery: Gallery, path: Path, settings: Settings
) -> tuple[Identification, list[tuple[Detection, Identification]] | None]:
    """Return the subject's result and, for a photo, that of every face."""
    observations = read_subject(gallery, path)
    if path.suffix.lower() not in PHOTO_SUFFIXES or not path.is_file():
        return identify(gallery, observations, settings), None
    (photo,) = cast("Iterable[Photo]", observations)
    faces = identify_faces(gallery, photo, settings)
    if faces and len(list(gallery.pipeline.select_pathways(photo))) == 1:
        return faces[0][1], faces
    return identify(gallery, [photo], settings), faces


def _describe_face(detection: Detection, result: Identification) -> dict[str, Any]:
    box = [round(value, 1) for value in detection.box]
    return {"box": box, "person": result.person, "outcome": result.outcome, "confidence": result.confidence}


@dataclass(frozen=True, eq=False)
class Probe:
    """One encounter of the person `name`. It `is_enrolled` if the gallery holds the same recording."""

    name: str
    path: Path
    result: Identification
    is_enrolled: bool


def identify_probes(gallery: Gallery, directory: Path, settings: Settings) -> list[Probe]:
    """Identify every encounter in `directory`, which holds one directory per person."""
    if not gallery.names:
        raise InputError("the gallery is empty; enrol somebody first")
    snapshot, probes = gallery.get_snapshot(), []
    source_digests = gallery.get_source_digests()
    # Galleries of format 1, and those made in Python, have no digests of files.
    sample_digests = {compute_content_digest("", [sample.features]) for sample in gallery.samples}
    for name, paths in people(directory).items():
        person_id = gallery.find_id(name)
        for path in paths:
            extracted: deque[Features] = deque(maxlen=_MAX_COMPARED_FEATURES)
            result = identify(gallery, read_subject(gallery, path), settings, on_features=extracted.append)
            feature_digests = {compute_content_digest("", [features]) for features in extracted}
            is_enrolled = bool(
                feature_digests & sample_digests or source_digests & {*compute_source_digests(path)}
            )
            enrolled_name = snapshot.names[snapshot.index_by_id[person_id]] if person_id else name
            probes.append(Probe(enrolled_name, path, result, is_enrolled and person_id is not None))
    if not probes:
        raise InputError(f"the directories in {directory} hold no recording")
    return probes


def collect_results(gallery: Gallery, directory: Path, probes: Sequence[Probe]) -> Results:
    """Tabulate the `probes` of `directory`. People who are not enrolled count as strangers."""
    candidate_index = {name: index for index, name in enumerate(gallery.names)}
    results = [probe.result for probe in probes]
    no_evidence = np.full(len(candidate_index), -np.inf)
    modalities = sorted({modality for result in results for modality in result.by_modality})
    return Results(
        candidates=gallery.names,
        subjects=tuple(probe.name for probe in probes),
        truth=np.array([candidate_index.get(probe.name, UNKNOWN) for probe in probes]),
        decision=np.array([result.decision for result in results]),
        confidence=np.array([result.confidence for result in results]),
        scores=np.array([result.evidence for result in results]),
        modalities={
            modality: np.array([result.by_modality.get(modality, no_evidence) for result in results])
            for modality in modalities
        },
        recorded={
            modality: np.array([modality in result.attempted_modalities for result in results])
            for modality in modalities
        },
        sources=tuple(str(probe.path.relative_to(directory)) for probe in probes),
    )
