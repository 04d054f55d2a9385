"""The geometry of a sliding window, shared by convolution, pooling, filters and diagrams."""

from collections.abc import Iterator, Mapping
from functools import lru_cache
from typing import TYPE_CHECKING, Annotated, ClassVar, Literal, NamedTuple

import numpy as np
from pydantic import Field

from ..common.arrays import Array, Shape
from ..common.errors import LabError
from .layer import Layer, format_shape

MAX_SIDE = 64  # Of a window, a stride or a padding.
MAX_DILATION = 8

Side = Annotated[int, Field(ge=1, le=MAX_SIDE)]
Padding = Annotated[int, Field(ge=0, le=MAX_SIDE)] | Literal["same"]
Dilation = Annotated[int, Field(ge=1, le=MAX_DILATION)]


class Axis(NamedTuple):
    """The geometry of a sliding window along one axis. `before` and `after` are the padding."""

    size: int
    kernel: int
    stride: int = 1
    dilation: int = 1
    before: int = 0
    after: int = 0

    @property
    def span(self) -> int:
        """The number of input positions from the window's first tap to its last."""
        return self.dilation * (self.kernel - 1) + 1

    @property
    def padded_size(self) -> int:
        return self.before + self.size + self.after

    @property
    def output_size(self) -> int:
        """The number of window positions."""
        return (self.padded_size - self.span) // self.stride + 1

    @property
    def input_slice(self) -> slice:
        """The slice of the padded axis that contains the input."""
        return slice(self.before, self.before + self.size)

    def get_tap_slice(self, index: int) -> slice:
        """Return the slice of the padded axis that tap `index` reads over all positions."""
        first = index * self.dilation
        return slice(first, first + (self.output_size - 1) * self.stride + 1, self.stride)

    def get_input_indices(self, position: int) -> range:
        """Return the input indices that output `position` reads. Padding is outside 0…size."""
        first = position * self.stride - self.before
        return range(first, first + self.span, self.dilation)

    def find_unused_indices(self) -> list[int]:
        """Return the input indices that no window reads."""
        used_indices = {
            cell
            for position in range(self.output_size)
            for cell in self.get_input_indices(position)
        }
        return [cell for cell in range(self.size) if cell not in used_indices]


@lru_cache(maxsize=1024)
def compute_window_axes(
    shape: Shape,
    kernel: Shape,
    stride: int = 1,
    padding: Padding = 0,
    dilation: int = 1,
    max_padding: int = MAX_SIDE,
) -> tuple[Axis, Axis]:
    """Return the row and column axes for an (H, W, …) input, or raise LabError if too small."""
    rows, columns = (
        _apply_padding(Axis(size, kernel_size, stride, dilation), padding)
        for size, kernel_size in zip(shape[:2], kernel, strict=True)
    )
    if min(rows.output_size, columns.output_size) < 1:
        max_kernel_size = (min(rows.padded_size, columns.padded_size) - 1) // dilation + 1
        min_padding = max(-((axis.size - axis.span) // 2) for axis in (rows, columns))
        dilation_note = f", {rows.span}×{columns.span} with its dilation," if dilation > 1 else ""
        padding_note = (
            f" ({rows.padded_size}×{columns.padded_size} with padding)" if padding else ""
        )
        padding_advice = (
            f"padding of at least {min_padding}" if min_padding <= max_padding else '"same" padding'
        )
        raise LabError(
            f"The {format_shape(kernel)} kernel{dilation_note} is larger than its "
            f"{format_shape(shape[:2])} input{padding_note}. "
            f"Use a kernel of at most {max_kernel_size}×{max_kernel_size}, or {padding_advice}."
        )
    return rows, columns


def _apply_padding(axis: Axis, padding: Padding) -> Axis:
    """Return `axis` with `before` and `after` set from `padding`."""
    if padding != "same":
        return axis._replace(before=padding, after=padding)
    # "Same" makes ⌈size / stride⌉ outputs. An odd cell of padding goes at the bottom or right.
    last_start = (axis.size - 1) // axis.stride * axis.stride
    missing = max(last_start + axis.span - axis.size, 0)
    return axis._replace(before=missing // 2, after=missing - missing // 2)


class WindowLayer(Layer):
    """A layer that slides a window over an image. `size` is one side, or (height, width)."""

    standard_names: ClassVar[Mapping[str, str]] = {"size": "kernel_size"}

    if TYPE_CHECKING:  # Each kind of layer declares these, in the order that it takes them.
        size: Side | tuple[Side, Side]
        stride: Side
        padding: Padding = 0
        dilation: Dilation = 1

    def iter_taps(self, x: Array) -> Iterator[tuple[tuple[int, int], tuple[slice, slice]]]:
        """Yield each tap (i, j) of the window, with the padded input slices that it reads."""
        rows, columns = self.get_axes(x.shape)
        for i in range(rows.kernel):
            for j in range(columns.kernel):
                yield (i, j), (rows.get_tap_slice(i), columns.get_tap_slice(j))

    def pad(self, x: Array, fill: float = 0) -> Array:
        """Return `x` with the layer's padding, filled with `fill`."""
        if not self.padding:
            return x
        rows, columns = self.get_axes(x.shape)
        padded = np.full((rows.padded_size, columns.padded_size, *x.shape[2:]), fill, x.dtype)
        padded[rows.input_slice, columns.input_slice] = x
        return padded

    def unpad(self, padded: Array, x: Array) -> Array:
        """Remove the padding from `padded`, so that its height and width equal those of `x`."""
        rows, columns = self.get_axes(x.shape)
        return padded[rows.input_slice, columns.input_slice]

    def get_axes(self, shape: Shape) -> tuple[Axis, Axis]:
        """Return the row and column axes for an input of `shape`."""
        if len(shape) == 1:
            raise LabError("It needs an image but gets a flat vector. Move it before Flatten.")
        return compute_window_axes(
            shape, self.kernel, self.stride, self.padding, self.dilation, self.max_padding
        )

    @property
    def max_padding(self) -> int:
        return MAX_SIDE

    @property
    def kernel_size(self) -> int | tuple[int, int]:
        return self.size

    @property
    def kernel(self) -> tuple[int, int]:
        return (self.size, self.size) if isinstance(self.size, int) else self.size

    def __str__(self) -> str:
        return f"{self.title} {format_shape(self.kernel)}"
