"""Telling arrays of images from arrays of labels and other fields, by their shapes and names."""

import numpy as np

from ...common.arrays import Array
from ...common.errors import LabError
from .array_files import NamedArray
from .class_names import CLASS_NAMES
from .manifest import Manifest, is_label_name
from .pixels import get_square_side, reshape_images
from .splits import find_split_word, remove_split_words, split_words

IMAGE_WORDS = {"x", "image", "images", "data"}
SAMPLE_SIZE = 100
MAX_FIELD_COUNT = 15  # A wider 2-D array is not a table of labels and other fields.


def is_metadata_array(array: NamedArray) -> bool:
    """Return whether `array` contains labels or other metadata rather than pixels."""
    values = array.values
    if values.ndim != 2 or array.row_ids:
        return values.ndim == 1
    words, width = set(split_words(remove_split_words(array.name))), values.shape[1]
    is_numeric, is_named = values.dtype.kind in "buif", is_label_name(array.name)
    if not is_numeric or (is_named and words <= {"y", "label", "labels", "set"}):
        return is_named or width <= MAX_FIELD_COUNT
    if width <= MAX_FIELD_COUNT:
        return is_named or not (words & IMAGE_WORDS and get_square_side(width))
    is_one_hot = values.any() and np.count_nonzero(values[:SAMPLE_SIZE], axis=1).max() == 1
    return bool(is_one_hot or (not get_square_side(width) and (is_named or len(values) == 1)))


def select_images(
    arrays: list[NamedArray], fields: list[NamedArray], manifest: Manifest
) -> list[NamedArray]:
    """Reshape each of `arrays` to (N, H, W, C), and discard duplicate arrays."""
    images: list[NamedArray] = []
    for array in sorted(arrays, key=lambda array: -array.values.ndim):
        if _is_sample_axis_last(array.values.shape, fields):
            array.values = np.moveaxis(array.values, -1, 0)
        try:
            array.values = reshape_images(array.values)
        except LabError as error:
            manifest.rejected.append((str(array.path), str(error)))
            continue
        siblings = (a for a in images if a.path.parent == array.path.parent and not a.row_ids)
        copies = (a for a in siblings if find_split_word(a.name) == find_split_word(array.name))
        if original := next(
            (a for a in copies if _is_duplicate_array(a.values, array.values)), None
        ):
            manifest.skipped.append((str(array.path), f"It repeats {original.name}."))
        else:
            images.append(array)
    if not images:
        causes = [f"{name}: {cause}" for name, cause in manifest.rejected + manifest.skipped]
        raise LabError([*causes, "There is no array of images, with the shape (N, H, W)."][0])
    return sorted(images, key=arrays.index)


def _is_duplicate_array(first: Array, second: Array) -> bool:
    """Return whether `first` and `second` have equal shapes and nearly equal sampled rows."""
    step = len(first) // SAMPLE_SIZE + 1
    return first.shape == second.shape and np.allclose(first[::step], second[::step])


def _is_sample_axis_last(shape: tuple[int, ...], fields: list[NamedArray]) -> bool:
    """Return whether the last axis of `shape` indexes the images.

    Examples are MATLAB's (784, N) and SVHN's (32, 32, 3, N).
    """
    is_square_first = shape[0] == shape[1] and shape[-1] not in {1, 3}
    if is_square_first and shape[2:-1] in {(1,), (3,)}:
        return True
    labels = [a for a in fields if is_label_name(a.name) and not CLASS_NAMES.search(a.name)]
    label_counts = {max(array.values.shape) for array in labels}
    if shape[0] in label_counts | {len(array.values) for array in fields}:
        return False
    return shape[-1] in label_counts or (
        is_square_first and len(shape) == 3 and shape[2] != shape[0]
    )
