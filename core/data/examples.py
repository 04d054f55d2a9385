"""Labelled images, each identified by a hash of its content."""

from dataclasses import dataclass
from hashlib import blake2b

import numpy as np

from ..common.arrays import Array


def hash_images(images: Array) -> Array:
    """Return a 64-bit hash of each image's pixels, which is equal for duplicates."""
    digests = (blake2b(image.tobytes(), digest_size=8).digest() for image in images)
    return np.frombuffer(b"".join(digests), "<u8")


def contains_hashes(known: Array, queries: Array) -> Array:
    """Return a mask of the `queries` that are in `known`, several times faster than `np.isin`."""
    if not known.size:
        return np.zeros(queries.shape, bool)
    ordered = np.sort(known, axis=None)
    return ordered.take(ordered.searchsorted(queries), mode="clip") == queries


@dataclass(frozen=True, eq=False)
class Examples:
    """uint8 images as (N, H, W, C), and the class index of each.

    `keys` is (N, 2): the hash of each image as first read, and the hash of its current pixels.
    Examples that share either hash are duplicates, so resizing preserves an image's identity.
    """

    images: Array
    labels: Array
    keys: Array

    @classmethod
    def from_arrays(cls, images: Array, labels: Array, sources: Array | None = None) -> Examples:
        """Create examples, hashing `images`. `sources` are their hashes before preprocessing."""
        keys = hash_images(images)
        return cls(images, labels, np.column_stack([keys if sources is None else sources, keys]))

    def __repr__(self) -> str:
        return f"Examples({len(self):,} images of {self.images.shape[1:]})"

    def __len__(self) -> int:
        return len(self.labels)

    def __getitem__(self, index: slice | Array) -> Examples:
        return Examples(self.images[index], self.labels[index], self.keys[index])

    def __add__(self, other: Examples) -> Examples:
        pairs = zip(vars(self).values(), vars(other).values(), strict=True)
        return Examples(*map(np.concatenate, pairs))

    @property
    def is_prepared(self) -> bool:
        """Whether any image differs from its source, or is a frame of a recording."""
        return bool((self.keys[:, 0] != self.keys[:, 1]).any())

    def match_hashes(self, keys: Array) -> Array:
        """Return a mask of the examples whose image hash or source hash is in `keys`."""
        is_match = contains_hashes(keys, self.keys)
        return is_match[:, 0] | is_match[:, 1]

    def exclude_hashes(self, keys: Array) -> Examples:
        """Return the examples whose image hash and source hash are both absent from `keys`."""
        is_duplicate = self.match_hashes(keys)
        return self[~is_duplicate] if is_duplicate.any() else self

    def replace_images(self, images: Array) -> Examples:
        """Return a copy with preprocessed `images`, keeping the labels and source hashes."""
        return (
            self
            if images is self.images
            else self.from_arrays(images, self.labels, self.keys[:, 0])
        )
