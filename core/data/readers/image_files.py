"""Describing and decoding a dataset that has one file for each image."""

from contextlib import suppress

import numpy as np

from ...common.arrays import Array
from ...common.errors import LabError
from ...common.limits import MB, limits
from ...images.image_files import read_image
from .entries import Entry
from .file_lists import read_list_columns
from .manifest import Manifest
from .path_columns import get_directory_columns, get_name_columns
from .raw import get_natural_sort_key

MAX_DECODED_SIDE = 512


def describe_image_files(entries: list[Entry]) -> Manifest:
    """Build the manifest of the image files in `entries`. Raise LabError if there are none."""
    images = [entry for entry in entries if entry.is_image or _is_decodable_image(entry)]
    if not images:
        raise LabError(
            "There is no dataset here. Use a zip or directory with one directory of images for "
            "each class, IDX files, a CSV file or an .npz file."
        )
    images.sort(key=lambda entry: get_natural_sort_key(str(entry.path)))
    paths = [entry.path for entry in images]
    others = sorted(set(entries) - set(images), key=lambda entry: entry.path)
    list_columns, lists = read_list_columns(others, paths)
    return Manifest(
        files=list(map(str, paths)),
        columns=[*list_columns, *get_directory_columns(paths), *get_name_columns(paths)],
        image_files=images,
        other_files=[entry for entry in others if entry not in lists],
    )


def decode_image(entry: Entry) -> Array:
    """Decode `entry` to (H, W, C).

    A greyscale image always gets one channel, so its hash does not depend on how it was saved.
    """
    if entry.size > limits.picture_mb * MB:
        raise LabError(f"It is larger than the limit of {limits.picture_mb} MB for an image.")
    image = np.atleast_3d(read_image(entry.read(), MAX_DECODED_SIDE))
    is_grey = all(np.array_equal(image[..., 0], plane) for plane in image.transpose(2, 0, 1)[1:])
    return image[..., :1] if is_grey else image


def _is_decodable_image(entry: Entry) -> bool:
    with suppress(LabError):
        return bool(decode_image(entry).size)
    return False
