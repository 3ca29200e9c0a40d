"""Cache keys: digests of everything that a gallery or a score log depends on, code and weights included."""

import hashlib
import importlib.metadata
import importlib.util
import json
import os
import re
from collections.abc import Iterable
from functools import cache
from pathlib import Path

from perception.common.config.document import iterate_paths
from perception.common.errors import InputError
from perception.locations import ASSETS
from perception.pipeline.pipeline import compute_external_digests
from perception.settings.methods import PipelineSpec
from sim.robot.bullet import get_pybullet_version
from sim.scenario.schema import Scenario

_SENSOR_BY_MODALITY = {"face": "camera", "body": "kinect", "voice": "microphone", "touch": "skin"}
# Settings that enrolment does not read. The skin's rate is not one: gestures are enrolled at that rate.
_PROBE_ONLY_SETTINGS = {"camera": {"rate"}, "kinect": {"skeleton_rate", "depth_rate"}}

_SOURCE_ROOT = Path(__file__).resolve().parents[2]
# Code that only consumes scores. Every other file, including any new one, is assumed to affect them.
_DOWNSTREAM_SOURCE = re.compile(
    r"perception/(binding|cli|metrics|report|scheduling|testing)/"
    r"|sim/(api|cli|report)/"
    r"|sim/episode/replay\.py"
    r"|sim/study/(axes|baselines|claims|cost_names|costs|limits|precision|regression|risk|scoring)\.py"
    r"|sim/study/(trial_trace|tune|verdicts)\.py"
)
_LIBRARIES = (
    "ai-edge-litert",
    "av",
    "numba",
    "numpy",
    "opencv-python-headless",
    "pillow",
    "pillow-heif",
    "pyroomacoustics",
    "scikit-learn",
    "scipy",
    "segno",
    "simpy",
    "soxr",
    "zxing-cpp",
)
_MODEL_RUNTIMES = ("dlib", "librosa", "onnxruntime", "resemblyzer", "torch")  # for weights outside assets/
_REPORT_LIBRARIES = ("brian2", "jinja2", "matplotlib")
_MAX_PATH_LENGTH = 250

_initial_plugin_digests: dict[Path, str] = {}


def compute_digest(*parts: object) -> str:
    return hashlib.blake2b(json.dumps(parts, default=str).encode(), digest_size=16).hexdigest()


def list_sensing_sources() -> list[Path]:
    """Return the source files that can affect a gallery or a score log."""
    return [
        path
        for package in ("perception", "sim")
        for path in sorted((_SOURCE_ROOT / package).rglob("*.py"))
        if not _DOWNSTREAM_SOURCE.match(path.relative_to(_SOURCE_ROOT).as_posix())
    ]


@cache
def compute_code_digest() -> str:
    """Return the digest of the sensing code and of the bundled assets."""
    assets = sorted(path for path in ASSETS.rglob("*") if path.is_file())
    return _hash_files([*list_sensing_sources(), *assets])


def list_recording_paths(scenario: Scenario) -> list[Path]:
    """Return the files and directories from which the scenario reads real people's recordings."""
    return [path for _, path in iterate_paths(scenario.model_dump(include={"population", "sensors"}))]


def compute_gallery_key(scenario: Scenario, modality: str) -> str:
    spec = scenario.perception.model_copy(update={"modalities": (modality,)}).pipeline_spec
    sensor = _SENSOR_BY_MODALITY[modality]
    plugin_digests = [_compute_plugin_digest(plugin) for plugin in sorted(spec.plugins)]
    weights_digests = _list_weights_digests(spec)
    return compute_digest(
        compute_code_digest(),
        get_pybullet_version(),
        _get_library_versions(_LIBRARIES),
        _get_library_versions(_MODEL_RUNTIMES) if weights_digests else None,
        modality,
        spec.model_dump(),
        plugin_digests,
        weights_digests,
        scenario.population.model_dump(exclude={"subjects", "strangers", "visitors"}),
        getattr(scenario.sensors, sensor).model_dump(exclude=_PROBE_ONLY_SETTINGS.get(sensor)),
        [_stat_files(path) for path in (*_list_option_paths(spec), *list_recording_paths(scenario))],
    )


