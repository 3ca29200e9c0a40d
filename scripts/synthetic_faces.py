"""Photos of the twin's people under random conditions, on which the bundled face models are fitted."""

import math
from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple

import cv2
import numpy as np

from perception.common.arrays import Floats, Pixels
from perception.face.mesh import FaceMesh
from perception.face.search import search_faces
from perception.observations import Photo
from sim.people.human_model import HumanModel
from sim.people.population import draw_person
from sim.scenario.camera import CameraSettings
from sim.scenario.population import PopulationSettings
from sim.sensors.camera import Camera, create_enrolment_scene
from sim.world.scene import Box, Light, Scene

SEED = 9000
PERSON_COUNT = 800
PHOTOS_PER_PERSON = 4


class FaceSample(NamedTuple):
    person_index: int
    pixels: Pixels
    face: FaceMesh


def draw_scene(human_model: HumanModel, rng: np.random.Generator) -> Scene:
    """Draw a range, head pose, expression and lighting. Every second scene has a cluttered background."""
    scene, range_m = create_enrolment_scene(human_model, CameraSettings(), rng), 0.9 * 3 ** rng.random()
    pose = replace(
        scene.pose,
        x_m=range_m,
        head_yaw_rad=rng.normal(0, 0.33),
        head_pitch_rad=scene.pose.head_pitch_rad + rng.normal(0, 0.15),
        smile=max(rng.uniform(-0.7, 1.5), 0),
        mouth_open=max(rng.uniform(-0.7, 0.8), 0),
    )
    light = Light(
        80 * 10 ** rng.random(), math.pi + rng.uniform(-1.8, 1.8), *rng.uniform((-0.2, 0.1), (1.2, 0.85))
    )
    boxes = [Box((range_m + 1, 0, 1.5), (0.1, 12, 3), colour=tuple(rng.uniform(0.03, 1) * np.ones(3)))]
    for _ in range(rng.choice([0, 12])):
        centre_m = rng.uniform((range_m + 0.4, -0.35, 1.2), (range_m + 0.9, 0.35, 2))
        boxes.append(Box(tuple(centre_m), tuple(rng.uniform(0.02, 0.25, 3)), colour=tuple(rng.random(3))))
    return replace(scene, pose=pose, light=light, boxes=tuple(boxes))


def render_samples() -> Iterator[FaceSample]:
    """Render the training photos, skipping those without a face."""
    rng = np.random.default_rng(SEED)
    for person_index in range(PERSON_COUNT):
        person = draw_person(SEED, person_index, PopulationSettings())
        for _ in range(PHOTOS_PER_PERSON):
            camera = Camera(CameraSettings(), rng)
            photo = camera.read_frame(draw_scene(HumanModel(person, rng), rng)).observation
            if isinstance(photo, Photo) and (faces := search_faces(photo.pixels, subject_only=True)):
                yield FaceSample(person_index, photo.pixels, faces[0])


def draw_noise(grid_size: int, side_px: int, rng: np.random.Generator) -> Floats:
    """Draw smooth noise of unit SD and shape (side_px, side_px) by upsampling a random grid."""
    grid = rng.standard_normal((grid_size, grid_size), np.float32)
    return np.asarray(cv2.resize(grid, (side_px, side_px), interpolation=cv2.INTER_CUBIC), np.float32)


def randomise_tones(image: Floats, rng: np.random.Generator) -> Floats:
    """Apply what the twin's camera lacks to a square grey image: tone curves, sharpening and uneven light."""
    image = (image / 255) ** math.exp(rng.normal(0, 0.3)) * math.exp(rng.normal(0, 0.25))
    image += rng.uniform(-1, 1.5) * (image - cv2.GaussianBlur(image, (0, 0), 1))
    for grid_size in (3, 7, 20):
        image *= np.exp(rng.uniform(0, 0.6 / grid_size**0.6) * draw_noise(grid_size, len(image), rng))
    noise = rng.uniform(0, 3) * rng.standard_normal(image.shape, np.float32)
    return np.asarray((255 * image + noise).clip(0, 255))
