"""Specifications of pathways and units. Every modality lists its methods in its `methods.yaml`."""

from functools import cache
from pathlib import Path
from typing import Annotated

from pydantic import AfterValidator, Field, JsonValue

from perception.common.config.fields import Section
from perception.common.config.yaml_parser import parse_file
from perception.common.migrations import migrate_component_name


class PathwaySpec(Section):
    use: Annotated[str, Field(pattern=r"^[\w.]+(:\w+)?$"), AfterValidator(migrate_component_name)]
    """The id of a built-in component, such as `face.onnx`, or your own class, as `package.module:Class`."""
    options: dict[str, JsonValue] = {}
    """Keyword arguments for its constructor."""

    @property
    def is_plugin(self) -> bool:
        """Whether `use` is an import path and not the id of a built-in component."""
        return ":" in self.use


class UnitSpec(PathwaySpec):
    feature: str
    """The name of the feature that it scores."""


class PipelineSpec(Section):
    """Pathways and units, by name."""

    pathways: dict[str, PathwaySpec] = {}
    units: dict[str, UnitSpec] = {}

    @property
    def plugins(self) -> frozenset[str]:
        """The import paths of the user's own classes."""
        return frozenset(
            spec.use for spec in (*self.pathways.values(), *self.units.values()) if spec.is_plugin
        )


@cache
def load_methods(modality: str) -> dict[str, PipelineSpec]:
    """Return the built-in methods of `modality`, by name. A modality that a plug-in adds has none."""
    path = Path(__file__).parent.parent / modality / "methods.yaml"
    if not modality.isidentifier() or not path.is_file():
        return {}
    return {name: PipelineSpec.model_validate(method) for name, method in parse_file(path)[0].items()}
