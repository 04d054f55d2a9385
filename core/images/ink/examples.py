"""Normalisation of a dataset's images to MNIST's format."""

from ...common.arrays import Array
from ..resize import allocate_images
from .digit import SIDE, prepare_digit
from .ink_segmentation import find_ink


def convert_to_digits(images: Array) -> Array:
    """Convert (N, H, W, C) `images` to (N, 28, 28, 1) light digits on a dark background.

    Blank images stay blank.
    """
    digits = allocate_images(len(images), (SIDE, SIDE, 1))
    for index, image in enumerate(images):
        ink = find_ink(image.squeeze())
        digits[index, ..., 0] = prepare_digit(ink).centred if ink.any() else 0
    return digits
