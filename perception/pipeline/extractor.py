"""Feature extraction for one track or recording."""

from collections.abc import Collection, Iterable, Iterator

from perception.contracts import Extraction, Features
from perception.observations import Observation, validate_observation
from perception.pipeline.pipeline import RecognitionPipeline


class FeatureExtractor:
    """Holds one instance of every pathway of `pipeline`.

    `attempted_modalities` is the set of modalities that have received an observation.
    """

    def __init__(self, pipeline: RecognitionPipeline) -> None:
        self._pipeline = pipeline
        self._pathways = {name: pipeline.create_pathway(name) for name in pipeline.pathways}
        self._has_features = False
        self._failure_reason = ""
        self.attempted_modalities: set[str] = set()

    def extract(
        self, pathway: str, observation: Observation, requested_features: Collection[str] | None = None
    ) -> Extraction:
        """Compute `requested_features` (by default, all that units score) in the pathway's own order."""
        info = self._pipeline.pathway_infos[pathway]
        names = [name for name in info.features if requested_features is None or name in requested_features]
        self._pipeline.verify_pathway(pathway)
        extraction = self._pathways[pathway].extract(observation, names)
        self.attempted_modalities.add(info.modality)
        self._has_features |= bool(extraction.features)
        self._failure_reason = extraction.why or self._failure_reason
        features_by_name = {features.name: features for features in extraction.features}
        ordered = tuple(features_by_name[name] for name in names if name in features_by_name)
        return Extraction(ordered, extraction.why)

    def extract_recording(self, observations: Iterable[Observation]) -> Iterator[Features]:
        """Yield the features of a whole recording. A cumulative pathway yields only its last ones."""
        cumulative_features: dict[str, Features] = {}
        for observation in observations:
            validate_observation(observation)
            for pathway in self._pipeline.select_pathways(observation):
                extraction = self.extract(pathway, observation)
                if self._pipeline.pathway_infos[pathway].cumulative:
                    cumulative_features |= {features.name: features for features in extraction.features}
                else:
                    yield from extraction.features
        yield from cumulative_features.values()

    def get_failure_reason(self) -> str:
        """Return the latest reason for a failure to acquire, or "" if any features were extracted."""
        return "" if self._has_features else self._failure_reason
