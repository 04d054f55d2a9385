"""Winograd's convolution: a filter three rows tall with half of the multiplications.

Filtering is a form of polynomial multiplication, and polynomials multiply cheaply through their
values at a few points. With six points, six rows of input give four rows of output for six
multiplications instead of twelve. Along each row, the windows are views, as in the direct method.
The same method there would halve the work again, but its transforms cost more than that saves.

Every step is linear, so the backward pass is the same steps, transposed.
"""

import math
from collections.abc import Iterator

import numpy as np

from ...common.arrays import Array
from ..window import Axis
from .context import Context, make_strided_view
from .kernel import COPY_COST, repeat_over_batch, sum_by_channel
from .matmul import apply_transform, matmul, matmul_transposed
from .winograd_transforms import Transforms, build_transforms

KERNEL_SIZE, BAND_HEIGHT = 3, 4
OVERLAP = KERNEL_SIZE - 1  # The rows of input that a band shares with the next.


def estimate_cost(rows: Axis, columns: Axis, channels: int, filters: int, batch_size: int) -> float:
    """Estimate the running time, in units of one multiplication, or inf if unsupported."""
    for axis in rows, columns:
        if (axis.kernel, axis.stride, axis.dilation) != (
            KERNEL_SIZE,
            1,
            1,
        ) or axis.before >= KERNEL_SIZE:
            return math.inf
    points = rows.output_size + OVERLAP * math.ceil(rows.output_size / BAND_HEIGHT)
    mixing = KERNEL_SIZE * channels * filters * (batch_size + COPY_COST / 2)
    return points * columns.size * (mixing + 1.8 * COPY_COST * (channels + filters) * batch_size)


def estimate_scratch_size(
    rows: Axis, columns: Axis, channels: int, filters: int, batch_size: int
) -> int:
    """Estimate the number of buffer elements that a training step uses."""
    points = BAND_HEIGHT + OVERLAP
    maps = (rows.padded_size + 2 * points) * (channels + filters)
    return (columns.padded_size + 2) * (
        maps * batch_size + points * KERNEL_SIZE * channels * filters
    )


def forward(x: Array, rows: Axis, columns: Axis, context: Context) -> Array:
    x = context.saved = np.ascontiguousarray(x)
    weight, bias = (
        context.parameters["weight"],
        repeat_over_batch(context.parameters["bias"], x.shape[3]),
    )
    y = context.get_buffer("y", (rows.output_size, columns.output_size, *bias.shape))
    transformed_filters = _transform_filters(weight, rows)
    for band, transforms, windows in _iter_bands(x, rows, columns, context):
        mixed = context.get_shared_buffer(1, (len(windows), *y.shape[1:]))
        matmul(transformed_filters[len(windows)], windows, mixed)
        mixed[0] += bias  # The point 1 reaches every output unchanged.
        apply_transform(transforms.rows_out, mixed, y[band])
    return y


def backward(dy: Array, rows: Axis, columns: Axis, context: Context) -> Array:
    x, dy = context.saved, np.ascontiguousarray(dy)
    channels, filters = x.shape[2], dy.shape[2]
    # Along a row, backpropagating dy is also a convolution, with the filters flipped.
    backward_axis = Axis(
        columns.output_size,
        KERNEL_SIZE,
        before=OVERLAP - columns.before,
        after=OVERLAP - columns.after,
    )
    transformed_filters = _transform_filters(
        context.parameters["weight"][..., ::-1].swapaxes(0, 1), rows
    )
    d_mixed, d_windows = _get_padded_rows(dy, backward_axis, 1, context)
    dx = context.get_buffer("dx", (rows.padded_size, *x.shape[1:]))
    dx[:OVERLAP] = 0
    d_taps = np.zeros((KERNEL_SIZE, KERNEL_SIZE * channels * filters), dy.dtype)

    for band, transforms, windows in _iter_bands(x, rows, columns, context):
        points = len(windows)
        apply_transform(transforms.rows_out.T, dy[band], d_mixed[:points])
        products = context.get_shared_buffer(2, (*windows.shape[:3], filters))
        matmul_transposed(windows, d_mixed[:points], products, context)
        d_taps += transforms.taps.T @ (
            np.ones(columns.output_size, dy.dtype) @ products.reshape(*products.shape[:2], -1)
        )

        d_values = context.get_shared_buffer(2, (points, *x.shape[1:]))
        matmul(transformed_filters[points], d_windows[:points], d_values)
        dx_rows, overlap = (
            dx[band.start :][:points],
            context.get_shared_buffer(3, dx[:OVERLAP].shape),
        )
        overlap[...] = dx_rows[:OVERLAP]
        apply_transform(transforms.rows_in.T, d_values, dx_rows)
        dx_rows[:OVERLAP] += overlap

    context.gradients["weight"][...] = d_taps.reshape(
        KERNEL_SIZE, KERNEL_SIZE, -1, filters
    ).transpose(3, 2, 0, 1)
    context.gradients["bias"][...] = sum_by_channel(dy)
    return dx[rows.input_slice]


def _transform_filters(weight: Array, rows: Axis) -> dict[int, Array]:
    """Evaluate the (F, C, 3, 3) `weight` at P interpolation points, as (P, 1, F, 3C).

    Return the results for a full-height band and for the last band, keyed by P.
    """
    taps = weight.transpose(2, 0, 3, 1).reshape(KERNEL_SIZE, -1)
    matrices = (
        build_transforms(height, weight.dtype).taps
        for height in {BAND_HEIGHT, rows.output_size % BAND_HEIGHT or BAND_HEIGHT}
    )
    return {
        len(matrix): (matrix @ taps).reshape(len(matrix), 1, len(weight), -1) for matrix in matrices
    }


def _iter_bands(
    x: Array, rows: Axis, columns: Axis, context: Context
) -> Iterator[tuple[slice, Transforms, Array]]:
    """Yield each band's output rows, transforms, and windows at each point: (P, W′, 3C, N)."""
    values, windows = _get_padded_rows(x, columns, 0, context)
    for top in range(0, rows.output_size, BAND_HEIGHT):
        transforms = build_transforms(min(BAND_HEIGHT, rows.output_size - top), x.dtype)
        first, points = top - rows.before, len(transforms.rows_in)
        start, stop = max(first, 0), min(first + points, rows.size)  # The rest is padding.
        apply_transform(
            transforms.rows_in[:, start - first : stop - first], x[start:stop], values[:points]
        )
        yield slice(top, top + BAND_HEIGHT), transforms, windows[:points]


def _get_padded_rows(
    template: Array, columns: Axis, slot: int, context: Context
) -> tuple[Array, Array]:
    """Return a zero-padded buffer with a row for each point, and a view of its windows."""
    channels, batch_size = template.shape[2:]
    padded = context.get_shared_buffer(
        slot, (BAND_HEIGHT + OVERLAP, columns.padded_size, channels, batch_size)
    )
    padded[:, : columns.before] = padded[:, columns.input_slice.stop :] = 0
    shape = len(padded), columns.output_size, KERNEL_SIZE * channels, batch_size
    return padded[:, columns.input_slice], make_strided_view(padded, shape, padded.strides)
