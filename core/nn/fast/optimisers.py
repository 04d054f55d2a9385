"""In-place optimisers. Each overwrites the gradient that it is given."""

import math
from typing import ClassVar

import numpy as np

from ...common.arrays import Array
from ..optimisers import (
    ADAM_EPSILON,
    ADAM_SQUARES_DECAY,
    RMSPROP_EPSILON,
    RMSPROP_SQUARES_DECAY,
    Optimiser,
    OptimiserName,
)

BLOCK_SIZE = 65_536  # Weights updated at a time, so that all passes over them hit the CPU cache.


class SGD(Optimiser):
    def step(self, gradient: Array, rate: float) -> None:
        self.steps += 1
        arrays = gradient, self.weights, *(getattr(self, name) for name in self.state_names)
        for start in range(0, len(gradient), BLOCK_SIZE):
            block, weights, *state = (array[start : start + BLOCK_SIZE] for array in arrays)
            if self.weight_decay:
                self.apply_weight_decay(block, weights, rate)
            weights -= self.compute_update(block, state, rate)

    def apply_weight_decay(self, gradient: Array, weights: Array, learning_rate: float) -> None:
        gradient += self.weight_decay * weights

    def compute_update(self, gradient: Array, state: list[Array], learning_rate: float) -> Array:
        """Update `state`, in the order of `state_names`. Return the decrease of the weights."""
        return np.multiply(gradient, learning_rate, out=gradient)

    def update_decaying_sum(self, total: Array, decay: float, addition: Array) -> None:
        """Set `total` to `decay` · `total` + `addition`, in place."""
        total *= decay
        total += addition
        # A total that only decays ends up subnormal, which many processors handle 100 times slower.
        if self.steps % 64 == 0:
            total *= np.abs(total) > 1e-30


class Momentum(SGD):
    state_names: ClassVar[tuple[str, ...]] = ("velocity",)

    def compute_update(self, gradient: Array, state: list[Array], learning_rate: float) -> Array:
        (velocity,) = state
        self.update_decaying_sum(velocity, self.momentum, gradient)
        return np.multiply(velocity, learning_rate, out=gradient)


class Nesterov(Momentum):
    def compute_update(self, gradient: Array, state: list[Array], learning_rate: float) -> Array:
        (velocity,) = state
        self.update_decaying_sum(velocity, self.momentum, gradient)
        gradient += self.momentum * velocity
        return np.multiply(gradient, learning_rate, out=gradient)


class RMSProp(SGD):
    state_names = ("mean_square",)

    def compute_update(self, gradient: Array, state: list[Array], learning_rate: float) -> Array:
        (mean_square,) = state
        squares = np.square(gradient)
        squares *= 1 - RMSPROP_SQUARES_DECAY
        self.update_decaying_sum(mean_square, RMSPROP_SQUARES_DECAY, squares)
        denominator = np.sqrt(mean_square, out=squares)
        denominator += RMSPROP_EPSILON
        gradient /= denominator
        return np.multiply(gradient, learning_rate, out=gradient)


class Adam(SGD):
    """Adam with its moments stored as decaying sums, normalised through the learning rate."""

    state_names = ("velocity", "squares")

    def apply_weight_decay(self, gradient: Array, weights: Array, learning_rate: float) -> None:
        weights *= 1 - learning_rate * self.weight_decay

    def compute_update(self, gradient: Array, state: list[Array], learning_rate: float) -> Array:
        velocity, squares = state
        self.update_decaying_sum(velocity, self.momentum, gradient)
        self.update_decaying_sum(squares, ADAM_SQUARES_DECAY, np.square(gradient, out=gradient))
        root_normaliser = math.sqrt(self._sum_geometric_series(ADAM_SQUARES_DECAY))
        denominator = np.sqrt(squares, out=gradient)
        denominator += ADAM_EPSILON * root_normaliser
        update = np.divide(velocity, denominator, out=gradient)
        update *= learning_rate * root_normaliser / self._sum_geometric_series(self.momentum)
        return update

    def _sum_geometric_series(self, decay: float) -> float:
        """Return 1 + decay + decay² + …, with one term for each step so far."""
        return (1 - decay**self.steps) / (1 - decay)


OPTIMISERS: dict[OptimiserName, type[Optimiser]] = {
    "sgd": SGD,
    "momentum": Momentum,
    "nesterov": Nesterov,
    "adam": Adam,
    "rmsprop": RMSProp,
}
