"""The decoders of ROS images, against arithmetic and against real bags."""

import struct
from dataclasses import replace

import numpy as np
import pytest
from rosbags.highlevel import AnyReader

from perception.common.errors import InputError
from perception.files.ros.images import convert_to_depth, convert_to_pixels, decode_image, decode_intrinsics
from perception.messages import CameraIntrinsics
from tests.media import RosFactory

FACTORY = RosFactory()
RGB = np.random.default_rng(0).integers(0, 256, (6, 8, 3), np.uint8)
RGBA = np.dstack([RGB, RGB[..., 0]])
GREY = RGB[..., 0]
ORANGE, ORANGE_YUV = (200, 100, 50), (122, 91, 175)  # BT.601, limited range
MILLIMETRES = np.array([[0, 1, 1500, 65_535]], np.uint16)


def decode_pixels(message):
    return convert_to_pixels(decode_image(message))


@pytest.mark.parametrize("padding", [0, 3])
@pytest.mark.parametrize(
    ("encoding", "array", "expected"),
    [
        ("rgb8", RGB, RGB),
        ("bgr8", RGB[..., ::-1], RGB),
        ("8UC3", RGB[..., ::-1], RGB),
        ("rgba8", RGBA, RGB),
        ("bgra8", RGBA[..., [2, 1, 0, 3]], RGB),
        ("bgr16", (RGB[..., ::-1] * np.uint16(257)).astype(">u2"), RGB),
        ("mono8", GREY, GREY),
        ("8UC1", GREY, GREY),
        ("mono16", (GREY * np.uint16(256)).astype(">u2"), GREY),
        ("mono16", GREY * np.uint16(16), GREY),
    ],
)
def test_raw_encodings(encoding, array, expected, padding):
    pixels = decode_pixels(FACTORY.create_image(array, encoding=encoding, padding=padding))
    np.testing.assert_array_equal(pixels, expected, strict=True)


@pytest.mark.parametrize("pattern", ["rggb", "bggr", "gbrg", "grbg"])
def test_bayer_patterns(pattern):
    mosaic = np.tile(np.uint8([ORANGE["rgb".index(name)] for name in pattern]).reshape(2, 2), (3, 4))
    for message in (
        FACTORY.create_image(mosaic, encoding=f"bayer_{pattern}8", padding=2),
        FACTORY.create_image(mosaic * np.uint16(256), encoding=f"bayer_{pattern}16"),
        FACTORY.create_compressed_image(mosaic, format=f"bayer_{pattern}8; png compressed "),
    ):
        np.testing.assert_array_equal(decode_pixels(message), np.full((6, 8, 3), ORANGE))


@pytest.mark.parametrize(
    ("encoding", "order"),
    [
        ("uyvy", "uyvy"),
        ("yuv422", "uyvy"),
        ("yuyv", "yuyv"),
        ("yuv422_yuy2", "yuyv"),
        ("nv21", "vu"),
        ("nv12", "uv"),
    ],
)
def test_yuv_encodings(encoding, order):
    values = np.uint8([ORANGE_YUV["yuv".index(name)] for name in order])
    if encoding.startswith("nv"):
        array = np.vstack([np.full((6, 8), ORANGE_YUV[0], np.uint8), np.tile(values, (3, 4))])
    else:
        array = np.tile(values.reshape(2, 2), (6, 4, 1))
    pixels = decode_pixels(FACTORY.create_image(array, encoding=encoding, padding=4))
    np.testing.assert_allclose(pixels, np.full((6, 8, 3), ORANGE), atol=2)


@pytest.mark.parametrize(
    "format", ["rgb8; jpeg compressed bgr8", "jpg", "jpeg ", "bgr8; png compressed bgr8", ""]
)
def test_compressed_colour_is_rgb(format):
    expected = np.full((16, 16, 3), ORANGE, np.uint8)
    np.testing.assert_allclose(
        decode_pixels(FACTORY.create_compressed_image(expected, format=format)), expected, atol=2
    )


