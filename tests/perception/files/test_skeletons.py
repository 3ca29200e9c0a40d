import numpy as np
import pytest

from perception.common.errors import InputError
from perception.common.joint_sets import JOINT_SETS
from perception.common.skeleton import JOINTS, get_joint_indices
from perception.files.skeletons import read_skeletons
from perception.locations import SAMPLES


def load_joints(path):
    return np.loadtxt(path, delimiter=",", skiprows=1, usecols=range(1, 61), ndmin=2).reshape(-1, 20, 3)


JOINTS_M = load_joints(SAMPLES / "probe/Gus/walk1/skeleton.csv")
WALKS = {
    walk: load_joints(SAMPLES / "enroll/Gus" / walk / "skeleton.csv") for walk in ("walk1", "walk2", "walk3")
}
AXES = {
    "optical": lambda joints: joints * (-1, -1, 1),
    "y down": lambda joints: joints * (1, -1, 1),
    "x right": lambda joints: joints * (-1, 1, 1),
    "z backward": lambda joints: joints * (-1, 1, -1),
    "body": lambda joints: joints[..., [2, 0, 1]],
    "y and z swapped": lambda joints: joints[..., [0, 2, 1]],
}


def create_columns(name_template="{joint}_{axis}", joints=JOINTS_M, names=JOINTS):
    columns = {"time": [f"{5 + row / 10}" for row in range(len(joints))]}
    for index, joint in enumerate(names):
        snake = "".join(f"_{letter.lower()}" if letter.isupper() else letter for letter in joint)[1:]
        words = snake.split("_")
        side_first = "_".join([words[-1], *words[:-1]]) if words[-1] in ("left", "right") else snake
        for axis, values in zip("xyz", joints[:, index].T, strict=True):
            name = name_template.format(
                joint=joint, snake=snake, side_first=side_first, index=index, axis=axis, AXIS=axis.upper()
            )
            columns[name] = [f"{value:.10f}" for value in values]
    return columns


def write_table(directory, columns, line_suffix=""):
    rows = [columns, *zip(*columns.values(), strict=True)]
    (directory / "walk.csv").write_text("".join(",".join(row) + line_suffix + "\n" for row in rows))
    return directory / "walk.csv"


def read_joints(path):
    return np.array([skeleton.joints_m for skeleton in read_skeletons(path)])


def create_tracker_joints(joint_set):
    """Return a tracker's array in which every joint that has a Kinect v1 counterpart is at its position."""
    counterparts = {
        **dict.fromkeys(("SpineBase", "Pelvis"), "HipCenter"),
        **dict.fromkeys(("SpineMid", "SpineNavel"), "Spine"),
        "Neck" if joint_set == "azure_kinect" else "SpineShoulder": "ShoulderCenter",
        **dict.fromkeys(("EarLeft", "EarRight"), "Head"),
        **{f"FootIndex{side}": f"Foot{side}" for side in ("Left", "Right")},
        **{f"{finger}{side}": f"Hand{side}" for finger in ("Pinky", "Index") for side in ("Left", "Right")},
    }
    names = [counterparts.get(name, name) for name in JOINT_SETS[joint_set].names]
    return np.stack(
        [JOINTS_M[:, JOINTS.index(name)] if name in JOINTS else JOINTS_M[:, 3] + 0.05 for name in names],
        axis=1,
    )


@pytest.mark.parametrize(
    "name_template",
    [
        "{joint}{AXIS}",
        "{snake}_{axis}",
        "{side_first}.{axis} (m)",
        "{axis}_{snake}",
        "{joint}.Position.{AXIS}",
    ],
)
def test_selects_joint_columns_by_name(tmp_path, name_template):
    columns = dict(reversed(create_columns(name_template).items())) | {"note": ["a", "b", "c"]}
    assert read_joints(write_table(tmp_path, columns, line_suffix=",")) == pytest.approx(JOINTS_M)


@pytest.mark.parametrize(
    ("joint_set", "name_template"),
    [
        ("kinect_v2", "JointType_{joint}_{axis}"),
        ("azure_kinect", "K4ABT_JOINT_{snake}_{axis}"),
        ("azure_kinect", "joint{index}_{axis}"),
        ("mediapipe", "{side_first}_{axis}"),
        ("mediapipe", "{axis}{index}"),
        ("coco", "{side_first}_{axis}"),
    ],
)
def test_maps_joint_set_in_optical_millimetres(tmp_path, joint_set, name_template):
    joints_mm = create_tracker_joints(joint_set) * (-1000, -1000, 1000)
    columns = create_columns(name_template, joints_mm, JOINT_SETS[joint_set].names)
    expected = JOINTS_M.copy()
    if joint_set in ("mediapipe", "coco"):
        hips, shoulders = (
            expected[:, get_joint_indices(names)].mean(axis=1) for names in ("Hip*", "Shoulder*")
        )
        expected[:, :3] = np.stack([hips, (hips + shoulders) / 2, shoulders], axis=1)
    if joint_set == "coco":
        expected[:, get_joint_indices("Hand* Foot*")] = np.nan
    assert read_joints(write_table(tmp_path, columns)) == pytest.approx(expected, nan_ok=True)


