"""Convolution as matrix products, without copying every window.

The usual method, im2col, copies each k×k window into a row of a matrix: k² copies of the input.
Here only the k rows of a window are stacked, under each column of the input. With the batch axis
last, k neighbouring columns of that stack already lie in memory as one (k·k·C, N) matrix, so every
window is a view, and one batched product filters them all. A row of ones in the stack adds the
bias. The work goes a band of rows at a time, so that the stack stays in the processor's cache.
"""

import math
from collections.abc import Iterator
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from ...common.arrays import Array
from ...common.tasks import report_progress
from ..window import Axis
from .context import Context, make_strided_view
from .kernel import COPY_COST
from .matmul import matmul, matmul_transposed

BAND_SIZE = 100_000  # Elements in a band's stack: 400 KB.


def estimate_cost(rows: Axis, columns: Axis, channels: int, filters: int, batch_size: int) -> float:
    """Estimate the running time, in units of one multiplication."""
    window = rows.kernel * columns.span * channels
    copy_factor = (
        1 if channels <= 3 else 1.6
    )  # So few channels mean a first layer, which needs no dx.
    return (
        rows.output_size
        * columns.output_size
        * window
        * (filters + copy_factor * COPY_COST / 2)
        * batch_size
    )


def estimate_scratch_size(
    rows: Axis, columns: Axis, channels: int, filters: int, batch_size: int
) -> int:
    """Estimate the number of buffer elements that a training step uses."""
    window = rows.kernel * columns.span * channels
    input_size = 2 * rows.padded_size * (columns.padded_size + columns.stride) * channels
    output_size = (rows.output_size + 1) * columns.output_size * filters  # With a transposed row.
    stack_size = columns.padded_size * window * (filters + batch_size)
    return (input_size + output_size) * batch_size + stack_size


def estimate_input_gradient_size(rows: Axis, columns: Axis, filters: int, batch_size: int) -> int:
    """Estimate the further elements that dx needs: the padded dy, and its stacked rows."""
    dy_rows, dy_columns = _locate_taps(rows).dy_axis, _locate_taps(columns).dy_axis
    return (dy_rows.padded_size + dy_rows.kernel) * dy_columns.padded_size * filters * batch_size


def forward(x: Array, rows: Axis, columns: Axis, context: Context) -> Array:
    weight = context.parameters["weight"]
    filters, channels = weight.shape[:2]
    # The filters in the stack's order. Dilation leaves columns of zeros between the taps.
    matrix = np.zeros((filters, columns.span, rows.kernel * channels + 1), weight.dtype)
    taps = weight.transpose(0, 3, 2, 1).reshape(filters, columns.kernel, -1)
    matrix[:, :: columns.dilation, :-1] = taps
    matrix[:, 0, -1] = context.parameters["bias"]

    padded = context.saved = context.pad_input(x, rows, columns)
    y = context.get_buffer("y", (rows.output_size, columns.output_size, filters, x.shape[3]))
    for band, windows in _iter_bands(padded, rows, columns, context):
        report_progress()  # With wide layers and a small batch, this loop can take seconds.
        matmul(matrix.reshape(filters, -1), windows, y[band])
    return y


def backward(dy: Array, rows: Axis, columns: Axis, context: Context) -> Array:
    filters, channels = context.parameters["weight"].shape[:2]
    # A weight's gradient is dy times the input under that weight, summed over all windows.
    total: Array | float = 0
    for band, windows in _iter_bands(context.saved, rows, columns, context):
        partial_products = context.get_shared_buffer(1, (*windows.shape[:3], filters))
        matmul_transposed(windows, dy[band], partial_products, context)
        partial_products = partial_products.reshape(len(windows) * columns.output_size, -1)
        total += np.ones(len(partial_products), dy.dtype) @ partial_products
    d_matrix = np.reshape(total, (columns.span, -1, filters))[:: columns.dilation]
    d_taps = d_matrix[:, :-1].reshape(columns.kernel, rows.kernel, channels, filters)
    context.gradients["weight"][...] = d_taps.T
    context.gradients["bias"][...] = d_matrix[0, -1]
    if not context.needs_input_gradient:
        return dy
    return _compute_input_gradient(dy, rows, columns, context)


