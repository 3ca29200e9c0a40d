"""Completion of the cost model: a component without an entry is profiled, since it would take no time."""

import logging
from collections.abc import Iterable, Mapping
from typing import Any

from perception.common.config.document import merge_values
from perception.common.errors import InputError
from perception.common.storage import pack_arrays, unpack_arrays
from perception.pipeline.pipeline import RecognitionPipeline
from perception.settings import Costs, Settings
from perception.settings.methods import PipelineSpec
from sim.study.cache import Cache
from sim.study.cache_keys import compute_profile_key
from sim.study.cost_names import CostKey, check_cost_names, list_component_keys, list_cost_entries

_FILE_KIND, _FORMAT_VERSION = "costs", 1
_PROFILE_COMMAND = "python -m perception profile"
_logger = logging.getLogger(__name__)


class CostProfiler:
    """Measures missing costs on the bundled recordings, and caches them so that runs are repeatable."""

    def __init__(self, cache: Cache) -> None:
        self._cache = cache
        self._measurements_by_spec: dict[str, Mapping[str, Any]] = {}
        self._logged_messages: set[str] = set()

    def complete_costs(self, settings: Settings) -> Settings:
        """Return `settings` with a cost for every component in use. Existing entries are kept."""
        if unused_keys := check_cost_names(settings):
            self._log_once(f"Ignoring the costs of {_format_keys(unused_keys)}: no such component is in use.")
        listed_keys = list_cost_entries(settings).keys()
        if list_component_keys([settings.pipeline_spec]) <= listed_keys:
            return settings
        spec = _select_unlisted_components(settings)
        if not (missing_keys := list_component_keys([spec]) - listed_keys):
            return settings
        spec_json = spec.model_dump_json()
        if spec_json not in self._measurements_by_spec:
            self._measurements_by_spec[spec_json] = self._load_measurements(settings, spec, missing_keys)
        measured = self._measurements_by_spec[spec_json]
        additions: dict[str, Any] = {"machine": f"{settings.costs.machine}; additions: {measured['machine']}"}
        for section, name in sorted(missing_keys):
            if name not in measured[section]:
                raise _create_refusal([(section, name)], "the bundled recordings give it no input")
            additions.setdefault(section, {})[name] = measured[section][name]
        self._log_once(
            f"The cost model lacks {_format_keys(missing_keys)}; using times profiled on this computer and "
            f"cached. To set them for every computer, run: {_PROFILE_COMMAND} --settings FILE"
        )
        costs = Costs.model_validate(merge_values(settings.costs.model_dump(), additions))
        return settings.model_copy(update={"costs": costs})

    def _load_measurements(
        self, settings: Settings, spec: PipelineSpec, missing_keys: Iterable[CostKey]
    ) -> Mapping[str, Any]:
        key = compute_profile_key(spec)
        content = self._cache.get(key, _FILE_KIND, _FORMAT_VERSION)
        if content is None:
            try:
                header = _measure_components(settings, spec).model_dump()
            except Exception as error:  # a plug-in may raise anything on recordings that it was not made for
                raise _create_refusal(
                    missing_keys, f"profiling on the bundled recordings raised {error!r}"
                ) from error
            # A concurrent command may have finished first, and its result must stay repeatable.
            content = self._cache.get(key, _FILE_KIND, _FORMAT_VERSION)
            content = content or pack_arrays({}, kind=_FILE_KIND, version=_FORMAT_VERSION, header=header)
            self._cache.put(key, _FILE_KIND, content)
        return unpack_arrays(content, kind=_FILE_KIND, version=_FORMAT_VERSION, source="cached costs").header

    def _log_once(self, message: str) -> None:
        if message not in self._logged_messages:
            self._logged_messages.add(message)
            _logger.warning(message)


def _select_unlisted_components(settings: Settings) -> PipelineSpec:
    """Select each unit that lacks a cost for itself, its feature or its pathway, and those pathways."""
    spec, listed_keys = settings.pipeline_spec, list_cost_entries(settings).keys()
    pathway_by_feature = RecognitionPipeline(spec).pathway_by_feature
    units = {
        name: unit
        for name, unit in spec.units.items()
        if {("units", name), ("features", unit.feature), ("pathways", pathway_by_feature[unit.feature])}
        - listed_keys
    }
    pathway_names = sorted({pathway_by_feature[unit.feature] for unit in units.values()})
    return PipelineSpec(pathways={name: spec.pathways[name] for name in pathway_names}, units=units)


def _measure_components(settings: Settings, spec: PipelineSpec) -> Costs:
    """Profile `spec` alone, by turning off every other unit, including those of touch."""
    from perception.evaluation.profiling import measure_costs

    with_touch = settings.model_copy(update={"modalities": tuple({*settings.modalities, "touch"})})
    units = {**settings.units, **dict.fromkeys(with_touch.pipeline_spec.units, "off"), **spec.units}
    return measure_costs([settings.model_copy(update={"units": units})])


def _format_keys(keys: Iterable[CostKey]) -> str:
    return ", ".join(f"{section}.{name}" for section, name in sorted(keys))


def _create_refusal(keys: Iterable[CostKey], reason: str) -> InputError:
    return InputError(
        f"the cost model lacks {_format_keys(keys)}, and {reason}; run "
        f"`{_PROFILE_COMMAND} PEOPLE_DIR --settings FILE` on your own recordings, or set perception.costs"
    )
