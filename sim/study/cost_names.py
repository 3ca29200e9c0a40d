"""The names that a cost model must list, and detection of misspelt ones."""

import difflib
from collections.abc import Iterable
from functools import cache
from typing import get_args

from perception.common.errors import InputError
from perception.settings import Modality, Settings
from perception.settings.methods import PipelineSpec, load_methods

type CostKey = tuple[str, str]
"""A section of the cost model and a component's name, such as ("units", "voice_gmm")."""

COST_SECTIONS = ("pathways", "features", "units")
_MIN_SIMILARITY = 0.75  # by difflib's ratio: one wrong letter in four


def list_component_keys(specs: Iterable[PipelineSpec]) -> set[CostKey]:
    keys: set[CostKey] = set()
    for spec in specs:
        keys.update(("pathways", name) for name in spec.pathways)
        keys.update(("features", unit.feature) for unit in spec.units.values())
        keys.update(("units", name) for name in spec.units)
    return keys


def list_cost_entries(settings: Settings) -> dict[CostKey, object]:
    return {
        (section, name): cost
        for section in COST_SECTIONS
        for name, cost in getattr(settings.costs, section).items()
    }


def check_cost_names(settings: Settings) -> list[CostKey]:
    """Return the cost entries that match neither a component in use nor a built-in one.

    A cost file may be shared between scenarios with different plug-ins, so such an entry is an InputError
    only if it resembles a component in use that has no cost, or only the bundled one.
    """
    entries, components = list_cost_entries(settings), list_component_keys([settings.pipeline_spec])
    unused_keys = sorted(entries.keys() - components - _list_built_in_keys())
    for section, name in unused_keys:
        bundled_entries = list_cost_entries(Settings())
        # A name that occurs in several sections maps to the entry's own section.
        sections_by_name = {
            key[1]: key[0]
            for key in sorted(components, key=lambda key: (key[0] == section, key))
            if entries.get(key) == bundled_entries.get(key)
        }
        if matches := difflib.get_close_matches(name, sections_by_name, n=1, cutoff=_MIN_SIMILARITY):
            raise InputError(
                f"perception.costs.{section}.{name} matches no component; "
                f"did you mean 'perception.costs.{sections_by_name[matches[0]]}.{matches[0]}'?"
            )
    return unused_keys


@cache
def _list_built_in_keys() -> set[CostKey]:
    methods = (method for modality in get_args(Modality) for method in load_methods(modality).values())
    return list_component_keys(methods) | list_cost_entries(Settings()).keys()
