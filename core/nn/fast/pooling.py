"""Separable pooling, in two passes.

The maximum of a window is the maximum of its rows' maxima, and the same goes for the mean. So a
kernel pools along each row and then down the columns: 2k operations on whole arrays, not k².
Each pass pads only its own axis. A tap is the array of one cell from every window.
"""

import math
from typing import ClassVar

import numpy as np

from ...common.arrays import Array, Shape
from ..pooling import GlobalAveragePool, Pool
from ..window import Axis
from .context import Context
from .kernel import Kernel

ROWS, COLUMNS = 0, 1


class PoolKernel(Kernel[Pool]):
    padding_value: ClassVar[float]

    def reduce_taps(self, taps: list[Array], out: Array, name: str, context: Context) -> None:
        """Reduce `taps` element-wise into `out`. `name` identifies the buffers for backward."""
        raise NotImplementedError

    def distribute_gradient(
        self, dy: Array, d_taps: list[Array], name: str, context: Context
    ) -> None:
        """Write each tap's gradient from `dy` into `d_taps`. `d_taps[0]` may alias `dy`."""
        raise NotImplementedError

    def forward(self, x: Array, context: Context) -> Array:
        rows, columns = self.layer.get_axes(x.shape)
        row_pooled = context.get_shared_buffer(
            0, (rows.padded_size, columns.output_size, *x.shape[2:])
        )
        y = context.get_buffer("y", (rows.output_size, *row_pooled.shape[1:]))
        padded = x
        if columns.padded_size > columns.size:
            padded = context.get_shared_buffer(2, (rows.size, columns.padded_size, *x.shape[2:]))
            padded[:, : columns.before] = padded[:, columns.input_slice.stop :] = self.padding_value
            padded[:, columns.input_slice] = x
        if rows.padded_size > rows.size:
            row_pooled[: rows.before] = row_pooled[rows.input_slice.stop :] = self.padding_value
        self.reduce_taps(
            _get_taps(padded, columns, COLUMNS), row_pooled[rows.input_slice], "columns", context
        )
        self.reduce_taps(_get_taps(row_pooled, rows, ROWS), y, "rows", context)
        context.saved = rows, columns, x
        return y

    def backward(self, dy: Array, context: Context) -> Array:
        rows, columns, x = context.saved
        d_row_pooled = context.get_shared_buffer(0, (rows.padded_size, *dy.shape[1:]))
        d_padded = dx = context.get_in_place_buffer(x, "dx")
        if columns.padded_size > columns.size:
            d_padded = context.get_shared_buffer(2, (rows.size, columns.padded_size, *x.shape[2:]))
        self._backpropagate_axis(dy, d_row_pooled, rows, ROWS, "rows", context)
        self._backpropagate_axis(
            d_row_pooled[rows.input_slice], d_padded, columns, COLUMNS, "columns", context
        )
        if d_padded is not dx:
            dx[...] = d_padded[:, columns.input_slice]
        return dx

    def estimate_scratch_size(self, shape: Shape, batch_size: int) -> int:
        rows, columns = self.layer.get_axes(shape)
        row_pooled, y = rows.size * columns.output_size, rows.output_size * columns.output_size
        cells = y + rows.padded_size * columns.output_size
        cells += rows.size * columns.padded_size if columns.padded_size > columns.size else 0
        # For each tap, a one-byte running-maximum mask, and its gradient if windows overlap.
        passes = (columns, row_pooled), (rows, y)
        cells += sum((axis.kernel - 1) * out for axis, out in passes) // 4
        cells += max(
            0 if _has_adjacent_windows(axis) else axis.kernel * out for axis, out in passes
        )
        # The reference layer, which traces one image, pads both axes at once.
        return (cells * batch_size + rows.padded_size * columns.padded_size) * shape[2]

    def _backpropagate_axis(
        self, dy: Array, dx: Array, axis: Axis, dimension: int, name: str, context: Context
    ) -> None:
        """Backpropagate `dy` into `dx` along one axis."""
        taps = _get_taps(dx, axis, dimension)
        if _has_adjacent_windows(axis):
            self.distribute_gradient(dy, taps, name, context)
            dx.swapaxes(0, dimension)[axis.output_size * axis.stride :] = 0
            return
        d_taps = list(context.get_shared_buffer(1, (axis.kernel, *dy.shape)))
        self.distribute_gradient(dy, d_taps, name, context)
        dx.fill(0)
        for tap, d_tap in zip(taps, d_taps, strict=True):
            tap += d_tap


class MaxPoolKernel(PoolKernel):
    padding_value = -math.inf

    def reduce_taps(self, taps: list[Array], out: Array, name: str, context: Context) -> None:
        maximum = taps[0]
        for index, tap in enumerate(taps[1:], start=1):
            if context.needs_gradients:
                np.greater(
                    tap, maximum, out=context.get_buffer(f"{name} {index} leads", tap.shape, bool)
                )
            maximum = np.maximum(maximum, tap, out=out)
        if len(taps) == 1:
            out[...] = maximum

    def distribute_gradient(
        self, dy: Array, d_taps: list[Array], name: str, context: Context
    ) -> None:
        # The argmax is the last tap that raised the running maximum, or else the first tap.
        if len(d_taps) == 1:
            d_taps[0][...] = dy
        for index in range(len(d_taps) - 1, 0, -1):
            np.multiply(dy, context.buffers[f"{name} {index} leads"], out=d_taps[index])
            dy = np.subtract(dy, d_taps[index], out=d_taps[0])


class AveragePoolKernel(PoolKernel):
    padding_value = 0

    def reduce_taps(self, taps: list[Array], out: Array, name: str, context: Context) -> None:
        total = taps[0]
        for tap in taps[1:]:
            total = np.add(total, tap, out=out)
        np.multiply(total, 1 / len(taps), out=out)

    def distribute_gradient(
        self, dy: Array, d_taps: list[Array], name: str, context: Context
    ) -> None:
        for d_tap in reversed(d_taps):
            np.multiply(dy, 1 / len(d_taps), out=d_tap)


class GlobalAveragePoolKernel(Kernel[GlobalAveragePool]):
    def forward(self, x: Array, context: Context) -> Array:
        context.saved, position_count = x, math.prod(x.shape[:2])
        weights = np.full(position_count, 1 / position_count, x.dtype)
        return (weights @ x.reshape(position_count, -1)).reshape(x.shape[2:])

    def backward(self, dy: Array, context: Context) -> Array:
        dx = context.get_in_place_buffer(context.saved, "dx")
        dx[...] = dy / math.prod(dx.shape[:2])
        return dx

    def estimate_scratch_size(self, shape: Shape, batch_size: int) -> int:
        return 3 * super().estimate_scratch_size(shape, batch_size)


def _get_taps(x: Array, axis: Axis, dimension: int) -> list[Array]:
    """Return one view of `x` for each tap of the window along `dimension`."""
    return [
        x[axis.get_tap_slice(i)] if dimension == ROWS else x[:, axis.get_tap_slice(i)]
        for i in range(axis.kernel)
    ]


def _has_adjacent_windows(axis: Axis) -> bool:
    """Return whether the windows are adjacent, with no overlap and no gaps."""
    return axis.span == axis.kernel == axis.stride
