"""Pooling layers, which downsample each channel by reducing every window to one value."""

import math
from functools import reduce
from typing import Literal

import numpy as np

from ..common.arrays import Array, Shape
from ..common.errors import LabError
from .layer import Layer
from .window import Dilation, Padding, Side, WindowLayer


class Pool(WindowLayer):
    size: Side | tuple[Side, Side] = 2
    stride: Side = 2
    padding: Padding = 0
    dilation: Dilation = 1

    def output_shape(self, shape: Shape) -> Shape:
        max_padding = self.max_padding
        if self.padding != "same" and self.padding > max_padding:
            raise LabError(
                f"Pooling may be padded by half its kernel size. Use at most {max_padding}."
            )
        rows, columns = self.get_axes(shape)
        if self.padding and self.dilation > min(shape[:2]):
            raise LabError(f"A window could miss the input. Use dilation {min(shape[:2])} or less.")
        return rows.output_size, columns.output_size, shape[2]

    @property
    def max_padding(self) -> int:
        return min(self.kernel) // 2


class MaxPool(Pool):
    """Keep each window's largest value. The stride is 2 unless you give another.

    >>> MaxPool().output_shape((24, 24, 8)), MaxPool(3, 3).output_shape((24, 24, 8))
    ((12, 12, 8), (8, 8, 8))
    """

    title = "Max pool"
    kind: Literal["max_pool"] = "max_pool"

    def forward(self, x: Array) -> Array:
        padded = self.pad(x, -np.inf)
        return reduce(np.maximum, (padded[cells] for _, cells in self.iter_taps(x)))

    def backward(self, dy: Array, x: Array) -> Array:
        padded, largest = self.pad(x, -np.inf), MaxPool.forward(self, x)
        d_padded = np.zeros_like(padded)
        for _, cells in self.iter_taps(x):
            is_max = padded[cells] == largest
            d_padded[cells] += dy * is_max
            dy = dy * ~is_max  # In a tie, the first cell gets the whole gradient.
        return self.unpad(d_padded, x)


class AveragePool(Pool):
    """Keep each window's mean, in which padding counts as zeros.

    >>> AveragePool().forward(np.array([1, 2, 3, 6]).reshape(2, 2, 1, 1)).item()
    3.0
    """

    title = "Average pool"
    kind: Literal["average_pool"] = "average_pool"

    def forward(self, x: Array) -> Array:
        padded = self.pad(x)
        total = reduce(np.add, (padded[cells] for _, cells in self.iter_taps(x)))
        return total / math.prod(self.kernel)

    def backward(self, dy: Array, x: Array) -> Array:
        d_padded = np.zeros_like(self.pad(x))
        for _, cells in self.iter_taps(x):
            d_padded[cells] += dy / math.prod(self.kernel)
        return self.unpad(d_padded, x)


class GlobalAveragePool(Layer):
    """Reduce each channel to its mean. The output is a vector, so no Flatten follows it.

    >>> GlobalAveragePool().output_shape((7, 7, 512))
    (512,)
    """

    title = "Global average pool"
    kind: Literal["global_average_pool"] = "global_average_pool"

    def forward(self, x: Array) -> Array:
        return x.mean(axis=(0, 1))

    def backward(self, dy: Array, x: Array) -> Array:
        return np.ones_like(x) * dy / math.prod(x.shape[:2])

    def output_shape(self, shape: Shape) -> Shape:
        if len(shape) == 1:
            raise LabError("It needs an image but gets a flat vector. Use it in place of Flatten.")
        return shape[2:]
