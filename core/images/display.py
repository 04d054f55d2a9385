"""Conversion of numeric arrays to displayable images."""

import base64
import math
from io import BytesIO

import numpy as np
from PIL import Image

from ..common.arrays import Array
from ..nn.network import Network

# Blue below zero and orange above it, which colour-blind readers can tell apart.
NEGATIVE, ZERO, POSITIVE = (33, 102, 172), (247, 247, 247), (204, 85, 0)
DIVERGING = np.vstack([np.linspace(NEGATIVE, ZERO, 128), np.linspace(ZERO, POSITIVE, 128)[1:]])
DIVERGING = DIVERGING.round().astype(np.uint8)


def apply_diverging_palette(values: Array, limit: float | None = None) -> Array:
    """Map `values` to RGB, with zero white and ±`limit` at full colour."""
    limit = limit or float(np.abs(values).max()) or 1
    return DIVERGING.take((values * (127 / limit) + 127.5).clip(0, 254).astype(np.uint8), axis=0)


def tile_images(images: Array, columns: int, gap: int = 1) -> Array:
    """Tile (N, H, W) or (N, H, W, 1 or 3) `images` into one RGBA image with transparent gaps."""
    count, height, width = images.shape[:3]
    columns = min(columns, count)
    rows = math.ceil(count / columns)
    cells = np.zeros((rows * columns, height + gap, width + gap, 4), np.uint8)
    cells[:count, :height, :width, :3] = images.reshape(count, height, width, -1)
    cells[:count, :height, :width, 3] = 255
    grid = cells.reshape(rows, columns, height + gap, width + gap, 4).swapaxes(1, 2)
    return grid.reshape(rows * (height + gap), -1, 4)[: -gap or None, : -gap or None]


def encode_image(pixels: Array, file_format: str = "PNG") -> bytes:
    """Encode uint8 `pixels` as an image file in `file_format`."""
    file = BytesIO()
    image = Image.fromarray(pixels[..., 0] if pixels.shape[2:] == (1,) else pixels)
    image.save(file, file_format, compress_level=1, quality=92, subsampling=0)
    return file.getvalue()


def encode_data_url(image: Array, file_format: str = "") -> str:
    """Encode `image` as a data URL. A photo defaults to JPEG, to save bandwidth."""
    is_photo = image.shape[0] * image.shape[1] > 300**2 and image.shape[2:] != (4,)
    file_format = file_format or ("jpeg" if is_photo else "png")
    return (
        f"data:image/{file_format};base64,"
        f"{base64.b64encode(encode_image(image, file_format)).decode()}"
    )


def render_weight_images(network: Network, max_count: int = 32) -> Array:
    """Render the first weight tensor as (N, H, W, 3): one image for each filter or neuron."""
    weight = next(array for array in network.tensors().values() if array.ndim > 1)
    if weight.ndim == 2:
        flattened = next(p.input_shape for p in network.plans if len(p.output_shape) == 1)
        height, width, channels = flattened
        if weight.shape[1] == channels:  # Global pooling leaves one value for each channel.
            height = width = 1
        weight = weight.reshape(-1, channels, height, width)
    units = np.nan_to_num(weight[:max_count])
    if network.input_shape[2] == units.shape[1] == 3:
        return np.array([scale_to_rgb(unit.transpose(1, 2, 0)) for unit in units])
    return np.array([apply_diverging_palette(unit.sum(axis=0)) for unit in units])


def scale_to_rgb(weights: Array) -> Array:
    """Map (H, W, 3) `weights` to uint8: zero is mid-grey, and the largest magnitude 0 or 255."""
    return np.rint(127.5 * (1 + weights / (np.abs(weights).max() or 1))).astype(np.uint8)
