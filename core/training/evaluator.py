"""Evaluate a network during training, without running its frozen layers again."""

from collections.abc import Iterator, Sequence

import numpy as np

from ..common.arrays import Array
from ..data.examples import Examples
from ..models.evaluation import Predictor, compute_metrics
from ..models.metadata import Metrics
from ..nn.fast.fused_executor import FusedExecutor
from ..nn.fast.memory import choose_batch_size
from ..nn.fast.tuning import configure_numpy
from ..nn.losses import Loss
from ..nn.network import Network
from .features import FeatureExtractor


class Evaluator:
    """Evaluates `network`, which consists of the trainable layers, on the features of examples."""

    def __init__(
        self, network: Network, extractor: FeatureExtractor, loss: Loss, cores: int = 1
    ) -> None:
        self.network, self.extractor, self._loss = network, extractor, loss
        self.batch_size = choose_batch_size(network)
        self._runner = (
            Predictor(network, cores) if extractor.is_identity else FusedExecutor(network)
        )

    def iter_feature_batches(self, examples: Examples) -> Iterator[Array]:
        for start in range(0, len(examples), self.batch_size):
            yield self.extractor.load_features(examples[start : start + self.batch_size])

    def compute_outputs(self, examples: Examples) -> Array:
        """Return the last layer's (classes, N) outputs."""
        if isinstance(self._runner, Predictor):
            return self._runner.compute_outputs(examples.images)
        with configure_numpy():
            batches = self.iter_feature_batches(examples)
            return np.hstack([self._runner.forward(x).copy() for x in batches])

    def evaluate_examples(
        self, examples: Examples, class_names: Sequence[str] = ()
    ) -> Metrics | None:
        """Return the metrics on `examples`, or None if there are none."""
        if not examples:
            return None
        outputs = self.compute_outputs(examples)
        return compute_metrics(outputs, examples.labels, self._loss, class_names)
