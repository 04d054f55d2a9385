"""A visitor's classes and their samples: drawings, camera frames and uploaded images.

A collection is immutable: each edit returns a new one. Edits identify class cards and samples by
id, so an edit from a stale tab still applies to the intended item.
"""

import time
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from io import BytesIO
from itertools import count
from typing import NamedTuple

import numpy as np

from ..common.arrays import Array, Shape
from ..common.errors import LabError
from ..common.limits import limits
from ..images.resize import resize_images
from .assembly import assemble_dataset, compute_class_key, infer_preprocessing, normalise_class_name
from .dataset import Dataset
from .examples import Examples, hash_images
from .mnist import SHAPE
from .readers.raw import Batch, RawDataset

DRAWING_SHAPE, PHOTO_SHAPE = SHAPE, (128, 128, 3)
FORMAT_2_PHOTO_SIDE = 32
NAME = "my examples"
DEFAULT_NAME_PREFIX = "Class "


class Sample(NamedTuple):
    """One drawing or photo, or all the frames of one recording.

    Consecutive frames are near-duplicates, so they share a key and therefore a split.
    """

    key: int
    card: int
    images: Array  # uint8, (N, *DRAWING_SHAPE) or (N, side, side, 3).

    @classmethod
    def from_images(cls, card: int, images: Array) -> Sample:
        """Create a sample of the class with id `card`, keyed by the hash of `images`."""
        return cls(int(hash_images(images[None])[0]), card, images)

    @property
    def is_drawing(self) -> bool:
        return self.images.shape[1:] == DRAWING_SHAPE

    def resize_images(self, shape: Shape) -> Array:
        """Return the images resized to `shape`. A drawing resized for photos is dark on white."""
        is_inverted = self.is_drawing and shape != DRAWING_SHAPE
        return resize_images(255 - self.images if is_inverted else self.images, shape)


