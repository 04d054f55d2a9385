"""The base of all compiled convolutions, and the direct method for (H, W, C, N) arrays.

A convolution computes its output in blocks that fit in the CPU cache. Each block is pooled and
clipped while it is still there.
"""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from itertools import product
from typing import NamedTuple

from ....common.arrays import Array, Shape, allocate_aligned_zeros
from ....common.tasks import report_progress
from ...conv import Conv
from ...layer import Arrays
from ...pooling import AveragePool, Pool
from ..context import make_strided_view
from ..folding import fold_batch_norm
from .calls import (
    Calls,
    bind_clip,
    bind_padding,
    bind_product,
    bind_run_copy,
    count_inputs,
    find_overlap,
    view_buffer,
)
from .operations import Operation, bind_pooling

BLOCK_SIZE = 250_000  # Elements in a block's buffers: 1 MB. Smaller blocks need too many calls.
# Costs for each element, in units of one multiplication in a matrix product.
COPY_COST = 14
OUTPUT_COST = 5  # Of storing a product's result.
WEIGHT_FETCH_COST = 24  # Of reading a weight from memory, once for each batch.


class Block(NamedTuple):
    """The arrays that compute one rectangle of a convolution's output."""

    x: Array  # The whole input.
    first_row: int  # The position in `x` of the first window. In the padding, it is negative.
    first_column: int
    z: Array  # The rectangle. It may be in buffer `a`, so the last call must not read that buffer.
    a: Array
    b: Array
    bias: Array  # Repeated to the shape of one position of `z`.


