import math

import numpy as np
import pytest
from scipy.spatial import KDTree
from scipy.spatial.transform import Rotation

from perception.common.skeleton import JOINTS
from sim.people.human_model import HumanModel
from sim.people.population import draw_person
from sim.people.pose import Pose
from sim.people.template import load_template
from sim.scenario.population import PopulationSettings

STANDING = Pose(0, 0, 0)
WALKING = Pose(2, -1, 1, walked_m=0.3, speed_m_s=1.3)
SEATED = Pose(0, 0, 3, sitting=1, head_yaw_rad=1)
T_POSE = Pose(0, 0, 0, arms_out=1)
POSES = [STANDING, WALKING, Pose(0, 0, 2, sitting=0.5), SEATED, T_POSE]


def create_model(index=0, day=0, **settings):
    return HumanModel(draw_person(0, index, PopulationSettings(**settings)), np.random.default_rng(day))


def compute_named_joints(model, pose):
    return dict(zip(JOINTS, model.compute_joints(pose), strict=True))


@pytest.mark.parametrize("index", range(6))
def test_mesh_extends_from_floor_to_stature(index):
    model, template = create_model(index), load_template()
    heights_m = model.build_mesh(STANDING)[0][np.union1d(template.body, template.head), 2]
    assert heights_m.min() == pytest.approx(0, abs=0.015)
    assert heights_m.max() == pytest.approx(model.person.stature_m, abs=0.003)


@pytest.mark.parametrize("pose", POSES)
def test_pose_preserves_bone_lengths(pose):
    model = create_model()
    for chain in ([0, 1, 2, 3], [2, 4, 5, 6, 7], [2, 8, 9, 10, 11], [0, 12, 13, 14, 15], [0, 16, 17, 18, 19]):
        posed_lengths_m, rest_lengths_m = (
            np.linalg.norm(np.diff(joints_m[chain], axis=0), axis=1)
            for joints_m in (model.compute_joints(pose), model.rest_joints_m)
        )
        np.testing.assert_allclose(posed_lengths_m, rest_lengths_m)


@pytest.mark.parametrize("pose", POSES)
def test_mesh_vertices_stay_near_joints(pose):
    model = create_model(2)
    distances_m = KDTree(model.build_coarse_mesh(pose)[0]).query(model.compute_joints(pose))[0]
    assert distances_m.max() < 0.15
    assert distances_m[[JOINTS.index(name) for name in ("HandLeft", "WristRight", "FootLeft")]].max() < 0.05


def test_heading_rotates_body_about_its_position():
    model = create_model()
    expected = Rotation.from_euler("z", 0.7).apply(model.compute_joints(STANDING)) + np.array([2, 3, 0])
    np.testing.assert_allclose(model.compute_joints(Pose(2, 3, 0.7)), expected, atol=1e-12)


def test_left_side_has_positive_y():
    joints = compute_named_joints(create_model(), STANDING)
    assert joints["HandLeft"][1] > 0 > joints["HandRight"][1]


def test_gait_keeps_ground_contact_and_swings_contralateral_arm():
    model = create_model()
    frames = [
        compute_named_joints(model, Pose(0, 0, 0, walked_m=distance_m, speed_m_s=1.2))
        for distance_m in np.linspace(0, 3, 60)
    ]
    lower_ankle_z = [min(joints["AnkleLeft"][2], joints["AnkleRight"][2]) for joints in frames]
    np.testing.assert_allclose(lower_ankle_z, compute_named_joints(model, STANDING)["AnkleLeft"][2])
    knee_and_hand_x = [[joints["KneeLeft"][0], joints["HandRight"][0]] for joints in frames]
    assert np.corrcoef(knee_and_hand_x, rowvar=False)[0, 1] > 0.9


@pytest.mark.parametrize("index", range(4))
def test_seated_hip_is_just_above_seat_height(index):
    joints = compute_named_joints(create_model(index), Pose(0, 0, 0, sitting=1))
    assert 0.5 < joints["HipLeft"][2] < 0.56
    assert joints["KneeLeft"][0] > 0.3


def test_t_pose_arms_are_horizontal_and_span_matches_stature():
    model = create_model()
    joints = compute_named_joints(model, T_POSE)
    assert joints["HandLeft"][2] == pytest.approx(joints["ShoulderLeft"][2])
    assert np.ptp(model.build_coarse_mesh(T_POSE)[0][:, 1]) == pytest.approx(model.person.stature_m, rel=0.08)


def test_mouth_position_matches_lip_vertices_under_head_rotation():
    model, pose = create_model(), Pose(1, 1, 0, head_yaw_rad=math.pi / 3, head_pitch_rad=0.3)
    lip_centroid_m = model.build_mesh(pose)[0][np.flatnonzero(load_template().lips > 0.5)].mean(axis=0)
    assert math.dist(model.compute_mouth_position(pose), lip_centroid_m) < 0.03
    assert model.compute_mouth_position(pose)[2] > model.compute_mouth_position(STANDING)[2]


def test_appearance_seed_changes_clothing_but_not_skeleton():
    model, same_day, other_day = (create_model(day=day) for day in (1, 1, 2))
    assert np.array_equal(model.materials.textures, same_day.materials.textures)
    assert not np.array_equal(model.materials.textures[0], other_day.materials.textures[0])
    assert np.array_equal(model.compute_joints(WALKING), other_day.compute_joints(WALKING))


def test_face_shape_varies_less_between_days_than_between_people():
    def compute_face_shape(index, day):
        vertices = create_model(index, day).build_mesh(STANDING)[0][np.unique(load_template().head)]
        return vertices - vertices.mean(axis=0)

    reference, other_day, other_person = (compute_face_shape(*key) for key in ((0, 0), (0, 1), (3, 0)))
    assert abs(reference - other_day).mean() < 0.3 * abs(reference - other_person).mean()


def test_face_texture_is_constant_when_daily_change_is_zero():
    first, second = (create_model(2, day, daily_change=0).materials.textures[1] for day in (1, 2))
    assert np.array_equal(first, second)


@pytest.mark.parametrize("index", range(4))
def test_maximum_variation_gives_finite_mesh_and_materials(index):
    model = create_model(index, face_spread=2, body_spread=2, daily_change=2)
    assert np.isfinite(model.build_mesh(SEATED)[0]).all()
    assert np.isfinite(model.materials.tint_gloss).all()


def test_interpupillary_distance_matches_ansur():
    template = load_template()
    eye_indices = np.unique(template.eyes)
    is_left = template.points[eye_indices, 1] > 0
    y_m = np.array([create_model(index).build_mesh(STANDING)[0][eye_indices, 1] for index in range(60)])
    distances_mm = 1000 * (y_m[:, is_left].mean(axis=1) - y_m[:, ~is_left].mean(axis=1))
    assert distances_mm.mean() == pytest.approx((64.0 + 61.7) / 2, abs=1.5)  # male and female means
    assert distances_mm.std() == pytest.approx(3.7, abs=1)
