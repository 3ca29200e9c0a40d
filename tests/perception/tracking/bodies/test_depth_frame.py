import math

import numpy as np
import pytest

from perception.messages import CameraIntrinsics, DepthMessage, ImageMessage
from perception.tracking.bodies.depth_frame import DepthFrame

PIXELS = np.zeros((240, 320, 3), np.uint8)
COLOUR = CameraIntrinsics((300, 300), (159.5, 119.5))
DEPTH = CameraIntrinsics((100, 120), (70, 55))


def create_frame(depth_m, colour=COLOUR, depth=DEPTH):
    return DepthFrame.from_messages(
        ImageMessage(PIXELS, colour, tick=0), DepthMessage(depth_m, depth, tick=0)
    )


def create_marked_depth(row, column):
    depth_m = np.full((120, 160), 5, np.float32)
    depth_m[row, column] = 2
    return depth_m


def test_a_colour_pixel_maps_to_the_depth_pixel_on_its_ray():
    frame = create_frame(create_marked_depth(55 - 24, 70 + 10))
    assert frame.sample_depth(np.array([complex(159.5 + 30, 119.5 - 60)])) == [2]


@pytest.mark.parametrize(
    ("colour", "depth"), [(COLOUR, None), (None, CameraIntrinsics((150, 150), (79.5, 59.5)))]
)
def test_missing_intrinsics_are_scaled_from_the_other_frame(colour, depth):
    frame, point_px = create_frame(create_marked_depth(10, 20), colour, depth), np.array([40.5 + 20.5j])
    assert frame.is_calibrated
    assert frame.sample_depth(point_px) == [2]
    assert frame.compute_rays(point_px) == pytest.approx((-119 - 99j) / 300)


@pytest.mark.parametrize(
    ("shape", "colour", "depth"),
    [
        ((120, 160), None, None),
        ((120, 160), CameraIntrinsics((0, 0), (0, 0)), CameraIntrinsics((100, 100), (math.nan, 0))),
        ((90, 160), None, DEPTH),
    ],
)
def test_frames_without_usable_intrinsics_are_uncalibrated(shape, colour, depth):
    assert not create_frame(np.ones(shape, np.float32), colour, depth).is_calibrated


@pytest.mark.parametrize("value", [0, -1, math.nan, math.inf, 2500])
def test_invalid_depth_is_nan(value):
    frame = create_frame(np.full((120, 160), value, np.float32))
    assert np.isnan(frame.sample_depth(np.array([100 + 100j, -500 + 0j]))).all()
    assert frame.floor is None


def test_the_crop_is_mirrored_and_has_square_pixels():
    joints_m = np.full((20, 3), np.nan)
    joints_m[0] = (-0.2, 0.4, 2)  # to the sensor's right, and above it
    depth_m = np.full((120, 160), 5, np.float32)
    depth_m[30:33, 80] = 2
    depth = create_frame(depth_m).crop_person(joints_m, 7)
    row, column = np.argwhere(depth.depth_m == 2).mean(axis=0)
    assert (depth.focal_px, depth.tick) == (100, 7)
    assert (column - depth.centre_px[0], depth.centre_px[1] - row) == pytest.approx((-10, 20), abs=0.7)


@pytest.mark.parametrize("tilt_rad", [-0.4, 0, 0.15])
def test_the_floor_gives_the_height_and_tilt_of_the_camera(tilt_rad):
    up = (55 - np.arange(120)[:, None]) / 120 + np.zeros(160)
    rises, advances = (
        math.sin(tilt_rad) + up * math.cos(tilt_rad),
        math.cos(tilt_rad) - up * math.sin(tilt_rad),
    )
    floor = create_frame(1 / np.maximum(-rises / 1.2, advances / 8)).floor  # a wall at 8 m
    assert floor.y_m == pytest.approx(-1.2, abs=0.015)
    assert floor.rotation @ (0, 0, 1) == pytest.approx((0, math.sin(tilt_rad), math.cos(tilt_rad)), abs=0.01)


def test_a_table_is_not_the_floor():
    down = (np.arange(120)[:, None] - 55) / 120 + np.zeros(160)
    is_table = (down > 0.2) & (np.arange(160) < 120)
    assert create_frame(np.where(is_table, 0.4 / np.maximum(down, 0.2), 2.2)).floor is None
