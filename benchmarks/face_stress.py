"""Measure face accuracy on degraded images: `python -m benchmarks.face_stress [CASE...]`.

A case in `DEGRADATIONS` degrades a whole data set, including the enrolment, which raises impostor scores.
A case in `DISGUISES` changes one enrolled person and all probes, as a shared mask or camera does. The `twin`
case enrols synthetic people at 2 m and probes them at 30 to 70 px, with random lighting and head yaw.
"""

from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial

import click
import cv2
import numpy as np

from benchmarks.protocol import (
    Experiment,
    Recordings,
    extract_enrolment_features,
    extract_probe_features,
    get_data_directory,
    read_people,
)
from benchmarks.real_sets import print_table
from perception.common.arrays import Array, Ints, Pixels
from perception.face.search import search_faces
from perception.observations import Observation, Photo
from perception.settings import Settings
from sim.people.human_model import HumanModel
from sim.people.population import Person, draw_person
from sim.scenario.camera import CameraSettings
from sim.scenario.population import PopulationSettings
from sim.sensors.camera import Camera, create_enrolment_scene, record_enrolment
from sim.world.scene import Light

PERSON_COUNT, PROBES_PER_PERSON, SEED = 87, 3, 200

type Degradation = Callable[[Pixels], Array]


def shrink_image(pixels: Pixels, scale: float) -> Array:
    return cv2.resize(pixels, None, fx=scale, fy=scale, interpolation=cv2.INTER_AREA)


def locate_landmarks(pixels: Pixels) -> tuple[Ints, float]:
    """Return the subject's landmarks in whole pixels, and the width of the face."""
    face = search_faces(pixels, subject_only=True)[0]
    return np.rint(face.mesh_px[:, :2]).astype(np.int32), face.width_px


def draw_mask(pixels: Pixels, grey: int = 215) -> Array:
    """Draw a face mask from the bridge of the nose to the chin."""
    outline = locate_landmarks(pixels)[0][[227, 195, 447, 397, 152, 172]]
    return cv2.fillPoly(pixels.copy(), [outline], (grey,) * 3)


def draw_sunglasses(pixels: Pixels) -> Array:
    (points, width_px), result = locate_landmarks(pixels), pixels.copy()
    for corners in ([33, 133], [362, 263]):
        centre = points[corners].mean(axis=0).astype(int).tolist()
        cv2.ellipse(result, centre, (round(0.2 * width_px), round(0.14 * width_px)), 0, 0, 360, (15,) * 3, -1)
    return cv2.line(result, points[33].tolist(), points[263].tolist(), (15,) * 3, 2)


DEGRADATIONS: dict[str, tuple[str, Degradation]] = {
    "orl-20px": ("faces_orl", partial(shrink_image, scale=0.27)),
    "orl-30px": ("faces_orl", partial(shrink_image, scale=0.41)),
    "yale-20px": ("faces_yale", partial(shrink_image, scale=0.165)),
    "yale-30px": ("faces_yale", partial(shrink_image, scale=0.245)),
    "blurred": ("faces_orl", lambda pixels: cv2.GaussianBlur(pixels, (0, 0), 2.5)),
    "dark": ("faces_orl", lambda pixels: pixels * 0.2),
    "side-lit": ("faces_orl", lambda pixels: pixels * np.linspace(0.15, 1.5, pixels.shape[1])),
}
DISGUISES: dict[str, Degradation] = {
    "mask": draw_mask,
    "sunglasses": draw_sunglasses,
    "low-resolution": partial(shrink_image, scale=0.27),
}
CASES = [*DEGRADATIONS, *DISGUISES, "twin"]


def read_degraded_split(dataset: str, split: str, degrade: Degradation) -> Recordings:
    rng = np.random.default_rng(0)

    def degrade_photo(photo: Observation) -> Photo:
        assert isinstance(photo, Photo)
        return Photo(rng.normal(degrade(photo.pixels), 2).clip(0, 255).astype(np.uint8))

    return {
        name: [list(map(degrade_photo, recording)) for recording in recordings]
        for name, recordings in read_people(get_data_directory() / dataset / split).items()
    }


def render_probes(
    person: Person, camera: CameraSettings, rng: np.random.Generator
) -> Iterator[list[Observation]]:
    for _ in range(PROBES_PER_PERSON):
        scene = create_enrolment_scene(HumanModel(person, rng), camera, rng)
        pose = replace(scene.pose, x_m=rng.uniform(1.5, 2.9), head_yaw_rad=rng.normal(0, 0.25))
        light = Light(
            rng.uniform(150, 700), np.pi + rng.uniform(-1.8, 1.8), *rng.uniform((0.1, 0.15), (1, 0.7))
        )
        photo = Camera(camera, rng).read_frame(replace(scene, pose=pose, light=light, boxes=())).observation
        yield [photo] if photo else []


def load_recordings(case: str) -> tuple[Recordings, Recordings]:
    """Return the enrolment and probe recordings of `case`."""
    if case == "twin":
        rng, camera = np.random.default_rng(0), CameraSettings()
        people = [draw_person(SEED, index, PopulationSettings()) for index in range(PERSON_COUNT)]
        enrolment = {person.name: list(record_enrolment(person, camera, rng)) for person in people}
        return enrolment, {person.name: list(render_probes(person, camera, rng)) for person in people}
    dataset, degrade = DEGRADATIONS.get(case) or ("faces_orl", DISGUISES[case])
    return read_degraded_split(dataset, "enroll", degrade), read_degraded_split(dataset, "probe", degrade)


def print_disguise_rates(disguised: Experiment, draws: int) -> None:
    """Evaluate galleries of 5 people, one of whom enrolled in the disguise that every probe wears."""
    plain = extract_enrolment_features(
        disguised.settings, read_people(get_data_directory() / "faces_orl/enroll")
    )
    rng, results = np.random.default_rng(0), []
    for _ in range(draws):
        first_name, *other_names = rng.choice(sorted(plain), 5, replace=False).tolist()
        enrolment = {first_name: disguised.enrolment_features[first_name]}
        enrolment |= {name: plain[name] for name in other_names}
        results.append(replace(disguised, enrolment_features=enrolment).run_open_set(5))
    named, rejected, fpir = np.mean([(r.correct_rate, r.rejection_rate, r.fpir) for r in results], axis=0)
    print(f"  named {named:.1%}, rejected {rejected:.1%}, strangers named {fpir:.2%}")


@click.command(help=__doc__)
@click.argument("cases", nargs=-1, type=click.Choice(CASES))
@click.option("--method", default="adaptive", help="The face method.")
@click.option("--draws", default=20, help="Number of random galleries per size.")
def main(cases: tuple[str, ...], method: str, draws: int) -> None:
    preset = "paper" if method == "paper" else "adaptive"
    settings = Settings.model_validate(
        {"preset": preset, "modalities": ["face"], "methods": {"face": method}}
    )
    for case in cases or CASES:
        enrolment, probes = load_recordings(case)
        experiment = Experiment(
            settings,
            extract_enrolment_features(settings, enrolment),
            extract_probe_features(settings, probes),
        )
        print(case, flush=True)
        (print_disguise_rates if case in DISGUISES else print_table)(experiment, draws)


if __name__ == "__main__":
    main()
