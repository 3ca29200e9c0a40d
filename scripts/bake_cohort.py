"""Record the synthetic people in assets/cohort: `python -m scripts.bake_cohort`."""

import math
from dataclasses import replace

import numpy as np
import soundfile
from PIL import Image

from perception.common.arrays import Floats, Pixels
from perception.face import learned
from perception.face.alignment import RotatedRoi
from perception.face.search import search_faces
from perception.observations import Audio, Photo
from perception.voice import onnx_pathway
from perception.voice.frames import SAMPLE_RATE_HZ
from sim.people.human_model import HumanModel
from sim.people.population import Person, draw_person
from sim.scenario.camera import CameraSettings
from sim.scenario.microphone import MicrophoneSettings
from sim.scenario.population import PopulationSettings
from sim.sensors import microphone
from sim.sensors.camera import Camera, create_enrolment_scene

SEED = 9100
FACE_COUNT, VOICE_COUNT = 64, 40
YAW_SDS_RAD = (0.1, 0.25)  # one session each: an enrolment photo and a probe
CAMERA = CameraSettings(fov=math.radians(50))  # a face is about 100 px wide, as in an ordinary photo


def render_tile(person: Person, yaw_sd_rad: float, rng: np.random.Generator) -> Pixels:
    """Render the person on a new day, and crop a square of about twice the face's size."""
    scene = create_enrolment_scene(HumanModel(person, rng), CAMERA, rng)
    scene = replace(scene, pose=replace(scene.pose, head_yaw_rad=rng.normal(0, yaw_sd_rad)))
    photo = Camera(CAMERA, rng).read_frame(scene).observation
    assert isinstance(photo, Photo)
    box = search_faces(photo.pixels, min_width_px=None, subject_only=True)[0].box
    return RotatedRoi(box.centre_px, 1.8 * abs(box.edge_px)).crop(photo.pixels, learned.COHORT_TILE_PX)


def record_clip(person: Person, rng: np.random.Generator) -> Floats:
    """Record digit strings from a new position in the lab, and normalise the peak."""
    (chunks,) = microphone.record_enrolment(person, MicrophoneSettings(enrolment_strings=2), rng)
    samples = np.concatenate([chunk.samples for chunk in chunks if isinstance(chunk, Audio)])
    clip = samples[: onnx_pathway.COHORT_CLIP_S * SAMPLE_RATE_HZ]
    return np.asarray(0.5 * clip / abs(clip).max())


def main() -> None:
    rng = np.random.default_rng(SEED)
    people = [draw_person(SEED, index, PopulationSettings()) for index in range(FACE_COUNT)]
    rows = [np.hstack([render_tile(person, sd, rng) for sd in YAW_SDS_RAD]) for person in people]
    Image.fromarray(np.vstack(rows)).save(learned.COHORT_PATH, quality=90)
    clips = [
        record_clip(person, rng)
        for person in people[:VOICE_COUNT]
        for _ in range(onnx_pathway.COHORT_SESSION_COUNT)
    ]
    soundfile.write(onnx_pathway.COHORT_PATH, np.concatenate(clips), SAMPLE_RATE_HZ, "OPUS", format="OGG")


if __name__ == "__main__":
    main()
