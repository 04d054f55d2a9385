"""Batched affine transforms (shift, rotation, scale and shear) of small images, in NumPy."""

import numpy as np
from numpy.typing import ArrayLike

from ..common.arrays import Array

CHUNK_SIZE = 25_000  # Pixels at a time, so that the temporary arrays stay in the cache.


def warp_images(
    images: Array,
    shift: tuple[ArrayLike, ArrayLike] = (0, 0),
    rotation: ArrayLike = 0,
    scale: tuple[ArrayLike, ArrayLike] = (1, 1),
    shear: ArrayLike = 0,
) -> Array:
    """Apply an affine transform about the centre of (N, H, W, C) `images`. Return float32.

    Each parameter is one value, or one per image. Pairs are (down, right), and angles are in
    degrees, anticlockwise. Edge pixels are replicated outside the image.
    """
    count, height, width, _ = images.shape
    shift_y, shift_x, scale_y, scale_x, angle, shear_degrees = (
        np.broadcast_to(amount, count) for amount in (*shift, *scale, rotation, shear)
    )
    angle, shear_factor = np.radians(angle), np.tan(np.radians(shear_degrees))
    # Inverse mapping: compute the source coordinates of each output pixel.
    cos, sin = np.cos(angle), np.sin(angle)
    linear = np.array(
        [[cos, sin] / scale_y, [shear_factor * cos - sin, shear_factor * sin + cos] / scale_x]
    )
    centre = np.array([[height - 1], [width - 1]]) / 2
    offset = centre - np.einsum("ijn,jn->in", linear, centre + np.array([shift_y, shift_x]))
    maps = np.concatenate([linear, offset[:, None]], axis=1).swapaxes(1, 2).astype(np.float32)
    pixels = np.vstack([np.indices((height, width)).reshape(2, -1), np.ones(height * width)])
    pixels = pixels.astype(np.float32)

    result = np.empty(images.shape, np.float32)
    step = max(CHUNK_SIZE // (height * width), 1)
    for start in range(0, count, step):
        chunk = slice(start, start + step)
        rows, columns = maps[:, chunk] @ pixels
        result[chunk] = _sample_bilinear(images[chunk], rows, columns).reshape(result[chunk].shape)
    return result


def _sample_bilinear(images: Array, rows: Array, columns: Array) -> Array:
    """Interpolate `images` bilinearly at `rows` and `columns`, which are (N, pixels)."""
    count, height, width, channels = images.shape
    rows, columns = rows.clip(0, height - 1), columns.clip(0, width - 1)
    top, left = np.floor(rows), np.floor(columns)
    row_fraction, column_fraction = (rows - top)[..., None], (columns - left)[..., None]
    index = (top * width + left).astype(np.intp) + np.arange(count)[:, None] * (height * width)
    # A neighbour past the edge has weight zero, so it only needs to exist.
    flat = np.zeros((count * height * width + width + 1, channels), np.float32)
    flat[: -width - 1] = images.reshape(-1, channels)
    a, b, c, d = (flat[step:].take(index, axis=0) for step in (0, 1, width, width + 1))
    a += (b - a) * column_fraction
    c += (d - c) * column_fraction
    return a + (c - a) * row_fraction
