"""Validation and conversion of the image and label arrays passed to the Python API."""

import numpy as np
from numpy.typing import ArrayLike

from ..common.arrays import Array
from ..common.errors import LabError

ACCEPTED_SHAPES = "(N, H, W), or (N, H, W, C) with 1 or 3 channels"


def validate_images(images: object) -> Array:
    """Validate `images`, and return them as (N, H, W, C) from 0 to 255.

    Floats run from 0 to 1, and integers from 0 to 255. Booleans, and integers that are all 0 or 1,
    are binary images, in which 1 is white.
    """
    try:
        array = np.asarray(images)
    except ValueError:
        raise LabError(
            f"The images must all have one size, as an array of {ACCEPTED_SHAPES}."
        ) from None
    if array.dtype.kind not in "buif":
        raise LabError(
            "Images must be arrays of integers from 0 to 255, or of floats from 0 to 1, "
            f"got dtype {array.dtype}."
        )
    if array.ndim not in {3, 4} or array.shape[3:] not in {(), (1,), (3,)} or 0 in array.shape[1:]:
        raise LabError(
            f"The images have the shape {array.shape}, but must be {ACCEPTED_SHAPES}. "
            "Put a single image in a list, and reshape flat rows."
        )
    is_float = array.dtype.kind == "f"
    if array.size and not 0 <= array.min() <= array.max() <= (1 if is_float else 255):
        raise LabError(
            f"These {'floats' if is_float else 'integers'} run from {array.min():g} to "
            f"{array.max():g}. Pixels must be integers from 0 to 255, or floats from 0 to 1."
        )
    array = array if array.ndim == 4 else array[..., None]
    if is_float:
        return np.multiply(array, 255, dtype=np.float32)
    pixels = array.astype(np.uint8, copy=False)
    return pixels * 255 if pixels.max(initial=0) == 1 else pixels


def to_uint8_images(images: object) -> Array:
    """Validate `images`, and round them to uint8 (N, H, W, C)."""
    pixels = validate_images(images)
    return pixels if pixels.dtype == np.uint8 else pixels.round().astype(np.uint8)


def to_class_names(labels: ArrayLike, count: int) -> list[str]:
    """Convert `count` labels to class names. 7, 7.0 and "7" give the same name."""
    array = np.asarray(labels, object)
    if array.shape not in {(count,), (count, 1)}:
        raise LabError(f"{count:,} images need {count:,} labels, not an array of {array.shape}.")
    return [f"{label:.12g}" if isinstance(label, float) else str(label) for label in array.flat]
