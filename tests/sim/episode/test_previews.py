import io

import numpy as np
import pytest
from PIL import Image

from perception.common.skeleton import JOINTS
from perception.observations import Audio, Depth, Observation, Photo, Pressure, Skeleton
from sim.episode.previews import THUMBNAIL_SIZE_PX, render_thumbnail


def render_pixels(observation):
    return np.asarray(Image.open(io.BytesIO(render_thumbnail(observation))).convert("RGB")).astype(int)


def test_photo_keeps_colour_and_aspect_ratio():
    pixels = render_pixels(Photo(np.full((600, 300, 3), (200, 30, 30), np.uint8)))
    assert pixels.shape == (THUMBNAIL_SIZE_PX, THUMBNAIL_SIZE_PX // 2, 3)
    assert pixels[5, 5] == pytest.approx((200, 30, 30), abs=4)


def test_bones_are_drawn_at_projected_joints():
    joints_m = np.full((20, 3), np.nan)
    joints_m[[JOINTS.index("HipCenter"), JOINTS.index("Spine")]] = (0.4, 0, 2), (0.4, 0.8, 2)
    depth_m = np.full((THUMBNAIL_SIZE_PX, THUMBNAIL_SIZE_PX), 2.0)
    rows, columns = np.nonzero(render_pixels(Depth(depth_m, 100, (70, 70), joints_m))[..., 0] > 205)
    assert (rows.min(), rows.max(), columns.mean()) == pytest.approx((30, 70, 90), abs=2)


def test_brightness_increases_with_audio_level():
    silent, quiet, loud = (
        render_pixels(Audio(np.full(4000, level), 16000)).sum() for level in (0, 1e-3, 0.3)
    )
    assert silent < quiet < loud


def test_pressed_taxel_is_bright():
    frames = np.zeros((3, 8, 8))
    frames[1, 0, 7] = 900
    brightness = render_pixels(Pressure(frames, 54)).sum(axis=-1)
    assert brightness[5, -5] > 10 * brightness[-5, 5]


def test_empty_observations_give_no_thumbnail_or_blank_one():
    assert render_thumbnail(Observation()) is None
    assert np.ptp(render_pixels(Skeleton(np.full((20, 3), np.nan))), axis=(0, 1)).max() < 3
