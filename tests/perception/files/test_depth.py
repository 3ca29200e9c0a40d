import numpy as np
import pytest
from PIL import Image

from perception.common.errors import InputError
from perception.common.skeleton import JOINTS
from perception.files.skeletons import read_body
from perception.locations import SAMPLES
from perception.observations import Depth, Skeleton

SAMPLE = next(
    frame for frame in read_body(SAMPLES / "probe/Gus/walk1/skeleton.csv") if isinstance(frame, Depth)
)
CALIBRATION = """image_width: 1280
image_height: 720
camera_name: depth
camera_matrix:
  rows: 3
  cols: 3
  data: [640.  , 0.  , 650.5,
           0.  , 642.  , 350.5,
           0.  , 0.  , 1.  ]
"""
TOPIC_ECHO = (
    "---\nheight: 720\nwidth: 1280\nK: [641.0, 0.0, 650.5, 0.0, 641.0, 350.5, 0.0, 0.0, 1.0]\n---\nheight: 7"
)


def render_depth(width, height, focal_px):
    """Resample the sample's depth image, in millimetres, to another camera."""
    columns, rows = (
        np.rint((np.arange(size) - (size - 1) / 2) * SAMPLE.focal_px / focal_px + centre).astype(int)
        for size, centre in zip((width, height), SAMPLE.centre_px, strict=True)
    )
    return np.rint(1000 * SAMPLE.depth_m[rows.clip(0, 239)][:, columns.clip(0, 319)]).astype(np.uint16)


def write_recording(directory, depth_mm, joints=SAMPLE.joints_m, depth_name="depth_0001.png"):
    header = ",".join(f"{joint}_{axis}" for joint in JOINTS for axis in "xyz")
    np.savetxt(directory / "skeleton.csv", [joints.ravel()] * 3, delimiter=",", header=header, comments="")
    Image.fromarray(np.ascontiguousarray(depth_mm)).save(directory / depth_name)
    return directory / "skeleton.csv"


def read_frame(path):
    return list(read_body(path))[2]


def test_depth_frame_follows_the_skeleton_of_its_row(tmp_path):
    path = write_recording(tmp_path, np.full((480, 640), 2500, np.uint16))
    observations = list(read_body(path))
    assert [type(observation) for observation in observations] == [Skeleton, Skeleton, Depth, Skeleton]
    assert (observations[2].tick, observations[2].depth_m[0, 0]) == (333, 2.5)
    assert observations[2].joints_m == pytest.approx(SAMPLE.joints_m)
    assert len(list(read_body(path.rename(tmp_path / "walk.csv")))) == 3


@pytest.mark.parametrize(
    ("width", "height", "focal_px"),
    [(320, 240, 285.6), (640, 480, 571.2), (512, 424, 365), (848, 480, 424), (640, 400, 440)],
)
def test_image_size_selects_the_sensor(tmp_path, width, height, focal_px):
    depth = read_frame(write_recording(tmp_path, render_depth(width, height, focal_px)))
    assert (depth.focal_px, *depth.centre_px) == pytest.approx((focal_px, (width - 1) / 2, (height - 1) / 2))


@pytest.mark.parametrize(
    ("width", "height", "focal_px", "message"),
    [
        (1280, 720, 640, "1280 x 720 does not identify"),
        (640, 576, 504, "640 x 576 does not identify"),
        (640, 480, 385, "does not fit.*kinect_v1"),
        (848, 480, 615, "does not fit.*realsense_d435"),
    ],
)
def test_unknown_intrinsics_error_asks_for_camera_info(tmp_path, width, height, focal_px, message):
    with pytest.raises(InputError, match=f"{message}.*camera_info.yaml"):
        read_frame(write_recording(tmp_path, render_depth(width, height, focal_px)))


@pytest.mark.parametrize(
    ("file_name", "content", "size", "expected"),
    [
        ("walk/camera_info.yaml", "sensor: RealSense D435", (640, 480), (385, 319.5, 239.5)),
        ("camera_info.yaml", "sensor: azure_kinect", (320, 288), (252, 159.5, 143.5)),
        ("walk/ost.yaml", CALIBRATION, (1280, 720), (641, 650.5, 350.5)),
        ("walk/depth_camera.yml", CALIBRATION, (640, 360), (320.5, 325, 175)),
        ("walk/camera_info.yaml", TOPIC_ECHO, (1280, 720), (641, 650.5, 350.5)),
    ],
    ids=["preset", "preset in parent", "calibration", "half resolution", "topic echo"],
)
def test_camera_info_gives_the_intrinsics(tmp_path, file_name, content, size, expected):
    (tmp_path / "walk").mkdir()
    (tmp_path / file_name).write_text(content)
    depth = read_frame(write_recording(tmp_path / "walk", render_depth(*size, expected[0])))
    assert (depth.focal_px, *depth.centre_px) == pytest.approx(expected)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("sensor: kinect_2", "did you mean 'kinect_v"),
        ("", "must have the key 'sensor'"),
        ("k: [1, 2]", "9 numbers"),
        ("{width: 320, height: 240, k: [0, 0, 0, 0, 0, 0, 0, 0, 0]}", "not calibrated"),
        ("{width: 320, height: 240, k: [300, 0, 160, 0, 400, 120, 0, 0, 1]}", "square"),
        ("sensor: kinect_v2", "describes images of 512 x 424"),
    ],
)
def test_invalid_camera_info_error_names_path_and_cause(tmp_path, content, message):
    (tmp_path / "camera_info.yaml").write_text(content)
    with pytest.raises(InputError, match=f"camera_info.yaml.*{message}"):
        read_frame(write_recording(tmp_path, render_depth(320, 240, 285.6)))


@pytest.mark.parametrize("column_step", [1, -1])
@pytest.mark.parametrize("signs", [(1, 1, 1), (-1, -1, 1)])
def test_image_is_mirrored_to_match_the_skeleton(tmp_path, signs, column_step):
    depth_mm = render_depth(320, 240, 285.6)
    depth = read_frame(write_recording(tmp_path, depth_mm[:, ::column_step], SAMPLE.joints_m * signs))
    np.testing.assert_allclose(depth.depth_m, SAMPLE.depth_m)


@pytest.mark.parametrize(
    ("file_name", "pixels", "message"),
    [
        ("depth_0003.png", np.zeros((4, 4), np.uint16), "row 3"),
        ("depth_0000.png", np.zeros((4, 4, 3), np.uint8), "16-bit.*got mode RGB"),
        ("depth_0000.png", np.zeros((2001, 2000), np.uint16), "4 megapixels.*2000 x 2001"),
    ],
)
def test_invalid_depth_frame_error_names_path_and_cause(tmp_path, file_name, pixels, message):
    with pytest.raises(InputError, match=f"{file_name}.*{message}"):
        list(read_body(write_recording(tmp_path, pixels, depth_name=file_name)))


def test_refuses_depth_file_that_is_not_an_image(tmp_path):
    path = write_recording(tmp_path, np.zeros((3, 4), np.uint16))
    (tmp_path / "depth_0001.png").write_bytes(b"not an image")
    with pytest.raises(InputError, match=r"depth_0001\.png cannot be read"):
        read_frame(path)
