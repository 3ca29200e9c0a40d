import subprocess
import sys

import numpy as np
import pillow_heif
import pytest
from PIL import Image

from perception.common.errors import InputError
from perception.files.photos import MAX_PIXELS, PHOTO_SUFFIXES, read_photo

pillow_heif.register_heif_opener()

GREY_PIXELS = np.add.outer(np.linspace(0, 155, 40), np.linspace(0, 100, 64)).round().astype(np.uint8)
RGB_PIXELS = np.dstack([GREY_PIXELS, GREY_PIXELS[::-1], GREY_PIXELS[:, ::-1]])


def compute_mean_error(pixels, expected):
    return np.abs(pixels.astype(int) - expected).mean()


@pytest.mark.parametrize("suffix", sorted(PHOTO_SUFFIXES))
def test_reads_every_suffix_in_upper_case(tmp_path, suffix):
    path = tmp_path / f"PHOTO{suffix.upper()}"
    Image.fromarray(RGB_PIXELS).save(path)
    assert compute_mean_error(read_photo(path).pixels, RGB_PIXELS) < 5


@pytest.mark.parametrize(
    ("orientation", "stored_pixels"),
    [
        (2, RGB_PIXELS[:, ::-1]),
        (3, np.rot90(RGB_PIXELS, 2)),
        (6, np.rot90(RGB_PIXELS)),
        (8, np.rot90(RGB_PIXELS, -1)),
    ],
)
@pytest.mark.parametrize("file_name", ["phone.jpg", "phone.heic"])
def test_applies_exif_orientation(tmp_path, file_name, orientation, stored_pixels):
    exif = Image.Exif()
    exif[0x0112] = orientation
    Image.fromarray(stored_pixels).save(tmp_path / file_name, exif=exif.tobytes(), quality=95, chroma=444)
    assert compute_mean_error(read_photo(tmp_path / file_name).pixels, RGB_PIXELS) < 2


def test_reads_10_bit_heic(tmp_path):
    content = (RGB_PIXELS.astype(np.uint16) * 257).tobytes()
    pillow_heif.from_bytes("RGB;16", (64, 40), content).save(tmp_path / "a.heic", quality=95, chroma=444)
    assert compute_mean_error(read_photo(tmp_path / "a.heic").pixels, RGB_PIXELS) < 2


def test_loads_heif_only_for_heif_content_whatever_the_suffix(tmp_path):
    Image.fromarray(RGB_PIXELS).save(tmp_path / "jpeg.heic", "JPEG")
    Image.fromarray(RGB_PIXELS).save(tmp_path / "heif.jpg", "HEIF")
    script = (
        "import sys, pathlib; from perception.files.folders import read_encounter\n"
        "for path in map(pathlib.Path, sys.argv[1:]):\n"
        "    print(next(read_encounter(path)).pixels.shape, {'av', 'pillow_heif'} & set(sys.modules))"
    )
    command = [sys.executable, "-c", script, tmp_path / "jpeg.heic", tmp_path / "heif.jpg"]
    output = subprocess.check_output(command, text=True)
    assert output.splitlines() == ["(40, 64, 3) set()", "(40, 64, 3) {'pillow_heif'}"]


def test_ignores_corrupt_exif(tmp_path):
    Image.fromarray(RGB_PIXELS).save(tmp_path / "a.jpg", exif=b"Exif\0\0II*\0\xff\xff\xff\x7f", quality=95)
    assert compute_mean_error(read_photo(tmp_path / "a.jpg").pixels, RGB_PIXELS) < 2


@pytest.mark.parametrize(
    ("mode", "file_name"), [("RGBA", "a.png"), ("CMYK", "a.tif"), ("RGB", "png-content.jpg")]
)
def test_converts_colour_modes_to_rgb(tmp_path, mode, file_name):
    Image.fromarray(RGB_PIXELS).convert(mode).save(tmp_path / file_name, "TIFF" if mode == "CMYK" else "PNG")
    assert np.array_equal(read_photo(tmp_path / file_name).pixels, RGB_PIXELS)


@pytest.mark.parametrize("file_name", ["a.png", "a.pgm", "a.tif"])
@pytest.mark.parametrize("bit_depth", [8, 12, 16])
def test_scales_greyscale_to_8_bits(tmp_path, file_name, bit_depth):
    levels = np.rint(GREY_PIXELS / 255 * (2**bit_depth - 1)).astype(np.uint8 if bit_depth == 8 else np.uint16)
    Image.fromarray(levels).save(tmp_path / file_name)
    assert np.array_equal(read_photo(tmp_path / file_name).pixels, GREY_PIXELS)


def test_composites_transparency_over_white(tmp_path):
    Image.fromarray(np.dstack([RGB_PIXELS, 0 * GREY_PIXELS])).save(tmp_path / "a.png")
    assert (read_photo(tmp_path / "a.png").pixels == 255).all()


@pytest.mark.parametrize("size_px", [int(MAX_PIXELS**0.5) + 1, 1_000_000])
def test_rejects_oversized_image_before_decoding(tmp_path, size_px):
    (tmp_path / "huge.pgm").write_bytes(f"P5 {size_px} {size_px} 255\n".encode())
    with pytest.raises(InputError, match=r"huge\.pgm exceeds the limit of 64 megapixels"):
        read_photo(tmp_path / "huge.pgm")


@pytest.mark.parametrize(
    "suffix", [".jpg", ".png", ".gif", ".pgm", ".tif", ".webp", ".avif", ".bmp", ".heic"]
)
@pytest.mark.parametrize("retained_fraction", [0, 0.02, 0.5, 0.8])
def test_truncated_file_error_names_path(tmp_path, suffix, retained_fraction):
    path = tmp_path / f"truncated{suffix}"
    Image.fromarray(RGB_PIXELS).save(path)
    content = path.read_bytes()
    path.write_bytes(content[: int(len(content) * retained_fraction)])
    with pytest.raises(InputError, match=path.name):
        read_photo(path)


def test_missing_file_error_names_path(tmp_path):
    with pytest.raises(InputError, match=r"missing\.jpg cannot be read as a photo: No such file"):
        read_photo(tmp_path / "missing.jpg")
