import numpy as np
import pytest

from perception.common.errors import InputError
from perception.common.skeleton import BONES, FEET, JOINTS, compute_pair_lengths
from sim.people.anthropometry import compute_rest_joints
from sim.people.human_model import HumanModel
from sim.people.population import draw_person
from sim.people.pose import Pose
from sim.randomness import create_rng
from sim.scenario.population import PopulationSettings

RECORDED_JOINTS_M = 0.8 * compute_rest_joints(draw_person(3, 5, PopulationSettings()))


def create_model_from_recording(directory, joints_m):
    header = ",".join([*(f"{joint}_{axis}" for joint in JOINTS for axis in "xyz"), "time"])
    row = np.append(joints_m[:, [1, 2, 0]] + (0, -0.9, 3), 0)[None]
    for split in ("enroll", "probe"):
        (directory / split / "ann").mkdir(parents=True)
        np.savetxt(directory / split / "ann" / "a.csv", row, delimiter=",", header=header, comments="")
    person = draw_person(0, 0, PopulationSettings(size=1, strangers=0, bodies=directory))
    return HumanModel(person, create_rng(0))


def test_skeleton_and_mesh_use_recorded_bone_lengths(tmp_path):
    model, pose = create_model_from_recording(tmp_path, RECORDED_JOINTS_M), Pose(0, 0, 0)
    joints_m, vertices = model.compute_joints(pose), model.build_coarse_mesh(pose)[0]
    expected_lengths_m = compute_pair_lengths(RECORDED_JOINTS_M, BONES)
    assert compute_pair_lengths(joints_m, BONES) == pytest.approx(expected_lengths_m)
    assert joints_m[FEET, 2].min() == pytest.approx(0.02, abs=0.01)
    assert vertices[:, 2].max() == pytest.approx(RECORDED_JOINTS_M[3, 2] + 0.13, abs=0.06)


def test_error_names_person_without_complete_skeleton(tmp_path):
    with pytest.raises(InputError, match="ann contains no skeleton with all 20 joints"):
        create_model_from_recording(
            tmp_path, np.where(np.arange(20)[:, None] == 3, np.nan, RECORDED_JOINTS_M)
        )
