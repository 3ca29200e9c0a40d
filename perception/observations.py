"""Raw sensor data, which is the stack's only input."""

from dataclasses import dataclass
from numbers import Integral, Real

import numpy as np

from perception.common.arrays import Floats, Pixels
from perception.common.audio import check_sample_rate, has_valid_samples
from perception.common.errors import InputError

MAX_TICK = 10**15  # 3,000 years, so Unix time fits, but not if it is given in nanoseconds
_MAX_JOINT_DISTANCE_M = 100


@dataclass(frozen=True, eq=False, kw_only=True)
class Observation:
    """Base class of all sensor data.

    Parameters
    ----------
    tick : int, default=0
        The time at which the capture ended, in ticks of 0.1 ms.
    track : int or str, default=0
        The tracker's id of the person observed.
    """

    tick: int = 0
    track: int | str = 0


@dataclass(frozen=True, eq=False)
class Photo(Observation):
    """An upright camera frame, or a region of one.

    Parameters
    ----------
    pixels : ndarray of uint8, shape (height, width, 3) or (height, width)
        RGB or greyscale values.
    """

    pixels: Pixels


@dataclass(frozen=True, eq=False)
class Skeleton(Observation):
    """The joint positions of one person.

    Parameters
    ----------
    joints_m : ndarray of shape (20, 3)
        Kinect v1's joints in metres, with y up and z away from the sensor. A lost joint is NaN.
    floor_y_m : float, optional
        The y coordinate of the floor, if the sensor reports one.
    """

    joints_m: Floats
    floor_y_m: float | None = None


@dataclass(frozen=True, eq=False)
class Depth(Observation):
    """A depth image, or a region of one, with the skeleton captured at the same time.

    Parameters
    ----------
    depth_m : ndarray of shape (height, width)
        Depth in metres, and 0 where there is no return.
    focal_px : float
        The focal length in pixels.
    centre_px : (float, float)
        The principal point, as (column, row) of `depth_m`.
    joints_m : ndarray of shape (20, 3)
        As in `Skeleton`.
    """

    depth_m: Floats
    focal_px: float
    centre_px: tuple[float, float]
    joints_m: Floats


@dataclass(frozen=True, eq=False)
class Audio(Observation):
    """The next chunk of a mono audio stream.

    Parameters
    ----------
    samples : ndarray of shape (sample_count,)
        Any number of samples, with full scale at 1.
    rate_hz : int
        The sample rate.
    final : bool, default=False
        Whether the recording ends with this chunk, so that the next chunk starts another.
    """

    samples: Floats
    rate_hz: int
    final: bool = False


@dataclass(frozen=True, eq=False)
class Pressure(Observation):
    """The next chunk of a touch on the pressure skin.

    Parameters
    ----------
    frames : ndarray of shape (frame_count, 8, 8)
        Any number of frames, with values from 0 to 1023.
    rate_hz : float
        The frame rate.
    """

    frames: Floats
    rate_hz: float


def validate_observation(observation: Observation) -> None:
    """Raise InputError, naming the field, unless `observation` has the documented types and shapes."""
    if not isinstance(observation, Observation):
        raise InputError(f"expected an Observation, such as Photo(pixels), got {type(observation).__name__}")
    tick, track = observation.tick, observation.track
    if not isinstance(tick, Integral) or abs(int(tick)) > MAX_TICK:
        raise InputError(f"tick must be an integer number of 0.1 ms from to_ticks(seconds), got {tick!r:.40}")
    if not isinstance(track, Integral | str):
        raise InputError(f"track must be an integer or a string, got {track!r:.40}")
    match observation:
        case Photo(pixels=pixels):
            _check_array(observation, "pixels", "(height, width, 3)", "(height, width)")
            if pixels.dtype != np.uint8 or not pixels.size:
                raise InputError(
                    f"Photo.pixels must be a non-empty uint8 array, got {pixels.dtype} {pixels.shape}"
                )
        case Skeleton(floor_y_m=floor_y_m):
            _check_joints(observation)
            if floor_y_m is not None and not (
                isinstance(floor_y_m, Real) and abs(float(floor_y_m)) != np.inf
            ):
                raise InputError(f"Skeleton.floor_y_m must be a finite number or None, got {floor_y_m!r:.40}")
        case Depth(depth_m=depth_m, focal_px=focal_px, centre_px=centre_px):
            _check_joints(observation)
            _check_array(observation, "depth_m", "(height, width)")
            if depth_m.dtype.kind != "f":
                raise InputError(f"Depth.depth_m must hold metres as floating point, got {depth_m.dtype}")
            _check_positive("Depth.focal_px", focal_px)
            if np.shape(centre_px) != (2,) or not np.isfinite(centre_px).all():
                raise InputError(f"Depth.centre_px must be a finite (column, row), got {centre_px!r:.40}")
        case Audio(samples=samples, rate_hz=rate_hz):
            check_sample_rate(rate_hz, source="Audio.rate_hz")
            if np.ndim(samples) != 1 or not has_valid_samples(np.asarray(samples, np.float32)):
                raise InputError(
                    f"Audio.samples must be one-dimensional (mono) and finite, with full scale at 1, "
                    f"got shape {np.shape(samples)}"
                )
        case Pressure(rate_hz=rate_hz):
            _check_array(observation, "frames", "(frames, 8, 8)")
            _check_positive("Pressure.rate_hz", rate_hz)


def _check_array(observation: Observation, field: str, *shapes: str, hint: str = "") -> None:
    """Check that a field is a numeric array of one of `shapes`, in which a word matches any size."""
    array = getattr(observation, field)
    if isinstance(array, np.ndarray) and array.dtype.kind in "fiu":
        for shape in shapes:
            sizes = shape.strip("()").split(", ")
            if len(sizes) == array.ndim and all(
                size.isalpha() or int(size) == actual for size, actual in zip(sizes, array.shape, strict=True)
            ):
                return
    actual = (
        f"{array.dtype} of shape {array.shape}" if isinstance(array, np.ndarray) else type(array).__name__
    )
    raise InputError(
        f"{type(observation).__name__}.{field} must be a numeric array of shape {' or '.join(shapes)}, "
        f"got {actual}{hint}"
    )


def _check_joints(observation: Skeleton | Depth) -> None:
    hint = "; perception.common.joint_sets.convert_joints converts other trackers' joints"
    _check_array(observation, "joints_m", "(20, 3)", hint=hint)
    if (np.abs(observation.joints_m) > _MAX_JOINT_DISTANCE_M).any():
        raise InputError(
            f"{type(observation).__name__}.joints_m must be in metres, within {_MAX_JOINT_DISTANCE_M} m "
            f"of the sensor, or NaN, got {np.nanmax(np.abs(observation.joints_m)):g}"
        )


def _check_positive(name: str, value: object) -> None:
    if not (isinstance(value, Real) and 0 < float(value) < np.inf):
        raise InputError(f"{name} must be a finite number above 0, got {value!r:.40}")
