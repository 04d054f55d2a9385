"""Choose examples by their class: stratified samples, and oversampling of rare classes."""

import numpy as np

from ..common.arrays import Array
from ..images.warp import warp_images

RARE_CLASS_RATIO = 3  # A class is rare if the largest has at least this many times its examples.
MAX_EPOCH_GROWTH = 2  # Oversampling adds at most this multiple of an epoch's examples.


def sample_stratified(labels: Array, count: int) -> Array:
    """Return at most `count` shuffled indices, with each class in its proportion of `labels`.

    The sample is the same at every call.
    """
    rng, count = np.random.default_rng(0), min(count, len(labels))
    shuffled = rng.permutation(len(labels))
    by_class = shuffled[np.argsort(labels[shuffled], kind="stable")]
    positions = ((np.arange(count) + 0.5) * len(labels) / count).astype(int)
    return rng.permutation(by_class[positions])


def compute_class_repeats(labels: Array, dataset_labels: Array) -> Array:
    """Return, by class index, how often an epoch repeats each example of that class.

    A rare class is repeated up to the size of the largest. Every other class gets 1. It must be
    rare both in a run's `labels` and in `dataset_labels`, since a small subset is uneven by chance.

    >>> labels = np.repeat([0, 1, 2], [100, 60, 12])
    >>> compute_class_repeats(labels, labels).tolist()
    [1, 1, 8]
    """
    counts = np.bincount(labels)
    is_rare = (
        _find_rare_classes(counts) & _find_rare_classes(np.bincount(dataset_labels))[: len(counts)]
    )
    repeats = np.ones(len(counts), int)
    if is_rare.any():
        target_count = min(counts.max(), MAX_EPOCH_GROWTH * len(labels) // is_rare.sum())
        repeats[is_rare] = np.maximum(target_count // counts[is_rare], 1)
    return repeats


def _find_rare_classes(class_counts: Array) -> Array:
    """Return a mask of the non-empty classes at least RARE_CLASS_RATIO times below the largest."""
    return (class_counts > 0) & (RARE_CLASS_RATIO * class_counts <= class_counts.max())


def jitter_images(images: Array, is_selected: Array, rng: np.random.Generator) -> Array:
    """Shift the selected (N, H, W, C) `images` at random, by up to one pixel along each axis.

    This prevents memorisation of an oversampled class. Integer shifts need no interpolation, whose
    blur would let the network distinguish that class from the others.
    """
    if not is_selected.any():
        return images
    down, right = rng.integers(-1, 2, (2, is_selected.sum()))
    jittered = images.astype(np.float32)
    jittered[is_selected] = warp_images(images[is_selected], shift=(down, right))
    return jittered
