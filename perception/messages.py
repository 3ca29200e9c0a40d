"""Sensor messages: whole frames and audio, which say nothing about who is in them."""

from dataclasses import dataclass
from numbers import Integral

import numpy as np

from perception.common.arrays import Floats, Pixels
from perception.common.audio import check_sample_rate, has_valid_samples
from perception.common.errors import InputError


@dataclass(frozen=True)
class CameraIntrinsics:
    """A pinhole camera in ROS's optical frame: x to the right, y down and z forward.

    Parameters
    ----------
    focal_px : (float, float)
        The horizontal and vertical focal lengths in pixels.
    centre_px : (float, float)
        The principal point, as (column, row).
    """

    focal_px: tuple[float, float]
    centre_px: tuple[float, float]


@dataclass(frozen=True, eq=False, kw_only=True)
class SensorMessage:
    """Base class of the messages.

    Parameters
    ----------
    tick : int
        The time at which the capture ended, in ticks of 0.1 ms.
    sensor : str, default=""
        The sensor's id, such as its topic.
    """

    tick: int
    sensor: str = ""


@dataclass(frozen=True, eq=False)
class ImageMessage(SensorMessage):
    """An upright colour frame.

    Parameters
    ----------
    pixels : ndarray of uint8, shape (height, width, 3) or (height, width)
        RGB or greyscale values.
    intrinsics : CameraIntrinsics, optional
    """

    pixels: Pixels
    intrinsics: CameraIntrinsics | None = None


@dataclass(frozen=True, eq=False)
class DepthMessage(SensorMessage):
    """A depth frame from the same viewpoint as the colour frames. It is not mirrored.

    Parameters
    ----------
    depth_m : ndarray of float32, shape (height, width)
        Depth in metres, and 0 where there is no return.
    intrinsics : CameraIntrinsics, optional
        Without them, the colour frames' intrinsics are scaled to this frame's size.
    """

    depth_m: Floats
    intrinsics: CameraIntrinsics | None = None


@dataclass(frozen=True, eq=False)
class AudioMessage(SensorMessage):
    """The next chunk of an audio stream.

    Parameters
    ----------
    samples : ndarray of float32, shape (sample_count, channels)
        With full scale at 1.
    rate_hz : int
    """

    samples: Floats
    rate_hz: int


def validate_message(message: SensorMessage) -> None:
    """Raise InputError, naming the field, unless `message` has the documented types and shapes."""
    match message:
        case ImageMessage(pixels=array):
            expected = "pixels must be uint8, of shape (height, width, 3) or (height, width)"
            is_valid = _has_shape(array, "u", 2, 3) and array.itemsize == 1 and array.shape[2:] in ((), (3,))
        case DepthMessage(depth_m=array):
            expected, is_valid = (
                "depth_m must be floating point, of shape (height, width)",
                _has_shape(array, "f", 2),
            )
        case AudioMessage(samples=array, rate_hz=rate_hz):
            check_sample_rate(rate_hz, source="AudioMessage.rate_hz")
            expected = "samples must be finite floating point, of shape (sample_count, channels)"
            is_valid = _has_shape(array, "f", 2) and has_valid_samples(array)
        case _:
            raise InputError(
                f"expected an ImageMessage, DepthMessage or AudioMessage, got {type(message).__name__}"
            )
    if not is_valid:
        actual = (
            f"{array.dtype} of shape {array.shape}" if isinstance(array, np.ndarray) else type(array).__name__
        )
        raise InputError(f"{type(message).__name__}.{expected}, got {actual}")
    if not isinstance(message.tick, Integral):
        raise InputError(
            f"tick must be an integer number of 0.1 ms from to_ticks(seconds), got {message.tick!r:.40}"
        )


def _has_shape(array: object, kind: str, *dimension_counts: int) -> bool:
    return (
        isinstance(array, np.ndarray)
        and array.dtype.kind == kind
        and array.ndim in dimension_counts
        and array.size > 0
    )
