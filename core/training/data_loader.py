"""Shuffle each epoch's examples and augment them, with one restorable random generator."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from ..common.arrays import Array
from ..data.examples import Examples
from ..data.sampling import jitter_images
from .features import FeatureExtractor
from .task import Task


class DataLoader:
    def __init__(self, task: Task, extractor: FeatureExtractor, rng: np.random.Generator) -> None:
        self._task, self._extractor, self._rng = task, extractor, rng
        self._shuffle_epoch()

    @property
    def rng_state(self) -> Mapping[str, Any]:
        return self._rng.bit_generator.state

    def load_block(self, images_done: int, max_count: int) -> Examples:
        """Return up to `max_count` examples of one epoch, starting at offset `images_done`."""
        start = images_done % len(self._order)
        if images_done and not start:
            self._shuffle_epoch()
        return self._task.train[self._order[start : start + max_count]]

    def compute_inputs(self, block: Examples, epoch_index: int) -> Array:
        """Augment the images of `block`, and return them as the trainable layers' input."""
        recipe = self._task.recipe
        if recipe.frozen_layer_count and not recipe.augmentation.is_enabled:
            return self._extractor.load_features(block)  # Jitter would defeat the cache.
        is_oversampled = np.isin(block.labels, self._task.oversampled_labels)
        images = self._extractor.resize_images(block.images)
        images = jitter_images(images, is_oversampled, self._rng)
        # Each image alternates from epoch to epoch, so two epochs show both of its orientations.
        # Its hash and the seed select the first (arXiv:2404.00498).
        flip_mask = (block.keys[:, 0] >> recipe.seed % 64) % 2 != epoch_index % 2
        images = recipe.augmentation.apply(images, self._rng, flip_mask)
        return self._extractor.compute_features(images)

    def restore_state(self, rng_state: Mapping[str, Any], shuffle_state: Mapping[str, Any]) -> None:
        """Restore the epoch's order from `shuffle_state`, and the RNG from `rng_state`."""
        if shuffle_state != self.shuffle_state:
            self._rng.bit_generator.state = shuffle_state
            self._shuffle_epoch()
        self._rng.bit_generator.state = rng_state

    def _shuffle_epoch(self) -> None:
        self.shuffle_state = self.rng_state
        self._order = self._task.sample_epoch_indices(self._rng)