@dataclass(frozen=True, eq=False)
class Collection:
    """Class names by card id, and the samples of those classes."""

    names: dict[int, str] = field(
        default_factory=lambda: {0: f"{DEFAULT_NAME_PREFIX}1", 1: f"{DEFAULT_NAME_PREFIX}2"}
    )
    samples: tuple[Sample, ...] = ()
    runs: tuple[str, ...] = ()  # The ids of the runs trained on this collection, oldest first.

    def __len__(self) -> int:
        return sum(len(sample.images) for sample in self.samples)

    @property
    def shape(self) -> Shape:
        """The shape of the largest photo, or of a drawing if there is none."""
        photo_shapes = (x.images.shape[1:] for x in self.samples if not x.is_drawing)
        return max(photo_shapes, default=DRAWING_SHAPE)

    @property
    def has_photos(self) -> bool:
        return self.shape != DRAWING_SHAPE

    @property
    def is_mixed(self) -> bool:
        return len({sample.is_drawing for sample in self.samples}) > 1

    @property
    def nonempty_class_names(self) -> list[str]:
        """The names of the classes that have at least one sample."""
        used = {sample.card for sample in self.samples}
        return [name for card, name in self.names.items() if card in used]

    @property
    def is_trainable(self) -> bool:
        """Whether at least two distinct classes have samples."""
        return len({compute_class_key(name) for name in self.nonempty_class_names}) > 1

    @property
    def labels(self) -> list[str]:
        return [self.names[sample.card] for sample in self.samples for _ in sample.images]

    @property
    def images(self) -> Array:
        shape = self.shape
        return np.concatenate(
            [np.zeros((0, *shape), "B"), *(s.resize_images(shape) for s in self.samples)]
        )

    def get_samples(self, card: int) -> tuple[Sample, ...]:
        """Return the samples of the class with id `card`."""
        return tuple(sample for sample in self.samples if sample.card == card)

    def strip_images(self) -> Collection:
        """Return a copy whose samples have no pixels, for use with `clear_visible_contents`."""
        empty = np.empty((0, *DRAWING_SHAPE), np.uint8)
        return replace(self, samples=tuple(x._replace(images=empty) for x in self.samples))

    def add_class(self) -> Collection:
        """Return a copy with a new, empty class that has a default name."""
        if len(self.names) >= limits.class_cards:
            raise LabError(f"The limit is {limits.class_cards} classes. Remove one first.")
        card = max(time.time_ns() // 10**6, max(self.names, default=0) + 1)
        name = self.find_unused_name(
            f"{DEFAULT_NAME_PREFIX}{n}" for n in count(len(self.names) + 1)
        )
        return replace(self, names=self.names | {card: name})

    def rename_class(self, card: int, name: str) -> Collection:
        """Return a copy with class id `card` renamed to the unique, non-blank `name`."""
        self._require_class(card)
        if not name.strip():
            raise LabError("A class needs a name. Type what its examples show.")
        if self.remove_classes_and_samples(cards=[card]).has_class_name(name):
            raise LabError(
                f"There is a class called {normalise_class_name(name)} already. Name it otherwise."
            )
        return replace(self, names=self.names | {card: normalise_class_name(name)})

    def add_samples(self, new_samples: Sequence[Sample]) -> Collection:
        """Return a copy with `new_samples` added. An existing duplicate moves to the new class."""
        for sample in new_samples:
            self._require_class(sample.card)
        distinct = {sample.key: sample for sample in new_samples}
        extended = replace(
            self,
            samples=(*self.remove_classes_and_samples(keys=distinct).samples, *distinct.values()),
        )
        check_example_count(len(extended))
        return extended

    def remove_classes_and_samples(
        self, cards: Iterable[int] = (), keys: Iterable[int] = ()
    ) -> Collection:
        """Return a copy without the class ids in `cards` and the sample keys in `keys`."""
        cards, keys = set(cards), set(keys)
        names = {card: name for card, name in self.names.items() if card not in cards}
        samples = tuple(s for s in self.samples if s.card in names and s.key not in keys)
        return replace(self, names=names, samples=samples)

    def clear_visible_contents(self, visible: Collection) -> Collection:
        """Return a copy without the contents of `visible`, keeping other tabs' later additions.

        If no class remains, the copy has two empty classes.
        """
        remaining = self.remove_classes_and_samples(keys=(sample.key for sample in visible.samples))
        remaining = replace(
            remaining.remove_classes_and_samples(
                cards=[c for c in visible.names if not remaining.get_samples(c)]
            ),
            runs=(),
        )
        return remaining if remaining.names else remaining.add_class().add_class()

    def find_removed_contents(self, later: Collection) -> Collection:
        """Return the classes and samples that `later` lacks, for `restore_classes_and_samples`."""
        samples = self.remove_classes_and_samples(
            keys=(sample.key for sample in later.samples)
        ).samples
        cards = {sample.card for sample in samples} | (self.names.keys() - later.names.keys())
        return Collection(
            {c: name for c, name in self.names.items() if c in cards}, samples, self.runs
        )

    def restore_classes_and_samples(self, removed: Collection) -> Collection:
        """Return a copy with the contents of `removed` added back, keeping later additions.

        If `removed` has several classes, they replace any empty classes with default names.
        """
        empty_cards = [
            c
            for c, name in self.names.items()
            if name.startswith(DEFAULT_NAME_PREFIX) and not self.get_samples(c)
        ]
        restored = (
            self.remove_classes_and_samples(cards=empty_cards) if len(removed.names) > 1 else self
        )
        for card, name in removed.names.items():
            if card not in restored.names:
                unique_name = restored.find_unused_name(
                    f"{name[:55]} {n}" if n > 1 else name for n in count(1)
                )
                restored = replace(
                    restored, names=dict(sorted((restored.names | {card: unique_name}).items()))
                )
        return replace(restored.add_samples(removed.samples), runs=self.runs or removed.runs)

    def to_dataset(self) -> Dataset:
        """Build a dataset whose classes are in the same order as the collection's."""
        if not self.is_trainable:
            raise LabError(
                "Add examples to at least two classes, so that there is a choice to learn."
            )
        batch = Batch("train", self.images, self.labels, self._get_source_keys())
        data = assemble_dataset(
            NAME, RawDataset([batch]), "digit" if self.shape == DRAWING_SHAPE else None
        )
        data = replace(data, centre_crop=self.has_photos)
        return data.conform_to(
            self.shape, tuple(n for n in self.nonempty_class_names if n in data.classes)
        )

    def to_test_dataset(self) -> Dataset:
        """Build a dataset with every example in the test split, for evaluating a model."""
        names, labels = np.unique(
            [normalise_class_name(name) for name in self.labels], return_inverse=True
        )
        examples = Examples.from_arrays(self.images, labels, self._get_source_keys())
        preparation = (
            "digit" if self.shape == DRAWING_SHAPE else infer_preprocessing(examples.images)
        )
        return Dataset(NAME, tuple(names.tolist()), preparation, 0, examples[:0], examples)

    def export_npz(self) -> bytes:
        """Serialise as a Keras-style .npz file, which the Data tab and `train --data` can read."""
        has_recordings = len(self) > len(self.samples)
        extra = {"recordings": self._get_source_keys()} if has_recordings else {}
        return _encode_npz(x_train=self.images, y_train=np.array(self.labels, str), **extra)

    def to_bytes(self) -> bytes:
        """Serialise the classes, samples and run ids as an .npz file."""
        rows = [(s.key, s.card, len(s.images), s.is_drawing) for s in self.samples]
        return _encode_npz(
            cards=np.array(list(self.names), np.int64),
            names=np.array(list(self.names.values()), str),
            samples=np.array(rows, np.uint64),
            pixels=np.frombuffer(b"".join(s.images.tobytes() for s in self.samples), np.uint8),
            runs=np.array(self.runs, str),
            sides=np.array([s.images.shape[1] for s in self.samples], np.int64),
        )

    @classmethod
    def from_bytes(cls, content: bytes) -> Collection:
        """Deserialise the output of `to_bytes`, or a drawings file of format 1."""
        try:
            with np.load(BytesIO(content)) as file:
                arrays = dict(file)
            return (
                _build_collection_from_drawings(**arrays)
                if "x_train" in arrays
                else _build_collection_from_arrays(**arrays)
            )
        except Exception as error:  # A corrupt zip raises many exception types.
            raise LabError("This file of examples is damaged.") from error

    def _get_source_keys(self) -> Array:
        """Return the key of each image's sample."""
        keys = np.array([sample.key for sample in self.samples], np.uint64)
        return keys.repeat([len(sample.images) for sample in self.samples])

    def _require_class(self, card: int) -> None:
        """Raise `LabError` if no class has the id `card`."""
        if card not in self.names:
            raise LabError("That class has been removed, perhaps in another tab. Choose another.")

    def has_class_name(self, name: str) -> bool:
        return compute_class_key(name) in map(compute_class_key, self.names.values())

    def find_unused_name(self, candidates: Iterable[str]) -> str:
        """Return the first of `candidates` that no class has as its name."""
        return next(name for name in candidates if not self.has_class_name(name))


def check_example_count(example_count: int) -> None:
    """Raise `LabError` if `example_count` exceeds `limits.drawings`."""
    if example_count > limits.drawings:
        raise LabError(f"The limit is {limits.drawings:,} examples in all. Remove some first.")


def _encode_npz(**arrays: Array) -> bytes:
    file = BytesIO()
    np.savez(file, allow_pickle=False, **arrays)
    return file.getvalue()


def _build_collection_from_arrays(
    cards: Array,
    names: Array,
    samples: Array,
    pixels: Array,
    runs: Array,
    sides: Array | None = None,
) -> Collection:
    """Rebuild a collection from the arrays that `to_bytes` writes."""
    decoded, stream = [], BytesIO(pixels.tobytes())
    for index, (key, card, frame_count, is_drawing) in enumerate(samples.tolist()):
        side = FORMAT_2_PHOTO_SIDE if sides is None else sides[index]
        shape = DRAWING_SHAPE if is_drawing else (side, side, 3)
        images = np.empty((frame_count, *shape), np.uint8)
        stream.readinto(images.data)
        decoded.append(Sample(key, card, images))
    names_by_card = dict(zip(cards.tolist(), names.tolist(), strict=True))
    return Collection(names_by_card, tuple(decoded), tuple(runs.tolist()))


def _build_collection_from_drawings(x_train: Array, y_train: Array) -> Collection:
    """Build a collection from format 1's labelled drawings, with one class per label."""
    names, cards = np.unique(y_train, return_inverse=True)
    samples = map(
        Sample.from_images,
        cards.tolist(),
        x_train.reshape(len(cards), 1, *DRAWING_SHAPE),
        strict=True,
    )
    return (
        Collection(dict(enumerate(names.tolist())), tuple(samples)) if len(cards) else Collection()
    )
