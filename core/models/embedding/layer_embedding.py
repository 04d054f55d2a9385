"""The embedding of a set of images, in which new images can be located."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property
from numbers import Integral
from typing import Literal, NamedTuple, get_args

import numpy as np
from numpy.typing import ArrayLike

from ...common.arrays import Array
from ...common.errors import LabError
from ...common.limits import limits
from ...nn.fast.tuning import configure_numpy
from .pca import centre_features, clip_features, compute_principal_components
from .tsne import compute_tsne, interpolate_position

Method = Literal["pca", "tsne"]

NEIGHBOUR_COUNT = 8


class Locations(NamedTuple):
    positions: Array  # (M, 2).
    neighbours: Array  # (M, K) indices of the embedded images, nearest first.
    distances: Array  # (M, K), Euclidean, between the features.


@dataclass(frozen=True, eq=False)
class Embedding:
    """The (N, 2) `positions` of N images. Only PCA has `explained_variance`, one for each axis."""

    positions: Array
    explained_variance: tuple[float, ...] | None
    _extract_features: Callable[[ArrayLike], Array] = field(repr=False)
    _centred: Array = field(repr=False)
    _mean: Array = field(repr=False)
    _directions: Array | None = field(repr=False)

    @cached_property
    def _squared_norms(self) -> Array:
        return np.vecdot(self._centred, self._centred)

    def locate_images(self, images: ArrayLike) -> Locations:
        """Return the positions of new `images`, and the embedded images nearest to each."""
        queries = clip_features(self._extract_features(images)) - self._mean
        count = min(NEIGHBOUR_COUNT, len(self.positions))
        positions = np.empty((len(queries), 2))
        neighbours = np.empty((len(queries), count), int)
        distances = np.empty((len(queries), count))
        with configure_numpy():
            for row, query in enumerate(queries):
                nearest = np.argsort(self._squared_norms - 2 * (self._centred @ query))[:count]
                # That expansion loses small distances to rounding.
                exact = np.linalg.norm(self._centred[nearest] - query, axis=1)
                neighbours[row], distances[row] = nearest[exact.argsort()], np.sort(exact)
                positions[row] = (
                    interpolate_position(self.positions[neighbours[row]], distances[row])
                    if self._directions is None
                    else query @ self._directions
                )
        return Locations(positions, neighbours, distances)


def check_embedding_settings(image_count: int, method: Method, seed: int) -> None:
    """Raise LabError unless `image_count` images can be embedded with `method` and `seed`."""
    if method not in get_args(Method):
        raise LabError(f'method must be "pca" or "tsne", got {method!r}.')
    if not isinstance(seed, Integral) or seed < 0:
        raise LabError(f"seed must be a non-negative integer, got {seed!r}.")
    if image_count < 2:
        raise LabError(f"An embedding needs at least 2 images, got {image_count}.")
    if method == "tsne" and image_count > limits.tsne_images:
        raise LabError(
            f"t-SNE takes at most {limits.tsne_images:,} images, got {image_count:,}. "
            'Pass fewer, use method="pca", or raise DIGIT_LAB_TSNE_IMAGES.'
        )


def embed_features(
    features: Array, extract_features: Callable[[ArrayLike], Array], method: Method, seed: int = 0
) -> Embedding:
    """Embed the (N, F) `features`. `extract_features` computes those of new images."""
    with configure_numpy():
        centred, mean = centre_features(features)
        directions, explained_variance = compute_principal_components(centred)
        positions = centred @ directions
        if method == "tsne":
            positions = compute_tsne(centred, positions, seed)
            return Embedding(positions, None, extract_features, centred, mean, None)
    fractions = tuple(explained_variance.tolist())
    return Embedding(positions, fractions, extract_features, centred, mean, directions)


def sketch_features(features: Array, max_count: int) -> Array:
    """Reduce (N, F) `features` to at most `max_count` columns, by summing them with random signs.

    This count sketch keeps distances to a relative error of about 1 / √(2 × `max_count`). A prime
    `max_count` avoids summing the same cell of every feature map.
    """
    if features.shape[1] <= max_count:
        return features
    signs = np.random.default_rng(0).choice(np.array([-1, 1], np.int8), len(features.T))
    sketch = np.zeros((max_count, len(features)), np.float32)
    for start in range(0, features.shape[1], max_count):
        rows = features.T[start : start + max_count]  # The engine's batch axis is contiguous.
        sketch[: len(rows)] += rows * signs[start : start + max_count, None]
    return sketch.T
