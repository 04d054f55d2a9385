"""Analysing a model's predictions on a test set: confusions, errors and robustness."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from ..common.arrays import Array
from ..common.limits import MB
from ..common.tasks import progress_step
from ..data.examples import Examples
from ..images.resize import resize_images
from ..images.warp import warp_images
from .evaluation import Predictor, predict_probabilities
from .memory import count_scoring_threads
from .model import Model

SHIFTS = (-6, -4, -3, -2, -1, 0, 1, 2, 3, 4, 6)
ROTATIONS = (-60, -45, -30, -15, 0, 15, 30, 45, 60)
TRANSFORMS: list[dict[str, Any]] = [
    *({"shift": (0, pixels)} for pixels in SHIFTS),
    *({"rotation": degrees} for degrees in ROTATIONS),
]
ROBUSTNESS_SAMPLE = 256  # Accurate to about 3 percentage points; the curves fall by tens.
MAX_CHUNK_BYTES = 16 * MB  # Of images at a model's input size.

type RobustnessCurves = tuple[list[float], list[float]]  # For SHIFTS, and for ROTATIONS.


@dataclass(frozen=True)
class PredictionSet:
    """The label, predicted class and confidence of each example."""

    class_count: int
    labels: Array
    predictions: Array
    confidences: Array

    @classmethod
    def from_model(cls, model: Model, examples: Examples) -> PredictionSet:
        """Run `model` on `examples`, and record its predictions."""
        resize = partial(resize_images, shape=model.card.input_shape)
        predictions = predict_in_chunks(model, examples.images, resize)
        return cls(len(model.classes), examples.labels, *predictions)

    def compute_confusion_matrix(self) -> Array:
        """Return counts with a row for each true class and a column for each predicted class."""
        cells = self.labels.astype(int) * self.class_count + self.predictions
        return np.bincount(cells, minlength=self.class_count**2).reshape(self.class_count, -1)

    def select_frequent_classes(self, max_count: int) -> Array:
        """Return the indices of the `max_count` most frequent classes at most, in order."""
        if self.class_count <= max_count:
            return np.arange(self.class_count)
        counts = np.bincount(np.append(self.labels, self.predictions))
        return np.sort(np.argsort(-counts, kind="stable")[: min(max_count, (counts > 0).sum())])

    def compute_class_accuracy(self) -> dict[int, float]:
        """Return the accuracy by class index, for the classes that have examples."""
        return {
            n: float(row[n] / row.sum())
            for n, row in enumerate(self.compute_confusion_matrix())
            if row.any()
        }

    def find_cell_examples(self, label: int, prediction: int) -> Array:
        """Return the example indices in one confusion matrix cell, most confident first."""
        return self._sort_indices_by_confidence(
            (self.labels == label) & (self.predictions == prediction)
        )

    def find_misclassified_indices(self) -> Array:
        """Return the indices of the misclassified examples, most confident first."""
        return self._sort_indices_by_confidence(self.labels != self.predictions)

    def _sort_indices_by_confidence(self, is_selected: Array) -> Array:
        indices = np.flatnonzero(is_selected)
        return indices[np.argsort(-self.confidences[indices], kind="stable")]


def predict_in_chunks(
    model: Model, images: Array, prepare: Callable[[Array], Array]
) -> tuple[Array, Array]:
    """Return each image's class index and confidence. `prepare` converts a chunk to inputs."""
    chunk_size = max(MAX_CHUNK_BYTES // math.prod(model.card.input_shape), 1)
    starts, thread_count = range(0, len(images), chunk_size), count_scoring_threads(model.network)
    class_indices, confidences = np.empty(len(images), int), np.empty(len(images), np.float32)
    for index, start in enumerate(starts):
        chunk = slice(start, start + chunk_size)
        with progress_step(index, len(starts)):
            scores = predict_probabilities(model, prepare(images[chunk]), thread_count)
        class_indices[chunk], confidences[chunk] = scores.argmax(axis=1), scores.max(axis=1)
    return class_indices, confidences


def measure_robustness(model: Model, examples: Examples) -> RobustnessCurves:
    """Return the accuracy at each of SHIFTS to the right, and at each of ROTATIONS."""
    sample = examples[:ROBUSTNESS_SAMPLE]
    images = resize_images(sample.images, model.card.input_shape)
    predictor = Predictor(model.network, count_scoring_threads(model.network))
    predictor.batch_size = min(predictor.batch_size, 64)  # So that the cores can share a sample.

    accuracies = []
    for index, transform in enumerate(TRANSFORMS):
        with progress_step(index, len(TRANSFORMS)):
            outputs = predictor.compute_outputs(warp_images(images, **transform))
        accuracies.append(float(np.mean(outputs.argmax(axis=0) == sample.labels)))
    return _split_curves(accuracies)


class TransformedPredictions(NamedTuple):
    """A model's predictions for shifted and rotated copies of one image."""

    image: Array  # With the requested shift and rotation.
    predicted_index: int  # The class of that image.
    probabilities: Array  # (len(TRANSFORMS), classes)

    def get_curves(self, class_index: int) -> RobustnessCurves:
        return _split_curves(self.probabilities[:, class_index].tolist())


def predict_transformed_images(
    model: Model, image: Array, shift: int, rotation: int
) -> TransformedPredictions:
    """Predict the (H, W, C) `image` under each of TRANSFORMS, and with `shift` and `rotation`."""
    transforms = [*TRANSFORMS, {"shift": (0, shift), "rotation": rotation}]
    warped = np.concatenate([warp_images(image[None], **transform) for transform in transforms])
    images = warped.round().astype(np.uint8)
    probabilities = predict_probabilities(model, images)
    return TransformedPredictions(images[-1], int(probabilities[-1].argmax()), probabilities[:-1])


def _split_curves(values: list[float]) -> RobustnessCurves:
    """Split the per-transform `values` into the shift curve and the rotation curve."""
    return values[: len(SHIFTS)], values[len(SHIFTS) :]
