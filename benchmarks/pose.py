"""Measure body tracking on the twin's rendered people: `python -m benchmarks.pose`."""

import math
import time
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace

import click
import numpy as np

from benchmarks.protocol import Experiment, Recordings, extract_enrolment_features, extract_probe_features
from benchmarks.rgbd_scenes import COLOUR_CAMERA, RgbdScene, create_model, create_walk
from perception.clock import to_ticks
from perception.common.arrays import Floats
from perception.common.skeleton import LONG_BONES, compute_pair_lengths, get_joint_indices
from perception.observations import Observation
from perception.recogniser import Recogniser
from perception.settings import Settings
from perception.tracking.bodies import BodyObservation, BodyTracker
from perception.tracking.boxes import compute_centre, compute_size
from sim.people.human_model import HumanModel
from sim.people.pose import Pose
from sim.randomness import create_rng
from sim.scenario.kinect import KinectSettings
from sim.sensors.kinect import record_enrolment

_UPDATE_INTERVAL_S, _FRAME_INTERVAL_S = 0.4, 0.1
_MEASURED_JOINTS = get_joint_indices("Head Shoulder* Elbow* Wrist* Hip* Knee* Ankle*")
_ENROLMENT_WALKS = (("front", 3.9, 0.0), ("front", 3.0, 0.0), ("oblique", 3.4, 0.6), ("back", 2.6, math.pi))
"""The view, the starting range in metres, and the angle of the path from the direction of the camera."""


@dataclass
class Measurements:
    """By view, for each update: whether a body was found, and its joints minus the truth if it has any."""

    is_found: dict[str, list[bool]] = field(default_factory=lambda: defaultdict(list))
    joint_errors_m: dict[str, list[Floats]] = field(default_factory=lambda: defaultdict(list))
    bone_errors_m: dict[str, list[Floats]] = field(default_factory=lambda: defaultdict(list))

    def record_walk(self, scene: RgbdScene, poses: Sequence[Pose], view: str) -> list[Observation]:
        """Track one person, whose face is given unless their back is turned, and return the observations."""
        tracker, recording = BodyTracker(), list[Observation]()
        for index, pose in enumerate(poses):
            face_boxes = {} if view == "back" else {1: scene.compute_face_box(0, pose)}
            bodies = tracker.process(
                *scene.render_frames([pose], to_ticks(index * _UPDATE_INTERVAL_S)), face_boxes
            )
            self.is_found[view].append(bool(bodies))
            if bodies and bodies[0].observations:
                recording += bodies[0].observations
                joints_m, true_joints_m = bodies[0].observations[0].joints_m, scene.compute_joints(0, pose)
                self.joint_errors_m[view].append(
                    np.linalg.norm(joints_m - true_joints_m, axis=1)[_MEASURED_JOINTS]
                )
                self.bone_errors_m[view].append(
                    np.subtract(*compute_pair_lengths(np.array([joints_m, true_joints_m]), LONG_BONES))
                )
        return recording

    def print_errors(self) -> None:
        for view, is_found in self.is_found.items():
            joints_mm, bones_mm = (
                1000 * np.array(self.joint_errors_m[view]),
                1000 * np.array(self.bone_errors_m[view]),
            )
            print(
                f"{view}: of {len(is_found)} updates, {np.mean(is_found):.0%} found and "
                f"{len(joints_mm) / len(is_found):.0%} measured; "
                f"{np.isnan(joints_mm).mean():.0%} of joints lost; median and 95th percentile of the error: "
                f"joints {np.nanpercentile(joints_mm, (50, 95)).round()} mm, "
                f"long bones {np.nanpercentile(abs(bones_mm), (50, 95)).round()} mm"
            )


