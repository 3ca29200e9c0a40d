"""Decoders of sensor_msgs' Image, CompressedImage and CameraInfo. They raise InputError."""

import re
import struct
from io import BytesIO
from typing import Any

import cv2
import numpy as np
from PIL import Image

from perception.common.arrays import Array, Floats, Pixels
from perception.common.errors import InputError
from perception.files.frame_conversion import MAX_FRAME_PIXELS, check_frame_size
from perception.messages import CameraIntrinsics

_BAYER_CONVERSIONS = {
    "bayer_rggb": cv2.COLOR_BayerRGGB2RGB,
    "bayer_bggr": cv2.COLOR_BayerBGGR2RGB,
    "bayer_gbrg": cv2.COLOR_BayerGBRG2RGB,
    "bayer_grbg": cv2.COLOR_BayerGRBG2RGB,
}
# By the encoding without its bit depth: the channel count, and OpenCV's conversion to RGB or grey.
_LAYOUTS: dict[str, tuple[int, int | None]] = {
    "mono": (1, None),
    "rgb": (3, None),
    "bgr": (3, cv2.COLOR_BGR2RGB),
    "rgba": (4, cv2.COLOR_RGBA2RGB),
    "bgra": (4, cv2.COLOR_BGRA2RGB),
    "uyvy": (2, cv2.COLOR_YUV2RGB_UYVY),
    "yuyv": (2, cv2.COLOR_YUV2RGB_YUYV),
    "nv12": (1, cv2.COLOR_YUV2RGB_NV12),
    "nv21": (1, cv2.COLOR_YUV2RGB_NV21),
    **{name: (1, conversion) for name, conversion in _BAYER_CONVERSIONS.items()},
}
_SYNONYMS = {
    "8uc1": "mono8", "8uc3": "bgr8", "8uc4": "bgra8", "16uc1": "mono16", "32fc1": "mono32",
    "yuv422": "uyvy", "yuv422_yuy2": "yuyv",
}  # fmt: skip
_ENCODING_PATTERN = re.compile(r"(nv12|nv21|[a-z_]+)(8|16|32|)")
_SAMPLE_TYPES = {"": "u1", "8": "u1", "16": "u2", "32": "f4"}
_DEPTH_HEADER = struct.Struct("<iff")
_PNG_SIGNATURE = b"\x89PNG"
_MAX_ASPECT_RATIO_MISMATCH = 0.02


def decode_image(message: Any) -> Array:
    """Return an Image or a CompressedImage as RGB or one channel, in uint8, uint16 or float32."""
    array, layout = _read_raw_image(message) if hasattr(message, "encoding") else _decompress_image(message)
    if (conversion := _LAYOUTS[layout][1]) is None:
        return array
    try:
        return np.asarray(cv2.cvtColor(array, conversion))
    except cv2.error:
        raise InputError(f"an image of shape {array.shape} is not valid {layout}") from None


def convert_to_pixels(array: Array) -> Pixels:
    """Return a decoded image in 8 bits. The bit depth of deeper samples is inferred from the maximum."""
    if array.dtype.kind == "f":
        raise InputError("floating-point images are supported only as depth")
    if array.dtype != np.uint8:
        array = array >> max(0, int(array.max()).bit_length() - 8)
    return np.ascontiguousarray(array, np.uint8)


def convert_to_depth(array: Array) -> Floats:
    """Return a decoded image in metres, with 0 where there is no return."""
    if array.ndim != 2 or array.dtype == np.uint8:
        raise InputError(f"depth must be 16UC1 or 32FC1, got {array.dtype} of shape {array.shape}")
    if array.dtype.kind == "u":
        return np.divide(array, 1000, dtype=np.float32)
    return np.where(np.isfinite(array) & (array > 0), array, np.float32(0))


