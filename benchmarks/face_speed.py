"""Measure CPU time per image, from pixels to the scores of 87 candidates: `python -m benchmarks.face_speed`.

dlib is included if it is installed and PERCEPT_TWIN_WEIGHTS names a directory that contains its ResNet and
its 5-point shape predictor.
"""

import os
import time
from collections.abc import Callable, Sequence
from dataclasses import replace
from importlib.util import find_spec
from pathlib import Path

import cv2
import numpy as np
from threadpoolctl import threadpool_limits

from benchmarks.protocol import get_data_directory
from perception.common.arrays import Pixels
from perception.common.model_store import WEIGHTS_VARIABLE
from perception.contracts import Features
from perception.face.alignment import to_rgb
from perception.face.learned import DLIB_RESNET
from perception.files.photos import read_photo
from perception.gallery import Gallery
from perception.observations import Photo
from perception.settings import Settings
from sim.people.human_model import HumanModel
from sim.people.population import draw_person
from sim.scenario.camera import CameraSettings
from sim.scenario.population import PopulationSettings
from sim.sensors.camera import Camera, create_enrolment_scene

PERSON_COUNT, SAMPLES_PER_PERSON, PROBE_COUNT = 87, 7, 20

type ImageProcessor = Callable[[Pixels], object]


def render_images(count: int, camera: CameraSettings, **pose_fields: float) -> list[Pixels]:
    rng, images = np.random.default_rng(0), []
    for index in range(count):
        human_model = HumanModel(draw_person(1, index, PopulationSettings()), rng)
        scene = create_enrolment_scene(human_model, camera, rng)
        scene = replace(scene, pose=replace(scene.pose, **pose_fields), boxes=())
        photo = Camera(camera, rng).read_frame(scene).observation
        assert isinstance(photo, Photo)
        images.append(photo.pixels)
    return images


def read_probe_images(dataset: str) -> list[Pixels]:
    paths = sorted((get_data_directory() / dataset).glob("probe/*/*"))
    return [read_photo(path).pixels for path in paths[::7][:PROBE_COUNT]]


def create_preset_processor(preset: str, portraits: Sequence[Pixels]) -> ImageProcessor:
    """Enrol noisy copies of one sample per person, since only the gallery size affects the timing."""
    gallery = Gallery(Settings.model_validate({"preset": preset, "modalities": ["face"]}))
    rng = np.random.default_rng(0)
    for index, pixels in enumerate(portraits):
        samples = gallery.pipeline.extract_enrolment_features([Photo(pixels)])
        for _ in range(SAMPLES_PER_PERSON):
            noisy_samples = [
                Features(sample.name, sample.values * rng.normal(1, 0.02, sample.values.shape))
                for sample in samples
            ]
            gallery.add_features(str(index), noisy_samples)
    snapshot, (pathway,) = gallery.get_snapshot(), gallery.pipeline.pathways.values()

    def score_image(pixels: Pixels) -> object:
        return [
            snapshot.score(unit, features)
            for features in pathway.extract(Photo(pixels), pathway.produces).features
            for unit in gallery.pipeline.units_by_feature[features.name]
        ]

    return score_image


def create_dlib_processor(weights_directory: Path) -> ImageProcessor:
    """Build dlib's standard pipeline: HOG detection at twice the resolution, 5 landmarks, and the ResNet."""
    import dlib

    detector = dlib.get_frontal_face_detector()
    shape_predictor = dlib.shape_predictor(str(weights_directory / "shape_predictor_5_face_landmarks.dat"))
    network = dlib.face_recognition_model_v1(str(weights_directory / DLIB_RESNET.name))

    def embed_faces(pixels: Pixels) -> object:
        rgb = to_rgb(pixels)
        return [network.compute_face_descriptor(rgb, shape_predictor(rgb, box)) for box in detector(rgb, 1)]

    return embed_faces


def measure_cost_ms(process_image: ImageProcessor, images: Sequence[Pixels]) -> float:
    """Return the mean CPU time per image, after one warm-up call."""
    process_image(images[0])
    start_s = time.process_time()
    for pixels in images:
        process_image(pixels)
    return 1000 * (time.process_time() - start_s) / len(images)


def main() -> None:
    roi_camera = CameraSettings()
    portraits = render_images(PERSON_COUNT, roi_camera)
    processors = {preset: create_preset_processor(preset, portraits) for preset in ("paper", "adaptive")}
    if find_spec("dlib") and (weights_directory := os.environ.get(WEIGHTS_VARIABLE)):
        processors["dlib"] = create_dlib_processor(Path(weights_directory))
    cases = {
        "twin ROI, 2 m": portraits[:PROBE_COUNT],
        "twin ROI, 4.2 m": render_images(PROBE_COUNT, roi_camera, x_m=4.2),
        "twin ROI, back of the head": render_images(PROBE_COUNT, roi_camera, heading_rad=0),
        "twin frame, 1328 × 1048": render_images(3, CameraSettings(whole_frame=True)),
        "faces_orl": read_probe_images("faces_orl"),
        "faces_yale": read_probe_images("faces_yale"),
        "faces_lfw": read_probe_images("faces_lfw"),
    }
    for case, images in cases.items():
        costs_ms = {method: measure_cost_ms(processor, images) for method, processor in processors.items()}
        line = ", ".join(f"{method} {cost_ms:.1f} ms" for method, cost_ms in costs_ms.items())
        if "dlib" in costs_ms:
            line += f"; adaptive is {costs_ms['dlib'] / costs_ms['adaptive']:.1f} × as fast"
        print(f"{case:30}", line)


if __name__ == "__main__":
    cv2.setNumThreads(1)
    with threadpool_limits(1):
        main()
