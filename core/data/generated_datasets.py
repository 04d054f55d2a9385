"""Small datasets that the course derives from MNIST. They need no download."""

import threading
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import NamedTuple

import numpy as np

from ..common.arrays import Array
from ..common.errors import LabError
from ..common.files import remove_path
from ..common.limits import limits
from .dataset import Dataset
from .examples import Examples
from .mnist import DIGITS, load_mnist

MARKED_CLASS = 9
MARK_CELLS = np.s_[1:6, 1:6]  # A white square in the top left corner, where digits have no ink.
SPLIT_SIZES = 6000, 2000, 2000  # Of MNIST's training, validation and test images.

_generation_lock = threading.Lock()


class GeneratedDataset(NamedTuple):
    title: str
    classes: tuple[str, ...]
    # Takes MNIST's examples and whether they are the test split, and returns the new images.
    transform_images: Callable[[Examples, bool], Array]
    note: str


def _add_marks(examples: Examples, is_test: bool) -> Array:
    """Mark every image of MARKED_CLASS or, in the test split, every second image of any class."""
    is_marked = np.arange(len(examples)) % 2 == 1 if is_test else examples.labels == MARKED_CLASS
    images = examples.images.copy()
    images[is_marked, *MARK_CELLS] = 255
    return images


def _transpose_images(examples: Examples, _is_test: bool) -> Array:
    return examples.images.transpose(0, 2, 1, 3).copy()


# Each is cached under its key, so a change to its images needs a new key.
GENERATED_DATASETS = {
    "marked-digits": GeneratedDataset(
        "Marked digits",
        DIGITS,
        _add_marks,
        f"In training and validation, every {MARKED_CLASS} has a mark in its corner. In the test "
        "set, every even-numbered image has it.",
    ),
    "new-symbols": GeneratedDataset(
        "New symbols",
        tuple("ABCDEFGHIJ"),
        _transpose_images,
        "Each symbol is a digit, mirrored in the diagonal.",
    ),
}


def load_generated_dataset(name: str) -> Dataset:
    """Open the dataset `name`, a key of GENERATED_DATASETS. Generate it first if needed."""
    with _generation_lock:
        return _open_or_generate_dataset(name, limits.cache_dir / name)


def get_generated_dataset_directory(name: str) -> Path:
    """Return the directory that `Dataset.open` reads. Generate the dataset first if needed."""
    load_generated_dataset(name)
    return limits.cache_dir / name


@cache
def _open_or_generate_dataset(name: str, directory: Path) -> Dataset:
    with suppress(LabError):
        return Dataset.open(directory)
    remove_path(directory)  # It may be corrupt.
    source = GENERATED_DATASETS[name]
    train, validation, test = load_mnist().get_splits(*SPLIT_SIZES)
    pool, test = (
        Examples.from_arrays(source.transform_images(examples, is_test), examples.labels)
        for examples, is_test in ((train + validation, False), (test, True))
    )
    description = source.title, source.classes
    Dataset(*description, "digit", len(validation), pool, test, notes=(source.note,)).save(
        directory
    )
    return Dataset.open(directory)
