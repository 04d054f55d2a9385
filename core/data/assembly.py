"""Building a dataset from labelled images: indexing its classes, and mixing it with MNIST."""

from collections import Counter
from dataclasses import replace

import numpy as np

from ..common.arrays import Array
from ..common.errors import LabError
from .dataset import Dataset, Preprocessing
from .examples import Examples
from .mnist import NAME, SHAPE, load_mnist
from .readers.raw import (
    RawDataset,
    check_example_and_class_counts,
    get_class_key,
    get_natural_sort_key,
    normalise_name,
)
from .splits import describe_split_problems, split_examples

MAX_CLASS_NAME_LENGTH = 60
MAX_DATASET_NAME_LENGTH = 60


def assemble_dataset(
    name: str, raw: RawDataset, preparation: Preprocessing | None = None
) -> Dataset:
    """Build a dataset from `raw`, preserving its splits. Missing ones are stratified samples."""
    label_counts = Counter(label for batch in raw.batches for label in batch.labels)
    spellings = {label: normalise_name(label) for label, _ in label_counts.most_common()}
    keys = {label: get_class_key(label) for label in spellings}
    names = {keys[label]: spellings[label] for label in reversed(spellings)}
    check_example_and_class_counts(sum(len(batch.labels) for batch in raw.batches), len(names))
    class_indices = {key: n for n, key in enumerate(sorted(names, key=get_natural_sort_key))}

    splits: dict[str, Examples] = {}
    for batch in raw.batches:
        if batch.labels:
            labels = np.array([class_indices[keys[label]] for label in batch.labels])
            examples = Examples.from_arrays(batch.images, labels, batch.sources)
            splits[batch.split] = (
                splits[batch.split] + examples if batch.split in splits else examples
            )
    pool, validation_size, test = split_examples(splits)
    data = Dataset(
        name=name[:MAX_DATASET_NAME_LENGTH],
        classes=_truncate_class_names([names[key] for key in class_indices]),
        preparation=preparation or infer_preprocessing(pool.images[:500]),
        validation_size=validation_size,
        pool=pool,
        test=test,
        skipped=tuple(raw.skipped),
    )
    return replace(data, notes=(*raw.notes, *describe_split_problems(data)))


def mix_with_mnist(data: Dataset) -> Dataset:
    """Concatenate each split of `data` with the same split of MNIST, and shuffle it."""
    if data.preparation != "digit":
        raise LabError(
            "Only handwriting that is cropped and centred like MNIST can be mixed with it. "
            f"Load the images of {data.name} as handwriting."
        )
    mnist, rng = load_mnist(), np.random.default_rng(0)
    data = data.conform_to(SHAPE, mnist.classes)
    merged = [
        user_split + mnist_split
        for user_split, mnist_split in zip(data.get_splits(), mnist.get_splits(), strict=True)
    ]
    train, validation, test = (part[rng.permutation(len(part))] for part in merged)
    return replace(
        data,
        name=f"{NAME} and {data.name}",
        validation_size=len(validation),
        pool=train + validation,
        test=test,
        notes=tuple(note for note in data.notes if note not in describe_split_problems(data)),
    )


def compute_class_key(label: str) -> str:
    """Return a key that is equal for all spellings of `label`, after truncation."""
    return get_class_key(normalise_class_name(label))


def normalise_class_name(label: str) -> str:
    """Normalise `label` and truncate it to MAX_CLASS_NAME_LENGTH."""
    return normalise_name(label)[:MAX_CLASS_NAME_LENGTH]


def _truncate_class_names(names: list[str]) -> tuple[str, ...]:
    """Truncate `names`. Names that would collide retain their suffix and receive an index."""
    counts = Counter(map(compute_class_key, names))
    return tuple(
        f"{name[:26]}…{name[-26:]} ({index})"
        if len(name) > MAX_CLASS_NAME_LENGTH and counts[compute_class_key(name)] > 1
        else name[:MAX_CLASS_NAME_LENGTH]
        for index, name in enumerate(names, start=1)
    )


def infer_preprocessing(images: Array) -> Preprocessing:
    """Infer the preprocessing of (N, H, W, C) `images`.

    Return "digit" if the ink of nearly every image spans about 20 of 28 pixels, as in MNIST.
    Otherwise, select the preprocessing by the brightness of the border.
    """
    if images.shape[1:] == SHAPE:
        ink = images[..., 0] > 12
        spans = np.maximum(ink.any(axis=1).sum(axis=1), ink.any(axis=2).sum(axis=1))
        if np.mean((spans >= 18) & (spans <= 21)) > 0.9:
            return "digit"
    border = np.concatenate([images[:, [0, -1]].ravel(), images[:, :, [0, -1]].ravel()])
    return "resize_dark" if np.median(border) < 128 else "resize_light"
