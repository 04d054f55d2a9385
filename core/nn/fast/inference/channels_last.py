"""Convolutions of (H, W, N, C) arrays.

With the channels last, every position of every image is a row of one matrix, so the products are
large even for one image.
"""

import math
from collections.abc import Sequence
from functools import partial

import numpy as np

from ....common.arrays import Array
from ...window import Axis
from ..context import make_strided_view
from .calls import Call, Calls, bind_padded_copy, bind_run_copy, count_inputs, view_buffer
from .convolution import Block, Convolution
from .panels import bind_panel_product, pack_panels

MAX_RUN_SIZE = 1600  # Elements of each depthwise tap. Each inner loop has a fixed overhead.


def is_pointwise(axes: Sequence[Axis]) -> bool:
    """Return whether each output reads only the input at its own position."""
    return all(axis.kernel == axis.stride == 1 and axis.padded_size == axis.size for axis in axes)


class PointwiseConvolution(Convolution):
    """A 1×1 convolution is one product, with no copy of its input."""

    def prepare_weight(self, weight: Array, bias: Array) -> Array:
        return pack_panels(weight[:, :, 0, 0].T)

    def compute_block_sizes(self, height: int, width: int) -> tuple[int, int]:
        return 0, 0

    def bind_block(self, block: Block) -> Calls:
        z = block.z
        yield bind_panel_product(block.x[block.first_row :][: len(z)], self.prepared[0], z)
        yield partial(np.add, z, block.bias, z)


class Im2colConvolution(Convolution):
    """Copy each window into a row of a matrix. A column of ones adds the bias."""

    def prepare_weight(self, weight: Array, bias: Array) -> Array:
        taps = weight.transpose(0, 2, 3, 1).reshape(len(weight), -1)
        return pack_panels(np.column_stack([taps, bias]).T)

    def compute_block_sizes(self, height: int, width: int) -> tuple[int, int]:
        padded_size = count_inputs(self.rows, height) * count_inputs(self.columns, width)
        depth = self.count_prepared_weights() // self.filters
        return padded_size * self.channels, height * width * depth

    def bind_block(self, block: Block) -> Calls:
        weight = self.prepared[0]
        matrix = view_buffer(block.b, *block.z.shape[:3], weight.shape[1])
        yield partial(matrix[..., -1].fill, 1)
        if is_pointwise(self.axes):
            yield bind_run_copy(matrix[..., :-1], block.x[block.first_row :][: len(matrix)])
        else:
            yield from self._bind_window_copy(block, matrix[..., :-1])
        yield bind_panel_product(matrix, weight, block.z)

    def _bind_window_copy(self, block: Block, matrix: Array) -> Calls:
        rows, columns, (height, width, batch_size, _) = self.rows, self.columns, matrix.shape
        # With the images outermost, the taps in a row of a window are contiguous in memory.
        sides = count_inputs(rows, height), count_inputs(columns, width)
        padded = view_buffer(block.a, batch_size, *sides, self.channels)
        image, row, column, item = padded.strides
        run_taps = columns.kernel if columns.dilation == 1 else 1
        window_shape = rows.kernel, columns.kernel // run_taps, run_taps * self.channels
        strides = row * rows.stride, column * columns.stride, image
        windows = make_strided_view(
            padded,
            (height, width, batch_size, *window_shape),
            (*strides, row * rows.dilation, column * columns.dilation, item),
        )
        yield from bind_padded_copy(
            padded.transpose(1, 2, 0, 3), block.x, block.first_row, block.first_column
        )
        yield bind_run_copy(matrix.reshape(windows.shape, copy=False), windows)


class DepthwiseConvolution(Convolution):
    """Multiply rows by each tap, which is repeated over several positions to make loops long."""

    def count_prepared_weights(self) -> int:
        return self.rows.kernel * self.columns.kernel * max(self.filters, MAX_RUN_SIZE)

    def prepare_weight(self, weight: Array, bias: Array) -> Array:
        return np.tile(weight[:, 0].transpose(1, 2, 0), max(MAX_RUN_SIZE // len(weight), 1)).copy()

    def compute_block_sizes(self, height: int, width: int) -> tuple[int, int]:
        return 0, math.prod(self.get_padded_shape(height, 1))

    def get_padded_shape(self, height: int, batch_size: int) -> tuple[int, int, int, int]:
        """Return the shape of the padded input that `height` output rows read."""
        return count_inputs(self.rows, height), self.columns.padded_size, batch_size, self.channels

    def bind_block(self, block: Block) -> Calls:
        z = block.z
        padded = view_buffer(block.b, *self.get_padded_shape(len(z), z.shape[2]))
        yield from bind_padded_copy(padded, block.x, block.first_row, block.first_column)
        yield self.bind_filter(padded, z)
        yield partial(np.add, z, block.bias, z)

    def bind_filter(self, padded: Array, z: Array) -> Call:
        """Write the weighted sums of the windows of `padded` to `z`, without the bias."""
        rows, columns, (row, column, _, item) = self.rows, self.columns, padded.strides
        # A run is several adjacent pixels. With a stride, only those of one column are adjacent.
        column_count = self.width if columns.stride > 1 else 1
        weight, pixel_count = self.prepared[0], z[0].size // (column_count * self.channels)
        counts = range(weight.shape[2] // self.channels, 0, -1)
        run_size = self.channels * next(n for n in counts if pixel_count % n == 0)
        runs = z.reshape(len(z), column_count, -1, run_size, copy=False)
        strides = row * rows.stride, row * rows.dilation, column * columns.dilation
        windows = make_strided_view(
            padded,
            (len(z), rows.kernel, columns.kernel, *runs.shape[1:]),
            (*strides, column * columns.stride, run_size * item, item),
        )
        return partial(np.einsum, "hijwnk,ijk->hwnk", windows, weight[..., :run_size], out=runs)
