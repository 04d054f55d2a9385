"""NumPy calls that are bound to their arrays once, and then run for every batch.

Slicing and reshaping cost more than the arithmetic of a block that fits in the CPU cache. So a
function named `bind_…` computes nothing: it makes the views, and yields the calls to run later.
"""

import math
from collections.abc import Callable, Iterator
from functools import lru_cache, partial

import numpy as np
from numpy.typing import DTypeLike

from ....common.arrays import Array, Shape, allocate_aligned_zeros
from ...window import Axis
from ..matmul import MAX_BLOCK_MACS, matmul

type Call = Callable[[], object]
type Calls = Iterator[Call]
type Bounds = tuple[float, float]

UNBOUNDED = -math.inf, math.inf
MAX_BOUND_SIZE = 8192  # Elements in the array that holds a bound of `bind_clip`.


def view_buffer(buffer: Array, *shape: int) -> Array:
    """View the start of the flat `buffer` as `shape`."""
    return buffer[: math.prod(shape)].reshape(shape)


def flatten_rows(x: Array) -> Array:
    """View `x` as a matrix. Each `x[i]` must be contiguous."""
    return x.reshape(len(x), math.prod(x.shape[1:]), copy=False)


def count_inputs(axis: Axis, output_count: int) -> int:
    """Return the number of padded input positions that `output_count` adjacent outputs read."""
    return (output_count - 1) * axis.stride + axis.span


def find_overlap(first: int, count: int, size: int, step: int = 1) -> tuple[slice, slice]:
    """Match `count` positions, from `first` in steps of `step`, with an axis of `size`.

    Return the slice of the positions that are not padding, and the slice of the axis at those.
    """
    start = min(max(math.ceil(-first / step), 0), count)
    stop = max(min(math.ceil((size - first) / step), count), start)
    return slice(start, stop), slice(first + start * step, first + stop * step, step)


def bind_product(a: Array, b: Array, out: Array) -> Call:
    """Compute out = a @ b. A small product is never split, so it goes straight to NumPy."""
    is_small = a.shape[-2] * a.shape[-1] * b.shape[-1] <= MAX_BLOCK_MACS
    return partial(np.matmul if is_small else matmul, a, b, out)


def bind_padding(x: Array, dimension: int, interior: slice) -> Calls:
    """Set `x` to zero outside `interior` along `dimension`."""
    x = x.swapaxes(0, dimension)
    for padding in x[: interior.start], x[interior.stop :]:
        if padding.size:
            yield partial(padding.fill, 0)


def bind_padded_copy(target: Array, x: Array, first_row: int, first_column: int) -> Calls:
    """Copy the (H, W, N, C) `x` to `target` from the given position on, with zero padding."""
    rows, source_rows = find_overlap(first_row, target.shape[0], x.shape[0])
    columns, source_columns = find_overlap(first_column, target.shape[1], x.shape[1])
    yield from bind_padding(target, 0, rows)
    yield from bind_padding(target, 1, columns)
    arrays = target[rows, columns], x[source_rows, source_columns]
    # The rows of one image are contiguous, but those of a batch may only be so in each pixel.
    yield partial(np.copyto, *arrays) if x.shape[2] == 1 else bind_run_copy(*arrays)


def bind_run_copy(target: Array, source: Array) -> Call:
    """Copy along a contiguous last axis, which NumPy does much faster as one opaque element."""
    run = np.dtype((np.void, target.shape[-1] * target.itemsize))
    return partial(np.copyto, target.view(run), source.view(run))


def bind_clip(x: Array, bounds: Bounds) -> Calls:
    """Clip `x` in place. NumPy vectorises this for array bounds, not for scalars."""
    rows = flatten_rows(x[None] if x.flags.c_contiguous else x)
    runs = rows.reshape(len(rows), _count_runs(rows.shape[1]), -1, copy=False)
    for function, bound in zip((np.maximum, np.minimum), bounds, strict=True):
        if math.isfinite(bound):
            yield partial(function, runs, _get_bound(bound, x.dtype)[: runs.shape[2]], out=runs)


def repeat_values(values: Array, shape: Shape, dtype: DTypeLike) -> Array:
    """Broadcast `values` to a new array of `shape`, which lengthens a ufunc's inner loop."""
    repeated = allocate_aligned_zeros(shape, dtype)
    repeated[...] = values
    return repeated


@lru_cache(maxsize=256)
def _count_runs(size: int) -> int:
    """Return the fewest equal parts of `size` elements that are within MAX_BOUND_SIZE."""
    return next(n for n in range(math.ceil(size / MAX_BOUND_SIZE), size + 1) if size % n == 0)


@lru_cache
def _get_bound(value: float, dtype: DTypeLike) -> Array:
    return repeat_values(np.array(value), (MAX_BOUND_SIZE,), dtype)