def compute_profile_key(spec: PipelineSpec) -> str:
    """Return the key of the measured costs of the components in `spec`."""
    plugin_digests = [_compute_plugin_digest(plugin) for plugin in sorted(spec.plugins)]
    return compute_digest(
        compute_code_digest(), spec.model_dump(), plugin_digests, _list_weights_digests(spec)
    )


def compute_sensing_key(scenario: Scenario) -> str:
    """Return the key that, with an EpisodeSpec, determines a score log. Binding settings are not in it."""
    gallery_keys = [compute_gallery_key(scenario, name) for name in sorted(scenario.perception.modalities)]
    return compute_digest(gallery_keys, scenario.model_dump(include={"seed", "duration", "world", "sensors"}))


def compute_report_key(scenario: Scenario, inputs: object) -> str:
    """Return the key of a rendered report. `inputs` holds the results that it shows."""
    return compute_digest(
        compute_sensing_key(scenario),
        _compute_source_digest(),
        _get_library_versions(_REPORT_LIBRARIES),
        scenario.model_dump(mode="json"),
        inputs,
    )


def dump_sensing_settings(scenario: Scenario) -> str:
    """Return a string that is equal for scenarios with the same episodes and score logs. It reads no file."""
    return scenario.model_dump_json(
        exclude={
            "name": True,
            "description": True,
            "deadline": True,
            "expect": True,
            "population": {"visitors"},
            "perception": {"expected", "strangers", "binder", "topdown", "costs"},
        }
    )


@cache
def _compute_source_digest() -> str:
    """Return the digest of all code and page templates."""
    return _hash_files(
        path
        for package in ("perception", "sim")
        for pattern in ("*.py", "templates/*")
        for path in sorted((_SOURCE_ROOT / package).rglob(pattern))
    )


def _hash_files(paths: Iterable[Path]) -> str:
    digest = hashlib.sha256()
    for path in paths:
        digest.update(path.read_bytes())
    return digest.hexdigest()


@cache
def _get_library_versions(names: tuple[str, ...]) -> dict[str, str]:
    """Return the versions of those libraries that are installed."""
    return {
        name: distribution.version
        for name in names
        if (distribution := next(iter(importlib.metadata.distributions(name=name)), None))
    }


def _stat_files(root: Path) -> list[tuple[str, int, int]]:
    """Return (path, size, modification time) of a file, or of every file in a directory."""
    paths = sorted(path for path in root.rglob("*") if path.is_file()) if root.is_dir() else [root]
    return [(str(path), path.stat().st_size, path.stat().st_mtime_ns) for path in paths]


def _list_option_paths(spec: PipelineSpec) -> list[Path]:
    """Return the existing files and directories that any component option names."""
    return [
        Path(value)
        for component in (*spec.pathways.values(), *spec.units.values())
        for value in component.options.values()
        if isinstance(value, str) and 0 < len(value) < _MAX_PATH_LENGTH and Path(value).exists()
    ]


def _list_weights_digests(spec: PipelineSpec) -> list[tuple[str, str]]:
    """Digest each component's external files separately, because two plug-ins may use the same name."""
    component_specs = [
        *(PipelineSpec(pathways={name: pathway}) for name, pathway in spec.pathways.items()),
        *(PipelineSpec(units={name: unit}) for name, unit in spec.units.items()),
    ]
    return [item for component in component_specs for item in compute_external_digests(component).items()]


def _compute_plugin_digest(plugin: str) -> str:
    """Return the digest of the top-level module or package that defines `plugin`, a `module:Class`."""
    package = plugin.partition(":")[0].partition(".")[0]
    if package == "perception":
        return ""
    if package == "__main__":
        raise InputError(f"cannot use {plugin}: worker processes import plug-ins, so define it in a module")
    module_spec = importlib.util.find_spec(package) if package else None
    if module_spec is None:
        raise InputError(f"cannot import {plugin}: no module named '{package}'")
    directories = module_spec.submodule_search_locations or ()
    paths = sorted(path for directory in directories for path in Path(directory).rglob("*.py"))
    paths = paths or [Path(module_spec.origin or "")]
    digest = _hash_files(paths)
    # After an edit, a long-lived process such as a notebook may still run the code that it imported first.
    # Its scores must not be cached under the key that other processes compute for the edited source.
    is_edited = _initial_plugin_digests.setdefault(paths[0], digest) != digest
    return f"{digest}:{os.getpid()}" if is_edited else digest
