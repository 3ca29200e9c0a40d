import numpy as np
import pytest

from perception.common.errors import InputError
from perception.common.joint_sets import convert_joints
from perception.common.skeleton import JOINTS

NAN = np.nan


def create_numbered_joints(joint_count):
    return np.arange(joint_count)[:, None] * (1, 0, 0) + (0, -1, 2.0)


@pytest.mark.parametrize(
    ("joint_set", "joint_count", "expected_indices"),
    [
        ("kinect_v1", 20, range(20)),
        ("kinect_v2", 25, [0, 1, 20, *range(3, 20)]),
        ("azure_kinect", 32, [0, 1, 3, 26, 5, 6, 7, 8, 12, 13, 14, 15, *range(18, 26)]),
        ("mediapipe", 33,
         [23.5, 17.5, 11.5, 7.5, 11, 13, 15, 18, 12, 14, 16, 19, 23, 25, 27, 31, 24, 26, 28, 32]),
        ("coco", 17, [11.5, 8.5, 5.5, 3.5, 5, 7, 9, NAN, 6, 8, 10, NAN, 11, 13, 15, NAN, 12, 14, 16, NAN]),
    ],
)  # fmt: skip
def test_selects_joints_in_the_trackers_documented_order(joint_set, joint_count, expected_indices):
    joints_m = convert_joints(create_numbered_joints(joint_count), joint_set)
    assert joints_m[:, 0] == pytest.approx(list(expected_indices), nan_ok=True)


@pytest.mark.parametrize(("axes", "expected"), [("optical", (-1, -2, 3)), ("body", (2, 3, 1))])
def test_converts_axes_and_unit_of_a_batch(axes, expected):
    joints_m = convert_joints(
        np.tile((1000, 2000, 3000), (4, 32, 1)), "azure_kinect", axes=axes, unit_m=0.001
    )
    assert joints_m == pytest.approx(np.tile(expected, (4, 20, 1)))


def test_head_is_the_nose_when_an_ear_is_lost():
    joints = create_numbered_joints(17)
    joints[3] = 0
    assert list(convert_joints(joints, "coco")[JOINTS.index("Head")]) == list(joints[0])


@pytest.mark.parametrize(
    ("joint_set", "options", "message"),
    [
        ("coco17", {}, "did you mean 'coco'"),
        ("coco", {"axes": "ros"}, "unknown axes 'ros'"),
        ("coco", {"unit_m": 0}, "unit_m"),
        ("mediapipe", {}, r"33, 3.*got \(17, 3\)"),
    ],
)
def test_error_names_the_invalid_argument(joint_set, options, message):
    with pytest.raises(InputError, match=message):
        convert_joints(create_numbered_joints(17), joint_set, **options)