@pytest.mark.parametrize("absent", ["Hand*", "Knee* Ankle* Foot*", "Elbow* Wrist* Hand* Knee* Ankle* Foot*"])
def test_joints_without_columns_are_lost(tmp_path, absent):
    kept = np.setdiff1d(range(20), get_joint_indices(absent))
    columns = create_columns(joints=JOINTS_M[:, kept], names=[JOINTS[index] for index in kept])
    joints = read_joints(write_table(tmp_path, columns))
    assert joints[:, kept] == pytest.approx(JOINTS_M[:, kept])
    assert np.isnan(joints[:, get_joint_indices(absent)]).all()


@pytest.mark.parametrize("unit_m", [0.1, 0.01, 0.001, 0.0254, 0.3048])
def test_converts_length_unit_to_metres(tmp_path, unit_m):
    columns = create_columns(joints=JOINTS_M / unit_m) | {"floor_y": [str(-0.9 / unit_m)] * 3}
    path = write_table(tmp_path, columns)
    assert read_joints(path) == pytest.approx(JOINTS_M)
    assert next(read_skeletons(path)).floor_y_m == pytest.approx(-0.9)


def test_small_child_in_centimetres_is_not_read_as_inches(tmp_path):
    columns = create_columns(joints=JOINTS_M * 60)
    assert read_joints(write_table(tmp_path, columns)) == pytest.approx(JOINTS_M * 0.6)


@pytest.mark.parametrize("walk", WALKS)
@pytest.mark.parametrize("axes", AXES)
def test_restores_axes_and_handedness_in_any_view(tmp_path, axes, walk):
    columns = create_columns(joints=AXES[axes](WALKS[walk]))
    assert read_joints(write_table(tmp_path, columns)) == pytest.approx(WALKS[walk])


@pytest.mark.parametrize(
    ("axes", "column", "value"), [("optical", "floor_y", "0.9"), ("body", "floor_z", "-0.9")]
)
def test_floor_follows_the_vertical_axis(tmp_path, axes, column, value):
    columns = create_columns(joints=AXES[axes](JOINTS_M)) | {column: [value] * 3}
    assert next(read_skeletons(write_table(tmp_path, columns))).floor_y_m == pytest.approx(-0.9)


def shift_columns(count):
    return np.roll(JOINTS_M.reshape(3, 60), count, axis=1).reshape(3, 20, 3)


def swap_axes(joint, axes):
    joints = JOINTS_M.copy()
    joints[:, JOINTS.index(joint), axes] = joints[:, JOINTS.index(joint), axes[::-1]]
    return joints


def project_joints(width, height):
    x, y, z = JOINTS_M.transpose(2, 0, 1)
    return np.stack([(0.5 - 0.9 * x / z) * width, (0.5 - 1.2 * y / z) * height, z], axis=-1)


@pytest.mark.parametrize(
    ("joints", "message"),
    [
        *((shift_columns(count), "shifted") for count in (-3, -2, -1, 1, 2, 3)),
        (swap_axes("KneeLeft", [1, 2]), "KneeLeft.*axes swapped"),
        (swap_axes("AnkleRight", [0, 1]), "AnkleRight.*axes swapped"),
        (project_joints(1, 1), "normalised image coordinates"),
        (project_joints(640, 480), "pixel coordinates"),
        (JOINTS_M[..., [1, 0, 2]], "along the x axis"),
        (JOINTS_M * 1e5, "length unit must be one of m, cm, mm"),
    ],
)
def test_refuses_impossible_skeleton_with_its_cause(tmp_path, joints, message):
    with pytest.raises(InputError, match=f"walk.csv: .*{message}"):
        read_joints(write_table(tmp_path, create_columns(joints=joints)))


