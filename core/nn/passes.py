"""One training step: the forward pass, the backward pass and the weight update."""

from collections.abc import Callable
from typing import NamedTuple, Protocol

import numpy as np

from ..common.arrays import Array
from .losses import Loss
from .network import Network
from .optimisers import Optimiser


def step(
    passes: AnyPasses, loss: Loss, optimiser: Optimiser, x: Array, targets: Array, rate: float
) -> Array:
    """Train on one batch, and return the network's outputs from before the update.

    >>> from core import nn
    >>> line = nn.Network([nn.Dense(1)], (1,))
    >>> x = np.array([[-1.0, 0.0, 1.0]])
    >>> for _ in range(50):
    ...     _ = nn.step(nn.Passes(line), nn.Quadratic(), nn.SGD(line.weights), x, 2 * x + 1, 0.5)
    >>> line.weights.round(3).tolist()
    [2.0, 1.0]
    """
    outputs = passes.forward(x)
    d_outputs = loss.gradient(outputs, targets) / x.shape[-1]  # Of the batch's mean loss.
    gradient = passes.backward(d_outputs)
    optimiser.step(gradient, rate)
    return outputs


class Passes:
    """A network's forward and backward passes. With an `rng`, they run in training mode."""

    def __init__(self, network: Network, rng: np.random.Generator | None = None) -> None:
        self.network, self.rng = network, rng

    def forward(self, x: Array) -> Array:
        """Apply each layer in order, and cache its inputs for the backward pass."""
        self.values, self.arguments = [x], self.network.parameters
        for index, layer in enumerate(self.network.layers):
            parameters, statistics = self.arguments[index], self.network.statistics[index]
            self.arguments[index] = (
                layer.get_training_arguments(x, parameters, statistics, self.rng)
                if self.rng
                else parameters | statistics
            )
            x = layer.forward(x, **self.arguments[index])
            self.values.append(x)
        return x

    def backward(self, dy: Array) -> Array:
        """Backpropagate `dy` through the layers, and return the gradient of `weights`."""
        self.deltas, gradient = [dy], np.zeros_like(self.network.weights)
        views = self.network.split_by_layer(gradient)
        for index, layer in reversed(list(enumerate(self.network.layers))):
            result = layer.backward(dy, self.values[index], **self.arguments[index])
            dy, *d_parameters = result if isinstance(result, tuple) else (result,)
            for view, d_parameter in zip(views[index].values(), d_parameters, strict=True):
                view[...] = d_parameter
            self.deltas.insert(0, dy)
        return gradient


class AnyPasses(Protocol):
    """The interface of `Passes` and of its optimised equivalents in `fast/`."""

    def forward(self, x: Array) -> Array: ...
    def backward(self, dy: Array) -> Array: ...


class Trace(NamedTuple):
    values: list[Array]  # The input, and then each layer's output.
    deltas: list[Array]  # The gradient of each of those.
    gradient: Array  # Of the network's weights.


def trace(
    network: Network, x: Array, loss_gradient: Callable[[Array], Array] | None = None
) -> Trace:
    """Return every layer's output and, if `loss_gradient` is given, every gradient."""
    passes = Passes(network)
    with np.errstate(over="ignore"):  # A sigmoid far from zero overflows, to the right answer.
        outputs = passes.forward(x)
        if not loss_gradient:
            return Trace(passes.values, [], np.empty(0))
        gradient = passes.backward(loss_gradient(outputs))
    return Trace(passes.values, passes.deltas, gradient)
