"""Fixed scaling of each channel, with which a network carries its own input normalisation."""

from typing import Literal

import numpy as np
from pydantic import Field, field_validator

from ..common.arrays import Array, Shape
from ..common.errors import LabError
from .layer import Layer


class Normalise(Layer):
    """y = (x − mean) / std, with one constant for each channel or one for all. Nothing is learned.

    >>> Normalise(mean=(0.5,), std=(0.25,)).forward(np.array([[0.0, 1.0]])).tolist()
    [[-2.0, 2.0]]
    """

    kind: Literal["normalise"] = "normalise"
    mean: tuple[float, ...] = Field(default=(0,), min_length=1)
    std: tuple[float, ...] = Field(default=(1,), min_length=1)

    @field_validator("std")
    @classmethod
    def _reject_zero(cls, std: tuple[float, ...]) -> tuple[float, ...]:
        if 0 in std:
            raise ValueError("it cannot be 0")
        return std

    def forward(self, x: Array) -> Array:
        return (x - _create_column_vector(self.mean, x)) / _create_column_vector(self.std, x)

    def backward(self, dy: Array, x: Array) -> Array:
        return dy / _create_column_vector(self.std, dy)

    def output_shape(self, shape: Shape) -> Shape:
        if not {len(self.mean), len(self.std)} <= {1, shape[-1]}:
            raise LabError(f"Give mean and std one value, or one for each of {shape[-1]} channels.")
        return shape


def _create_column_vector(values: tuple[float, ...], like: Array) -> Array:
    return np.array(values, like.dtype)[:, None]
