from dataclasses import replace
from functools import cache

import numpy as np
import pytest

from sim.people.human_model import HumanModel
from sim.people.population import draw_person
from sim.scenario.camera import CameraSettings
from sim.scenario.population import PopulationSettings
from sim.sensors.camera import Camera, create_enrolment_scene


@pytest.fixture(scope="session")
def render_portrait():
    """Return a function that renders a synthetic person. Keywords replace `Pose` fields; `x_m` is range."""

    @cache
    def render_pixels(person_index=0, session_index=0, **pose_fields):
        rng, settings = np.random.default_rng([person_index, session_index]), CameraSettings()
        human_model = HumanModel(draw_person(7, person_index, PopulationSettings()), rng)
        scene = create_enrolment_scene(human_model, settings, rng)
        scene = replace(scene, pose=replace(scene.pose, **pose_fields), boxes=())
        return Camera(settings, rng).read_frame(scene).observation.pixels

    return render_pixels


@pytest.fixture(scope="session")
def compose_frame():
    """Return a function that pastes each (image, left, top) onto a uniform grey frame of a given shape."""

    def paste_images(shape, *placements):
        frame = np.full((*shape, 3), 150, np.uint8)
        for image, left, top in placements:
            frame[top : top + image.shape[0], left : left + image.shape[1]] = image
        return frame

    return paste_images
