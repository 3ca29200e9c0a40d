"""Enrolment of the twin's population into one gallery per modality."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from perception.contracts import Features
from perception.gallery import Gallery
from perception.observations import Audio, Depth, Observation, Photo, Pressure, Skeleton
from perception.pipeline.pipeline import RecognitionPipeline
from perception.settings.methods import PipelineSpec
from sim.episode.spec import get_person
from sim.people.touches import FIRST_TEACHER_INDEX
from sim.scenario.schema import Scenario

_OBSERVATION_TYPES = {"face": (Photo,), "body": (Skeleton, Depth), "voice": (Audio,), "touch": (Pressure,)}


@dataclass(frozen=True, eq=False)
class EnrolmentRecord:
    """The features of one enrolment recording, as arguments for `Gallery.add_features`."""

    name: str
    features: Sequence[Features]
    session: str | None = None


def list_enrolment_indices(scenario: Scenario, modality: str) -> range:
    """Return the indices of the people whose recordings make up a modality's gallery."""
    if modality == "touch":
        return range(FIRST_TEACHER_INDEX, FIRST_TEACHER_INDEX + scenario.sensors.skin.teachers)
    return range(scenario.population.size)


def enrol_person(scenario: Scenario, item: tuple[str, int]) -> list[EnrolmentRecord]:
    """Record one person and extract their features. `item` is (modality, person index)."""
    modality, person_index = item
    pipeline = RecognitionPipeline(_select_pipeline_spec(scenario, modality))
    session = str(person_index) if modality == "touch" else None
    return [
        EnrolmentRecord(name, pipeline.extract_enrolment_features(recording), session)
        for name, recording in _generate_recordings(scenario, modality, person_index)
    ]


def fit_gallery(scenario: Scenario, item: tuple[str, Sequence[EnrolmentRecord]]) -> bytes:
    """Fit and serialise one gallery. `item` is (modality, its enrolment records)."""
    modality, records = item
    gallery = Gallery(scenario.perception, spec=_select_pipeline_spec(scenario, modality))
    for record in records:
        gallery.add_features(record.name, record.features, record.session)
    return gallery.to_bytes()


def _select_pipeline_spec(scenario: Scenario, modality: str) -> PipelineSpec:
    """Select the pathways that read the modality's sensor, plug-ins included, and their units."""
    pipeline = RecognitionPipeline(scenario.perception.pipeline_spec)
    pathway_names = [
        name for name, pathway in pipeline.pathways.items() if pathway.reads in _OBSERVATION_TYPES[modality]
    ]
    features = [feature for name in pathway_names for feature in pipeline.pathway_infos[name].features]
    unit_names = [unit for feature in features for unit in pipeline.units_by_feature[feature]]
    return PipelineSpec(
        pathways={name: pipeline.spec.pathways[name] for name in pathway_names},
        units={name: pipeline.spec.units[name] for name in unit_names},
    )


def _generate_recordings(
    scenario: Scenario, modality: str, person_index: int
) -> Iterator[tuple[str, list[Observation]]]:
    """Yield (candidate name, recording). Only the modality's own sensor is imported."""
    person, sensors = get_person(scenario, person_index), scenario.sensors
    rng = person.create_rng(f"registration {modality}")
    if modality == "touch":
        from sim.sensors import skin

        return iter(skin.record_enrolment(person, sensors.skin, rng))
    if modality == "face":
        from sim.sensors import camera

        recordings = camera.record_enrolment(person, sensors.camera, rng)
    elif modality == "body":
        from sim.sensors import kinect

        recordings = kinect.record_enrolment(person, sensors.kinect, rng)
    else:
        from sim.sensors import microphone

        recordings = microphone.record_enrolment(person, sensors.microphone, rng)
    return ((person.name, recording) for recording in recordings)
