"""The base class of layers: a forward pass and its backward pass."""

import math
from typing import Any

import numpy as np

from ..common.arrays import Array, Shape
from ..common.errors import LabError
from .settings import LayerSettings
from .settings import Settings as Settings

type Arrays = dict[str, Array]

_SHAPE_RNG = np.random.default_rng(0)  # Only the shapes of its values are used.


class Layer(LayerSettings):
    """A layer holds only its settings. Its parameters are passed as keyword arguments.

    A custom layer defines `forward` and `backward`, and `initial_parameters` if it is trainable.

    >>> class Scale(Layer):
    ...     def initial_parameters(self, shape, rng):
    ...         return {"gain": 1.0}
    ...     def forward(self, x, gain):
    ...         return gain * x
    ...     def backward(self, dy, x, gain):
    ...         return gain * dy, np.sum(dy * x)
    >>> Scale().forward(np.array([[1.0], [2.0]]), gain=3).tolist()
    [[3.0], [6.0]]
    """

    def forward(self, x: Array, /, *args: Any, **parameters: Any) -> Array:
        """Return the output y for a batch x."""
        raise LabError(f"{self.title} needs a method forward(self, x) that returns its output.")

    def backward(self, dy: Array, x: Array, /, *args: Any, **parameters: Any) -> Any:
        """Return dx and then each parameter's gradient, given dy and the inputs of `forward`."""
        raise LabError(f"{self.title} needs a method backward(self, dy, x) that returns dx.")

    def initial_parameters(self, shape: Shape, rng: np.random.Generator) -> Arrays:
        """Return initial parameter values by name. The network randomises any that are omitted."""
        return {}

    def initial_statistics(self, shape: Shape) -> Arrays:
        """Return the initial running statistics, which both passes also receive by name."""
        return {}

    def in_training(self, x: Array, statistics: Arrays, rng: np.random.Generator) -> Arrays:
        """Return the keyword arguments that replace `statistics` for one training batch."""
        return statistics

    def get_training_arguments(
        self, x: Array, parameters: Arrays, statistics: Arrays, rng: np.random.Generator
    ) -> Arrays:
        """Return the keyword arguments of `forward` and `backward` for one training batch."""
        return parameters | self.in_training(x, statistics, rng)

    # Large layers override these three with formulas, so that shape inference allocates nothing.

    def parameter_shapes(self, shape: Shape) -> dict[str, Shape]:
        """Return each parameter's shape, for an input of `shape`."""
        initial_values = self.initial_parameters(shape, _SHAPE_RNG)
        return {name: np.shape(values) for name, values in initial_values.items()}

    def output_shape(self, shape: Shape) -> Shape:
        """Return one example's output shape. Raise LabError if the input `shape` is invalid."""
        parameters = {name: np.ones(size) for name, size in self.parameter_shapes(shape).items()}
        with np.errstate(all="ignore"):
            y = self.forward(np.ones((*shape, 2)), **parameters, **self.initial_statistics(shape))
        if np.ndim(y) not in {2, 4} or y.shape[-1] != 2:
            raise LabError(
                f"For a batch of shape {(*shape, 2)}, forward returns shape {np.shape(y)}. "
                "Return (F, N) or (H, W, C, N), with the N examples last."
            )
        return y.shape[:-1]

    def count_macs(self, shape: Shape) -> int:
        """Count the multiply-accumulate operations with weights, for one example."""
        return sum(map(math.prod, self.parameter_shapes(shape).values()))


def format_shape(shape: Shape) -> str:
    return "×".join(map(str, shape))
