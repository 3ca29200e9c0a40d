import math
from dataclasses import replace
from functools import cache

import cv2
import numpy as np
import pytest

from benchmarks.pose import track_walks
from benchmarks.rgbd_scenes import COLOUR_CAMERA, RgbdScene, create_model, create_walk
from perception.body.silhouette import compute_band_widths
from perception.clock import to_ticks
from perception.common.skeleton import get_joint_indices
from perception.messages import CameraIntrinsics
from perception.observations import Depth, Skeleton, validate_observation
from perception.tracking.bodies import BodyTracker
from sim.people.pose import Pose
from sim.scenario.kinect import KinectSettings
from sim.sensors.kinect import Kinect
from sim.world.scene import Box, Scene

STANDING = Pose(2.8, 0.3, math.pi)
UPPER_JOINTS = get_joint_indices("Head Shoulder* Elbow*")
LIMB_JOINTS = get_joint_indices("Head Shoulder* Elbow* Wrist* Hip* Knee* Ankle*")
LEG_JOINTS = get_joint_indices("Knee* Ankle* Foot*")
get_model = cache(create_model)


@pytest.fixture(scope="module")
def scene():
    return RgbdScene([get_model(0)])


@pytest.fixture(scope="module")
def frames(scene):
    return scene.render_frames([STANDING])


@pytest.fixture(scope="module")
def face_box(scene):
    return scene.compute_face_box(0, STANDING)


def track_person(scene, pose):
    (body,) = BodyTracker().process(*scene.render_frames([pose]), {1: scene.compute_face_box(0, pose)})
    return body


def compute_errors(body, scene, pose, index=0):
    return np.linalg.norm(body.observations[0].joints_m - scene.compute_joints(index, pose), axis=1)


def test_a_body_is_detected_without_a_face_and_measured_in_metres(scene, frames):
    image, depth = frames
    (body,) = BodyTracker().process(replace(image, tick=50), depth, {})
    skeleton, crop = body.observations
    assert (body.face_track, type(skeleton), type(crop)) == (None, Skeleton, Depth)
    assert skeleton.tick == crop.tick == 50
    validate_observation(skeleton)
    validate_observation(crop)
    assert compute_errors(body, scene, STANDING)[LIMB_JOINTS].max() < 0.08
    assert skeleton.floor_y_m == pytest.approx(-COLOUR_CAMERA.height, abs=0.02)
    kinect = Kinect(KinectSettings(), np.random.default_rng(0))
    expected = kinect.read_depth(Scene(0, 0, get_model(0), STANDING)).observation
    assert compute_band_widths(crop) == pytest.approx(compute_band_widths(expected), abs=0.03)


def test_the_skeleton_of_a_tilted_camera_is_level():
    scene = RgbdScene([get_model(0)], COLOUR_CAMERA.model_copy(update={"height": 1.5, "tilt": -0.25}))
    assert compute_errors(track_person(scene, STANDING), scene, STANDING)[LIMB_JOINTS].max() < 0.08


def test_joints_out_of_frame_are_lost():
    scene = RgbdScene([get_model(0)], COLOUR_CAMERA.model_copy(update={"height": 1.4}))
    pose = Pose(1.2, 0, math.pi)
    errors_m = compute_errors(track_person(scene, pose), scene, pose)
    assert np.isnan(errors_m[LEG_JOINTS]).all()
    assert errors_m[UPPER_JOINTS].max() < 0.08


@pytest.mark.parametrize("gap_m", [0.3, 1.0])
def test_joints_behind_an_object_are_lost(gap_m):
    counter = Box((STANDING.x_m - gap_m, 0.3, 0.39), (0.05, 1.2, 0.78), colour=(0.3, 0.3, 0.35))
    scene = RgbdScene([get_model(0)], obstacles=(counter,))
    errors_m = compute_errors(track_person(scene, STANDING), scene, STANDING)
    assert np.isnan(errors_m[LEG_JOINTS]).all()
    assert errors_m[UPPER_JOINTS].max() < 0.08


