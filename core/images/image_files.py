"""Decoding of image files to the pixels that an image viewer would show."""

import struct
from collections.abc import Iterator
from contextlib import contextmanager
from io import BytesIO

import numpy as np
import pillow_heif
from PIL import Image, ImageOps, ImageStat, UnidentifiedImageError

from ..common.arrays import Array
from ..common.errors import LabError
from ..common.files import Source, read_source
from ..common.limits import limits
from ..common.tasks import report_progress
from .resize import compute_shrunk_size, shrink_image

FORMATS = ("PNG", "JPEG", "WEBP", "GIF", "BMP", "TIFF", "AVIF", "PPM")
OPPOSITE_BYTE_ORDER = {  # Pillow's raw modes. N is the native order, which is little-endian.
    f"{mode};16{order}": f"{mode};16{opposite}"
    for mode in ("RGB", "RGBA")
    for order, opposite in ("BL", "LB", "NB")
}
DECODING_ERRORS = OSError, ValueError, SyntaxError, EOFError, RuntimeError, TypeError, struct.error


def read_image(path_or_bytes: Source, longest_side: int | None = None) -> Array:
    """Decode an image file to an upright uint8 array, (H, W) or (H, W, 3), compositing any alpha.

    A larger image is downscaled to `longest_side`, if given, which also decodes a JPEG faster.
    """
    content = read_source(path_or_bytes, limits.picture_mb, "image")
    with open_image(content, longest_side) as image:
        image = _rescale_deep_colour(image, content)
        ImageOps.exif_transpose(image, in_place=True)  # This decodes it.
        report_progress()
        image = _composite_transparency(_convert_to_eight_bit(image))
        report_progress()
        return np.array(shrink_image(image, longest_side) if longest_side else image)


@contextmanager
def open_image(content: bytes, longest_side: int | None) -> Iterator[Image.Image]:
    """Yield the image with only its header read. Decoding errors in the block become LabError."""
    max_pixel_count = limits.picture_megapixels * 1_000_000
    # Pillow's own limit is global, so it is changed only when ours has been raised above it.
    if Image.MAX_IMAGE_PIXELS is not None and max_pixel_count > Image.MAX_IMAGE_PIXELS:
        Image.MAX_IMAGE_PIXELS = max_pixel_count
    try:
        image = _read_header(content)
        if image.width * image.height > max_pixel_count:
            raise Image.DecompressionBombError
        if longest_side:
            image.draft(None, compute_shrunk_size(image, longest_side))
        yield image
    except Image.DecompressionBombError:
        raise LabError(
            f"This image is larger than the limit of {limits.picture_megapixels} megapixels. "
            "Shrink it, or raise DIGIT_LAB_PICTURE_MEGAPIXELS."
        ) from None
    except UnidentifiedImageError:
        raise LabError(
            "This file is not an image that can be read. "
            "Use PNG, JPEG, HEIC, AVIF, WebP, GIF, BMP or TIFF."
        ) from None
    except DECODING_ERRORS:
        raise LabError("This image is cut short or damaged. Save or copy it again.") from None


def _read_header(content: bytes) -> Image.Image:
    """Open the image in `content` lazily, parsing only its header.

    HEIF is opened directly, since registering its plugin would modify Pillow's global state.
    """
    try:
        return Image.open(BytesIO(content), formats=FORMATS)
    except UnidentifiedImageError:
        if not pillow_heif.is_supported(content):
            raise
        return pillow_heif.HeifImageFile(BytesIO(content))


def _rescale_deep_colour(image: Image.Image, content: bytes) -> Image.Image:
    """Rescale a 16-bit colour file that uses 14 bits or fewer, as 10- and 12-bit cameras write.

    Pillow keeps each value's high byte. Decoding with the opposite byte order gives the low byte.
    """
    tiles = getattr(image, "tile", [])
    arguments = [[tile.args] if isinstance(tile.args, str) else tile.args for tile in tiles]
    if not arguments or not all(
        tile_arguments and tile_arguments[0] in OPPOSITE_BYTE_ORDER for tile_arguments in arguments
    ):
        return image
    pixels = np.array(image)
    if (bit_count := int(pixels[..., :3].max()).bit_length()) > 6:
        return image
    low_bytes = Image.open(BytesIO(content), formats=FORMATS)
    low_bytes.tile = [
        tile._replace(args=(OPPOSITE_BYTE_ORDER[tile_arguments[0]], *tile_arguments[1:]))
        for tile, tile_arguments in zip(tiles, arguments, strict=True)
    ]
    channel_count = 4 if pixels.max() < 2**bit_count else 3  # Alpha may use all 16 bits.
    pixels[..., :channel_count] <<= 8 - bit_count
    pixels[..., :channel_count] |= np.asarray(low_bytes)[..., :channel_count] >> bit_count
    image.frombytes(pixels.tobytes())  # In place, to keep its EXIF orientation.
    return image


def _convert_to_eight_bit(image: Image.Image) -> Image.Image:
    """Rescale high-bit-depth greyscale, which Pillow would clip. A narrow range is stretched."""
    if not image.mode.startswith(("I", "F")):
        return image
    values = np.nan_to_num(np.array(image, np.float32), copy=False, posinf=0, neginf=0)
    low, high = float(values.min()), float(values.max())
    white = 1 if image.mode == "F" else 65535
    if low == high or (low >= 0 and high <= white and high - low > white / 4):
        low, high = 0, white
    transparent_value = image.info.get("transparency")
    alpha = None if transparent_value is None else Image.fromarray(values != transparent_value)
    values -= low
    values *= 255 / (high - low)
    grey = Image.fromarray(values.round(out=values).clip(0, 255, out=values).astype("B"))
    if alpha:
        grey.putalpha(alpha)
    return grey


def _composite_transparency(image: Image.Image) -> Image.Image:
    """Composite `image` on white, or on black if its content would be invisible on white."""
    mode = "L" if image.mode in {"1", "L", "LA", "La"} else "RGB"
    if not image.has_transparency_data:
        return image if image.mode == mode else image.convert(mode)
    # Each copy of a large image takes 50 MB, so avoid unnecessary conversions.
    image = image if image.mode == "RGBA" else image.convert("RGBA")
    background = Image.new(mode, image.size, "white")
    background.paste(image, mask=image)
    if np.min(background.getextrema()) > 200 and 0 < ImageStat.Stat(image).mean[3] < 128:
        background.paste("black", (0, 0, *background.size))
        background.paste(image, mask=image)
    return background
