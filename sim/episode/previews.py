"""JPEG thumbnails of sensor readings, cheap enough to render for every sample."""

from dataclasses import dataclass
from itertools import pairwise

import cv2
import numpy as np

from perception.common.arrays import Array, Floats
from perception.common.skeleton import JOINTS
from perception.observations import Audio, Depth, Observation, Photo, Pressure, Skeleton

THUMBNAIL_SIZE_PX = 144

_JOINT_CHAINS = [
    [JOINTS.index(name) for name in chain.split()]
    for chain in (
        "HipCenter Spine ShoulderCenter Head",
        "ShoulderCenter ShoulderLeft ElbowLeft WristLeft HandLeft",
        "ShoulderCenter ShoulderRight ElbowRight WristRight HandRight",
        "HipCenter HipLeft KneeLeft AnkleLeft FootLeft",
        "HipCenter HipRight KneeRight AnkleRight FootRight",
    )
]
_BONES = np.array([bone for chain in _JOINT_CHAINS for bone in pairwise(chain)])
_BACKGROUND_BGR = (42, 30, 22)
_FOREGROUND_BGR = (80, 210, 255)
_BLANK_IMAGE = np.full((THUMBNAIL_SIZE_PX, THUMBNAIL_SIZE_PX, 3), _BACKGROUND_BGR, np.uint8)
_SKELETON_EXTENT_M = 2.1
_SUBPIXEL_BITS = 4
_MIN_LEVEL_DB = -90.0
_LEVEL_BAR_COUNT = THUMBNAIL_SIZE_PX // 4


@dataclass(frozen=True, eq=False)
class SensorPreview:
    """One sensor sample. `failure_reason` is empty if the sample gave evidence.

    A sample can have both a failure reason and a thumbnail, such as a face that is too small to use.
    """

    sensor: str
    tick: int
    failure_reason: str = ""
    thumbnail: bytes | None = None


def render_thumbnail(observation: Observation) -> bytes | None:
    """Return a JPEG of at most THUMBNAIL_SIZE_PX a side, or None for an unsupported observation."""
    match observation:
        case Photo(pixels):
            image = _downscale(pixels)
            image = image[..., ::-1] if image.ndim == 3 else image
        case Depth():
            image = _render_depth(observation)
        case Skeleton(joints_m):
            image = _render_skeleton(joints_m)
        case Audio(samples):
            image = _render_audio_level(samples)
        case Pressure(frames) if len(frames):
            peak = np.sqrt(np.clip(frames.max(axis=0) / 1023, 0, 1)) * 255
            image = cv2.applyColorMap(_resize(peak.astype(np.uint8), cv2.INTER_NEAREST), cv2.COLORMAP_INFERNO)
        case _:
            return None
    return cv2.imencode(".jpg", image, (cv2.IMWRITE_JPEG_QUALITY, 80))[1].tobytes()


def _downscale(image: Array) -> Array:
    """Downscale through an image pyramid, which is several times as fast as area interpolation."""
    while max(image.shape) >= 2 * THUMBNAIL_SIZE_PX and min(image.shape[:2]) > 1:
        image = cv2.pyrDown(image)
    return _resize(image, cv2.INTER_LINEAR) if max(image.shape) > THUMBNAIL_SIZE_PX else image


def _resize(image: Array, interpolation: int) -> Array:
    scale = THUMBNAIL_SIZE_PX / max(image.shape[:2])
    size = max(round(image.shape[1] * scale), 1), max(round(image.shape[0] * scale), 1)
    return cv2.resize(image, size, interpolation=interpolation)


def _render_depth(depth: Depth) -> Array:
    """Render nearer pixels brighter, and overlay the tracked skeleton."""
    depth_m = _resize(depth.depth_m.astype(np.float32), cv2.INTER_NEAREST)
    x, y, z = depth.joints_m.T
    mean_depth_m = np.nanmean(z) if np.isfinite(z).any() else depth_m.mean()
    brightness = np.clip(150 + 110 * (mean_depth_m - depth_m), 40, 255)
    image = cv2.applyColorMap(np.where(depth_m > 0, brightness, 20).astype(np.uint8), cv2.COLORMAP_BONE)
    joints_px = np.stack([x, -y], axis=1) * depth.focal_px / z[:, None] + depth.centre_px
    return _draw_bones(image, (joints_px + 0.5) * THUMBNAIL_SIZE_PX / max(depth.depth_m.shape) - 0.5, 1)


def _render_skeleton(joints_m: Floats) -> Array:
    """Render an orthographic front view at a fixed scale."""
    joints_px = joints_m[:, :2] * (1, -1) * THUMBNAIL_SIZE_PX / _SKELETON_EXTENT_M
    tracked_px = joints_px[np.isfinite(joints_px).all(axis=1)]
    centre_px = (tracked_px.min(axis=0) + tracked_px.max(axis=0)) / 2 if len(tracked_px) else 0
    return _draw_bones(_BLANK_IMAGE.copy(), joints_px - centre_px + THUMBNAIL_SIZE_PX / 2, 2)


def _draw_bones(image: Array, joints_px: Floats, thickness: int) -> Array:
    bones_px = joints_px[_BONES]
    tracked_px = bones_px[np.isfinite(bones_px).all(axis=(1, 2))].clip(-1e4, 1e4)
    fixed_point = (tracked_px * 2**_SUBPIXEL_BITS).astype(np.int32)
    return cv2.polylines(
        image, list(fixed_point), False, _FOREGROUND_BGR, thickness, cv2.LINE_AA, _SUBPIXEL_BITS
    )


def _render_audio_level(samples: Floats) -> Array:
    """Render the level in decibels over time; 0 dBFS fills the image."""
    image, centre_px = _BLANK_IMAGE.copy(), THUMBNAIL_SIZE_PX // 2
    if len(samples) >= _LEVEL_BAR_COUNT:
        power = (samples[: len(samples) - len(samples) % _LEVEL_BAR_COUNT] ** 2).reshape(_LEVEL_BAR_COUNT, -1)
        levels = np.clip(1 - 10 * np.log10(power.mean(axis=1) + 1e-20) / _MIN_LEVEL_DB, 0.01, 1)
        for index, half_height_px in enumerate((levels * centre_px).astype(int).tolist()):
            rows = slice(centre_px - half_height_px, centre_px + half_height_px + 1)
            image[rows, 4 * index + 1 : 4 * index + 4] = _FOREGROUND_BGR
    return image
