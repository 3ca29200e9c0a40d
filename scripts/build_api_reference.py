"""Print docs/api.md, which is generated from the docstrings of the public API."""

import annotationlib
import inspect
import pkgutil
import re
from collections.abc import Iterator
from typing import Any

PUBLIC_API = {
    "Studies": {
        "sim": "run_scenario RunResult sweep_scenario Range SweepResult tune_scenario TuneResult "
        "check_scenario CheckResult",
        "sim.world.encounter": "play Trace",
    },
    "Recognition": {
        "perception.gallery": "Gallery",
        "perception.recogniser": "Recogniser Decision",
        "perception.identification": "identify identify_faces Identification",
        "perception.settings": "load_settings",
        "perception.common.errors": "InputError",
    },
    "Tracking": {
        "perception.scene.recogniser": "SceneRecogniser",
        "perception.scene.results": "TrackEvent TrackView TrackRecord Identity",
        "perception.messages": "SensorMessage ImageMessage DepthMessage AudioMessage CameraIntrinsics",
        "perception.files.sources": "open_source SourceOptions",
    },
    "Observations": {
        "perception.observations": "Observation Photo Skeleton Depth Audio Pressure",
        "perception.files.folders": "people read_encounter",
        "perception.common.joint_sets": "convert_joints",
        "perception.clock": "to_ticks",
        "perception.codes": "read_codes",
    },
    "Plug-ins": {
        "perception.contracts": "Pathway Unit Component Features Extraction Detection Enrolment",
        "perception.units.calibration": "Calibrated",
        "perception.checker": "check_pathway check_unit",
        "perception.face.learned": "OnnxPathway",
    },
    "Binding and metrics": {
        "perception.binding": "first_spike_times",
        "perception.binding.baselines": "fit_fusion",
        "perception.metrics": "cmc",
    },
    "Property tests": {
        "perception.testing": "timelines play_timeline sweep_thresholds Evidence Timeline TimelineResult",
    },
}
# The public methods of the classes that also have internal ones.
_PUBLIC_METHODS = {
    "Gallery": ("load", "save", "add", "forget", "rename", "merge", "get_id"),
    "Calibrated": ("learn", "similarity"),
    "OnnxPathway": (),
}


def format_signature(target: Any) -> str:
    """Return the parameter list of `target`, without annotations."""
    signature = inspect.signature(target, annotation_format=annotationlib.Format.STRING)
    parameters = [
        parameter.replace(annotation=parameter.empty)
        for parameter in signature.parameters.values()
        if parameter.name != "self" and not parameter.name.startswith("_")
    ]
    text = str(signature.replace(parameters=parameters, return_annotation=signature.empty))
    return re.sub(r"<function \S+ at \w+>|<[^>]*>|\w+\([^()]*\)", "...", text)


def convert_docstring(docstring: str) -> str:
    """Convert a numpydoc docstring to Markdown."""
    summary, *sections = re.split(r"\n+(\w+)\n-{3,}\n", docstring)
    parts = [summary]
    for title, body in zip(sections[::2], sections[1::2], strict=True):
        if title == "Examples":
            body = f"```pycon\n{body}\n```"
        elif title != "Notes":
            entries = (entry.partition("\n") for entry in re.split(r"\n+(?=\S)", body))
            body = "\n".join(f"- `{head}` {' '.join(text.split())}".rstrip() for head, _, text in entries)
        parts.append(f"{title}:\n\n{body}")
    return "\n\n".join(parts)


def describe_object(import_path: str) -> Iterator[str]:
    """Yield the paragraphs about one function or class."""
    target = pkgutil.resolve_name(import_path)
    is_class = inspect.isclass(target)
    yield f"### `{import_path.replace(':', '.')}`"
    if not (is_class and (issubclass(target, Exception) or "\nParameters\n" not in inspect.getdoc(target))):
        yield f"`{target.__name__}{format_signature(target)}`"
    yield convert_docstring(inspect.getdoc(target))
    if is_class:
        own_methods = [name for name, member in vars(target).items() if inspect.isfunction(member)]
        for name in _PUBLIC_METHODS.get(target.__name__, own_methods):
            if not name.startswith("_") and (docstring := inspect.getdoc(method := getattr(target, name))):
                yield f"#### `{target.__name__}.{name}{format_signature(method)}`"
                yield convert_docstring(docstring)


def build_api_reference() -> str:
    """Return the text of docs/api.md."""
    paragraphs = [
        "# API reference",
        "Generated from the docstrings by `make docs`. Names that are not listed here are internal. Invalid "
        "input raises `InputError`. The guides are [studies in Python](python.md), "
        "[your own recordings](recordings.md), [plug-ins](plugins.md) and [property tests](testing.md).",
    ]
    for title, names_by_module in PUBLIC_API.items():
        paragraphs.append(f"## {title}")
        for module, names in names_by_module.items():
            for name in names.split():
                paragraphs.extend(describe_object(f"{module}:{name}"))
    return "\n\n".join(paragraphs) + "\n"


if __name__ == "__main__":
    print(build_api_reference(), end="")
