"""Resizing, cropping and channel conversion of uint8 images."""

import numpy as np
from PIL import Image

from ..common.arrays import Array, Shape
from ..common.errors import LabError
from ..common.limits import MB, limits
from ..nn.layer import format_shape


def convert_to_grey(image: Array) -> Array:
    return np.asarray(Image.fromarray(image).convert("L"))


def resize_image(pixels: Array, shape: Shape) -> Array:
    """Resize (H, W) or (H, W, C) `pixels` to the (H, W, C) `shape`, converting the channels."""
    height, width, channels = shape
    image = Image.fromarray(pixels[..., 0] if pixels.shape[2:] == (1,) else pixels)
    image = image.resize((width, height), Image.Resampling.BILINEAR, reducing_gap=3)
    return np.asarray(image.convert("L" if channels == 1 else "RGB")).reshape(shape)


def crop_centre(image: Array, fraction: float = 1) -> Array:
    """Return the central square of an (H, W, …) image, with `fraction` of its shorter side."""
    side = max(round(fraction * min(image.shape[:2])), 1)
    top, left = ((length - side) // 2 for length in image.shape[:2])
    return image[top : top + side, left : left + side]


def resize_images(images: Array, shape: Shape) -> Array:
    """Resize a batch of `images` to the (H, W, C) `shape`."""
    if images.shape[1:] == shape:
        return images
    resized = allocate_images(len(images), shape)
    for index, image in enumerate(images):
        resized[index] = resize_image(image, shape)
    return resized


def allocate_images(count: int, shape: Shape) -> Array:
    """Allocate `count` uint8 images of `shape`. Raise LabError above `data_unpacked_mb`."""
    size_mb = count * np.prod(shape) / MB
    if size_mb > limits.data_unpacked_mb:
        raise LabError(
            f"At {format_shape(shape)} these images take {size_mb:,.0f} MB, and the limit is "
            f"{limits.data_unpacked_mb:,} MB. Choose a smaller size, or grey."
        )
    return np.empty((count, *shape), np.uint8)


def shrink_array(pixels: Array, longest_side: int) -> Array:
    """Downscale `pixels` so that no side exceeds `longest_side`, keeping the aspect ratio."""
    return np.asarray(shrink_image(Image.fromarray(pixels), longest_side))


def shrink_image(image: Image.Image, longest_side: int) -> Image.Image:
    """Downscale a Pillow image so that no side exceeds `longest_side`."""
    size = compute_shrunk_size(image, longest_side)
    return (
        image.resize(size, Image.Resampling.LANCZOS, reducing_gap=2)
        if size != image.size
        else image
    )


def compute_shrunk_size(image: Image.Image, longest_side: int) -> tuple[int, int]:
    """Return the (width, height) of `image` downscaled to fit `longest_side`.

    Unlike in Pillow's `thumbnail`, no side is 0.
    """
    scale = min(longest_side / max(image.size), 1)
    return max(round(image.width * scale), 1), max(round(image.height * scale), 1)
