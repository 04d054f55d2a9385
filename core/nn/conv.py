"""The convolution layer."""

import math
from functools import partial
from typing import Literal

import numpy as np
from pydantic import Field

from ..common.arrays import Array, Shape
from ..common.errors import LabError
from .layer import format_shape
from .window import Dilation, Padding, Side, WindowLayer

MAX_FILTERS = 4096

einsum = partial(np.einsum, optimize=True)  # This lets NumPy do the sums as matrix products.


class Conv(WindowLayer):
    """2D convolution. Each filter reads every input channel and produces one output channel.

    One tap (i, j) of the filters is a Dense layer from the c channels to the f filters, applied
    at every position (h, w) of every example n. The output is the sum over all the taps.

    With `groups`, the channels and the filters are split into g equal groups, and a filter reads
    only its own group's channels. With one group for each channel, the convolution is depthwise.

    >>> Conv(8, 5).output_shape((28, 28, 1))
    (24, 24, 8)
    >>> Conv(8, 5, stride=2, padding="same").output_shape((28, 28, 1))
    (14, 14, 8)
    >>> Conv(32, 3, groups=32).parameter_shapes((28, 28, 32))
    {'weight': (32, 1, 3, 3), 'bias': (32,)}
    """

    title = "Convolution"
    kind: Literal["conv"] = "conv"
    filters: int = Field(default=16, ge=1, le=MAX_FILTERS)
    size: Side | tuple[Side, Side] = 3
    stride: Side = 1
    padding: Padding = 0
    dilation: Dilation = 1
    # The default is not serialised, so that a recipe without groups keeps its JSON and its hash.
    groups: int = Field(default=1, ge=1, le=MAX_FILTERS, exclude_if=lambda groups: groups == 1)

    def forward(self, x: Array, weight: Array, bias: Array) -> Array:
        padded, filters = self.split_groups(self.pad(x), 2), self.split_groups(weight, 0)
        y = self.split_groups(bias, 0)[..., None]
        for (i, j), cells in self.iter_taps(x):
            y = y + einsum("gfc,hwgcn->hwgfn", filters[..., i, j], padded[cells])
        return merge_groups(y, 2)

    def backward(self, dy: Array, x: Array, weight: Array, bias: Array) -> tuple[Array, ...]:
        padded, filters = self.split_groups(self.pad(x), 2), self.split_groups(weight, 0)
        d_padded, d_filters = np.zeros_like(padded), np.zeros_like(filters)
        d_bias, dy = einsum("hwfn->f", dy), self.split_groups(dy, 2)
        for (i, j), cells in self.iter_taps(x):
            d_padded[cells] += einsum("gfc,hwgfn->hwgcn", filters[..., i, j], dy)
            d_filters[..., i, j] = einsum("hwgfn,hwgcn->gfc", dy, padded[cells])
        return self.unpad(merge_groups(d_padded, 2), x), merge_groups(d_filters, 0), d_bias

    def split_groups(self, array: Array, axis: int) -> Array:
        """Reshape the channels or filters on `axis` to two axes: (groups, size of a group)."""
        shape = array.shape
        return array.reshape(
            *shape[:axis], self.groups, shape[axis] // self.groups, *shape[axis + 1 :]
        )

    def parameter_shapes(self, shape: Shape) -> dict[str, Shape]:
        weight_shape = (self.filters, shape[2] // self.groups, *self.kernel)
        return {"weight": weight_shape, "bias": (self.filters,)}

    def output_shape(self, shape: Shape) -> Shape:
        rows, columns = self.get_axes(shape)
        if shape[2] % self.groups or self.filters % self.groups:
            raise LabError(
                f"groups={self.groups} must divide both its {shape[2]} input channels and its "
                f"{self.filters} filters. Use groups={math.gcd(shape[2], self.filters)}."
            )
        return rows.output_size, columns.output_size, self.filters

    def count_macs(self, shape: Shape) -> int:
        return math.prod((*self.output_shape(shape), *self.kernel, shape[2] // self.groups))

    def __str__(self) -> str:
        name = f"{type(self).__name__} {format_shape((*self.kernel, self.filters))}"
        return name if self.groups == 1 else f"{name} in {self.groups} groups"


def merge_groups(array: Array, axis: int) -> Array:
    """Undo `Conv.split_groups`."""
    shape = array.shape
    return array.reshape(*shape[:axis], shape[axis] * shape[axis + 1], *shape[axis + 2 :])
