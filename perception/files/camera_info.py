"""Reader of the YAML file that gives the intrinsics of a directory's depth frames."""

import re
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from perception.common.config.yaml_parser import MAX_BYTES, parse_yaml
from perception.common.depth_sensors import DEPTH_SENSORS, Intrinsics
from perception.common.errors import InputError, suggest_name

CAMERA_INFO_NAME = "camera_info.yaml"

_FILE_PATTERN = re.compile(r"(?!\.)(.*(camera|intrinsics|calib).*|ost|sensor)\.ya?ml", re.IGNORECASE)
_PARENT_COUNT = 3  # from an encounter up to its person, split and data set
_FIRST_MESSAGE_PATTERN = re.compile(rb"(?<=[^-\s])\s*\n---\s*(\n|$)")
_MAX_FOCAL_LENGTH_MISMATCH = 0.03


@dataclass(frozen=True)
class CameraInfo:
    """The intrinsics that the file at `path` gives, one for each aspect ratio."""

    path: Path
    modes: tuple[Intrinsics, ...]


def find_camera_info(directory: Path) -> CameraInfo | None:
    """Read the calibration file in `directory`, or else the nearest `camera_info.yaml` above it."""
    directory = directory.absolute()
    paths = sorted(path for path in directory.iterdir() if _FILE_PATTERN.fullmatch(path.name))
    if len(paths) > 1 and directory / CAMERA_INFO_NAME not in paths:
        raise InputError(
            f"{directory} has several calibration files ({', '.join(path.name for path in paths)}); "
            f"name the depth camera's {CAMERA_INFO_NAME}"
        )
    parent_paths = [parent / CAMERA_INFO_NAME for parent in directory.parents[:_PARENT_COUNT]]
    candidates = [directory / CAMERA_INFO_NAME, *paths, *parent_paths]
    return next((read_camera_info(path) for path in candidates if path.is_file()), None)


def read_camera_info(path: Path) -> CameraInfo:
    """Read `sensor: NAME`, a ROS calibration file, or the echo of a CameraInfo topic."""
    try:
        with path.open("rb") as file:
            content = file.read(MAX_BYTES)
    except OSError as error:
        raise InputError(f"cannot read {path}: {error.strerror}") from None
    first_message = _FIRST_MESSAGE_PATTERN.split(content, maxsplit=1)[0]
    data, _ = parse_yaml(first_message, source=str(path), base_directory=path.parent)
    fields = {key.casefold(): value for key, value in data.items()} if isinstance(data, dict) else {}
    if "camera_matrix" in fields or "k" in fields:
        return CameraInfo(path, (_parse_intrinsics(path, fields),))
    if "sensor" not in fields:
        raise InputError(
            f"{path} must have the key 'sensor', or a camera matrix under 'camera_matrix' or 'k'"
        )
    sensor = re.sub(r"[\s-]+", "_", str(fields["sensor"]).casefold())
    if sensor not in DEPTH_SENSORS:
        raise InputError(
            f"{path}: unknown sensor '{fields['sensor']}'; {suggest_name(sensor, DEPTH_SENSORS)}"
        )
    return CameraInfo(path, DEPTH_SENSORS[sensor])


def _parse_intrinsics(path: Path, fields: dict[str, Any]) -> Intrinsics:
    matrix = fields.get("camera_matrix", fields.get("k"))
    try:
        values = np.array(matrix["data"] if isinstance(matrix, dict) else matrix, dtype=float).reshape(9)
        width, height = (int(fields.get(f"image_{key}") or fields[key]) for key in ("width", "height"))
    except KeyError, TypeError, ValueError, OverflowError:
        raise InputError(
            f"{path} must give a camera matrix of 9 numbers, with image_width and image_height"
        ) from None
    fx, fy, cx, cy = values[[0, 4, 2, 5]].tolist()
    if not (0 < fx < np.inf and 0 < cx < width and 0 < cy < height):
        raise InputError(
            f"{path}: the camera is not calibrated: fx must be above 0 and (cx, cy) inside the image of "
            f"{width} x {height}, got {fx:g} and ({cx:g}, {cy:g})"
        )
    if not abs(fy / fx - 1) <= _MAX_FOCAL_LENGTH_MISMATCH:
        raise InputError(f"{path}: pixels must be square, but fx is {fx:g} and fy is {fy:g}")
    return Intrinsics((width, height), (fx + fy) / 2, (cx, cy))