def decode_intrinsics(camera_info: Any, width: int, height: int) -> CameraIntrinsics | None:
    """Return the intrinsics of an image of that size, or None if `camera_info` does not describe it."""
    matrix = camera_info.k if hasattr(camera_info, "k") else camera_info.K
    fx, fy, cx, cy = matrix[[0, 4, 2, 5]].tolist()
    roi = camera_info.roi
    scale_x = width / (roi.width or camera_info.width or width)
    scale_y = height / (roi.height or camera_info.height or height)
    binning_ratio = (camera_info.binning_x or 1) / (camera_info.binning_y or 1)
    is_calibrated = np.isfinite(matrix).all() and min(fx, fy) > 0
    if not is_calibrated or abs(scale_x / scale_y * binning_ratio - 1) > _MAX_ASPECT_RATIO_MISMATCH:
        return None
    centre_px = ((cx - roi.x_offset + 0.5) * scale_x - 0.5, (cy - roi.y_offset + 0.5) * scale_y - 0.5)
    return CameraIntrinsics((fx * scale_x, fy * scale_y), centre_px)


def _read_raw_image(message: Any) -> tuple[Array, str]:
    encoding = message.encoding.strip().lower()
    match = _ENCODING_PATTERN.fullmatch(_SYNONYMS.get(encoding, encoding))
    if match is None or match[1] not in _LAYOUTS:
        raise InputError(f"the encoding '{message.encoding[:40]}' is not supported")
    layout, width, height = match[1], message.width, message.height
    check_frame_size(width, height, "the image")
    dtype = np.dtype((">" if message.is_bigendian else "<") + _SAMPLE_TYPES[match[2]])
    channel_count = _LAYOUTS[layout][0]
    row_count = height * 3 // 2 if layout.startswith("nv") else height
    row_size = width * channel_count * dtype.itemsize
    # Some drivers leave `step` at 0, give it in pixels, or include the chroma plane in it.
    step = row_size if len(message.data) == row_size * row_count else message.step
    if not (0 < row_size <= step and 0 < step * row_count <= len(message.data)):
        raise InputError(
            f"{width} x {height} {message.encoding} with a step of {message.step} does not match "
            f"{len(message.data)} bytes of data"
        )
    rows = message.data[: step * row_count].reshape(row_count, step)[:, :row_size]
    array = rows.copy().view(dtype).astype(dtype.newbyteorder("="), copy=False)
    return array if channel_count == 1 else array.reshape(height, width, channel_count), layout


def _decompress_image(message: Any) -> tuple[Array, str]:
    description = message.format.strip().lower()
    if "compresseddepth" in description:
        return _decompress_depth(message.data, description), "mono"
    array = _decode_image_file(message.data, description)
    if array.ndim == 3:
        return array, "bgra" if array.shape[2] == 4 else "bgr"
    return array, next((name for name in _BAYER_CONVERSIONS if description.startswith(name)), "mono")


def _decompress_depth(data: Array, description: str) -> Array:
    if "rvl" in description:
        raise InputError("compressedDepth with the rvl codec is not supported; record it with png")
    if bytes(data[:4]) == _PNG_SIGNATURE:
        return _decode_image_file(data, description)
    levels = _decode_image_file(data[_DEPTH_HEADER.size :], description)
    if not description.startswith("32fc1"):
        return levels
    _, numerator, offset = _DEPTH_HEADER.unpack_from(bytes(data[: _DEPTH_HEADER.size]))
    with np.errstate(all="ignore"):
        return np.where(levels > 0, numerator / (levels.astype(np.float32) - offset), np.float32(0))


def _decode_image_file(data: Array, description: str) -> Array:
    """Decode with OpenCV, after Pillow has read the size from the header."""
    error = InputError(
        f"the data of format '{description[:40]}' is not a valid JPEG, PNG, TIFF or WebP image"
    )
    try:
        with Image.open(BytesIO(data.data), formats=("JPEG", "PNG", "TIFF", "WEBP")) as image:
            width, height = image.size
    except Image.DecompressionBombError:
        raise InputError(f"the image exceeds the limit of {MAX_FRAME_PIXELS // 10**6} megapixels") from None
    except OSError, SyntaxError, ValueError:
        raise error from None
    check_frame_size(width, height, "the image")
    if (array := cv2.imdecode(data, cv2.IMREAD_UNCHANGED)) is None:
        raise error
    return array
