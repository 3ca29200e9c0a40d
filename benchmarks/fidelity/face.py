"""Compare synthetic and real faces: `python -m benchmarks.fidelity.face faces_orl --preset paper`.

The synthetic photos match the real ones in number, size, colour mode, exposure and head pose variance. The
probes of both data sets then pass through the twin's camera model.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Self

import click
import cv2
import numpy as np

from benchmarks.fidelity.harness import Dataset, Degradation, compare_datasets, read_split
from perception.common.arrays import Floats
from perception.observations import Observation, Photo
from perception.settings import Settings
from sim.people.human_model import HumanModel
from sim.people.population import Person, draw_person
from sim.randomness import create_rng
from sim.robot.state import RobotState
from sim.scenario.camera import CameraSettings
from sim.scenario.population import PopulationSettings
from sim.sensors import raster
from sim.sensors.camera import ENROLMENT_RANGE_M, create_enrolment_scene, create_pinhole
from sim.sensors.exposure import apply_sensor_model
from sim.sensors.portrait import FACE_WIDTH_M, detect_face
from sim.world.pinhole import Roi

CAMERA = CameraSettings()


def measure_face_radiance(radiance: Floats, centre_px: Sequence[float], face_width_px: float) -> float:
    """Return the mean radiance over the central two thirds of a face."""
    left, top = np.subtract(centre_px, face_width_px / 3).astype(int).clip(0)
    side_px = int(2 * face_width_px / 3)
    return float(radiance[top : top + side_px, left : left + side_px].mean())


@dataclass(frozen=True)
class CaptureConditions:
    """Imaging conditions of a data set. `pose_sd_rad` is the within-person SD of yaw and pitch."""

    image_shape: tuple[int, ...]
    face_width_px: float
    face_radiance: float
    pose_sd_rad: tuple[float, float]

    @classmethod
    def from_photos(cls, photos_by_person: Sequence[Sequence[Photo]]) -> Self:
        widths_px, radiances, pose_variances = [], [], []
        for photos in photos_by_person:
            poses_rad = []
            for photo in photos:
                if face := detect_face(photo.pixels):
                    centre_px = face.mesh_px[:, :2].mean(axis=0)
                    radiances.append(
                        measure_face_radiance((photo.pixels / 255) ** 2, centre_px, face.width_px)
                    )
                    widths_px.append(face.width_px)
                    poses_rad.append((face.yaw_rad, face.pitch_rad))
            pose_variances.append(np.var(poses_rad, axis=0, ddof=1))
        yaw_sd, pitch_sd = np.sqrt(np.mean(pose_variances, axis=0)).tolist()
        image_shape = photos_by_person[0][0].pixels.shape
        return cls(image_shape, float(np.median(widths_px)), float(np.median(radiances)), (yaw_sd, pitch_sd))

    def render_recording(self, person: Person, rng: np.random.Generator) -> list[Observation]:
        """Render one photo of `person` under these conditions."""
        human_model = HumanModel(person, rng)
        camera = CAMERA.model_copy(update={"height": human_model.rest_joints_m[3, 2]})
        scene = create_enrolment_scene(human_model, camera, rng)
        yaw_rad, pitch_rad = rng.normal(0, self.pose_sd_rad)
        scene = replace(scene, pose=replace(scene.pose, head_yaw_rad=yaw_rad, head_pitch_rad=pitch_rad))
        focal_px = self.face_width_px * ENROLMENT_RANGE_M / FACE_WIDTH_M
        pinhole = replace(create_pinhole(camera, scene.robot), focal_px=focal_px)
        head_m = human_model.compute_head_position(scene.pose)
        mouth_m = human_model.compute_mouth_position(scene.pose)
        column, row, _ = pinhole.project_points((head_m + mouth_m / 4) / 1.25)
        height, width = self.image_shape[:2]
        roi = Roi(int(column - width / 2), int(row - height / 2), width, height)
        radiance = raster.render_colour(scene, pinhole, roi)
        if len(self.image_shape) == 2:
            radiance = cv2.cvtColor(radiance, cv2.COLOR_RGB2GRAY)
        rendered_radiance = measure_face_radiance(radiance, (width / 2, height / 2), self.face_width_px)
        radiance *= self.face_radiance / rendered_radiance
        return [Photo(apply_sensor_model(radiance, camera, lux=scene.light.lux, motion_px_s=(0, 0), rng=rng))]


def simulate_capture(
    recording: Sequence[Photo],
    rng: np.random.Generator,
    *,
    conditions: CaptureConditions,
    range_m: float,
    lux: float,
    sway_m_s: float,
) -> Iterator[Observation]:
    """Rescale photos to the face size at `range_m`, and apply the camera's blur and noise."""
    pixels_per_m = create_pinhole(CAMERA, RobotState()).focal_px / range_m
    scale = FACE_WIDTH_M * pixels_per_m / conditions.face_width_px
    motion_px_s = (sway_m_s * pixels_per_m, 0)
    for photo in recording:
        radiance = (photo.pixels / np.float32(255)) ** 2
        resized = cv2.resize(radiance, None, fx=scale, fy=scale, interpolation=cv2.INTER_AREA)
        yield Photo(apply_sensor_model(resized, CAMERA, lux=lux, motion_px_s=motion_px_s, rng=rng))


def build_levels(conditions: CaptureConditions) -> dict[str, Degradation]:
    capture = partial(simulate_capture, conditions=conditions)
    return {
        "clean": lambda recording, _: recording,
        "2 m, 400 lx": partial(capture, range_m=2, lux=400, sway_m_s=0),
        "2.5 m, 50 lx, moving": partial(capture, range_m=2.5, lux=50, sway_m_s=0.3),
        "2.8 m, 10 lx, moving": partial(capture, range_m=2.8, lux=10, sway_m_s=0.5),
    }


def build_datasets(
    dataset: str, population: PopulationSettings
) -> tuple[CaptureConditions, Dataset, Dataset]:
    """Return the real data set's conditions, the real data set, and a matched synthetic one."""
    enrolment, probes = read_split(dataset, "enroll"), read_split(dataset, "probe")
    conditions = CaptureConditions.from_photos(
        [[recording[0] for recording in enrolment[name] + probes[name]] for name in enrolment]
    )
    synthetic_enrolment, synthetic_probes = {}, {}
    for index, name in enumerate(enrolment):
        person = draw_person(population.seed, index, population)
        rng = create_rng(population.seed, index, "studio")
        synthetic_enrolment[person.name] = [conditions.render_recording(person, rng) for _ in enrolment[name]]
        synthetic_probes[person.name] = [conditions.render_recording(person, rng) for _ in probes[name]]
    return conditions, Dataset(enrolment, probes), Dataset(synthetic_enrolment, synthetic_probes)


@click.command(help=__doc__)
@click.argument("dataset", type=click.Choice(["faces_orl", "faces_yale"]))
@click.option("--preset", type=click.Choice(["paper", "adaptive"]), default="adaptive")
@click.option("--seed", default=1, help="Seed of the synthetic population. Seed 0 was used for tuning.")
@click.option("--draws", default=3, help="Number of random galleries for the FPIR.")
def main(dataset: str, preset: str, seed: int, draws: int) -> None:
    conditions, real, synthetic = build_datasets(dataset, PopulationSettings(seed=seed))
    settings = Settings(preset=preset, modalities=["face"])
    compare_datasets(dataset, settings, real, synthetic, build_levels(conditions), draws=draws)


if __name__ == "__main__":
    main()
