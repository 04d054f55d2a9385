import struct
import subprocess
import sys
import zlib

import numpy as np
import pillow_heif
import pytest
from PIL import Image

from core import LabError, read_image
from tests.support.helpers import corrupt_bytes, encode_image

# Only for writing: reading is tested below in a process that has not done this.
pillow_heif.register_heif_opener()
FORMATS = ["PNG", "JPEG", "WEBP", "GIF", "BMP", "TIFF", "HEIF", "AVIF", "PPM"]
BLOCKS = np.array([[[200, 30, 30], [30, 200, 30], [30, 30, 200]], [[240] * 3, [120] * 3, [10] * 3]])
REFERENCE_IMAGE = BLOCKS.astype(np.uint8).repeat(32, axis=0).repeat(32, axis=1)


def assert_matches_reference_image(pixels):
    assert (pixels.shape, pixels.dtype) == (REFERENCE_IMAGE.shape, np.uint8)
    np.testing.assert_allclose(pixels[16::32, 16::32], BLOCKS, atol=10)


@pytest.mark.parametrize("file_format", FORMATS)
def test_format_is_detected_despite_mismatched_extension(file_format, tmp_path):
    (tmp_path / "picture.txt").write_bytes(encode_image(REFERENCE_IMAGE, file_format))
    assert_matches_reference_image(read_image(tmp_path / "picture.txt"))


def test_cmyk_jpeg_is_converted_to_rgb():
    assert_matches_reference_image(
        read_image(encode_image(Image.fromarray(REFERENCE_IMAGE).convert("CMYK"), "JPEG"))
    )


@pytest.mark.parametrize("file_format", ["JPEG", "TIFF", "WEBP"])
@pytest.mark.parametrize("orientation", range(1, 9))
def test_exif_orientation_is_applied(orientation, file_format):
    transposed = REFERENCE_IMAGE.swapaxes(0, 1)
    stored = [
        REFERENCE_IMAGE,
        REFERENCE_IMAGE[:, ::-1],
        REFERENCE_IMAGE[::-1, ::-1],
        REFERENCE_IMAGE[::-1],
    ]
    stored += [transposed, transposed[::-1], transposed[::-1, ::-1], transposed[:, ::-1]]
    exif = Image.Exif()
    exif[0x0112] = orientation
    assert_matches_reference_image(
        read_image(encode_image(stored[orientation - 1].copy(), file_format, exif=exif))
    )


@pytest.mark.parametrize("values", [[0, 32896, 65535], [291, 493, 694]])
@pytest.mark.parametrize("file_format", ["PNG", "TIFF"])
def test_16_bit_values_are_rescaled(values, file_format):
    content = encode_image(np.array([values], np.uint16), file_format)
    assert read_image(content).tolist() == [[0, 128, 255]]


def encode_16_bit_png(values):
    height, width, channel_count = values.shape
    header = struct.pack(">IIBBBBB", width, height, 16, 2 if channel_count == 3 else 6, 0, 0, 0)
    rows = b"".join(b"\0" + row.astype(">u2").tobytes() for row in values)
    chunks = b"IHDR" + header, b"IDAT" + zlib.compress(rows), b"IEND"
    return b"\x89PNG\r\n\x1a\n" + b"".join(
        struct.pack(">I", len(chunk) - 4) + chunk + struct.pack(">I", zlib.crc32(chunk))
        for chunk in chunks
    )


@pytest.mark.parametrize("bit_count", [8, 10, 12, 14, 16])
def test_16_bit_colour_is_scaled_by_effective_bit_depth(bit_count):
    values = REFERENCE_IMAGE.astype(np.uint16) << (bit_count - 8)
    assert np.array_equal(read_image(encode_16_bit_png(values)), REFERENCE_IMAGE)
    for alpha in 2**bit_count - 1, 65535:
        opaque = np.dstack([values, np.full(values.shape[:2], alpha)])
        assert np.array_equal(read_image(encode_16_bit_png(opaque)), REFERENCE_IMAGE)


@pytest.mark.parametrize("ink, expected", [(0, [255, 0, 255]), (255, [0, 255, 0])])
def test_alpha_only_ink_is_composited(ink, expected):
    pixels = np.array([[[ink, 0], [ink, 255], [ink, 0]]], np.uint8)
    assert read_image(encode_image(pixels)).tolist() == [expected]


def test_read_image_downscales_to_requested_size():
    assert read_image(encode_image(REFERENCE_IMAGE, "JPEG"), 24).shape == (16, 24, 3)
    assert read_image(encode_image(np.zeros((1, 900), np.uint8)), 24).shape == (1, 24)


def test_unreadable_image_error_names_cause(tmp_path, set_limits):
    png = encode_image(REFERENCE_IMAGE)
    header = b"IHDR" + struct.pack(">II", 9000, 8000) + png[24:29]
    oversized = png[:12] + header + struct.pack(">I", zlib.crc32(header)) + png[33:]
    set_limits(picture_mb=1)
    for source, message in [
        (b"hello", "not an image"),
        (b"", "not an image"),
        (png[:-60], "cut short"),
        (oversized, "megapixels"),
        (bytes(2**21), "image size limit is 1 MB"),
        (tmp_path / "missing.png", "Cannot open"),
        (tmp_path, "Cannot open"),
    ]:
        with pytest.raises(LabError, match=message):
            read_image(source)


@pytest.mark.parametrize("file_format", FORMATS)
def test_corrupt_image_decodes_or_raises_lab_error(file_format):
    rng, content = np.random.default_rng(0), encode_image(REFERENCE_IMAGE, file_format)
    outcomes = set()
    for _ in range(120):
        try:
            outcomes.add(read_image(corrupt_bytes(content, rng), 64).dtype.name)
        except LabError:
            outcomes.add("refused")
    assert outcomes == {"uint8", "refused"}


def test_read_image_preserves_pillow_and_warning_state(tmp_path):
    (tmp_path / "a.heic").write_bytes(encode_image(REFERENCE_IMAGE, "HEIF"))
    program = """
import sys, warnings, numpy, pydantic_settings
from PIL import Image
Image.init()
state = lambda: (Image.MAX_IMAGE_PIXELS, set(Image.OPEN), list(warnings.filters))
before = state()
from core.images.image_files import read_image
assert read_image(sys.argv[1]).shape == (64, 96, 3)
assert state() == before
"""
    subprocess.run([sys.executable, "-c", program, tmp_path / "a.heic"], check=True)
