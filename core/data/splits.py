"""Assigning examples to the training, validation and test splits.

An image's split follows from its content hash. So it is independent of seeds, file names and
order, duplicates stay together, and adding a few images reassigns few of the others.
"""

from dataclasses import replace

import numpy as np

from ..common.arrays import Array
from .dataset import Dataset
from .examples import Examples

HELD_OUT_FRACTION = 0.1
SMALL_HELD_OUT_FRACTION = 0.15  # Under 1,000 examples, 10% gives too noisy a score.
MAX_HELD_OUT_FRACTION = 0.2  # Of a class's images, for each of validation and test.
TRAIN, VALIDATION, TEST = range(3)


def split_examples(
    provided: dict[str, Examples], max_fraction: float = MAX_HELD_OUT_FRACTION
) -> tuple[Examples, int, Examples]:
    """Create the splits missing from `provided`.

    Return (training and validation examples, validation size, test examples).
    """
    provided = dict(provided)
    source = provided.pop("train" if "train" in provided else next(iter(provided)))
    assignments = _assign_splits(
        source, max_fraction, validate="validation" not in provided, test=not provided
    )
    train, validation, test = (
        _interleave_classes(source, assignments == split_id)
        for split_id in (TRAIN, VALIDATION, TEST)
    )
    pool, validation_size = source[np.concatenate([train, validation])], len(validation)
    if user_split := provided.get("validation"):
        pool, validation_size = pool + user_split[_interleave_classes(user_split)], len(user_split)
    user_split = provided.get("test")
    return (
        pool,
        validation_size,
        user_split[_interleave_classes(user_split)] if user_split else source[test],
    )


def resplit_as_format_2(data: Dataset) -> Dataset:
    """Return `data` split again with no limit on group size, for format 2 checkpoints."""
    pool, validation_size, test = split_examples({"train": data.pool + data.test}, max_fraction=1)
    return replace(data, pool=pool, validation_size=validation_size, test=test)


def describe_split_problems(data: Dataset) -> list[str]:
    """Return warnings about data leakage and classes with no training examples.

    Only user-provided splits can have these problems.
    """
    train, validation, test = data.get_splits()
    notes = [
        f"{count:,} of your {name} images are also training images, so no score counts them."
        for name, part in (("validation", validation), ("test", test))
        if (count := part.match_hashes(train.keys).sum())
    ]
    if untrained := sorted(set(range(len(data.classes))) - set(train.labels.tolist())):
        names = ", ".join(data.classes[index] for index in untrained[:10])
        notes.append(f"Your training split has no image of {names}, so that cannot be learned.")
    return notes


def _assign_splits(examples: Examples, max_fraction: float, validate: bool, test: bool) -> Array:
    """Return each example's split id, assigning the highest hashes to test, then validation.

    Assignment is per class. Examples with equal hashes, such as a recording's frames, form a group
    in one split. A group is skipped if the split would exceed `max_fraction` of any class.
    """
    _, first, group_indices, group_sizes = np.unique(
        examples.keys[:, 0], return_index=True, return_inverse=True, return_counts=True
    )
    labels_by_group = examples.labels[np.argsort(group_indices)]
    group_ends, class_sizes = np.cumsum(group_sizes), np.bincount(examples.labels)
    fraction = HELD_OUT_FRACTION if len(first) >= 1000 else SMALL_HELD_OUT_FRACTION
    assignments = np.full(len(first), TRAIN)
    for split_id in [TEST] * test + [VALIDATION] * validate:
        capacity = max_fraction * class_sizes
        for label in np.unique(examples.labels):
            highest_first = np.flatnonzero(examples.labels[first] == label)[::-1]
            missing_count = int(fraction * len(highest_first) + 0.25)  # 0 for under five groups.
            for group in highest_first[assignments[highest_first] == TRAIN]:
                if not missing_count:
                    break
                labels = labels_by_group[group_ends[group] - group_sizes[group] : group_ends[group]]
                counts = np.bincount(labels, minlength=len(class_sizes))
                if (counts <= capacity).all():
                    assignments[group], capacity = split_id, capacity - counts
                    missing_count -= 1
    return assignments[group_indices]


def _interleave_classes(examples: Examples, is_selected: Array | bool = True) -> Array:
    """Return the selected examples' indices, ordered so that every slice is stratified."""
    by_key = np.argsort(examples.keys[:, 0], kind="stable")
    by_key = by_key[np.broadcast_to(is_selected, len(examples))[by_key]]
    labels, positions = examples.labels[by_key], np.empty(len(by_key))
    for label in np.unique(labels):
        members = np.flatnonzero(labels == label)
        # Each class's first example sorts first, so that short prefixes have every class.
        positions[members] = np.arange(len(members)) / len(members)
    return by_key[np.argsort(positions, kind="stable")]
