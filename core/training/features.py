"""Compute the inputs of the trainable layers: images, resized and run through the frozen layers.

Frozen layers give the same output for the same image, so their outputs are cached. A process keeps
its most recent caches, which serve a job's later slices and a sweep's other runs.
"""

import threading
from collections.abc import Callable, Hashable

import numpy as np

from ..common.arrays import Array, Shape
from ..data.dataset import to_network_input
from ..data.examples import Examples
from ..images.resize import resize_images
from ..nn.fast.inference.executors import InferenceExecutor
from ..nn.fast.tuning import configure_numpy
from ..nn.network import Network
from .checkpoint import compute_checksum
from .task import Task

MAX_BATCH_SIZE = 32

_recent_caches: dict[Hashable, FeatureCache] = {}  # The most recently used is last.
_recent_caches_lock = threading.Lock()


class FeatureExtractor:
    """Runs the frozen layers of `network` in inference mode. Features have the batch axis last."""

    def __init__(self, task: Task, network: Network) -> None:
        self._input_shape, frozen_count = network.input_shape, task.recipe.frozen_layer_count
        self.is_identity = not frozen_count and task.data.shape == network.input_shape
        self._executor: InferenceExecutor | None = None
        self._caches: list[FeatureCache] = []
        if frozen_count:
            frozen = network.get_subnetwork(0, frozen_count)
            self._executor = InferenceExecutor(frozen)
            self._batch_size = min(self._executor.batch_size, MAX_BATCH_SIZE)
            self._caches = _open_caches(task, frozen, self._batch_size)

    def load_features(self, examples: Examples) -> Array:
        """Return the features of the unaugmented `examples`, from a cache if one covers them."""
        for cache in self._caches:
            if (rows := cache.find_rows(examples)) is not None:
                return cache.load_rows(rows, self.compute_features)
        return self.compute_features(examples.images)

    def resize_images(self, images: Array) -> Array:
        """Resize the uint8 (N, H, W, C) `images` to the network's input shape."""
        return resize_images(images, self._input_shape)

    def compute_features(self, images: Array) -> Array:
        """Return the features of `images`, which are uint8 unless they have the input shape."""
        if not self._executor:
            return to_network_input(self.resize_images(images))
        parts = []
        with configure_numpy():
            for start in range(0, len(images), self._batch_size):
                batch = self.resize_images(images[start : start + self._batch_size])
                parts.append(self._executor.forward(to_network_input(batch)).copy())
        return np.concatenate(parts, axis=-1)


class FeatureCache:
    """The features of one split, each computed when it is first needed.

    Rounding can depend on a batch's size and on an image's column in it. So each image always has
    the same column of a full batch, and a resumed run gets identical features in any order.
    """

    def __init__(self, examples: Examples, feature_shape: Shape, batch_size: int) -> None:
        self._images, self._column_count = examples.images, min(batch_size, len(examples))
        self._hashes, self._rows_by_hash = np.unique(examples.keys[:, 1], return_index=True)
        row_count = len(examples) + -len(examples) % self._column_count
        self._features = np.empty((row_count, *feature_shape), np.float32)
        self._is_missing = np.arange(row_count) < len(examples)
        self.nbytes = self._features.nbytes

    def find_rows(self, examples: Examples) -> Array | None:
        """Return the row of each of `examples`, or None if any is not in this split."""
        hashes = examples.keys[:, 1]
        indices = self._hashes.searchsorted(hashes).clip(max=len(self._hashes) - 1)
        return self._rows_by_hash[indices] if (self._hashes[indices] == hashes).all() else None

    def load_rows(self, rows: Array, compute_features: Callable[[Array], Array]) -> Array:
        """Return the features of `rows`, after computing those that are missing."""
        while self._is_missing[rows].any():
            # Each column takes a requested row if it has one, or else any other that is missing.
            priority = self._is_missing.astype(np.uint8)
            priority[rows] *= 2
            offsets = priority.reshape(-1, self._column_count).argmax(axis=0) * self._column_count
            batch_rows = offsets + np.arange(self._column_count)
            features = compute_features(self._images[batch_rows.clip(max=len(self._images) - 1)])
            self._features[batch_rows] = np.moveaxis(features, -1, 0)
            self._is_missing[batch_rows] = False
        return np.ascontiguousarray(np.moveaxis(self._features[rows], 0, -1))


def clear_feature_caches() -> None:
    with _recent_caches_lock:
        _recent_caches.clear()


def _open_caches(task: Task, frozen: Network, batch_size: int) -> list[FeatureCache]:
    """Return a `FeatureCache` for each split within the memory budget remaining after training."""
    recipe, feature_shape = task.recipe, frozen.plans[-1].output_shape
    max_bytes = recipe.compute_cache_budget(task.input_shape)
    network_key = repr(frozen.layers), frozen.input_shape, compute_checksum(frozen.tensors())
    train = None if recipe.augmentation.is_enabled else task.train  # Augmented images never repeat.
    caches: list[FeatureCache] = []
    with _recent_caches_lock:
        for examples in filter(None, [task.validation, train, task.test]):
            key = network_key, examples.keys[:, 1].tobytes()
            cache = _recent_caches.pop(key, None) or FeatureCache(
                examples, feature_shape, batch_size
            )
            if sum(each.nbytes for each in (*caches, cache)) <= max_bytes:
                caches.append(cache)
                _recent_caches[key] = cache
        while sum(cache.nbytes for cache in _recent_caches.values()) > max_bytes:
            del _recent_caches[next(iter(_recent_caches))]
    return caches
