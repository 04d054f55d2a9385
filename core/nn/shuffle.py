"""A fixed pixel permutation, to show which networks rely on spatial locality."""

from functools import lru_cache
from typing import Literal

import numpy as np

from ..common.arrays import Array, Shape
from ..common.errors import LabError
from .layer import Layer


class Shuffle(Layer):
    """Apply the same permutation to the pixels of every image. No information is lost.

    >>> Shuffle().forward(np.arange(4).reshape(2, 2, 1, 1)).ravel().tolist()
    [2, 3, 1, 0]
    """

    kind: Literal["shuffle"] = "shuffle"

    def forward(self, x: Array) -> Array:
        pixels = x.reshape(-1, *x.shape[2:])
        return pixels[get_permutation(len(pixels))].reshape(x.shape)

    def backward(self, dy: Array, x: Array) -> Array:
        pixels = dy.reshape(-1, *dy.shape[2:])
        return pixels[np.argsort(get_permutation(len(pixels)))].reshape(x.shape)

    def output_shape(self, shape: Shape) -> Shape:
        if len(shape) == 1:
            raise LabError("It needs an image. Move it before Flatten.")
        return shape


@lru_cache(maxsize=8)
def get_permutation(pixel_count: int) -> Array:
    """Return the fixed permutation of `pixel_count` indices.

    Saved models depend on it, and RandomState's output is stable across NumPy versions.
    """
    return np.random.RandomState(0).permutation(pixel_count)
