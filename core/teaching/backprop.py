"""The forward and backward pass of one example, with every intermediate value recorded."""

import copy
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np

from .. import nn
from ..common.arrays import Array
from ..nn.losses import Loss
from ..nn.passes import Trace


@dataclass(frozen=True)
class WorkedExample:
    """A network with its loss, and a batch of one example: input `x` and target `y`."""

    network: nn.Network
    loss_function: Loss
    x: Array
    y: Array

    @cached_property
    def trace(self) -> Trace:
        return nn.trace(self.network, self.x, lambda a: self.loss_function.gradient(a, self.y))

    @property
    def loss(self) -> float:
        return float(self.loss_function.value(self.trace.values[-1], self.y)[0])

    @property
    def probabilities(self) -> Array:
        return self.loss_function.probabilities(self.trace.values[-1])[:, 0]

    @property
    def gradients(self) -> list[dict[str, Array]]:
        return self.network.split_by_layer(self.trace.gradient)

    def apply_sgd_step(self, learning_rate: float) -> Self:
        """Return a copy after one step of gradient descent."""
        network = copy.deepcopy(self.network)
        nn.SGD(network.weights).step(self.trace.gradient, learning_rate)
        return replace(self, network=network)

    def perturb_weight(self, index: int, delta: float) -> Self:
        """Return a copy with `delta` added to the weight at `index`."""
        network = copy.deepcopy(self.network)
        network.weights[index] += delta
        return replace(self, network=network)


def build_tiny_example() -> WorkedExample:
    """Build a 2-2-2 sigmoid network, with low-precision weights for manual calculation."""
    network = nn.Network([nn.Dense(units=2), nn.Sigmoid()] * 2, (2,), np.float64)
    network.weights[:] = [0.8, -0.6, -0.4, 0.9, 0.1, -0.2, -1.2, 0.5, 1.0, 0.7, 0.0, -0.3]
    x, y = np.array([[1.0], [0.5]]), np.array([[1.0], [0.0]])
    return WorkedExample(network, nn.Quadratic(), x, y)


def evaluate_neuron(
    inputs: Array, weights: Array, bias: float, activation: nn.Layer
) -> tuple[Array, Array]:
    """Return one neuron's weighted sums and outputs, each (N,), for (F, N) `inputs`."""
    network = nn.Network([nn.Dense(units=1), activation], (len(weights),), np.float64)
    network.weights[:] = [*weights, bias]
    _, sums, outputs = nn.trace(network, inputs).values
    return sums[0], outputs[0]