def record_people(enrolled_count: int, stranger_count: int, seed: int) -> tuple[Recordings, Recordings]:
    """Return four short walks of each enrolled person, and everybody's approach in other clothes."""
    rng, measurements = create_rng(seed, "pose benchmark"), Measurements()

    def record_walk(
        scene: RgbdScene, view: str, range_m: float, angle_rad: float, count: int
    ) -> list[Observation]:
        x_m, y_m, heading_rad = rng.normal((range_m, 0, math.pi + angle_rad), (0.1, 0.2, 0.08))
        start = Pose(x_m, y_m, heading_rad, rng.uniform(0, 2), 1.0)
        return measurements.record_walk(scene, create_walk(start, count, _UPDATE_INTERVAL_S), view)

    enrolment, probes = {}, {}
    for index in range(enrolled_count + stranger_count):
        if index < enrolled_count:
            scene = RgbdScene([create_model(index, seed=seed)], rng=rng)
            enrolment[str(index)] = [record_walk(scene, *walk, 3) for walk in _ENROLMENT_WALKS]
        camera = COLOUR_CAMERA.model_copy(update={"tilt": rng.uniform(-0.1, 0.15)})
        scene = RgbdScene([create_model(index, outfit=1, seed=seed)], camera, rng=rng)
        probes[str(index)] = [record_walk(scene, "front", 3.8, 0, 6)]
    measurements.print_errors()
    return enrolment, probes


def print_identification(label: str, enrolment: Recordings, probes: Recordings) -> None:
    settings = Settings.model_validate({"modalities": ["body"]})
    experiment = Experiment(
        settings, extract_enrolment_features(settings, enrolment), extract_probe_features(settings, probes)
    )
    for gallery_size in (len(enrolment), 3, 1):
        result = experiment.run_open_set(gallery_size, draws=10)
        print(
            f"{label}, {gallery_size} enrolled: rank-1 {result.rank1:.0%}, named {result.correct_rate:.0%}, "
            f"misidentified {result.misidentification_rate:.1%}, rejected {result.rejection_rate:.1%}, "
            f"strangers named {result.fpir:.1%} of {(~result.is_enrolled).sum()}"
        )
    recogniser = Recogniser(experiment.build_gallery(enrolment).fit())
    answers = {name: identify_stream(recogniser, recording) for name, (recording,) in probes.items()}
    print(
        f"{label}, {len(enrolment)} enrolled, as streams: "
        f"{sum(answers[name] == {name} for name in enrolment)} named, "
        f"{sum(bool(answers[name] - {name}) for name in enrolment)} misidentified, "
        f"{sum(bool(names) for name, names in answers.items() if name not in enrolment)} strangers named"
    )


def identify_stream(recogniser: Recogniser, recording: Iterable[Observation]) -> set[str]:
    """Return every name that a track of `recording` is given."""
    observations = list(recording)
    decisions = [recogniser.observe(observation) for observation in observations]
    if observations:
        decisions.append(recogniser.advance(0, observations[-1].tick + to_ticks(_UPDATE_INTERVAL_S)))
    recogniser.end(0)
    return {decision.person for decision in decisions if decision and decision.person}


def track_walks(
    scene: RgbdScene, walks: Sequence[Sequence[Pose]], *, has_faces: bool
) -> Iterator[tuple[int, BodyObservation]]:
    """Yield each body of frames at 10 Hz with the index of the person whose head is nearest to its own."""
    tracker = BodyTracker()
    for frame_index, poses in enumerate(zip(*walks, strict=True)):
        boxes = {index: scene.compute_face_box(index, pose) for index, pose in enumerate(poses)}
        centres_px = np.array([compute_centre(box) for box in boxes.values()])
        nearest = min(boxes, key=lambda index: poses[index].x_m)
        face_boxes = {
            index: box
            for index, box in boxes.items()
            if has_faces
            and (
                index == nearest
                or abs(centres_px[index] - centres_px[nearest]) > compute_size(boxes[nearest])
            )
        }
        frames = scene.render_frames(poses, to_ticks(frame_index * _FRAME_INTERVAL_S))
        for body in tracker.process(*frames, face_boxes):
            yield int(abs(centres_px - compute_centre(body.head_box)).argmin()), body


