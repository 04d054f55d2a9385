"""The fully connected layer, and Flatten, which converts feature maps to its input vector."""

import math
from typing import Literal

from pydantic import Field

from ..common.arrays import Array, Shape
from ..common.errors import LabError
from .layer import Layer, format_shape

MAX_UNITS = 100_000


class Dense(Layer):
    """Each unit computes a weighted sum of all inputs plus its bias: z = W a + b.

    >>> Dense(10).parameter_shapes((784,))
    {'weight': (10, 784), 'bias': (10,)}
    """

    kind: Literal["dense"] = "dense"
    units: int = Field(default=64, ge=1, le=MAX_UNITS)

    def forward(self, a: Array, weight: Array, bias: Array) -> Array:
        return weight @ a + bias[:, None]

    def backward(self, dz: Array, a: Array, weight: Array, bias: Array) -> tuple[Array, ...]:
        da = weight.T @ dz  # BP2
        d_bias = dz.sum(axis=1)  # BP3
        d_weight = dz @ a.T  # BP4
        return da, d_weight, d_bias

    def parameter_shapes(self, shape: Shape) -> dict[str, Shape]:
        return {"weight": (self.units, shape[0]), "bias": (self.units,)}

    def output_shape(self, shape: Shape) -> Shape:
        if len(shape) != 1:
            raise LabError(
                f"It needs a vector but gets a {format_shape(shape)} image. "
                "Put a Flatten layer before it."
            )
        return (self.units,)

    def count_macs(self, shape: Shape) -> int:
        return self.units * shape[0]

    def __str__(self) -> str:
        return f"{self.title} {self.units}"


class Flatten(Layer):
    """Reshape an image to a vector, in channel-major order as PyTorch does.

    >>> Flatten().output_shape((4, 4, 50))
    (800,)
    """

    kind: Literal["flatten"] = "flatten"

    def forward(self, x: Array) -> Array:
        return x.transpose(2, 0, 1, 3).reshape(-1, x.shape[3])

    def backward(self, dy: Array, x: Array) -> Array:
        height, width, channels, examples = x.shape
        return dy.reshape(channels, height, width, examples).transpose(1, 2, 0, 3)

    def output_shape(self, shape: Shape) -> Shape:
        if len(shape) == 1:
            raise LabError("Its input is already flat. Remove it.")
        return (math.prod(shape),)
