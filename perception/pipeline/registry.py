"""The built-in pathways and units, by stable id. Stored files name these ids, never class paths."""

import pkgutil
from typing import Any

from perception import body, face, touch, units, voice
from perception.common.errors import InputError, suggest_name
from perception.contracts import Pathway, Unit
from perception.settings.methods import PathwaySpec, UnitSpec

COMPONENTS = body.COMPONENTS | face.COMPONENTS | touch.COMPONENTS | units.COMPONENTS | voice.COMPONENTS
COMPONENTS_WITH_EXTERNAL_WEIGHTS = frozenset({"face.dlib", "face.onnx", "voice.onnx", "voice.resemblyzer"})

_REQUIRED_MEMBERS = {
    "Pathway": ("modality", "reads", "produces", "cumulative", "extract", "enrol"),
    "Unit": ("correlation", "fit", "score"),
}


def create_pathway(spec: PathwaySpec) -> Pathway:
    """Import and instantiate the pathway that `spec` names."""
    pathway: Pathway = _create_component(spec, "Pathway")
    return pathway


def create_unit(spec: UnitSpec) -> Unit:
    """Import and instantiate the unit that `spec` names."""
    unit: Unit = _create_component(spec, "Unit")
    return unit


def _create_component(spec: PathwaySpec, base_name: str) -> Any:
    if not spec.is_plugin and spec.use not in COMPONENTS:
        raise InputError(
            f"'{spec.use}' is neither package.module:Class nor a built-in component; "
            + suggest_name(spec.use, COMPONENTS)
        )
    try:
        component_class = pkgutil.resolve_name(COMPONENTS.get(spec.use, spec.use))
    except (ImportError, AttributeError, SyntaxError, ValueError) as error:
        raise InputError(f"cannot import {spec.use}: {error}") from None
    # Checked before the call, so that a file cannot have an arbitrary class instantiated.
    if missing := [member for member in _REQUIRED_MEMBERS[base_name] if not hasattr(component_class, member)]:
        raise InputError(
            f"{spec.use} lacks {', '.join(missing)}; derive it from perception.contracts.{base_name}"
        )
    try:
        return component_class(**spec.options)
    except TypeError as error:
        raise InputError(f"{spec.use} does not take the options {spec.options}: {error}") from None