def print_crossings(crossing_count: int, seed: int) -> None:
    """Cross two people 0.5 to 1 m apart. Half of the pairs look identical, and half give no face boxes."""
    rng, counts = create_rng(seed, "crossings"), defaultdict[str, int](int)
    for index in range(crossing_count):
        models = [create_model(2 * index + offset, seed=seed) for offset in (0, index % 2)]
        range_m, angle_rad = rng.uniform(2.3, 3), rng.uniform(0, 0.3)
        starts = (
            Pose(range_m, -rng.uniform(0.8, 1.2), math.pi / 2 + angle_rad, rng.uniform(0, 2), 1.0),
            Pose(range_m + rng.uniform(0.5, 1), rng.uniform(0.9, 1.3), -math.pi / 2 - angle_rad, 0, 1.0),
        )
        walks = [create_walk(start, 21, _FRAME_INTERVAL_S) for start in starts]
        people_by_body = defaultdict(set)
        for person, body in track_walks(RgbdScene(models, rng=rng), walks, has_faces=index % 4 < 2):
            people_by_body[body.body].add(person)
            counts["bodies reported"] += 1
            if body.face_track is not None and body.probability >= 0.9:
                counts["right faces"] += body.face_track == person
                counts["wrong faces"] += body.face_track != person
        counts["ids"] += len(people_by_body)
        counts["ids on two people"] += sum(len(people) > 1 for people in people_by_body.values())
    print(f"{crossing_count} crossings of 2 people and 6 updates: {dict(counts)}")


def print_cost(models: Sequence[HumanModel]) -> None:
    scene = RgbdScene(models, COLOUR_CAMERA.model_copy(update={"columns": 1280, "rows": 720}))
    poses = [Pose(3.2, y_m, math.pi) for y_m, _ in zip((0.45, -0.45, 1.35, -1.35), models, strict=False)]
    face_boxes = {index: scene.compute_face_box(index, pose) for index, pose in enumerate(poses)}
    tracker, frames, times_s = BodyTracker(), scene.render_frames(poses), []
    for index in range(56):
        image, depth = (replace(frame, tick=to_ticks(index * _FRAME_INTERVAL_S)) for frame in frames)
        start_s = time.process_time()
        tracker.process(image, depth, face_boxes)
        times_s.append(time.process_time() - start_s)
    times_ms = 1000 * np.reshape(times_s, (-1, 4))
    new_load, settled_load = (
        times_ms[rows].mean() / 1000 / _FRAME_INTERVAL_S for rows in (np.s_[1:8], np.s_[8:])
    )
    print(
        f"{len(models)} in view at 720p: {times_ms[1:8, 0].mean():.0f} ms an update and "
        f"{times_ms[:, 1:].mean():.1f} ms a frame between them, which is {new_load:.0%} of one core; "
        f"{settled_load:.0%} after 3 s"
    )


@click.command(help=__doc__)
@click.option("--enrolled", default=20, help="Number of enrolled people.")
@click.option("--strangers", default=40, help="Number of strangers.")
@click.option("--crossings", default=24, help="Number of pairs who cross.")
@click.option("--seed", default=0, help="Seed of the synthetic population.")
def main(enrolled: int, strangers: int, crossings: int, seed: int) -> None:
    enrolment, probes = record_people(enrolled, strangers, seed)
    print_identification("enrolled from poses", enrolment, probes)
    rng = create_rng(seed, "kinect enrolment")
    kinect_enrolment = {
        name: record_enrolment(create_model(int(name), seed=seed).person, KinectSettings(), rng)
        for name in enrolment
    }
    print_identification("enrolled from a Kinect", kinect_enrolment, probes)
    print_crossings(crossings, seed)
    for count in (1, 4):
        print_cost([create_model(index, seed=seed) for index in range(count)])


if __name__ == "__main__":
    main()
