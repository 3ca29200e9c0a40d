"""Reader of image files."""

import warnings
from pathlib import Path

import numpy as np
from PIL import Image, ImageOps, UnidentifiedImageError

from perception.common.arrays import Pixels
from perception.common.errors import InputError
from perception.observations import Photo

_SUFFIXES_BY_FORMAT = {
    "JPEG": (".jpg", ".jpeg", ".jfif"),
    "PNG": (".png",),
    "GIF": (".gif",),
    "BMP": (".bmp",),
    "TIFF": (".tif", ".tiff"),
    "WEBP": (".webp",),
    "AVIF": (".avif",),
    "HEIF": (".heic", ".heif", ".hif"),
    "PPM": (".pgm", ".ppm", ".pnm"),
}
PHOTO_SUFFIXES = frozenset(suffix for suffixes in _SUFFIXES_BY_FORMAT.values() for suffix in suffixes)
MAX_PIXELS = 64_000_000


def read_photo(path: Path) -> Photo:
    """Read an image, or an animation's first frame, as 8-bit grey or RGB with EXIF orientation applied."""
    size_error = InputError(f"{path} exceeds the limit of {MAX_PIXELS // 10**6} megapixels")
    try:
        with warnings.catch_warnings(action="ignore"), _open_image(path) as image:
            if image.width * image.height <= MAX_PIXELS:
                ImageOps.exif_transpose(image, in_place=True)
                return Photo(_convert_to_uint8(image))
    except Image.DecompressionBombError:
        raise size_error from None
    except UnidentifiedImageError:
        formats = ", ".join(_SUFFIXES_BY_FORMAT)
        raise InputError(f"{path} is damaged, or is not a photo in a supported format ({formats})") from None
    except (OSError, SyntaxError, ValueError, EOFError, RuntimeError) as error:
        reason = getattr(error, "strerror", None) or " ".join(str(error).split())
        raise InputError(f"{path} cannot be read as a photo: {reason}") from None
    raise size_error


def _open_image(path: Path) -> Image.Image:
    """Open an image by its content. The HEIF plug-in is loaded only if no built-in format matches."""
    try:
        return Image.open(path, formats=[name for name in _SUFFIXES_BY_FORMAT if name != "HEIF"])
    except UnidentifiedImageError:
        from pillow_heif import register_heif_opener

        register_heif_opener()
        return Image.open(path, formats=["HEIF"])


def _convert_to_uint8(image: Image.Image) -> Pixels:
    if image.mode.startswith(("I", "F")):
        # These modes hold 10-, 12- or 16-bit data, so the bit depth is inferred from the maximum value.
        levels = np.nan_to_num(np.asarray(image, dtype=np.float32), posinf=0).clip(min=0)
        white_level = 2 ** np.ceil(np.log2(max(levels.max(), 1) + 1)) - 1
        pixels: Pixels = np.rint(levels * (255 / white_level)).astype(np.uint8)
        return pixels
    if image.has_transparency_data:
        image = Image.alpha_composite(Image.new("RGBA", image.size, "white"), image.convert("RGBA"))
    return np.asarray(image if image.mode in ("L", "RGB") else image.convert("RGB"))
