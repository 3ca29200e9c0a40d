"""The gallery's file format."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, replace

import numpy as np

from perception.common import storage
from perception.common.arrays import Array
from perception.common.migrations import migrate_gallery_header
from perception.contracts import Features
from perception.gallery.samples import Sample, SampleStore
from perception.gallery.snapshot import FittedUnit
from perception.settings import Settings
from perception.settings.methods import PipelineSpec

FORMAT_VERSION = 2
_KIND = "gallery"


@dataclass(frozen=True, eq=False)
class GalleryContent:
    """Everything that a gallery file holds.

    `modalities` maps features to modalities, and `source_digests` sessions to the digests of their files.
    """

    settings: Settings
    spec: PipelineSpec
    store: SampleStore
    fitted_units: Mapping[str, FittedUnit]
    modalities: Mapping[str, str]
    model_digests: Mapping[str, str]
    source_digests: Mapping[str, list[str]]


def serialise_gallery(content: GalleryContent) -> bytes:
    """Return the bytes of a gallery file in the current format."""
    samples = content.store.samples
    flat_values = [sample.features.values.ravel() for sample in samples]
    arrays: dict[str, Array] = {"samples": np.concatenate([np.empty(0, np.float32), *flat_values])}
    for unit, fitted in content.fitted_units.items():
        arrays[f"columns/{unit}"] = fitted.columns
        arrays |= {f"models/{unit}/{key}": array for key, array in fitted.model.items()}
    sessions = dict.fromkeys(sample.session for sample in samples)
    header = {
        "settings": content.settings.model_dump(mode="json", exclude={"costs"}),
        "pipeline": content.spec.model_dump(mode="json"),
        "people": content.store.names,
        "samples": [_describe_sample(sample) for sample in samples],
        "modalities": dict(sorted(content.modalities.items())),
        "model_digests": dict(sorted(content.model_digests.items())),
        "source_digests": {
            key: content.source_digests[key] for key in sessions if key in content.source_digests
        },
    }
    return storage.pack_arrays(arrays, kind=_KIND, version=FORMAT_VERSION, header=header)


def deserialise_gallery(data: bytes, source: object) -> GalleryContent:
    """Parse a gallery file of any released format, without importing its pathways or units."""
    stored = storage.unpack_arrays(data, kind=_KIND, version=FORMAT_VERSION, source=source)
    header, arrays = migrate_gallery_header(stored.header, stored.version), stored.arrays
    spec = PipelineSpec.model_validate(header["pipeline"])
    samples, offset = [], 0
    for candidate, session, feature, quality, shape in header["samples"]:
        values = arrays["samples"][offset : offset + math.prod(shape)].reshape(shape)
        offset += values.size
        samples.append(Sample(candidate, session, Features(feature, values, quality)))
    names = header.get("people")
    if names is None:
        names, samples = _assign_ids(samples)
    ids = list(names)
    columns = {
        unit: arrays[f"columns/{unit}"]
        for unit in spec.units
        if f"columns/{unit}" in arrays and unit not in header["stale_units"]
    }
    store = SampleStore(
        names,
        samples,
        {spec.units[unit].feature: [ids[index] for index in columns[unit]] for unit in columns},
    )
    fitted_units = {}
    for unit in columns:
        prefix = f"models/{unit}/"
        model = {key.removeprefix(prefix): array for key, array in arrays.items() if key.startswith(prefix)}
        fitted_units[unit] = FittedUnit(model, columns[unit], store.count_samples(spec.units[unit].feature))
    settings = Settings.model_validate(header["settings"])
    digests = header["model_digests"], header.get("source_digests", {})
    return GalleryContent(settings, spec, store, fitted_units, header["modalities"], *digests)


def _assign_ids(samples: list[Sample]) -> tuple[dict[str, str], list[Sample]]:
    """Give ids to the people of format 1, whose samples hold names. Return (names by id, samples)."""
    empty_store, id_by_name = SampleStore({}, []), dict[str, str]()
    for sample in samples:
        if sample.candidate not in id_by_name:
            id_by_name[sample.candidate] = empty_store.create_id(sample.candidate, sample.features)
    names = {person_id: name for name, person_id in id_by_name.items()}
    return names, [replace(sample, candidate=id_by_name[sample.candidate]) for sample in samples]


def _describe_sample(sample: Sample) -> tuple[str, str, str, float, tuple[int, ...]]:
    features = sample.features
    return sample.candidate, sample.session, features.name, features.quality, features.values.shape
