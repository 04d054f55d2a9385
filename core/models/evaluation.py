"""Batched inference, and the metrics of its outputs."""

from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from contextvars import copy_context
from typing import TYPE_CHECKING

import numpy as np

from ..common.arrays import Array
from ..common.tasks import report_progress
from ..data.dataset import to_network_input
from ..data.examples import Examples
from ..nn.fast.inference.executors import InferenceExecutor
from ..nn.fast.tuning import configure_numpy
from ..nn.losses import Loss, one_hot
from ..nn.network import Network
from .metadata import ClassMetrics, Metrics

if TYPE_CHECKING:
    from .model import Model

INFINITE_LOSS = 1e30  # JSON has no infinity.
MAX_LOGIT = 1e30  # Replaces infinity, which softmax would turn into NaN.


class Predictor:
    """Runs batched inference on up to `cores` threads, with the network's current weights."""

    def __init__(self, network: Network, cores: int = 1) -> None:
        self.network, self.cores = network, cores
        self.output_shape = network.plans[-1].output_shape
        self.class_count = self.output_shape[0]
        self.batch_size = InferenceExecutor(network).batch_size

    def compute_outputs(self, images: Array) -> Array:
        """Return the last layer's outputs, such as (classes, N), for (N, H, W, C) `images`."""
        outputs = np.empty((*self.output_shape, len(images)), np.float32)
        starts, executor = range(0, len(images), self.batch_size), InferenceExecutor(self.network)
        cores = min(self.cores, len(starts))

        def run_batches(core: int) -> None:
            with configure_numpy():
                for start in starts[core :: self.cores]:
                    report_progress(start / len(images) if core == 0 else None)
                    batch = slice(start, start + self.batch_size)
                    outputs[..., batch] = executor.forward(to_network_input(images[batch]))

        if cores <= 1:
            run_batches(0)
            return outputs
        with ThreadPoolExecutor(cores) as threads:
            futures = [
                threads.submit(copy_context().run, run_batches, core) for core in range(1, cores)
            ]
            run_batches(0)
            for future in futures:
                future.result()
        return outputs

    def evaluate_examples(
        self, examples: Examples, loss: Loss, class_names: Sequence[str] = ()
    ) -> Metrics | None:
        """Return the metrics on `examples`, or None if there are none."""
        if not examples:
            return None
        return compute_metrics(
            self.compute_outputs(examples.images), examples.labels, loss, class_names
        )


def compute_metrics(
    outputs: Array, labels: Array, loss: Loss, class_names: Sequence[str] = ()
) -> Metrics:
    """Compute the metrics of (classes, N) `outputs`, and per class if `class_names` are given.

    The loss has no label smoothing or weight decay, so that any two results are comparable.
    """
    is_correct = outputs.argmax(axis=0) == labels
    counts, correct_counts = (
        np.bincount(x, minlength=len(outputs)).tolist() for x in (labels, labels[is_correct])
    )
    with np.errstate(all="ignore"):
        mean_loss = loss.value(outputs, one_hot(labels, len(outputs))).mean(dtype=np.float64)
    return Metrics(
        loss=min(float(np.nan_to_num(mean_loss, nan=np.inf)), INFINITE_LOSS),
        accuracy=float(np.mean(is_correct)),
        count=len(labels),
        classes=tuple(
            ClassMetrics(name=name, correct_count=correct_counts[index], count=counts[index])
            for index, name in enumerate(class_names)
        ),
    )


def predict_probabilities(model: Model, images: Array, cores: int = 1) -> Array:
    """Return (N, classes) probabilities for (N, H, W, C) `images` with pixels from 0 to 255."""
    outputs = Predictor(model.network, cores).compute_outputs(images)
    if not np.isfinite(outputs).all():
        outputs = np.nan_to_num(outputs, posinf=MAX_LOGIT, neginf=-MAX_LOGIT)
    return model.loss.probabilities(outputs).T
