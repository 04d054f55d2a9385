"""Loss functions, computed for each example. Outputs and targets y are (classes, N)."""

from typing import Literal

import numpy as np

from ..common.arrays import Array

MIN_OUTPUT = 1e-12  # Keeps the sum of the outputs above zero.


class Quadratic:
    """Half the squared distance from the outputs a to the targets.

    >>> Quadratic().value(np.array([[0.5], [0.5]]), one_hot(np.array([0]), 2))
    array([0.25])
    """

    def value(self, a: Array, y: Array) -> Array:
        return 0.5 * ((a - y) ** 2).sum(axis=0)

    def gradient(self, a: Array, y: Array) -> Array:
        return a - y

    def probabilities(self, a: Array) -> Array:
        """Normalise the outputs by their sum, since they are not trained to sum to 1."""
        positive = np.maximum(a, MIN_OUTPUT)
        return positive / positive.sum(axis=0)


class CrossEntropy:
    """−Σ y · ln softmax(z). It includes the softmax, so the network ends in logits z.

    >>> CrossEntropy().value(np.zeros((10, 1)), one_hot(np.array([7]), 10)).round(2)  # ln 10
    array([2.3])
    """

    def value(self, z: Array, y: Array) -> Array:
        z = z - z.max(axis=0)
        return np.log(np.exp(z).sum(axis=0)) - (y * z).sum(axis=0)

    def gradient(self, z: Array, y: Array) -> Array:
        return self.probabilities(z) - y

    def probabilities(self, z: Array) -> Array:
        # Subtracting the largest score changes nothing, except that exp cannot overflow.
        powers = np.exp(z - z.max(axis=0))
        return powers / powers.sum(axis=0)


def one_hot(labels: Array, classes: int, smoothing: float = 0) -> Array:
    """Encode `labels` as (classes, N) targets, with a fraction `smoothing` spread uniformly."""
    table = np.eye(classes, dtype=np.float32) * (1 - smoothing) + smoothing / classes
    return table.take(labels, axis=1)


Loss = CrossEntropy | Quadratic
LossName = Literal["cross_entropy", "quadratic"]
LOSSES: dict[LossName, Loss] = {"cross_entropy": CrossEntropy(), "quadratic": Quadratic()}
