"""Measure the preset `transfer`: its accuracy from 30 CIFAR-10 photos a class, and its speed.

Usage: python -m benchmarks.transfer [DATA]

DATA is a path to CIFAR-10, which is otherwise downloaded. The preset gets the 30 photos as a user's
own, with its default split, and is scored on CIFAR-10's test photos.
"""

import statistics
import sys
from functools import partial

import numpy as np

import core
from core.common.arrays import Array
from core.data.dataset import Dataset
from core.data.examples import Examples
from core.training.transfer import DEFAULT_BASE, TRANSFER_SIDE

from .common import measure_seconds, print_heading

PHOTOS_PER_CLASS, TEST_PHOTOS_PER_CLASS = 30, 200
PAIRS = (
    ("cat", "dog"),
    ("automobile", "truck"),
    ("deer", "horse"),
    ("bird", "deer"),
    ("airplane", "ship"),
)


def select_photos(
    examples: Examples, data: Dataset, class_names: tuple[str, ...], count: int
) -> tuple[Array, Array]:
    """Return the first `count` images of each of `class_names`, and each image's class name."""
    masks = (examples.labels == data.classes.index(name) for name in class_names)
    indices = np.concatenate([np.flatnonzero(mask)[:count] for mask in masks])
    return examples.images[indices], np.repeat(class_names, count)


def benchmark_accuracy(data: Dataset) -> None:
    accuracies = []
    for pair in PAIRS:
        photos = select_photos(data.train, data, pair, PHOTOS_PER_CLASS)
        model = core.train("transfer", photos, progress=False)
        score = model.evaluate(*select_photos(data.test, data, pair, TEST_PHOTOS_PER_CLASS))
        accuracies.append(score.accuracy)
        print(f"{' or '.join(pair):22}{score.accuracy:.1%}", flush=True)
    print(f"{'Mean':22}{statistics.fmean(accuracies):.1%}")


def benchmark_speed() -> None:
    """Time training on three classes of 30 frames, with new frames per round to avoid caching."""
    base, labels, times = core.load(DEFAULT_BASE), np.arange(3 * PHOTOS_PER_CLASS) % 3, []
    for seed in range(3):
        shape = len(labels), TRANSFER_SIDE, TRANSFER_SIDE, 3
        frames = np.random.default_rng(seed).integers(256, size=shape, dtype=np.uint8)
        train = partial(core.train, "transfer", start_from=base, cores=1, progress=False)
        times.append(measure_seconds(partial(train, (frames, labels))))
    print(f"{len(labels)} frames at {TRANSFER_SIDE} px train in {statistics.median(times):.2f} s.")


if __name__ == "__main__":
    print_heading("Transfer learning")
    benchmark_accuracy(core.load_dataset(sys.argv[1] if sys.argv[1:] else "cifar-10"))
    benchmark_speed()