def test_depth_in_millimetres():
    garbage = struct.pack("<iff", 0, np.nan, 7)
    for message in (
        FACTORY.create_image(MILLIMETRES, encoding="16UC1", padding=1),
        FACTORY.create_image(MILLIMETRES.astype(">u2"), encoding="16UC1"),
        FACTORY.create_compressed_image(MILLIMETRES, format="16UC1; compressedDepth png", prefix=garbage),
        FACTORY.create_compressed_image(MILLIMETRES, format="16UC1; png compressed "),
    ):
        expected = np.float32([[0, 0.001, 1.5, 65.535]])
        np.testing.assert_allclose(convert_to_depth(decode_image(message)), expected, rtol=1e-6, strict=True)


def test_depth_in_metres_has_zero_for_no_return():
    raw = FACTORY.create_image(np.array([[np.nan, np.inf, -np.inf, 2.5]], ">f4"), encoding="32FC1")
    header = struct.pack("<iff", 0, 10_100, -1009)
    levels = np.uint16([[0, 0, 0, 3031]])
    compressed = FACTORY.create_compressed_image(levels, format="32FC1; compressedDepth", prefix=header)
    for message in (raw, compressed):
        depth_m = convert_to_depth(decode_image(message))
        np.testing.assert_array_equal(depth_m, np.float32([[0, 0, 0, 2.5]]), strict=True)


@pytest.mark.parametrize(
    ("message", "expected"),
    [
        (FACTORY.create_image(RGB, encoding="64FC4"), "encoding '64FC4' is not supported"),
        (replace(FACTORY.create_image(RGB), height=7), "does not match 144 bytes"),
        (replace(FACTORY.create_image(RGB), width=0), "does not match"),
        (replace(FACTORY.create_image(RGB), width=10**5, height=10**5), "limit of 36 megapixels"),
        (FACTORY.create_image(RGB[:, :7, :2], encoding="yuyv"), "is not valid yuyv"),
        (FACTORY.create_compressed_image(RGB, format="h264", prefix=b"\0\0\0\1"), "not a valid JPEG"),
        (FACTORY.create_compressed_image(GREY, format="16UC1; compressedDepth rvl"), "rvl codec"),
    ],
)
def test_invalid_images_name_the_cause(message, expected):
    with pytest.raises(InputError, match=expected):
        decode_image(message)


def test_intrinsics_follow_the_image_size():
    camera_info = FACTORY.create_camera_info(640, 480, 500)
    assert decode_intrinsics(camera_info, 640, 480) == CameraIntrinsics((500, 500), (319.5, 239.5))
    assert decode_intrinsics(camera_info, 320, 240) == CameraIntrinsics((250, 250), (159.5, 119.5))
    assert decode_intrinsics(camera_info, 1280, 720) is None
    assert decode_intrinsics(FACTORY.create_camera_info(640, 480, 0), 640, 480) is None
    camera_info.roi = replace(camera_info.roi, x_offset=100, y_offset=40, width=200, height=200)
    assert decode_intrinsics(camera_info, 200, 200) == CameraIntrinsics((500, 500), (219.5, 199.5))


def test_real_transports_agree(real_data):
    arrays = {}
    for name in ("raw", "compressed", "compressedDepth"):
        with AnyReader([real_data / f"bags/ctu/{name}.bag"]) as reader:
            for connection, _, data in reader.messages():
                arrays[connection.topic] = decode_image(reader.deserialize(data, connection.msgtype))
    depth = "/spot/depth/frontleft/image"
    np.testing.assert_array_equal(arrays[depth], arrays[f"{depth}/compressed"])
    is_in_range = arrays[depth] <= 10_000  # the transport's depth_max
    np.testing.assert_array_equal(arrays[depth] * is_in_range, arrays[f"{depth}/compressedDepth"])
    assert 0.3 < np.median(convert_to_depth(arrays[depth])[arrays[depth] > 0]) < 5
    for camera in ("hand_color", "hand_mono", "frontleft"):
        raw, compressed = (arrays[f"/spot/camera/{camera}/image{suffix}"] for suffix in ("", "/compressed"))
        errors = raw.astype(int) - compressed
        assert np.abs(errors).mean() < 6  # JPEG's noise, which has no bias in any channel
        assert np.abs(errors.mean(axis=(0, 1))).max() < 1
    red, _, blue = arrays["/spot/camera/hand_color/image"].mean(axis=(0, 1))
    assert abs(red - blue) > 2  # so swapped channels would be a bias
