"""Optimisers, which update a network's flat weight array from its gradient."""

from typing import ClassVar, Literal

import numpy as np

from ..common.arrays import Array, allocate_aligned_zeros

ADAM_SQUARES_DECAY = 0.99  # The second moment averages over about 100 steps.
ADAM_EPSILON = 1e-8  # Keeps a weight with no gradient from dividing by zero.
RMSPROP_SQUARES_DECAY, RMSPROP_EPSILON = 0.99, 1e-8  # The defaults of PyTorch.


class Optimiser:
    # The attributes that hold state between steps. Each is an array shaped like `weights`.
    state_names: ClassVar[tuple[str, ...]] = ()

    def __init__(self, weights: Array, momentum: float = 0.9, weight_decay: float = 0) -> None:
        self.weights, self.momentum, self.weight_decay = weights, momentum, weight_decay
        self.steps = 0
        for name in self.state_names:
            setattr(self, name, allocate_aligned_zeros(weights.shape, weights.dtype))

    def step(self, gradient: Array, rate: float) -> None:
        """Update the weights from `gradient`, with the learning rate `rate`."""
        raise NotImplementedError

    def get_state(self) -> dict[str, Array]:
        """Return a copy of the state that `load_state` needs, which excludes the weights."""
        arrays = {name: getattr(self, name).copy() for name in self.state_names}
        return arrays | {"steps": np.array(self.steps)}

    def load_state(self, state: dict[str, Array]) -> None:
        """Restore a `state` that `get_state` returned."""
        self.steps = state["steps"].item()
        for name in self.state_names:
            getattr(self, name)[...] = state[name]


class SGD(Optimiser):
    """Stochastic gradient descent. Weight decay also shrinks the weights towards zero.

    >>> weights = np.array([1.0, 2.0])
    >>> SGD(weights).step(np.array([1.0, -1.0]), rate=0.1)
    >>> weights
    array([0.9, 2.1])
    """

    def step(self, gradient: Array, rate: float) -> None:
        self.weights -= rate * (gradient + self.weight_decay * self.weights)


class Momentum(Optimiser):
    """SGD with momentum: the update is a decaying sum of past gradients."""

    state_names = ("velocity",)
    velocity: Array

    def step(self, gradient: Array, rate: float) -> None:
        gradient = gradient + self.weight_decay * self.weights
        self.velocity = self.momentum * self.velocity + gradient
        self.weights -= rate * self.velocity


class Nesterov(Momentum):
    """Nesterov momentum, which applies the momentum term one step ahead."""

    def step(self, gradient: Array, rate: float) -> None:
        gradient = gradient + self.weight_decay * self.weights
        self.velocity = self.momentum * self.velocity + gradient
        self.weights -= rate * (gradient + self.momentum * self.velocity)


class RMSProp(Optimiser):
    """Divide each weight's gradient by its recent root mean square. It has no momentum."""

    state_names = ("mean_square",)
    mean_square: Array

    def step(self, gradient: Array, rate: float) -> None:
        gradient, alpha = gradient + self.weight_decay * self.weights, RMSPROP_SQUARES_DECAY
        self.mean_square = alpha * self.mean_square + (1 - alpha) * gradient**2
        self.weights -= rate * gradient / (np.sqrt(self.mean_square) + RMSPROP_EPSILON)


class Adam(Optimiser):
    """Divide each weight's mean gradient by its root mean square, to equalise the step sizes.

    Weight decay shrinks the weights directly, as in AdamW.
    """

    state_names = ("mean", "mean_square")
    mean: Array
    mean_square: Array

    def step(self, gradient: Array, rate: float) -> None:
        beta1, beta2 = self.momentum, ADAM_SQUARES_DECAY
        self.steps += 1
        self.mean = beta1 * self.mean + (1 - beta1) * gradient
        self.mean_square = beta2 * self.mean_square + (1 - beta2) * gradient**2
        # Bias correction: both moments start at zero, so they are too small by these factors.
        mean = self.mean / (1 - beta1**self.steps)
        rms = np.sqrt(self.mean_square / (1 - beta2**self.steps))
        self.weights -= rate * (mean / (rms + ADAM_EPSILON) + self.weight_decay * self.weights)


OptimiserName = Literal["sgd", "momentum", "nesterov", "adam", "rmsprop"]
OPTIMISERS: dict[OptimiserName, type[Optimiser]] = {
    "sgd": SGD,
    "momentum": Momentum,
    "nesterov": Nesterov,
    "adam": Adam,
    "rmsprop": RMSProp,
}
