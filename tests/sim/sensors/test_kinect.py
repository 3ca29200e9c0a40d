import math

import numpy as np
import pytest
from pydantic import ValidationError

from perception.body.covariates import COVARIATE_COUNT
from perception.body.skeleton_features import compute_skeleton_features
from perception.common.skeleton import BONES, LONG_BONES, TRUNK, compute_pair_lengths
from perception.gallery import Gallery
from perception.identification import identify
from perception.observations import Depth, Skeleton
from perception.settings import Settings
from sim.people.human_model import HumanModel
from sim.people.population import draw_person
from sim.people.pose import Pose
from sim.randomness import create_rng
from sim.scenario.kinect import KinectSettings
from sim.scenario.population import PopulationSettings
from sim.sensors.kinect import Kinect, record_enrolment
from sim.world.scene import Box, Scene

PEOPLE = [draw_person(0, index, PopulationSettings()) for index in range(12)]
HUMAN_MODEL = HumanModel(PEOPLE[0], create_rng(0))
NOISELESS = {"tracker": {"bias": 0, "jitter": 0}}


def create_kinect(seed=0, **settings):
    return Kinect(KinectSettings(**settings), create_rng(seed))


def create_scene(x=3.0, y=0.0, heading=math.pi, sitting=0.0, human_model=HUMAN_MODEL, **scene_fields):
    return Scene(7, 1, human_model, Pose(x, y, heading, sitting=sitting), **scene_fields)


def read_joints(kinect, **scene_options):
    return kinect.read_skeleton(create_scene(**scene_options)).observation.joints_m


def measure_bone_lengths(kinect, **scene_options):
    return compute_pair_lengths(read_joints(kinect, **scene_options), LONG_BONES)


def record_walks(person, seed, **settings):
    return list(record_enrolment(person, KinectSettings(**settings), create_rng(seed)))


@pytest.mark.parametrize("tilt", [0, 0.04])
def test_noiseless_joints_equal_ground_truth_in_the_levelled_sensor_frame(tilt):
    scene = create_scene(y=0.5)
    skeleton = create_kinect(tilt=tilt, **NOISELESS).read_skeleton(scene).observation
    assert skeleton.joints_m == pytest.approx(
        HUMAN_MODEL.compute_joints(scene.pose)[:, [1, 2, 0]] - (0, 0.9, 0)
    )
    assert (skeleton.floor_y_m, skeleton.tick, skeleton.track) == (-0.9, 7, 1)


def test_all_joints_are_tracked_at_2_3_m_and_feet_are_lost_at_1_9_m():
    for person in PEOPLE:
        assert np.isfinite(
            read_joints(create_kinect(), x=2.3, human_model=HumanModel(person, create_rng(0)))
        ).all()
    assert np.isnan(read_joints(create_kinect(), x=1.9)[[15, 19]]).all()


@pytest.mark.parametrize(
    ("scene_options", "expected_reason"),
    [
        ({"x": 4.3}, "beyond 4.2 m"),
        ({"x": 0.7}, "nearer than 0.8 m"),
        ({"x": -2}, "out of view"),
        ({"check_occlusion": lambda origin, points: np.arange(len(points)) >= 11}, "9 joints hidden"),
        ({"check_occlusion": lambda origin, points: np.arange(len(points)) == 1}, "1 joint hidden"),
    ],
)
def test_tracking_failure_has_a_reason(scene_options, expected_reason):
    scene = create_scene(**scene_options)
    for reading in (create_kinect().read_skeleton(scene), create_kinect().read_depth(scene)):
        assert (reading.observation, reading.why) == (None, expected_reason)


def test_averaging_removes_jitter_but_not_bias():
    true_lengths = measure_bone_lengths(create_kinect(**NOISELESS))

    def measure_error_of_mean(**tracker):
        kinects = [create_kinect(seed, tracker=tracker) for seed in range(6)]
        means = [np.mean([measure_bone_lengths(kinect) for _ in range(40)], axis=0) for kinect in kinects]
        return np.std(means - true_lengths)

    assert measure_error_of_mean(bias=0) < 0.005
    assert measure_error_of_mean() > 0.015


