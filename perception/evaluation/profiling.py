"""Measurement of the cost model on this computer."""

import os
import platform
import time
from collections.abc import Callable, Collection, Sequence
from functools import partial
from pathlib import Path

import numpy as np

from perception.contracts import Features
from perception.evaluation.examples import Example, build_example_gallery, load_examples
from perception.gallery.snapshot import GallerySnapshot
from perception.observations import Observation
from perception.pipeline.pipeline import RecognitionPipeline
from perception.settings import Costs, Settings, UnitCost

_CANDIDATE_COUNT = 60
_MAX_OBSERVATIONS = 12
_EXTRACTION_REPEATS = 3
_SCORING_REPEATS = 15


def _time_call(function: Callable[[], object]) -> float:
    start_s = time.perf_counter()
    function()
    return time.perf_counter() - start_s


def _time_extraction(
    pipeline: RecognitionPipeline,
    name: str,
    recordings: list[list[Observation]],
    requested_features: Collection[str],
) -> float:
    """Return the median, over observations, of the shortest of several extraction times."""
    durations_s = []
    for _ in range(_EXTRACTION_REPEATS):
        pathways = [pipeline.create_pathway(name) for _ in recordings]
        durations_s.append(
            [
                _time_call(partial(pathway.extract, observation, requested_features))
                for pathway, recording in zip(pathways, recordings, strict=True)
                for observation in recording
            ]
        )
    return float(np.median(np.min(durations_s, axis=0)))


def _measure_unit_cost(snapshot: GallerySnapshot, unit: str, features: Features) -> UnitCost:
    """Fit a line through the times to score one candidate and all of them."""
    all_candidates = snapshot.get_coverage(unit)
    one_candidate = np.arange(len(all_candidates)) == all_candidates.argmax()
    one_s, all_s = (
        min(_time_call(partial(snapshot.score, unit, features, active)) for _ in range(_SCORING_REPEATS))
        for active in (one_candidate, all_candidates)
    )
    per_candidate_s = max(all_s - one_s, 0.0) / max(int(all_candidates.sum()) - 1, 1)
    return UnitCost(
        fixed=round(max(one_s - per_candidate_s, 0.0), 6), per_candidate=round(per_candidate_s, 8)
    )


def _measure_pipeline(settings: Settings, examples: list[Example], costs: Costs) -> None:
    """Add the costs of the pathways and units of `settings` to `costs`."""
    gallery = build_example_gallery(settings, examples, min_candidates=_CANDIDATE_COUNT).fit()
    pipeline = gallery.pipeline
    for name, info in pipeline.pathway_infos.items():
        observation_type = pipeline.pathways[name].reads
        filtered = (
            [observation for observation in recording if isinstance(observation, observation_type)]
            for _, recording in examples
        )
        recordings = [recording[:_MAX_OBSERVATIONS] for recording in filtered if recording][
            :_MAX_OBSERVATIONS
        ]
        if not recordings:
            continue
        front_end_s = _time_extraction(pipeline, name, recordings, ())
        costs.pathways[name] = round(front_end_s, 6)
        for feature in info.features:
            total_s = _time_extraction(pipeline, name, recordings, [feature])
            costs.features[feature] = round(max(total_s - front_end_s, 0), 6)
        probes: dict[str, Features] = {}
        for recording in reversed(recordings):
            pathway = pipeline.create_pathway(name)
            for observation in recording:
                probes |= {
                    features.name: features
                    for features in pathway.extract(observation, info.features).features
                }
        for feature, probe in probes.items():
            for unit in pipeline.units_by_feature[feature]:
                costs.units[unit] = _measure_unit_cost(gallery.get_snapshot(), unit, probe)


def _describe_machine() -> str:
    cpu_info = Path("/proc/cpuinfo")
    lines = cpu_info.read_text().splitlines() if cpu_info.exists() else []
    models = [line.partition(":")[2].strip() for line in lines if "model name" in line]
    processor = models[0] if models else platform.processor()
    return f"{processor}, {os.cpu_count()} cores, {platform.system()}, Python {platform.python_version()}"


def measure_costs(configurations: Sequence[Settings], directory: Path | None = None) -> Costs:
    """Measure every pathway and unit that `configurations` use, and those of touch."""
    examples = load_examples(directory)
    costs = Costs(machine=_describe_machine(), pathways={}, features={}, units={})
    for settings in configurations:
        modalities = tuple({*settings.modalities, "touch"})
        _measure_pipeline(settings.model_copy(update={"modalities": modalities}), examples, costs)
    return costs
