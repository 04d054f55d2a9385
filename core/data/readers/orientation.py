"""Detecting arrays that store their images in column-major order, as EMNIST and MATLAB do."""

import numpy as np

from ...common.arrays import Array
from ...images.resize import resize_images
from ..mnist import DIGITS, SHAPE, load_mnist
from .ambiguity import Choice, DatasetAmbiguityError
from .manifest import Manifest, Values
from .splits import split_words

SAMPLE_SIZE, MIN_DIGIT_COUNT = 2000, 3
MARGINS = 0, 2, 4  # MNIST has a margin of 4 pixels, which other datasets crop.
# How well the mean image of each digit must correlate with MNIST's in one orientation, and by how
# much that must exceed the other.
MIN_CORRELATION, MIN_LEAD = 0.6, 0.2
TRANSPOSE_CHOICES = [
    Choice("transpose", True, "Swap rows and columns"),
    Choice("transpose", False, "Leave the images as they are"),
]


def orient_arrays(manifest: Manifest, labels: Values, transpose: bool | None) -> Values:
    """Orient `manifest.arrays` upright. Return `labels`, with MATLAB's label 10 for zero renamed.

    Without `transpose`, the orientation of digits is inferred by comparison with MNIST, and that
    of other images from the file name.
    """
    if not manifest.arrays:
        return labels
    renamed = labels
    if set(filter(None, labels)) == {*DIGITS[1:], "10"}:
        renamed = ["0" if label == "10" else label for label in labels]
    detected, digit_count = _compare_with_mnist(manifest, renamed)
    if detected is not None and renamed is not labels:
        labels = renamed
        manifest.notes.append("The label 10 stands for the digit 0.")
    if transpose is None:
        is_named = (
            "emnist" in split_words(manifest.files[0]) and manifest.arrays[0].shape[1:] == SHAPE
        )
        if detected and digit_count < len(DIGITS) and not is_named:
            raise DatasetAmbiguityError(
                "These look like digits in column-major order.", TRANSPOSE_CHOICES
            )
        transpose = is_named if detected is None else detected
    if transpose:
        manifest.arrays = [images.swapaxes(1, 2) for images in manifest.arrays]
        manifest.notes.append(
            "The images were stored column by column, and have been turned upright."
        )
    return labels


def _compare_with_mnist(manifest: Manifest, labels: Values) -> tuple[bool | None, int]:
    """Return whether the images are transposed digits (None if unclear), and the digit count."""
    step, start, images, names = max(len(labels) // SAMPLE_SIZE, 1) | 1, 0, [], []
    for array in manifest.arrays:
        sampled_labels = np.array(labels[start : start + len(array) : step], object)
        is_digit = np.isin(sampled_labels, DIGITS)
        if array.shape[1] == array.shape[2]:
            images.append(resize_images(array[::step][is_digit], SHAPE))
            names += sampled_labels[is_digit].tolist()
        start += len(array)
    if len(digits := sorted(set(names))) < MIN_DIGIT_COUNT:
        return None, len(digits)
    means = _compute_class_mean_images(np.concatenate(images), np.array(names), digits)
    mnist = load_mnist().test[:SAMPLE_SIZE]
    templates = _compute_class_mean_images(mnist.images, mnist.labels.astype(str), digits)
    crops = [resize_images(templates[:, m : 28 - m, m : 28 - m], SHAPE) for m in MARGINS]
    # Dark ink on light paper correlates negatively.
    upright, transposed = (
        max(abs(np.sum(_standardise_images(oriented) * _standardise_images(x))) for x in crops)
        / len(digits)
        for oriented in (means, means.swapaxes(1, 2))
    )
    is_clear = max(upright, transposed) >= MIN_CORRELATION and abs(upright - transposed) >= MIN_LEAD
    return bool(transposed > upright) if is_clear else None, len(digits)


def _compute_class_mean_images(images: Array, labels: Array, digits: list[str]) -> Array:
    return np.stack([images[labels == digit].mean(axis=0) for digit in digits]).astype(np.uint8)


def _standardise_images(images: Array) -> Array:
    """Flatten, centre and scale `images`, so that a dot product is a correlation."""
    rows = images.reshape(len(images), -1) - images.mean(axis=(1, 2, 3))[:, None]
    return rows / np.maximum(np.linalg.norm(rows, axis=1, keepdims=True), 1e-9)