def test_hips_behind_a_table_are_lost():
    scene = RgbdScene([get_model(4)], obstacles=(Box((1.9, 0.6, 0.72), (0.7, 1, 0.04)),))
    pose = Pose(2.5, 0.6, math.pi, sitting=1)
    errors_m = compute_errors(track_person(scene, pose), scene, pose)
    assert np.isnan(errors_m[get_joint_indices("Hip*")]).all()
    assert np.nanmax(errors_m[LIMB_JOINTS]) < 0.12


def test_joints_behind_a_nearer_person_are_lost():
    scene, poses = (
        RgbdScene([get_model(0), get_model(1)]),
        [STANDING, Pose(2.2, 0.62, math.pi, arms_out=0.25)],
    )
    face_boxes = {index: scene.compute_face_box(index, pose) for index, pose in enumerate(poses)}
    bodies = BodyTracker().process(*scene.render_frames(poses), face_boxes)
    assert sorted(body.face_track for body in bodies) == [0, 1]
    for body in bodies:
        errors_m = compute_errors(body, scene, poses[body.face_track], body.face_track)
        assert np.nanmax(errors_m[LIMB_JOINTS]) < 0.1
        assert np.isnan(errors_m).any() or body.face_track == 1


def test_joints_without_depth_are_lost(scene, frames):
    image, depth = frames
    depth_m = depth.depth_m.copy()
    depth_m[185:] = 0
    (body,) = BodyTracker().process(image, replace(depth, depth_m=depth_m), {})
    errors_m = compute_errors(body, scene, STANDING)
    assert np.isnan(errors_m[LEG_JOINTS]).all()
    assert errors_m[UPPER_JOINTS].max() < 0.08


def test_depth_from_an_earlier_frame_is_aligned(scene, frames):
    depth = scene.render_depth([replace(STANDING, y_m=STANDING.y_m + 0.1)])
    (body,) = BodyTracker().process(frames[0], depth, {})
    assert compute_errors(body, scene, STANDING)[LIMB_JOINTS].max() < 0.08


@pytest.mark.parametrize("fault", ["no intrinsics", "no depth", "wrong focal length", "wrong depth unit"])
def test_a_body_that_cannot_be_measured_has_only_boxes(frames, face_box, fault):
    image, depth = frames
    image, depth = {
        "no intrinsics": (replace(image, intrinsics=None), replace(depth, intrinsics=None)),
        "no depth": (image, replace(depth, depth_m=0 * depth.depth_m)),
        "wrong focal length": (
            image,
            replace(depth, intrinsics=CameraIntrinsics((380, 380), depth.intrinsics.centre_px)),
        ),
        "wrong depth unit": (image, replace(depth, depth_m=3.28 * depth.depth_m)),
    }[fault]
    (body,) = BodyTracker().process(image, depth, {4: face_box})
    assert (body.observations, body.face_track) == ([], 4)
    assert body.box[1] < face_box[1] < body.head_box[1] + body.head_box[3] < body.box[1] + body.box[3] / 4


def test_a_side_view_is_not_measured(scene):
    assert track_person(scene, Pose(2.8, 0, math.pi / 2)).observations == []


def test_a_greyscale_frame_is_measured(scene, frames):
    image = replace(frames[0], pixels=cv2.cvtColor(frames[0].pixels, cv2.COLOR_RGB2GRAY))
    (body,) = BodyTracker().process(image, frames[1], {})
    assert compute_errors(body, scene, STANDING)[UPPER_JOINTS].max() < 0.08


def test_only_a_face_that_alone_holds_the_nose_and_eyes_is_certain(frames, face_box):
    x, y, width, height = face_box

    def associate(*boxes):
        (body,) = BodyTracker().process(*frames, dict(enumerate(boxes)))
        return body.face_track, body.probability

    face_track, probability = associate((x + 1.2 * width, y, width, height), face_box)
    assert face_track == 1
    assert probability >= 0.99
    assert associate(face_box, (x + 0.6 * width, y, width, height))[1] < 0.9
    assert associate((x + 0.6 * width, y, width, height))[1] < 0.9
    assert associate((x - 2 * width, y - 2 * height, 5 * width, 5 * height))[1] < 0.5
    assert associate((x + 2 * width, y, width, height)) == (None, 1)


