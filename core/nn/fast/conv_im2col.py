"""Convolution for a few examples at a time: the usual im2col.

The other methods make a product for each position, with a column for each example. With so few
columns, the time goes on fetching the filters again and again. Here every window is copied into a
row of one matrix, and one product filters them all.
"""

import numpy as np

from ...common.arrays import Array
from ..window import Axis
from .context import Context, make_strided_view
from .kernel import sum_by_channel
from .matmul import matmul

MAX_BATCH_SIZE = 7
MAX_MATRIX_SIZE = 1_000_000  # Elements: 4 MB.


def is_within_size_limits(
    rows: Axis, columns: Axis, channels: int, filters: int, batch_size: int
) -> bool:
    """Return whether the batch and the im2col matrix are small enough for this method."""
    size = (
        rows.output_size
        * columns.output_size
        * batch_size
        * rows.kernel
        * columns.kernel
        * channels
    )
    return batch_size <= MAX_BATCH_SIZE and size <= MAX_MATRIX_SIZE


def estimate_scratch_size(
    rows: Axis, columns: Axis, channels: int, filters: int, batch_size: int
) -> int:
    """Estimate the number of buffer elements that a training step uses."""
    window, position_count = (
        rows.kernel * columns.kernel * channels,
        rows.output_size * columns.output_size,
    )
    maps = 3 * rows.padded_size * columns.padded_size * channels + position_count * (
        window + 3 * filters
    )
    return maps * batch_size + 2 * window * filters


def forward(x: Array, rows: Axis, columns: Axis, context: Context) -> Array:
    weight, bias = context.parameters["weight"], context.parameters["bias"]
    taps = weight.transpose(0, 2, 3, 1).reshape(len(weight), -1)
    # With the channels last, a row of a window is contiguous in memory.
    padded = context.get_buffer(
        "padded", (x.shape[3], rows.padded_size, columns.padded_size, x.shape[2])
    )
    padded[:, rows.input_slice, columns.input_slice] = x.transpose(3, 0, 1, 2)
    context.saved = padded, taps

    windows = _copy_windows(padded, rows, columns, context)
    z = windows.reshape(-1, taps.shape[1]) @ taps.T + bias
    return np.ascontiguousarray(z.reshape(*windows.shape[:3], -1).swapaxes(2, 3))


def backward(dy: Array, rows: Axis, columns: Axis, context: Context) -> Array:
    padded, taps = context.saved
    windows = _copy_windows(padded, rows, columns, context)
    matrix, dz = windows.reshape(-1, taps.shape[1]), dy.swapaxes(2, 3).reshape(-1, len(taps))
    d_taps = (dz.T @ matrix).reshape(-1, *windows.shape[3:])
    context.gradients["weight"][...] = d_taps.transpose(0, 3, 1, 2)
    context.gradients["bias"][...] = sum_by_channel(dy)
    if not context.needs_input_gradient:
        return dy

    matmul(dz, taps, matrix)  # Each window now holds the gradient of its inputs.
    dx = np.zeros((rows.padded_size, columns.padded_size, len(padded), padded.shape[3]), dy.dtype)
    for i, j in np.ndindex(rows.kernel, columns.kernel):
        dx[rows.get_tap_slice(i), columns.get_tap_slice(j)] += windows[:, :, :, i, j]
    return np.ascontiguousarray(dx[rows.input_slice, columns.input_slice].swapaxes(2, 3))


def _copy_windows(padded: Array, rows: Axis, columns: Axis, context: Context) -> Array:
    """Copy the windows to (output rows, output columns, N, window rows, window columns, C)."""
    example, row, column, channel = padded.strides
    shape = (
        rows.output_size,
        columns.output_size,
        len(padded),
        rows.kernel,
        columns.kernel,
        padded.shape[3],
    )
    outer_strides = row * rows.stride, column * columns.stride, example
    inner_strides = row * rows.dilation, column * columns.dilation, channel
    windows = context.get_shared_buffer(0, shape)
    windows[...] = make_strided_view(padded, shape, outer_strides + inner_strides)
    return windows
