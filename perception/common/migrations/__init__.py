"""Migrations of stored formats. The tables record facts about past releases, so they never change."""

from collections.abc import Mapping
from typing import Any

from perception.common.migrations import face, voice

_FORMAT_1_COMPONENT_IDS = {
    "perception.body.anthropometrics:AnthropometricPathway": "body.anthropometrics",
    "perception.body.build:BuildPathway": "body.skeleton",
    "perception.body.geodesics:GeodesicPathway": "body.geodesics",
    "perception.body.girth:GirthPathway": "body.silhouette",
    "perception.body.looks:NearestLooks": "body.exemplars",
    "perception.face.adaptive:TexturePathway": "face.texture",
    "perception.face.learned:DlibPathway": "face.dlib",
    "perception.face.learned:OnnxPathway": "face.onnx",
    "perception.face.paper:PaperPathway": "face.paper",
    "perception.touch.pathway:MomentsPathway": "touch.moments",
    "perception.touch.pathway:SummaryPathway": "touch.summary",
    "perception.touch.units:Discriminants": "touch.discriminants",
    "perception.touch.units:Forest": "touch.forest",
    "perception.touch.units:Logistic": "touch.logistic",
    "perception.units.centred:CentredCosine": "unit.centred_cosine",
    "perception.units.embeddings:CosineTemplates": "unit.cosine_templates",
    "perception.units.neighbours:NearestNeighbours": "unit.nearest_neighbours",
    "perception.units.svm:RbfSvm": "unit.rbf_svm",
    "perception.voice.learned:Fusion": "voice.fusion",
    "perception.voice.learned:ResemblyzerPathway": "voice.resemblyzer",
    "perception.voice.paper:GmmUbm": "voice.gmm_ubm",
    "perception.voice.paper:MfccPathway": "voice.mfcc",
    "perception.voice.statistics:StatisticsPathway": "voice.statistics",
    "perception.voice.supervector:Supervectors": "voice.supervectors",
}

# Format 1 recorded no digests, but only one release wrote it, with these bundled files.
_FORMAT_1_MODEL_DIGESTS = {
    "face_background": "19cc8293201382525f7e6fcc9b147bfebcfb02ee22abb3e8d69455ba40e68c88",
    "face_detection_full_range_sparse": "2c3728e6da56f21e21a320433396fb06d40d9088f2247c05e5635a688d45dfe1",
    "face_detection_short_range": "bbff11cebd1eb27a1e004cae0b0e63ec8c551cbf34a4451148b4908b8db3eca8",
    "face_landmark": "1055cb9d4a9ca8b8c688902a3a5194311138ba256bcc94e336d8373a5f30c814",
    "voice_background": "f48992fe1d5c02b40a5aa4daa47635f8c962864252064cc645abf398473196f8",
}
_GALLERY_COMPONENTS = face.GALLERY_COMPONENTS | voice.GALLERY_COMPONENTS
_MODALITIES = ("face", "body", "voice", "touch")


def migrate_component_name(name: str) -> str:
    """Return the component id of a built-in class path of format 1. Any other `name` is returned as is."""
    return _FORMAT_1_COMPONENT_IDS.get(name, name)


def migrate_gallery_header(header: Mapping[str, Any], version: int) -> Mapping[str, Any]:
    """Upgrade a gallery's header from format `version` to the current one.

    `stale_units` in the result lists the units whose stored models must be fitted again from the samples.
    """
    if version > 1:
        return {**header, "stale_units": []}
    features = {unit["feature"] for unit in header["method"]["units"].values()}
    # Built-in features are named <modality>_<description>. A plug-in's modality is known once it is imported.
    prefixes = {feature: feature.partition("_")[0] for feature in sorted(features)}
    pathways, units = header["method"]["pathways"], header["method"]["units"]
    return {
        "settings": header["settings"],
        "pipeline": {
            "pathways": {name: _migrate_spec(spec) for name, spec in pathways.items()},
            "units": {name: _migrate_spec(spec) for name, spec in units.items()},
        },
        "stale_units": [
            name for name, spec in units.items() if migrate_component_name(spec["use"]) in _GALLERY_COMPONENTS
        ],
        "samples": header["samples"],
        "modalities": {feature: prefix for feature, prefix in prefixes.items() if prefix in _MODALITIES},
        "model_digests": _FORMAT_1_MODEL_DIGESTS,
    }


def _migrate_spec(spec: Mapping[str, Any]) -> dict[str, Any]:
    component_id = migrate_component_name(spec["use"])
    return {**spec, "use": component_id, **_GALLERY_COMPONENTS.get(component_id, {})}
