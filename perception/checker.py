"""Checks that a pathway or a unit satisfies its contract in `perception.contracts`."""

from collections.abc import Callable, Iterator, Sequence
from functools import partial
from pathlib import Path

import numpy as np

from perception.common import storage
from perception.contracts import Enrolment, Features, Model, Pathway, Unit
from perception.evaluation.examples import load_examples
from perception.gallery import Gallery
from perception.observations import Observation
from perception.pipeline.extractor import FeatureExtractor
from perception.settings import Settings

_MAX_OBSERVATIONS = 40


def check_pathway(make: Callable[[], Pathway], recording: Sequence[Observation]) -> list[str]:
    """Check a pathway against its contract.

    Parameters
    ----------
    make : callable
        Returns a new instance of the pathway.
    recording : sequence of Observation
        Observations from which the pathway should extract features.

    Returns
    -------
    list of str
        The violations; empty if there are none.
    """
    return _collect_violations(_find_pathway_violations(make, recording))


def check_unit(unit: Unit, enrolment: Enrolment, probe: Features | None = None) -> list[str]:
    """Check a unit against its contract.

    Parameters
    ----------
    unit : Unit
    enrolment : Enrolment
        Samples of at least two candidates.
    probe : Features, optional
        Features of candidate 0. By default, one of its enrolled samples.

    Returns
    -------
    list of str
        The violations; empty if there are none.
    """
    probe = probe or enrolment.samples[int(np.argmin(enrolment.labels))]
    return _collect_violations(_find_unit_violations(unit, enrolment, probe))


def check_pipeline(settings: Settings, directory: Path | None = None) -> dict[str, list[str]]:
    """Return the violations of every pathway and unit, on the people in `directory` or the bundled ones."""
    gallery, examples, violations = Gallery(settings), load_examples(directory), {}
    pipeline = gallery.pipeline
    for name, pathway in pipeline.pathways.items():
        recordings = (
            [observation for observation in recording if isinstance(observation, pathway.reads)]
            for _, recording in examples
        )
        longest = max(recordings, key=len)[:_MAX_OBSERVATIONS]
        violations[f"pathway {name}"] = check_pathway(partial(pipeline.create_pathway, name), longest)
    if any(violations.values()):
        return violations
    for person, recording in examples:
        gallery.add(person, recording)
    probes = {
        features.name: features
        for person, recording in examples
        if person == gallery.names[0]
        for features in FeatureExtractor(pipeline).extract_recording(recording)
    }
    for name, unit in pipeline.units.items():
        feature = pipeline.unit_infos[name].feature
        violations[f"unit {name}"] = check_unit(unit, gallery.get_enrolment(feature)[0], probes.get(feature))
    return violations


def _collect_violations(violations: Iterator[str]) -> list[str]:
    messages: list[str] = []
    try:
        messages.extend(violations)
    except Exception as error:  # any exception from a plug-in is a violation
        messages.append(f"it raised {type(error).__name__}: {error}")
    return list(dict.fromkeys(messages))


def _find_pathway_violations(
    create_pathway: Callable[[], Pathway], recording: Sequence[Observation]
) -> Iterator[str]:
    pathway, replica, idle_pathway = create_pathway(), create_pathway(), create_pathway()
    extractions = [pathway.extract(observation, pathway.produces).features for observation in recording]
    if not any(extractions) or not create_pathway().enrol(recording):
        yield "it extracted no features from the recording"
    for observation, extracted in zip(recording, extractions, strict=True):
        if not _are_equal(extracted, replica.extract(observation, pathway.produces).features):
            yield "the same observations gave different features"
        elif not pathway.cumulative and not _are_equal(
            extracted, create_pathway().extract(observation, pathway.produces).features
        ):
            yield "its features depend on earlier observations, so it must set `cumulative`"
        if idle_pathway.extract(observation, ()).features:
            yield "it computed features that were not requested"
        for features in extracted:
            if features.name not in pathway.produces:
                yield f"'{features.name}' is not in `produces`"
            if not 0 < features.quality < np.inf:
                yield f"`quality` must be finite and above 0, got {features.quality}"


def _find_unit_violations(unit: Unit, enrolment: Enrolment, probe: Features) -> Iterator[str]:
    if not 0 <= unit.correlation <= 1:
        yield f"`correlation` must be from 0 to 1, got {unit.correlation}"
    model, labels = unit.fit(enrolment), np.arange(enrolment.candidates)
    if any(np.asarray(array).dtype.kind not in "biuf" for array in model.values()):
        yield "its model must hold only numeric arrays"
        return
    scores = np.asarray(unit.score(model, probe, labels))
    if scores.shape != labels.shape or not np.isfinite(scores).all():
        yield f"it must return {len(labels)} finite scores, got {scores!r:.80}"
        return
    are_close = partial(np.allclose, rtol=1e-3, atol=1e-3)
    if not are_close(unit.score(_round_trip_model(unit.fit(enrolment)), probe, labels), scores):
        yield "a second fit, stored and read back, gave different scores"
    if not are_close([unit.score(model, probe, labels[label : label + 1])[0] for label in labels], scores):
        yield "a score depends on which other candidates are requested"
    if len(scores) > 1 and scores[0] <= scores[1:].min():
        yield "the true candidate scores lowest; higher must mean more similar"
    single_label = np.zeros(1, int)
    minimal_model = unit.fit(Enrolment(enrolment.samples[:1], single_label, single_label))
    if not np.isfinite(unit.score(minimal_model, probe, single_label)).all():
        yield "it returned no finite score with one sample of one candidate"


def _are_equal(first: Sequence[Features], second: Sequence[Features]) -> bool:
    return len(first) == len(second) and all(
        np.array_equal(left.values, right.values, equal_nan=True)
        for left, right in zip(first, second, strict=True)
    )


def _round_trip_model(model: Model) -> Model:
    content = storage.pack_arrays(model, kind="model", version=1, header={})
    return storage.unpack_arrays(content, kind="model", version=1, source="the model").arrays
