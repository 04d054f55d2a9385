"""Re-estimate batch norm's statistics for the current weights.

The running averages from training lag about ten steps behind the weights. After a short run they
describe a network that no longer exists, which costs several points of accuracy.
"""

import math
from collections.abc import Iterable
from functools import cached_property

import numpy as np

from ..common.arrays import Array
from ..nn.batch_norm import BatchNorm
from ..nn.fast.fused_executor import FusedExecutor
from ..nn.fast.tuning import configure_numpy
from ..nn.layer import Layer
from ..nn.network import Network
from ..nn.stack import iter_layers
from .features import FeatureExtractor
from .task import Task


class StatisticsEstimator:
    """Re-estimates the trainable layers' statistics from a fixed sample of the task's examples."""

    def __init__(self, task: Task, network: Network, extractor: FeatureExtractor) -> None:
        self._task, self._network, self._extractor = task, network, extractor

    def estimate_statistics(self, image_count: int) -> None:
        """Set the network's statistics from the first `image_count` images of the sample."""
        if not has_batch_norm(self._network.layers):
            return
        indices = self._sample_indices[:image_count]
        # The expected variance of a batch depends on its size, so it is that of training.
        parts = np.array_split(indices, math.ceil(len(indices) / self._task.recipe.batch_size))
        batches = (self._extractor.load_features(self._task.train[part]) for part in parts)
        with configure_numpy():
            estimate_batch_statistics(self._network, batches)

    @cached_property
    def _sample_indices(self) -> Array:
        """Indices into `train`, with classes and replayed data as frequent as in an epoch."""
        return self._task.sample_epoch_indices(np.random.default_rng(0))


def has_batch_norm(layers: Iterable[Layer]) -> bool:
    return any(type(layer) is BatchNorm for layer in iter_layers(layers))


def estimate_batch_statistics(network: Network, batches: Iterable[Array]) -> None:
    """Set each `BatchNorm` layer's statistics to their mean over the input `batches`.

    Dropout is disabled, as at inference. If any statistic overflows, none is updated.
    """
    executor, rng = FusedExecutor(network), np.random.default_rng(0)
    contexts = [
        context
        for layer, context in zip(iter_layers(network.layers), executor.contexts, strict=True)
        if type(layer) is BatchNorm
    ]
    previous = copy_statistics(network)
    for batch_count, batch in enumerate(batches, start=1):
        for context in contexts:
            # A generator selects training mode, and this momentum gives a cumulative average.
            context.rng, context.statistics_momentum = rng, 1 / batch_count
        executor.forward(batch)
    if not all(np.isfinite(array).all() for array in copy_statistics(network).values()):
        network.load(previous)


def copy_statistics(network: Network) -> dict[str, Array]:
    """Return a copy of the statistics of `network`, keyed by name for `Network.load`."""
    return {
        f"{index}.{name}": array.copy()
        for index, statistics in enumerate(network.statistics)
        for name, array in statistics.items()
    }
