"""Thumbnails of many images, sent to the browser as one sprite sheet."""

import math

import numpy as np

from ..common.arrays import Array
from ..images.display import encode_data_url
from ..images.resize import resize_images
from ..nn.layer import Settings

MAX_SHEET_PIXELS = 1000 * 32**2  # Fewer images get larger thumbnails.
MAX_SPRITE_SIDE = 64


class SpriteSheet(Settings):
    url: str  # A data URL.
    column_count: int
    row_count: int


def build_sprite_sheet(images: Array) -> SpriteSheet:
    """Tile thumbnails of the uint8 (N, H, W, C) `images`, row by row."""
    count, height, width, channels = images.shape
    side = min(math.isqrt(MAX_SHEET_PIXELS // count), MAX_SPRITE_SIDE)
    column_count = math.ceil(math.sqrt(count))
    shape = min(height, side), min(width, side), channels
    padding = [(0, -count % column_count), (0, 0), (0, 0), (0, 0)]
    rows = np.pad(resize_images(images, shape), padding).reshape(-1, column_count, *shape)
    sheet = rows.swapaxes(1, 2).reshape(len(rows) * shape[0], -1, channels)
    # As PNG, handwriting in 16 greys is a third of the size of a JPEG.
    url = encode_data_url(sheet // 16 * 17, "png") if channels == 1 else encode_data_url(sheet)
    return SpriteSheet(url=url, column_count=column_count, row_count=len(rows))