@dataclass(eq=False)
class Convolution(Operation):
    """A convolution, with the batch norm, the ReLU and the pooling after it."""

    norm_arrays: Arrays | None = None
    pool: Pool | None = None  # Its windows are adjacent, with no overlap and no padding.
    tile_shape: tuple[int, int] = (1, 1)  # The outputs that the method computes together.

    def __post_init__(self) -> None:
        assert isinstance(self.plan.layer, Conv)
        self.rows, self.columns = self.axes = self.plan.layer.get_axes(self.plan.input_shape)
        self.channels, self.filters = self.plan.input_shape[2], self.plan.layer.filters
        self.pool_side = self.pool.stride if self.pool else 1
        # Outputs that fill no pooling window are never computed.
        self.height, self.width = (side * self.pool_side for side in self.output_shape[:2])

    @property
    def output_shape(self) -> Shape:
        shape = self.plan.output_shape
        return self.pool.output_shape(shape) if self.pool else shape

    @cached_property
    def prepared(self) -> tuple[Array, Array]:
        """The filters from `prepare_weight` and the bias, with batch norm folded into both."""
        weight, bias = fold_batch_norm(self.arrays, self.norm_arrays)
        return self.prepare_weight(weight, bias), bias

    def prepare_weight(self, weight: Array, bias: Array) -> Array:
        """Convert (F, C, kh, kw) filters to the layout that `bind_block` needs."""
        raise NotImplementedError

    def compute_block_sizes(self, height: int, width: int) -> tuple[int, int]:
        """Return the elements for each example of buffers `a` and `b` in a block of this shape."""
        raise NotImplementedError

    def bind_block(self, block: Block) -> Calls:
        raise NotImplementedError

    def estimate_cost(self) -> float:
        """Estimate the running time for one example, in units of one multiplication."""
        rows, columns = self.rows, self.columns
        depth = self.count_prepared_weights() / self.filters
        column_count = columns.stride if self.layout.is_batch_last else columns.kernel
        copy_cost = COPY_COST * rows.kernel * column_count * self.channels
        position_cost = copy_cost + self.filters * (depth + OUTPUT_COST)
        return self.height * self.width * position_cost + self.estimate_fetch_cost()

    def estimate_fetch_cost(self) -> float:
        return WEIGHT_FETCH_COST * self.count_prepared_weights() / self.layout.value

    def count_prepared_weights(self) -> int:
        return self.plan.parameter_count

    def compute_buffer_sizes(self, batch_size: int) -> tuple[int, int]:
        return self._compute_buffer_sizes(*self.select_block_shape(batch_size), batch_size)

    def estimate_extra_size(self, batch_size: int) -> int:
        return self.filters * batch_size

    def select_block_shape(self, batch_size: int) -> tuple[int, int]:
        """Return the largest block within BLOCK_SIZE, or more if there are many weights to read."""
        budget = max(BLOCK_SIZE, 2 * self.count_prepared_weights())
        min_height, min_width = (math.lcm(side, self.pool_side) for side in self.tile_shape)

        def is_within_budget(height: int, width: int) -> bool:
            return sum(self._compute_buffer_sizes(height, width, batch_size)) <= budget

        width = self.width
        if self.layout.is_batch_last:  # With the channels last, a product's rows are contiguous.
            width = _split_evenly(
                width, min_width, partial(is_within_budget, min(min_height, self.height))
            )
        return _split_evenly(self.height, min_height, partial(is_within_budget, width=width)), width

    def bind(self, inputs: Sequence[Array], y: Array, buffers: Sequence[Array]) -> Calls:
        (x,), (a, b), side = inputs, buffers, self.pool_side
        height, width = self.select_block_shape(self.layout.get_batch_size(x))
        bias = self.layout.repeat_by_channel(self.prepared[1], y[0, 0])
        for top, left in product(range(0, self.height, height), range(0, self.width, width)):
            z = target = y[top // side :, left // side :][: height // side, : width // side]
            if self.pool:
                z = view_buffer(a, side * z.shape[0], side * z.shape[1], *z.shape[2:])
            first_row = top * self.rows.stride - self.rows.before
            first_column = left * self.columns.stride - self.columns.before
            if top or left:
                yield report_progress  # With large filters, one layer can take seconds.
            yield from self.bind_block(Block(x, first_row, first_column, z, a, b, bias))
            yield from self._bind_clip_and_pooling(z, target, b)

    def _bind_clip_and_pooling(self, z: Array, y: Array, buffer: Array) -> Calls:
        """Clip after max pooling, which leaves fewer elements, but before average pooling."""
        is_average = isinstance(self.pool, AveragePool)
        if is_average:
            yield from bind_clip(z, self.bounds)
        if self.pool:
            yield from bind_pooling(self.pool, z, y, buffer)
        if not is_average:
            yield from bind_clip(y, self.bounds)

    def _compute_buffer_sizes(self, height: int, width: int, batch_size: int) -> tuple[int, int]:
        a_size, b_size = self.compute_block_sizes(height, width)
        z_size = height * width * self.filters
        pooled_size = z_size // self.pool_side if self.pool else 0
        return batch_size * max(a_size, z_size), batch_size * max(b_size, pooled_size)


class DirectConvolution(Convolution):
    """Stack the rows of a window, so that every window is a view, as `conv_direct.py` explains."""

    def count_prepared_weights(self) -> int:
        return self.filters * self.columns.span * (self.rows.kernel * self.channels + 1)

    def prepare_weight(self, weight: Array, bias: Array) -> Array:
        shape = self.filters, self.columns.span, self.rows.kernel * self.channels + 1
        matrix = allocate_aligned_zeros(shape, weight.dtype)
        taps = weight.transpose(0, 3, 2, 1).reshape(self.filters, self.columns.kernel, -1)
        matrix[:, :: self.columns.dilation, :-1] = taps
        matrix[:, 0, -1] = bias
        return matrix.reshape(self.filters, -1)

    def compute_block_sizes(self, height: int, width: int) -> tuple[int, int]:
        depth = self.rows.kernel * self.channels + 1
        return 0, height * count_inputs(self.columns, width) * depth

    def bind_block(self, block: Block) -> Calls:
        rows, (height, width, _, batch_size) = self.rows, block.z.shape
        x, depth = block.x.reshape(*block.x.shape[:2], -1), rows.kernel * self.channels + 1
        stack = view_buffer(block.b, height, count_inputs(self.columns, width), depth, batch_size)
        taps = stack[:, :, :-1].reshape(*stack.shape[:2], rows.kernel, -1, copy=False)
        columns, source_columns = find_overlap(block.first_column, stack.shape[1], x.shape[1])
        yield from bind_padding(stack, 1, columns)
        yield partial(stack[:, :, -1].fill, 1)  # This adds the bias.
        for tap in range(rows.kernel):
            first_row = block.first_row + tap * rows.dilation
            interior, source_rows = find_overlap(first_row, height, len(x), rows.stride)
            yield from bind_padding(taps[:, :, tap], 0, interior)
            yield bind_run_copy(taps[interior, columns, tap], x[source_rows, source_columns])
        yield bind_product(self.prepared[0], self.view_windows(stack, width), block.z)

    def view_windows(self, stack: Array, width: int) -> Array:
        """View (…, input columns, depth, N) as (…, `width`, window elements, N)."""
        *leading, _, depth, batch_size = stack.shape
        *outer, column, row, item = stack.strides
        return make_strided_view(
            stack,
            (*leading, width, self.columns.span * depth, batch_size),
            (*outer, column * self.columns.stride, row, item),
        )


def _split_evenly(size: int, step: int, is_allowed: Callable[[int], bool]) -> int:
    """Return the length of the fewest allowed parts of `size`. It is a multiple of `step`."""
    step_count = math.ceil(size / step)
    lengths = (min(math.ceil(step_count / n) * step, size) for n in range(1, step_count))
    return next(filter(is_allowed, lengths), min(step, size))
