"""Dropout: regularisation that stops a network from depending on any single unit."""

from typing import Literal

import numpy as np
from pydantic import Field

from ..common.arrays import Array, Shape
from .layer import Arrays, Layer


class Dropout(Layer):
    """In training, zero a random fraction of the inputs and scale up the rest to keep the mean.

    >>> Dropout(0.5).in_training(np.ones(4), {}, np.random.default_rng(0))
    {'mask': array([2., 0., 0., 0.])}
    """

    kind: Literal["dropout"] = "dropout"
    rate: float = Field(default=0.25, ge=0, le=0.95)

    def forward(self, x: Array, mask: Array | int = 1) -> Array:
        return x * mask

    def backward(self, dy: Array, x: Array, mask: Array | int = 1) -> Array:
        return dy * mask

    def in_training(self, x: Array, statistics: Arrays, rng: np.random.Generator) -> Arrays:
        """Draw the batch's mask: 0 for a dropped input, and 1 / (1 − rate) for the others."""
        keep_mask = rng.random(x.shape, x.dtype) >= self.rate
        return {"mask": keep_mask.astype(x.dtype) / (1 - self.rate)}

    def output_shape(self, shape: Shape) -> Shape:
        return shape

    def __str__(self) -> str:
        return f"{self.title} {self.rate:g}"
