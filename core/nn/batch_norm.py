"""Batch normalisation standardises each channel, which permits higher learning rates."""

from typing import Literal

import numpy as np

from ..common.arrays import Array, Shape
from .layer import Arrays, Layer

EPSILON = 1e-5  # Keeps a constant channel from dividing by zero.
MOMENTUM = 0.1  # How far each batch moves the running averages.


class BatchNorm(Layer):
    """y = weight · (x − mean) / deviation + bias, for each channel.

    Training uses the batch's own mean and variance. Afterwards, their running averages are used.

    >>> BatchNorm().forward(np.array([[10.0, 30.0]]), np.ones(1), np.zeros(1)).round(2)
    array([[-1.,  1.]])
    """

    title = "Batch norm"
    kind: Literal["batch_norm"] = "batch_norm"

    def forward(self, x: Array, weight: Array, bias: Array, **running: Array) -> Array:
        normal, _ = _normalise_channels(x, running)
        return weight[:, None] * normal + bias[:, None]

    def backward(
        self, dy: Array, x: Array, weight: Array, bias: Array, **running: Array
    ) -> tuple[Array, ...]:
        normal, deviation = _normalise_channels(x, running)
        d_weight, d_bias = (
            _group_by_channel(dy * normal).sum(axis=1),
            _group_by_channel(dy).sum(axis=1),
        )
        if not running:  # Add the gradient through the batch's mean and variance.
            count = x.size // len(weight)
            dy = dy - (d_bias[:, None] + normal * d_weight[:, None]) / count
        return weight[:, None] * dy / deviation, d_weight, d_bias

    def in_training(self, x: Array, statistics: Arrays, rng: np.random.Generator) -> Arrays:
        """Update the running `statistics`. Return no arguments, so batch statistics are used."""
        values = _group_by_channel(x)
        if values.shape[1] == 1:  # The sample variance of one value is undefined.
            return statistics
        batch = {"running_mean": values.mean(axis=1), "running_var": values.var(axis=1, ddof=1)}
        for name, measured in batch.items():
            statistics[name] += MOMENTUM * (measured - statistics[name])
        return {}

    def initial_parameters(self, shape: Shape, rng: np.random.Generator) -> Arrays:
        return {"weight": np.ones(shape[-1]), "bias": np.zeros(shape[-1])}

    def initial_statistics(self, shape: Shape) -> Arrays:
        return {"running_mean": np.zeros(shape[-1]), "running_var": np.ones(shape[-1])}

    def parameter_shapes(self, shape: Shape) -> dict[str, Shape]:
        return {"weight": shape[-1:], "bias": shape[-1:]}

    def output_shape(self, shape: Shape) -> Shape:
        return shape

    def count_macs(self, shape: Shape) -> int:
        return 0  # Its scaling can be folded into the layer before it.


def _normalise_channels(x: Array, running: Arrays) -> tuple[Array, Array]:
    """Standardise each channel of `x`. Return the result and the standard deviations."""
    if running:
        mean, variance = running["running_mean"], running["running_var"]
    else:
        mean, variance = _group_by_channel(x).mean(axis=1), _group_by_channel(x).var(axis=1)
    deviation = np.sqrt(variance + EPSILON)[:, None]
    return (x - mean[:, None]) / deviation, deviation


def _group_by_channel(x: Array) -> Array:
    """Reshape (…, C, N) to one row of values for each channel."""
    return np.moveaxis(x, -2, 0).reshape(x.shape[-2], -1)