def _compute_input_gradient(dy: Array, rows: Axis, columns: Axis, context: Context) -> Array:
    """Compute dx by convolving `dy` with the flipped filters.

    A tap reaches only the inputs of one phase: their index modulo the stride. So each phase of rows
    is a convolution with only its own taps, whose output channels include every phase of columns.
    """
    weight, stride = context.parameters["weight"], rows.stride
    (filters, channels), batch_size = weight.shape[:2], dy.shape[3]
    row_taps, column_taps = _locate_taps(rows), _locate_taps(columns)
    padded = context.pad_input(
        dy[row_taps.dy_slice, column_taps.dy_slice], row_taps.dy_axis, column_taps.dy_axis, "dy"
    )
    width = column_taps.dy_axis.output_size
    dx = context.get_buffer("dx", (rows.size, width, stride * channels, batch_size))
    for phase in range(min(stride, rows.size)):
        out, taps = dx[phase::stride], np.flatnonzero(row_taps.phases == phase)[::-1]
        if not len(taps):
            out.fill(0)
            continue
        matrix = np.zeros(
            (stride, channels, column_taps.dy_axis.kernel, len(taps) * filters + 1), dy.dtype
        )
        matrix[column_taps.phases, :, column_taps.offsets, :-1] = (
            weight[:, :, taps].transpose(3, 1, 2, 0).reshape(columns.kernel, channels, -1)
        )
        dilation = rows.dilation // math.gcd(rows.dilation, stride)
        phase_rows = Axis(len(out) + dilation * (len(taps) - 1), len(taps), dilation=dilation)
        source = padded[row_taps.offsets[taps[0]] :]
        for band, windows in _iter_bands(source, phase_rows, column_taps.dy_axis, context):
            matmul(matrix.reshape(stride * channels, -1), windows, out[band])
    return dx.reshape(rows.size, -1, channels, batch_size)[:, : columns.size]


class _TapLocations(NamedTuple):
    """Along one axis, tap i links dx[stride · n + phases[i]] to the padded dy[n + offsets[i]]."""

    phases: Array
    offsets: Array
    dy_slice: slice  # The outputs that can read any input.
    dy_axis: Axis  # The padding of that slice, and the window over it.


@lru_cache(maxsize=256)
def _locate_taps(axis: Axis) -> _TapLocations:
    shifts, phases = np.divmod(np.arange(axis.kernel) * axis.dilation - axis.before, axis.stride)
    first, kernel_size = -int(shifts[-1]), int(shifts[-1] - shifts[0]) + 1
    padded_size = math.ceil(axis.size / axis.stride) + kernel_size - 1
    dy_slice, before = slice(max(first, 0), first + padded_size), max(-first, 0)
    size = len(range(axis.output_size)[dy_slice])
    dy_axis = Axis(size, kernel_size, before=before, after=padded_size - before - size)
    return _TapLocations(phases, shifts[-1] - shifts, dy_slice, dy_axis)


def _iter_bands(
    padded: Array, rows: Axis, columns: Axis, context: Context
) -> Iterator[tuple[slice, Array]]:
    """Yield each band's output rows and windows, as (rows, columns, window elements, N)."""
    _, width, channels, batch_size = padded.shape
    depth = rows.kernel * channels + 1
    max_width = max(batch_size, len(context.parameters["bias"]) * columns.span)
    height = min(max(BAND_SIZE // (width * depth * max_width), 1), rows.output_size)
    stack = context.get_shared_buffer(0, (height, width, depth, batch_size))
    stack[:, :, -1] = 1
    target = stack[:, :, :-1].reshape(height, width, rows.kernel, channels, batch_size)

    row, column, *within = padded.strides
    source = make_strided_view(
        padded,
        (rows.output_size, width, rows.kernel, channels, batch_size),
        (row * rows.stride, column, row * rows.dilation, *within),
    )
    row, column, *within = stack.strides
    windows = make_strided_view(
        stack,
        (height, columns.output_size, columns.span * depth, batch_size),
        (row, column * columns.stride, *within),
    )
    for top in range(0, rows.output_size, height):
        count = min(height, rows.output_size - top)
        target[:count] = source[top : top + count]
        yield slice(top, top + count), windows[:count]
