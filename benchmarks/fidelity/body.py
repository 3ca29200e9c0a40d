"""Compare synthetic and real bodies: `python -m benchmarks.fidelity.body [SET...] [--preset NAME]`."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial

import click
import numpy as np

from benchmarks.fidelity.harness import Dataset, Degradation, compare_datasets, read_split
from perception.common.skeleton import get_joint_indices
from perception.observations import Depth, Observation, Skeleton
from perception.settings import Settings
from sim.people.human_model import HumanModel
from sim.people.population import draw_person
from sim.people.pose import Pose
from sim.randomness import create_rng
from sim.scenario.kinect import KinectSettings
from sim.scenario.population import PopulationSettings
from sim.sensors.kinect import Kinect
from sim.world.scene import Scene


@dataclass(frozen=True)
class Action:
    """A motion clip. Each pair holds the start and end values of a linearly interpolated pose parameter."""

    frame_count: int
    yaw_deg: tuple[float, float] = (0, 0)
    sitting: tuple[float, float] = (0, 0)
    arms_out: tuple[float, float] = (0, 0)
    distance_m: float = 0.0


@dataclass(frozen=True)
class DatasetSpec:
    """The structure of a real data set. With `has_depth`, every tenth frame has a depth image."""

    person_count: int
    enrolment_actions: Sequence[Action]
    probe_actions: Sequence[Action]
    has_depth: bool


_STAND, _RAISE_ARMS = Action(30), Action(30, arms_out=(0, 1))
_UTKINECT_ACTIONS = (
    Action(40, yaw_deg=(75, 75), distance_m=1.8),  # walk
    Action(40, yaw_deg=(45, 45), distance_m=1.2),  # carry
    Action(30, sitting=(0, 1)),  # sit down
    Action(24, sitting=(1, 0)),  # stand up
    Action(30, yaw_deg=(45, 45), sitting=(0.2, 0.8)),  # pick up
    *[Action(12, yaw_deg=(10, 35), arms_out=(0, 0.5))] * 3,  # throw, push, pull
    _RAISE_ARMS,  # wave
    _STAND,  # clap
)
DATASET_SPECS = {
    "bodies_utkinect": DatasetSpec(10, _UTKINECT_ACTIONS, _UTKINECT_ACTIONS, has_depth=False),
    "bodies_msr": DatasetSpec(9, [_RAISE_ARMS] * 3, [_STAND, _RAISE_ARMS] * 3, has_depth=True),
}


def record_action(
    human_model: HumanModel, action: Action, has_depth: bool, rng: np.random.Generator
) -> Iterator[Observation]:
    kinect = Kinect(KinectSettings(), rng)
    range_m, yaw_offset_rad = rng.uniform(2.7, 3.2), rng.normal(0, 0.15)
    for frame_index, progress in enumerate(np.linspace(0, 1, action.frame_count)):
        yaw_deg, sitting, arms_out = (
            start + progress * (end - start)
            for start, end in (action.yaw_deg, action.sitting, action.arms_out)
        )
        heading_rad = math.pi + math.radians(yaw_deg) + yaw_offset_rad
        walked_m = (progress - 0.5) * action.distance_m
        x_m, y_m = range_m + walked_m * math.cos(heading_rad), walked_m * math.sin(heading_rad)
        pose = Pose(x_m, y_m, heading_rad, walked_m, bool(action.distance_m), sitting, arms_out)
        scene = Scene(frame_index, 0, human_model, pose)
        if isinstance(skeleton := kinect.read_skeleton(scene).observation, Skeleton):
            yield replace(skeleton, floor_y_m=None)  # the real data sets have no floor plane
        if has_depth and frame_index % 10 == 0 and (depth := kinect.read_depth(scene).observation):
            yield depth


def generate_dataset(dataset: str, seed: int) -> Dataset:
    """Generate the synthetic counterpart of `dataset`. As in the real data, clothing is constant."""
    spec, rng = DATASET_SPECS[dataset], create_rng(seed, dataset)
    human_models = [
        HumanModel(draw_person(seed, index, PopulationSettings()), rng) for index in range(spec.person_count)
    ]

    def record_split(actions: Sequence[Action]) -> dict[str, list[list[Observation]]]:
        return {
            model.person.name: [list(record_action(model, action, spec.has_depth, rng)) for action in actions]
            for model in human_models
        }

    return Dataset(record_split(spec.enrolment_actions), record_split(spec.probe_actions))


def subsample_probes(dataset: Dataset) -> Dataset:
    """Keep every third probe skeleton, which approximates a robot's sampling rate, and all depth images."""

    def subsample_recording(recording: list[Observation]) -> list[Observation]:
        skeletons = [observation for observation in recording if isinstance(observation, Skeleton)]
        return [
            *skeletons[::3],
            *(observation for observation in recording if isinstance(observation, Depth)),
        ]

    probes = {name: list(map(subsample_recording, recordings)) for name, recordings in dataset.probes.items()}
    return Dataset(dataset.enrolment, probes)


def add_joint_noise(
    recording: Sequence[Observation], rng: np.random.Generator, *, sd_m: float
) -> Iterator[Observation]:
    """Add Gaussian joint errors, with half of the variance constant over the recording."""
    bias = rng.normal(size=(20, 3))
    for observation in recording:
        if isinstance(observation, Skeleton | Depth):
            errors_m = sd_m * (bias + rng.normal(size=(20, 3))) / 2**0.5
            yield replace(observation, joints_m=observation.joints_m + errors_m)


def drop_ankles_and_feet(recording: Sequence[Observation], rng: np.random.Generator) -> Iterator[Observation]:
    is_lost = np.isin(np.arange(20), get_joint_indices("Ankle* Foot*"))[:, None]
    for observation in recording:
        if isinstance(observation, Skeleton | Depth):
            yield replace(observation, joints_m=np.where(is_lost, np.nan, observation.joints_m))


LEVELS: dict[str, Degradation] = {
    "clean": lambda recording, _: recording,
    **{f"joint noise, {sd_mm} mm": partial(add_joint_noise, sd_m=sd_mm / 1000) for sd_mm in (10, 20, 40)},
    "ankles and feet lost": drop_ankles_and_feet,
}


@click.command(help=__doc__)
@click.argument("datasets", nargs=-1, type=click.Choice(list(DATASET_SPECS)))
@click.option("--preset", default="adaptive", type=click.Choice(["adaptive", "paper"]))
@click.option("--seed", default=0, help="Seed of the synthetic population.")
def main(datasets: tuple[str, ...], preset: str, seed: int) -> None:
    settings = Settings.model_validate({"preset": preset, "modalities": ["body"]})
    for dataset in datasets or DATASET_SPECS:
        real = subsample_probes(Dataset(read_split(dataset, "enroll"), read_split(dataset, "probe")))
        synthetic = subsample_probes(generate_dataset(dataset, seed))
        compare_datasets(dataset, settings, real, synthetic, LEVELS, draws=2)


if __name__ == "__main__":
    main()
