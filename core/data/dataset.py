"""The dataset type and its on-disk format, which all workers share through a memory map."""

import hashlib
import json
import math
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Literal

import numpy as np

from ..common.arrays import CACHE_LINE, Array, Shape
from ..common.errors import LabError
from ..common.files import compute_sha256, write_atomically
from ..common.limits import limits
from ..images.resize import resize_images
from ..nn.layer import format_shape
from .examples import Examples, hash_images

# How a new image is preprocessed to match the examples: cropped and centred like MNIST's digits, or
# only resized, for examples whose background is mostly dark or mostly light.
Preprocessing = Literal["digit", "resize_dark", "resize_light"]

MAX_SIDE = 64  # Larger images are shrunk, unless a size is requested.
CHECKSUMS_FILE_NAME = "checksums.json"
DOWNSCALED_NOTE = "The pictures were shrunk to under a third of their size."  # One of the notes.


@dataclass(frozen=True, eq=False)
class Dataset:
    """Labelled images in splits. `pool` is the training examples, then the validation ones."""

    name: str
    classes: tuple[str, ...]
    preparation: Preprocessing
    validation_size: int
    pool: Examples
    test: Examples
    skipped: tuple[tuple[str, str], ...] = ()  # (file name, reason) for each unusable file.
    notes: tuple[str, ...] = ()  # Sentences on how the files were interpreted.
    centre_crop: bool = False  # Whether images were cropped to a square, and not stretched.

    def __repr__(self) -> str:
        sizes = "{:,} to train, {:,} to validate, {:,} to test".format(*map(len, self.get_splits()))
        description = f"{len(self.classes)} classes at {format_shape(self.shape)}"
        return f"Dataset({self.name}: {description}; {sizes})"

    @property
    def shape(self) -> Shape:
        return self.pool.images.shape[1:]

    @property
    def train(self) -> Examples:
        return self.get_splits()[0]

    @property
    def validation(self) -> Examples:
        return self.get_splits()[1]

    @cached_property
    def fingerprint(self) -> str:
        """A hash of the labelled images, independent of dataset name, order, size and split."""
        names = np.concatenate([hash_images(np.array([name])) for name in self.classes])
        labelled = [part.keys[:, 0] ^ names[part.labels] for part in (self.pool, self.test)]
        return hashlib.sha256(np.sort(np.concatenate(labelled)).tobytes()).hexdigest()[:24]

    def equals(self, other: Dataset) -> bool:
        """Return whether `other` has the same images, preprocessing and splits."""
        if self.fingerprint != other.fingerprint or self.preparation != other.preparation:
            return False
        pairs = zip(self.get_splits(), other.get_splits(), strict=True)
        has_same_split = all(np.array_equal(left.keys, right.keys) for left, right in pairs)
        return has_same_split and self.centre_crop == other.centre_crop

    def get_splits(
        self, train: int | None = None, validation: int | None = None, test: int | None = None
    ) -> tuple[Examples, Examples, Examples]:
        """Return the splits, limited to `train`, `validation` and `test` examples respectively.

        A `train` count above the default reassigns examples from the validation split.
        """
        total = len(self.pool)
        if validation is None:
            validation = self.validation_size
        if train is None:  # `pool` begins with one example of each class.
            train = max(total - validation, min(len(self.classes), total - self.validation_size))
        validation = max(min(validation, total - train), 0)
        return self.pool[:train], self.pool[total - validation :], self.test[:test]

    def conform_to(self, shape: Shape, classes: tuple[str, ...]) -> Dataset:
        """Return a copy resized to `shape`, with `classes` first and any other classes after."""
        classes += tuple(name for name in self.classes if name not in classes)
        class_indices = np.array([classes.index(name) for name in self.classes])

        def conform_examples(examples: Examples) -> Examples:
            resized = examples.replace_images(resize_images(examples.images, shape))
            return replace(resized, labels=class_indices[examples.labels])

        return replace(
            self,
            classes=classes,
            pool=conform_examples(self.pool),
            test=conform_examples(self.test),
        )

    def preprocess_for(
        self, preparation: Preprocessing, shape: Shape, classes: tuple[str, ...]
    ) -> Dataset:
        """Return a copy that matches a model's `preparation`, input `shape` and `classes`."""
        pool, test = (
            part.replace_images(prepare_images(part.images, self.preparation, preparation, shape))
            for part in (self.pool, self.test)
        )
        prepared = replace(self, preparation=preparation, pool=pool, test=test)
        return prepared.conform_to(shape, classes)

    def preprocess_test_split(
        self, preparation: Preprocessing, shape: Shape, classes: tuple[str, ...]
    ) -> Examples:
        """Return the test split of `preprocess_for`, without processing the other splits."""
        return replace(self, pool=self.pool[:0]).preprocess_for(preparation, shape, classes).test

    def save(self, directory: Path) -> None:
        """Write the arrays, metadata and checksums to `directory` atomically."""
        fields = "name", "classes", "preparation", "validation_size", "skipped"
        optional = [name for name in ("notes", "centre_crop") if getattr(self, name)]
        metadata = {name: getattr(self, name) for name in (*fields, *optional)}
        with write_atomically(directory) as temporary:
            temporary.mkdir()
            (temporary / "about.json").write_text(json.dumps(metadata))
            for part, examples in ("pool", self.pool), ("test", self.test):
                for name, array in vars(examples).items():
                    np.save(temporary / f"{part}-{name}.npy", array)
            checksums = {file.name: compute_sha256(file) for file in temporary.iterdir()}
            (temporary / CHECKSUMS_FILE_NAME).write_text(json.dumps(checksums))

    @staticmethod
    def open(directory: Path, *, verify: bool = True) -> Dataset:
        """Open the dataset in `directory`, with its images memory-mapped.

        `verify` compares the checksums, which reads every file. Format 1 has no checksums.
        """
        try:
            has_checksums = (directory / CHECKSUMS_FILE_NAME).exists()
            checksums = (
                json.loads((directory / CHECKSUMS_FILE_NAME).read_text())
                if has_checksums and verify
                else {}
            )
            if any(compute_sha256(directory / name) != value for name, value in checksums.items()):
                raise ValueError
            metadata = json.loads((directory / "about.json").read_text())
            metadata["classes"] = tuple(metadata["classes"])
            metadata["skipped"] = tuple(map(tuple, metadata["skipped"]))
            metadata["notes"] = tuple(metadata.get("notes", ()))
            for part in "pool", "test":
                images = np.asarray(np.load(directory / f"{part}-images.npy", mmap_mode="r"))
                labels = np.load(directory / f"{part}-labels.npy")
                metadata[part] = (
                    Examples(images, labels, np.load(directory / f"{part}-keys.npy"))
                    if has_checksums
                    else Examples.from_arrays(images, labels)
                )
            return Dataset(**metadata)
        except (OSError, ValueError, EOFError, KeyError, TypeError) as error:
            reason = "is damaged" if directory.exists() else "has been deleted or has expired"
            raise LabError(f"That dataset {reason}. Load it again.") from error