@pytest.mark.parametrize("pose_options", [{"heading": math.pi / 2}, {"sitting": 1.0}])
def test_side_view_and_sitting_increase_jitter(pose_options):
    kinect = create_kinect()
    frontal_sd, degraded_sd = (
        np.std([measure_bone_lengths(kinect, **options) for _ in range(60)], axis=0).mean()
        for options in ({}, pose_options)
    )
    assert degraded_sd > 1.5 * frontal_sd


@pytest.mark.parametrize("tilt", [0, 0.1])
def test_trunk_joints_lie_just_behind_the_depth_surface(tilt):
    depth = create_kinect(tilt=tilt, **NOISELESS).read_depth(create_scene(y=0.7)).observation
    for x, y, z in depth.joints_m[TRUNK]:
        column, row = np.rint(np.add(depth.centre_px, depth.focal_px * np.array([x, -y]) / z)).astype(int)
        assert 0 < z - depth.depth_m[row, column] < 0.25


def test_depth_noise_and_quantisation_match_the_published_model():
    wall = Box((3.55, 0, 1), (0.1, 9, 9))
    upper_rows_m = create_kinect().read_depth(create_scene(boxes=(wall,))).observation.depth_m[:100]
    wall_depths_m, step_m = upper_rows_m[upper_rows_m > 3.35], 3.5**2 / 348
    expected_sd_m = np.hypot(0.0012 + 0.0019 * 3.1**2, step_m / 12**0.5)
    assert wall_depths_m.std() == pytest.approx(expected_sd_m, rel=0.05)
    assert np.median(np.diff(np.unique(wall_depths_m))) == pytest.approx(step_m, rel=0.05)


def test_depth_reading_reuses_the_skeleton_and_does_not_affect_later_skeletons():
    with_depth, without_depth, scene = create_kinect(), create_kinect(), create_scene()
    skeleton, depth = with_depth.read_skeleton(scene).observation, with_depth.read_depth(scene).observation
    assert (skeleton.joints_m == depth.joints_m).all()
    without_depth.read_skeleton(scene)
    assert (measure_bone_lengths(with_depth) == measure_bone_lengths(without_depth)).all()


def test_enrolment_records_four_walks_of_three_samples_with_independent_bias():
    walks = record_walks(PEOPLE[0], 0, tracker={"jitter": 0})
    assert [[type(observation) for observation in walk] for walk in walks] == [[Skeleton, Depth] * 3] * 4
    spine_lengths = np.array(
        [[compute_pair_lengths(observation.joints_m, BONES)[1] for observation in walk] for walk in walks]
    )
    assert spine_lengths.mean(axis=1).std() > 3 * spine_lengths.std(axis=1).mean()


def test_adaptive_preset_has_higher_rank1_than_paper_preset_on_synthetic_bodies():
    enrolments = {person.name: record_walks(person, person.index) for person in PEOPLE}
    probes = {person.name: record_walks(person, person.name)[1] for person in PEOPLE}
    correct_counts = {}
    for preset in ("paper", "adaptive"):
        gallery = Gallery(Settings(preset=preset, modalities=["body"]))
        for name, recordings in enrolments.items():
            for recording in recordings:
                gallery.add(name, recording)
        correct_counts[preset] = sum(
            gallery.names[identify(gallery, probe).evidence.argmax()] == name
            for name, probe in probes.items()
        )
    assert correct_counts["adaptive"] > correct_counts["paper"] > 3


def test_rejects_min_range_above_max_range():
    with pytest.raises(ValidationError, match="must be below max_range"):
        KinectSettings(min_range="3 m", max_range="2 m")


def test_rigid_features_are_invariant_to_sitting():
    rigid_count = Settings(modalities=["body"]).pipeline_spec.units["body_build"].options["rigid"]
    standing, seated = (
        compute_skeleton_features(read_joints(create_kinect(**NOISELESS), sitting=sitting))[COVARIATE_COUNT:]
        for sitting in (0, 1)
    )
    assert seated[:rigid_count] == pytest.approx(standing[:rigid_count], abs=1e-3)
