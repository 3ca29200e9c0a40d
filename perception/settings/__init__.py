"""The settings of the perception stack, which are also a scenario's `perception` section."""

import zlib
from collections.abc import Iterator
from functools import cache
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import Field, model_validator

from perception.common.config.document import ConfigDocument, dump_yaml, merge_values
from perception.common.config.fields import Count, Fraction, Number, Seconds, Section
from perception.common.config.yaml_parser import parse_file
from perception.common.errors import InputError, suggest_name
from perception.common.output_paths import check_signature
from perception.settings.binder import BinderSettings
from perception.settings.methods import PathwaySpec, PipelineSpec, UnitSpec, load_methods

_FILE_SIGNATURE = "# Percept Twin settings."
_CHECKSUM_LABEL = "CRC-32"

Delay = Annotated[Seconds, Field(ge=0, le=60)]
Modality = Literal["face", "body", "voice", "touch"]


class TopDownSettings(Section):
    qr: bool = True
    """Whether a door's QR code narrows the search to the residents of that room."""
    visitors: Annotated[Fraction, Field(gt=0, lt=1)] = 0.1
    """The prior probability that an enrolled person met in a room is not one of its residents."""
    shortlist: Annotated[Count, Field(ge=1)] | None = None
    """If set, only this many of the best candidates of the first scores are scored afterwards."""
    widen_after: Annotated[Seconds, Field(gt=0, le=3600)] = 1.5
    """The time from the first scores until a narrowed search includes all candidates again."""
    patience: Annotated[Seconds, Field(ge=0, le=3600)] = 3
    """The minimum time from the first scores to a rejection, since the first observation is often poor."""
    feature_margin: Annotated[Number, Field(ge=0, le=100)] = 0
    """A feature is not computed while it separates the two leading candidates by fewer nats than this."""
    relax: Fraction = 0
    """How far the threshold is relaxed toward `binder.floor` by the deadline."""
    urgency: Fraction = 0
    """How far the threshold is relaxed from the onset. A robot's software can change this as it runs."""


class UnitCost(Section):
    fixed: Delay = 0
    """The time per feature vector."""
    per_candidate: Delay = 0
    """The additional time per candidate scored."""


class Costs(Section):
    machine: str = ""
    """The computer on which the times were measured."""
    pathways: dict[str, Delay] = {}
    """The time of each pathway's front end, per observation."""
    features: dict[str, Delay] = {}
    """The time of each feature, after the front end."""
    units: dict[str, UnitCost] = {}
    """The time of each unit. A component that is not listed takes no time."""


@cache
def _load_defaults(file_name: str) -> dict[str, Any]:
    return parse_file(Path(__file__).with_name(file_name))[0]


