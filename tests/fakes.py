"""A pathway and a unit whose scores can be computed by hand. A person is identified by head height."""

from pathlib import Path

import numpy as np

from perception.contracts import Extraction, Features, Pathway, Unit
from perception.gallery import Gallery
from perception.observations import Skeleton
from perception.settings import Settings


class HeadHeightPathway(Pathway):
    modality, reads, produces = "body", Skeleton, ("height",)

    def __init__(self, weights=None):
        self._weights = weights

    def extract(self, observation, requested_features):
        if "height" not in requested_features:
            return Extraction()
        return Extraction((Features("height", observation.joints_m[3, 1:2]),))

    def get_model_files(self):
        return {"head_weights": Path(self._weights)} if self._weights else {}


class HeightDistanceUnit(Unit):
    """Scores 20 nats at the enrolled height, minus 1 nat per centimetre of difference."""

    def fit(self, enrolment):
        heights = np.array([sample.values[0] for sample in enrolment.samples])
        return {"heights": np.bincount(enrolment.labels, heights) / np.bincount(enrolment.labels)}

    def score(self, model, features, candidates):
        return 20 - 100 * np.abs(model["heights"][candidates] - features.values[0])


PLUGIN_SETTINGS = {
    "modalities": ["body"],
    "pathways": {"head": {"use": "tests.fakes:HeadHeightPathway"}},
    "units": {"nearness": {"use": "tests.fakes:HeightDistanceUnit", "feature": "height"}},
}


def create_settings(**overrides):
    """Return settings with the fake components only: the built-in units are off."""
    disabled_units = dict.fromkeys(Settings(modalities=["body"]).pipeline_spec.units, "off")
    return Settings.model_validate(
        PLUGIN_SETTINGS | {"units": PLUGIN_SETTINGS["units"] | disabled_units} | overrides
    )


def create_skeleton(height_m, tick=0, track=0):
    return Skeleton(np.full((20, 3), height_m), tick=tick, track=track)


def create_gallery(**heights_m):
    gallery = Gallery(create_settings())
    for name, height_m in heights_m.items():
        gallery.add(name, [create_skeleton(height_m)])
    return gallery
