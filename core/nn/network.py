"""A network: a sequence of layers with their parameters and running statistics."""

import copy
import math
from collections.abc import Sequence
from typing import Literal, Self

import numpy as np
from numpy.typing import DTypeLike

from ..common.arrays import Array, Shape, allocate_aligned_zeros
from .layer import Arrays, Layer, format_shape
from .stack import infer_shapes

Initialisation = Literal["he", "xavier", "normal", "zeros"]


class Network:
    """All parameters are stored in one flat array, `weights`, for one vectorised update.

    They are all zero until `initialise` or `load` is called.

    >>> from core import nn
    >>> network = nn.Network([nn.Dense(1), nn.Sigmoid()], (2,))
    >>> network.weights[:] = 1, 2, 3
    >>> network.parameters
    [{'weight': array([[1., 2.]], dtype=float32), 'bias': array([3.], dtype=float32)}, {}]
    """

    def __init__(
        self, layers: Sequence[Layer], input_shape: Shape, dtype: DTypeLike = np.float32
    ) -> None:
        self.layers, self.input_shape = tuple(layers), tuple(input_shape)
        self.plans = infer_shapes(self.layers, self.input_shape)
        self.weights = allocate_aligned_zeros((sum(p.parameter_count for p in self.plans),), dtype)
        self.statistics = [
            {name: np.array(initial_value, dtype) for name, initial_value in statistics.items()}
            for statistics in (p.layer.initial_statistics(p.input_shape) for p in self.plans)
        ]

    @property
    def parameters(self) -> list[Arrays]:
        """Each layer's parameters by name, as writable views of `weights`."""
        return self.split_by_layer(self.weights)

    def split_by_layer(self, flat: Array) -> list[Arrays]:
        """Split `flat`, which has the layout of `weights`, into named views for each layer."""
        views: list[Arrays] = [{} for _ in self.layers]
        for layer_views, plan in zip(views, self.plans, strict=True):
            for name, shape in plan.parameter_shapes.items():
                size = math.prod(shape)
                layer_views[name], flat = flat[:size].reshape(shape), flat[size:]
        return views

    def initialise(self, method: Initialisation = "he", rng: np.random.Generator | int = 0) -> Self:
        """Set each parameter to its layer's initial values, or else draw it with `method`."""
        rng = np.random.default_rng(rng)
        for p, parameters in zip(self.plans, self.parameters, strict=True):
            initial_values = p.layer.initial_parameters(p.input_shape, rng)
            for name, values in parameters.items():
                values[...] = (
                    initial_values[name]
                    if name in initial_values
                    else _sample_initial_values(values.shape, method, rng)
                )
        return self

    def tensors(self) -> Arrays:
        """Return views of all parameters and statistics, named as in PyTorch's Sequential."""
        return {
            f"{index}.{name}": array
            for index, parameters in enumerate(self.parameters)
            for name, array in (parameters | self.statistics[index]).items()
        }

    def load(self, tensors: Arrays) -> None:
        """Copy `tensors` into the parameters and statistics of the same names."""
        views = self.tensors()
        for name, array in tensors.items():
            views[name][...] = array

    def get_subnetwork(self, start: int = 0, stop: int | None = None) -> Self:
        """Return `layers[start:stop]` as a network that shares these weights and statistics."""
        subnetwork, selection = copy.copy(self), slice(start, stop)
        offsets = np.cumsum([0, *(p.parameter_count for p in self.plans)])
        start, stop, _ = selection.indices(len(self.layers))
        subnetwork.layers = self.layers[selection]
        subnetwork.input_shape = self.plans[start - 1].output_shape if start else self.input_shape
        subnetwork.plans = infer_shapes(subnetwork.layers, subnetwork.input_shape)
        subnetwork.weights = self.weights[offsets[start] : offsets[stop]]
        subnetwork.statistics = self.statistics[selection]
        return subnetwork

    @property
    def mac_count(self) -> int:
        """The number of multiply-accumulate operations in one example's forward pass."""
        return sum(p.mac_count for p in self.plans)

    def __repr__(self) -> str:
        stack = " → ".join([format_shape(self.input_shape), *map(str, self.layers)])
        return f"Network({stack}; {self.weights.size:,} parameters)"


def _sample_initial_values(shape: Shape, method: Initialisation, rng: np.random.Generator) -> Array:
    """Draw random values. Xavier and He scaling keep the variance constant across layers."""
    if method == "normal":
        return rng.normal(size=shape)
    if method == "zeros" or len(shape) < 2:  # A bias starts at zero.
        return np.zeros(shape)
    fan_in, fan_out = math.prod(shape) // shape[0], math.prod(shape) // shape[1]
    variance = 2 / fan_in if method == "he" else 2 / (fan_in + fan_out)
    return rng.normal(0, math.sqrt(variance), shape)