def test_a_face_at_another_depth_is_not_the_bodys(frames, face_box):
    image, depth = frames
    depth_m = depth.depth_m.copy()
    depth_m[:129] -= 0.5  # the rows above the shoulders
    (body,) = BodyTracker().process(image, replace(depth, depth_m=depth_m), {1: face_box})
    assert body.probability < 0.1
    assert body.observations == []


def test_a_poster_is_no_body(frames, face_box):
    depth = replace(frames[1], depth_m=np.full_like(frames[1].depth_m, 2.8))
    assert BodyTracker().process(frames[0], depth, {1: face_box}) == []


def test_legs_in_view_of_a_low_camera_are_no_whole_body():
    scene = RgbdScene([get_model(7)], COLOUR_CAMERA.model_copy(update={"height": 0.24}))
    assert BodyTracker().process(*scene.render_frames([Pose(1.8, 0, math.pi)]), {}) == []


def test_a_face_behind_a_turned_back_gets_its_own_body():
    scene, poses = RgbdScene([get_model(1), get_model(2)]), [Pose(2.2, 0, 0), Pose(3, 0.35, math.pi)]
    bodies = BodyTracker().process(*scene.render_frames(poses), {5: scene.compute_face_box(1, poses[1])})
    (body,) = (body for body in bodies if body.face_track == 5 and body.probability > 0.9)
    assert all(np.nanmin(observation.joints_m[:, 2]) > 2.7 for observation in body.observations)


def test_an_empty_room_has_no_bodies(scene, face_box):
    assert BodyTracker().process(*scene.render_frames([Pose(-3, 0, 0)]), {1: face_box}) == []


@pytest.mark.parametrize("shape", [(1, 1), (3, 500), (500, 3)])
def test_a_degenerate_frame_after_a_body_has_no_bodies(frames, shape):
    tracker = BodyTracker()
    assert tracker.process(*frames, {})
    image = replace(frames[0], pixels=np.zeros(shape, np.uint8), tick=1000)
    assert tracker.process(image, replace(frames[1], depth_m=np.ones((1, 1))), {1: (0, 0, 0, 0)}) == []


def test_updates_are_rate_limited_and_a_settled_body_is_measured_less_often(frames):
    tracker, (image, depth) = BodyTracker(), frames
    results = [tracker.process(replace(image, tick=to_ticks(index / 5)), depth, {}) for index in range(22)]
    assert [[body.body for body in bodies] for bodies in results] == [[1], []] * 11
    assert [bool(body.observations) for (body,) in results[::2]] == [True] * 8 + [False, False, True]


@pytest.mark.parametrize("second_person", [1, 0], ids=["different", "identical"])
def test_people_who_cross_keep_their_ids_and_faces(second_person):
    scene = RgbdScene([get_model(0), get_model(second_person)])
    starts = Pose(2.6, -1, math.pi / 2, 0, 1), Pose(3.3, 1.1, -math.pi / 2, 0.5, 1)
    results = list(track_walks(scene, [create_walk(start, 21, 0.1) for start in starts], has_faces=True))
    assert (
        len({(person, body.body) for person, body in results}) == len({body.body for _, body in results}) == 2
    )
    assert {person for person, _ in results[-2:]} == {0, 1}
    assert all(body.face_track in (person, None) or body.probability < 0.9 for person, body in results)


def test_another_person_in_the_same_position_gets_another_id(frames):
    tracker = BodyTracker()
    (first,) = tracker.process(*frames, {})
    (second,) = tracker.process(*RgbdScene([get_model(1)]).render_frames([STANDING], to_ticks(0.4)), {})
    assert first.body != second.body


def test_a_person_with_their_back_turned_is_found_and_followed(scene):
    walk = create_walk(Pose(2.4, 0, 0, 0, 1), 13, 0.1)
    bodies = [body for _, body in track_walks(scene, [walk], has_faces=False)]
    assert [(body.body, body.face_track) for body in bodies] == [(1, None)] * 4
    assert any(body.observations for body in bodies)