def test_refuses_mediapipe_world_landmarks(tmp_path):
    joints = create_tracker_joints("mediapipe") - JOINTS_M[:, get_joint_indices("Hip*")].mean(axis=1)[:, None]
    columns = create_columns(joints=joints * (-1, -1, 1), names=JOINT_SETS["mediapipe"].names)
    with pytest.raises(InputError, match="world landmarks"):
        read_joints(write_table(tmp_path, columns))


@pytest.mark.parametrize("sentinel", ["NaN", "", "0", "-1", "inf", "-99999", "1e300"])
def test_untracked_row_becomes_nan(tmp_path, sentinel):
    columns = {
        name: cells if name == "time" else [cells[0], sentinel, cells[2]]
        for name, cells in create_columns().items()
    }
    joints = read_joints(write_table(tmp_path, columns))
    assert np.isnan(joints[1]).all()
    assert joints[::2] == pytest.approx(JOINTS_M[::2])


@pytest.mark.parametrize(
    ("time_column", "expected_ticks"),
    [
        ({"time": ["5", "5.1", "5.05"]}, [0, 1000, 1000]),
        ({"time": ["5", "", "65"]}, [0, 0, 600_000]),
        ({"Time (ms)": ["0", "40", "80"]}, [0, 400, 800]),
        ({"time": ["1800000000000", "1800000000040", "1800000000080"]}, [0, 400, 800]),
        ({"timestamp": ["0", "40000", "80000"]}, [0, 400, 800]),
        ({"time": ["23:59:59.9", "00:00:00", "0:00:00.25"]}, [0, 1000, 3500]),
        ({"time": ["12:59:59.9 PM", "1:00:00 PM", "1:00:01 PM"]}, [0, 1000, 11_000]),
        ({"time": ["59:59.9", "00:00.0", "00:00.1"]}, [0, 1000, 2000]),
        ({"time": ["07/01/2027 14:20:10", "07/01/2027 14:20:11", "07/01/2027 14:20:12"]},
         [0, 10_000, 20_000]),
        ({"time": ["2027-01-07T23:59:59.9Z", "2027-01-08T00:00:00Z", "2027-01-08 01:00:00.1+01:00"]},
         [0, 1000, 2000]),
        ({"time": [f"7 Jan 2027 14:20:1{second}" for second in range(3)]}, [0, 10_000, 20_000]),
        ({"time": [f"{46394.5 + second / 86400}" for second in range(3)]}, [0, 10_000, 20_000]),
        ({}, [0, 333, 667]),
    ],
)  # fmt: skip
def test_ticks_start_at_zero_and_never_decrease(tmp_path, time_column, expected_ticks):
    columns = {name: cells for name, cells in create_columns().items() if name != "time"} | time_column
    assert [skeleton.tick for skeleton in read_skeletons(write_table(tmp_path, columns))] == expected_ticks


def test_ignores_trailing_comment(tmp_path):
    path = write_table(tmp_path, create_columns())
    path.write_text(path.read_text() + "# end of recording\n")
    assert read_joints(path) == pytest.approx(JOINTS_M)


def test_refuses_invalid_time_with_its_line(tmp_path):
    with pytest.raises(InputError, match=r"walk\.csv:3: the time 'noon'"):
        read_joints(write_table(tmp_path, create_columns() | {"time": ["0", "noon", "1"]}))


@pytest.mark.parametrize(("suffix", "message"), [("KneeLeft_y", "no column 'kneelefty'"), ("_z", "2-D")])
def test_refuses_joint_with_missing_coordinate(tmp_path, suffix, message):
    columns = {name: cells for name, cells in create_columns().items() if not name.endswith(suffix)}
    with pytest.raises(InputError, match=message):
        read_joints(write_table(tmp_path, columns))


def test_refuses_numbered_joints_of_unknown_set(tmp_path):
    with pytest.raises(InputError, match=r"17 for coco.*got 18"):
        read_joints(write_table(tmp_path, create_columns("{axis}{index}", names=JOINTS[:18])))


def test_refuses_table_without_rows(tmp_path):
    with pytest.raises(InputError, match="no rows"):
        read_joints(write_table(tmp_path, {name: [] for name in create_columns()}))


@pytest.mark.slow
@pytest.mark.parametrize("dataset", ["bodies_utkinect", "bodies_msr"])
def test_real_recordings_are_unchanged_and_restored_from_mirror_images(real_data, tmp_path, dataset):
    for path in (real_data / dataset).rglob("*.csv"):
        expected = load_joints(path)
        np.testing.assert_allclose(read_joints(path), expected)
        mirrored_path = write_table(tmp_path, create_columns(joints=AXES["y down"](expected)))
        np.testing.assert_allclose(read_joints(mirrored_path), expected, atol=1e-9)
