"""Pathways and units, instantiated from a specification and connected by feature name."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from pathlib import Path

from perception.clock import to_ticks
from perception.common.digests import compute_file_digest
from perception.common.errors import InputError, suggest_name
from perception.contracts import Component, Detection, Features, Pathway
from perception.observations import Observation, validate_observation
from perception.pipeline import registry
from perception.pipeline.scores import PathwayInfo, UnitInfo
from perception.settings.methods import PathwaySpec, PipelineSpec

_ENROLMENT_SEGMENT_TICKS = to_ticks(60)

type PathwaySelector = Callable[[Observation], Iterable[str]]


class RecognitionPipeline:
    """The pathways and units of `spec`. Pathways whose features no unit scores are left out.

    `model_digests` maps the names of model files to the digests that stored templates were computed with.
    A file's digest is checked against it, or added to it, before the first use of its component.
    """

    def __init__(self, spec: PipelineSpec, model_digests: Mapping[str, str] | None = None) -> None:
        self.spec = spec
        self.model_digests = dict(model_digests or {})
        self._verified_components: set[str] = set()
        self.units = {name: registry.create_unit(unit_spec) for name, unit_spec in spec.units.items()}
        pathways = {name: self.create_pathway(name) for name in spec.pathways}
        self.pathway_by_feature = {
            feature: name for name, pathway in pathways.items() for feature in pathway.produces
        }
        self.unit_infos: dict[str, UnitInfo] = {}
        self.units_by_feature: dict[str, list[str]] = {}
        for name, unit_spec in spec.units.items():
            feature = unit_spec.feature
            if feature not in self.pathway_by_feature:
                raise InputError(
                    f"unit '{name}' reads '{feature}', which no pathway produces; "
                    + suggest_name(feature, self.pathway_by_feature)
                )
            pathway = pathways[self.pathway_by_feature[feature]]
            self.unit_infos[name] = UnitInfo(
                name, feature, pathway.modality, self.units[name].correlation, pathway.cumulative
            )
            self.units_by_feature.setdefault(feature, []).append(name)
        self.pathway_infos = {
            name: PathwayInfo(pathway.modality, features, pathway.cumulative)
            for name, pathway in pathways.items()
            if (
                features := tuple(feature for feature in pathway.produces if feature in self.units_by_feature)
            )
        }
        self.pathways = {name: pathways[name] for name in self.pathway_infos}

    def create_pathway(self, name: str) -> Pathway:
        """Return a new instance of a pathway, for one track or recording."""
        return registry.create_pathway(self.spec.pathways[name])

    def select_pathways(self, observation: Observation) -> Iterator[str]:
        """Yield the names of the pathways that accept `observation`."""
        return (name for name, pathway in self.pathways.items() if isinstance(observation, pathway.reads))

    def verify_pathway(self, name: str) -> None:
        """Raise InputError if a model file of the pathway differs from `model_digests`."""
        self._verify_model_files(f"pathway {name}", self.spec.pathways[name], self.pathways[name])

    def verify_unit(self, name: str) -> None:
        """Raise InputError if a model file of the unit differs from `model_digests`."""
        self._verify_model_files(f"unit {name}", self.spec.units[name], self.units[name])

    def _verify_model_files(self, label: str, spec: PathwaySpec, component: Component) -> None:
        if label in self._verified_components:
            return
        for key, path in _get_model_files(label, spec, component).items():
            digest = compute_file_digest(path)
            if self.model_digests.setdefault(key, digest) != digest:
                raise InputError(
                    f"{path} is not the file that this gallery was enrolled with (SHA-256 {digest[:12]}, "
                    f"expected {self.model_digests[key][:12]}); restore it, or enrol into a new gallery"
                )
        self._verified_components.add(label)

    def detect_people(self, name: str, observation: Observation) -> Sequence[Detection] | None:
        """Describe everybody in `observation` with one pathway, or return None if that is unsupported."""
        pathway = self.pathways[name]
        if not hasattr(pathway, "extract_all"):  # a plug-in need not derive from Pathway
            return None
        self.verify_pathway(name)
        return pathway.extract_all(observation, self.pathway_infos[name].features)

    def extract_enrolment_features(
        self, recording: Iterable[Observation], select_pathways: PathwaySelector | None = None
    ) -> list[Features]:
        """Return the features to store for a recording of one person, which is processed in 60 s segments."""
        select_pathways = select_pathways or self.select_pathways
        return [
            features
            for segment in _split_segments(recording)
            for features in self._enrol_segment(segment, select_pathways)
        ]

    def _enrol_segment(
        self, segment: Iterable[Observation], select_pathways: PathwaySelector
    ) -> Iterator[Features]:
        observations_by_pathway: dict[str, list[Observation]] = {}
        for observation in segment:
            for name in select_pathways(observation):
                observations_by_pathway.setdefault(name, []).append(observation)
        for name, observations in observations_by_pathway.items():
            self.verify_pathway(name)
            for features in self.create_pathway(name).enrol(observations):
                if features.name in self.units_by_feature:
                    yield features


def compute_external_digests(spec: PipelineSpec) -> dict[str, str]:
    """Return the digests of the model files that are not bundled. Other components are not imported."""
    external = registry.COMPONENTS_WITH_EXTERNAL_WEIGHTS | spec.plugins
    paths: dict[str, Path] = {}
    for name, pathway_spec in spec.pathways.items():
        if pathway_spec.use in external:
            paths |= _get_model_files(f"pathway {name}", pathway_spec, registry.create_pathway(pathway_spec))
    for name, unit_spec in spec.units.items():
        if unit_spec.use in external:
            paths |= _get_model_files(f"unit {name}", unit_spec, registry.create_unit(unit_spec))
    return {key: compute_file_digest(path) for key, path in paths.items()}


def _get_model_files(label: str, spec: PathwaySpec, component: Component) -> dict[str, Path]:
    """Built-in components share their files' keys. A plug-in's are prefixed with `label`, to be unique."""
    # A plug-in need not derive from Component.
    model_files = component.get_model_files() if hasattr(component, "get_model_files") else {}
    return {f"{label}: {key}" if spec.is_plugin else key: Path(path) for key, path in model_files.items()}


def _split_segments(recording: Iterable[Observation]) -> Iterator[list[Observation]]:
    segment: list[Observation] = []
    for observation in recording:
        validate_observation(observation)
        if segment and abs(observation.tick - segment[0].tick) > _ENROLMENT_SEGMENT_TICKS:
            yield segment
            segment = []
        segment.append(observation)
    yield segment