class Settings(Section):
    """The settings of the perception stack. `docs/reference.md` lists every key under `perception`."""

    preset: Literal["adaptive", "paper", "learned"] = "adaptive"
    """`paper` is the published system; `adaptive` is calibrated and rejects strangers; `learned` is
    `adaptive` with downloaded face and speaker models."""
    modalities: Annotated[tuple[Modality, ...], Field(min_length=1)] = ("face", "body", "voice")
    """The modalities in use."""
    expected: tuple[Modality, ...] = ()
    """The modalities to which the `paper` threshold is relative, if not all of them."""
    methods: dict[Modality, str] = {}
    """A method that replaces the preset's for a modality, such as `face: sface`."""
    pathways: dict[str, PathwaySpec] = {}
    """Your own pathways, by name."""
    units: dict[str, UnitSpec | Literal["off"]] = {}
    """Your own units, by name. `off` removes one of the method's."""
    strangers: Annotated[Fraction, Field(lt=1)] = 0.5
    """The prior probability that a person met is not enrolled."""
    binder: BinderSettings = BinderSettings()
    topdown: TopDownSettings = TopDownSettings()
    costs: Costs = Costs()
    """The simulated time that perception takes. `python -m perception profile` measures your own."""

    @model_validator(mode="before")
    @classmethod
    def _apply_preset(cls, data: Any) -> Any:
        if not isinstance(data, dict):
            return data
        preset = _load_defaults("presets.yaml").get(str(data.get("preset", "adaptive")), {})
        return merge_values(merge_values(_load_defaults("costs.yaml")["perception"], preset), data)

    @model_validator(mode="after")
    def _check_names(self) -> Self:
        if len(set(self.modalities)) < len(self.modalities):
            raise ValueError(f"a modality is listed twice in {list(self.modalities)}")
        for modality, name in self.methods.items():
            if name not in (methods := load_methods(modality)):
                raise ValueError(f"no {modality} method '{name}'; {suggest_name(name, methods)}")
        for name in (name for name, spec in self.units.items() if spec == "off"):
            unit_names = [unit for modality in self.modalities for unit in self._get_method(modality).units]
            if name not in unit_names:
                raise ValueError(f"no unit '{name}' to turn off; {suggest_name(name, unit_names)}")
        return self

    def _get_method(self, modality: Modality) -> PipelineSpec:
        methods = load_methods(modality)
        return methods.get(self.methods.get(modality, self.preset)) or methods["adaptive"]

    @property
    def pipeline_spec(self) -> PipelineSpec:
        """All pathways and units in use."""
        methods = [self._get_method(modality) for modality in sorted(self.modalities)]
        pathways = {name: spec for method in methods for name, spec in method.pathways.items()}
        units = {name: spec for method in methods for name, spec in method.units.items()} | self.units
        return PipelineSpec(
            pathways=pathways | self.pathways,
            units={name: spec for name, spec in units.items() if spec != "off"},
        )

    @property
    def plugins(self) -> frozenset[str]:
        """The import paths of the user's own classes that these settings name."""
        return self.pipeline_spec.plugins


class SettingsFile(Section):
    """The file that `tune` and `profile` write. A scenario can extend it."""

    format: Literal[1] = 1
    deadline: Annotated[Seconds, Field(gt=0)] | None = None
    perception: Settings = Field(default_factory=Settings)


def load_settings(path: Path | str) -> Settings:
    """Read a settings file, such as `tune` or `profile` writes.

    Parameters
    ----------
    path : Path or str
        A YAML file with a `perception` section.

    Returns
    -------
    Settings

    Raises
    ------
    InputError
        If the file is unreadable or invalid. The message cites the line.
    """
    return ConfigDocument.read(Path(path)).validate(SettingsFile).perception


def describe_changes(old: Settings, new: Settings) -> list[str]:
    """Return a line for every setting of recognition that differs, other than the pipeline and the costs."""

    def compare_values(key: str, old_value: Any, new_value: Any) -> Iterator[str]:
        if isinstance(new_value, dict):
            for name in new_value:
                yield from compare_values(f"{key}.{name}", old_value[name], new_value[name])
        elif old_value != new_value:
            yield f"{key} = {new_value} (was {old_value})"

    keys = {"expected", "strangers", "binder", "topdown"}
    return list(compare_values("perception", old.model_dump(include=keys), new.model_dump(include=keys)))


def check_replaceable(path: Path, comment: str) -> None:
    """Raise InputError unless `path` is free, or is an unedited file from `save_settings` with `comment`."""
    check_signature(path, f"{_FILE_SIGNATURE} {comment}".encode(), "this command's output")
    header, _, body = (path.read_bytes() if path.exists() else b"").partition(b"\n")
    checksum = header.partition(_CHECKSUM_LABEL.encode())[2].strip()  # release 0.1.0 wrote none
    if checksum and checksum != _compute_checksum(body).encode():
        raise InputError(f"{path} has been edited since it was written; move it or choose another path")


def save_settings(path: Path, data: dict[str, Any], comment: str) -> None:
    """Write `data` as a settings file whose first line holds `comment` and a checksum of the rest."""
    from perception.common.storage import write_atomically

    check_replaceable(path, comment)
    body = dump_yaml({"format": 1} | data, block_style=True).encode()
    header = f"{_FILE_SIGNATURE} {comment} {_CHECKSUM_LABEL} {_compute_checksum(body)}\n"
    write_atomically(path, header.encode() + body, private=False)


def _compute_checksum(body: bytes) -> str:
    return f"{zlib.crc32(body):08x}"