def check_image_size(size: int | None) -> None:
    """Raise LabError if images cannot be resized to `size` by `size` pixels."""
    if size is not None and not 4 <= size <= limits.input_side:
        raise LabError(f"size must be from 4 to {limits.input_side}, got {size}.")


def prepare_images(
    images: Array, source: Preprocessing, target: Preprocessing, shape: Shape
) -> Array:
    """Convert (N, H, W, C) `images` of the `source` kind to the `target` kind and `shape`."""
    if target == "digit" != source:
        from ..images.ink.examples import convert_to_digits  # Lazy: few workers need it.

        images = convert_to_digits(images)
    elif (source, target) == ("digit", "resize_light"):
        images = 255 - images
    return resize_images(images, shape)


def to_network_input(images: Array) -> Array:
    """Convert (N, H, W, C) pixels from 0 to 255 to the engine's (H, W, C, N), from 0 to 1."""
    # Images whose stride is a multiple of 4 KB evict each other from the CPU cache, which makes
    # transposing the batch eight times slower. So the stride is an odd number of cache lines.
    size, values_per_line = math.prod(images.shape[1:]), CACHE_LINE // 4
    padded = np.empty(
        (len(images), (math.ceil(size / values_per_line) | 1) * values_per_line), np.float32
    )
    x = np.divide(images, 255, out=padded[:, :size].reshape(images.shape), dtype=np.float32)
    return x.transpose(1, 2, 3, 0)
