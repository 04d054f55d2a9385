"""Winograd's convolution, along the rows or along both axes.

`conv_winograd.py` explains the method. Along both axes, a 4×4 tile of outputs takes 36
multiplications, not 144. The transforms cost the same for each channel however many there are, so
the second axis is worth its cost only in wide layers.
"""

import math
from collections.abc import Iterator
from dataclasses import fields
from functools import partial
from typing import Self

import numpy as np

from ....common.arrays import Array
from ...window import Axis
from ..context import make_strided_view
from ..winograd_transforms import MAX_POINT_COUNT, Transforms, build_transforms
from .calls import (
    Calls,
    bind_padding,
    bind_product,
    count_inputs,
    find_overlap,
    flatten_rows,
    repeat_values,
    view_buffer,
)
from .convolution import OUTPUT_COST, Block, Convolution, DirectConvolution
from .panels import bind_panel_product, pack_panels

# Both are in units of one multiplication.
TRANSFORM_COST = 22  # Of one transformed element.
BLAS_CALL_COST = 4000
MAX_TRANSFORMED_SIZE = 16 * 512 * 512  # Elements in one layer's transformed filters: 16 MB.


def iter_tile_sizes(axis: Axis) -> Iterator[int]:
    """Yield the tile sizes that are possible along `axis`."""
    if axis.kernel > 1 and axis.stride == axis.dilation == 1:
        yield from range(2, MAX_POINT_COUNT - axis.kernel + 2)


class RowTransformed(Convolution):
    """The first and last steps of both methods, which transform the rows of each tile."""

    @classmethod
    def from_convolution(cls, other: Convolution, tile_shape: tuple[int, int]) -> Self:
        settings = {field.name: getattr(other, field.name) for field in fields(other)}
        settings["tile_shape"] = tile_shape
        return cls(**settings)

    def get_transforms(self, dimension: int) -> Transforms:
        kernel_size = self.axes[dimension].kernel
        return build_transforms(
            self.tile_shape[dimension], self.arrays["weight"].dtype, kernel_size
        )

    def count_points(self, dimension: int) -> int:
        return count_inputs(self.axes[dimension], self.tile_shape[dimension])

    def count_tiles(self, dimension: int, output_count: int) -> int:
        return math.ceil(output_count / self.tile_shape[dimension])

    def estimate_fetch_cost(self) -> float:
        is_too_large = self.count_prepared_weights() > MAX_TRANSFORMED_SIZE
        return math.inf if is_too_large else super().estimate_fetch_cost()

    def bind_input_rows(self, block: Block, values: Array) -> Calls:
        """Transform the input to `values`: (points, tile rows, padded columns, …)."""
        matrix, x = self.get_transforms(0).rows_in, block.x
        columns, source_columns = find_overlap(block.first_column, values.shape[2], x.shape[1])
        yield from bind_padding(values, 2, columns)
        for index in range(values.shape[1]):
            first_row = block.first_row + index * self.tile_shape[0]
            rows, source_rows = find_overlap(first_row, len(matrix), len(x))
            source, target = x[source_rows, source_columns], values[:, index, columns]
            if source.size:  # Rows of padding add nothing, so their part of `matrix` is omitted.
                yield bind_product(matrix[:, rows], flatten_rows(source), flatten_rows(target))
            else:
                yield partial(target.fill, 0)

    def bind_output_rows(self, values: Array, z: Array) -> Calls:
        """Transform `values`, which are (points, tile rows, columns, …), back to `z`."""
        matrix = self.get_transforms(0).rows_out
        for index in range(values.shape[1]):
            source, target = values[:, index, : z.shape[1]], z[index * len(matrix) :][: len(matrix)]
            yield bind_product(matrix[: len(target)], flatten_rows(source), flatten_rows(target))


class RowWinograd(RowTransformed, DirectConvolution):
    """Winograd's method along the rows of (H, W, C, N). Along the columns, windows are views."""

    def count_prepared_weights(self) -> int:
        return self.count_points(0) * self.filters * self.columns.kernel * self.channels

    def prepare_weight(self, weight: Array, bias: Array) -> Array:
        taps = self.get_transforms(0).taps @ flatten_rows(weight.transpose(2, 0, 3, 1).copy())
        return taps.reshape(len(taps), 1, 1, self.filters, -1)

    def estimate_cost(self) -> float:
        transformed_size, product_size = self.compute_block_sizes(self.height, self.width)
        transformed_size += self.height * self.width * self.filters
        product_cost = product_size * (self.columns.kernel * self.channels + OUTPUT_COST)
        return product_cost + TRANSFORM_COST * transformed_size + self.estimate_fetch_cost()

    def compute_block_sizes(self, height: int, width: int) -> tuple[int, int]:
        row_count = self.count_points(0) * self.count_tiles(0, height)
        return (
            row_count * count_inputs(self.columns, width) * self.channels,
            row_count * width * self.filters,
        )

    def bind_block(self, block: Block) -> Calls:
        height, width = block.z.shape[:2]
        rows = self.count_points(0), self.count_tiles(0, height)
        values = view_buffer(block.a, *rows, count_inputs(self.columns, width), *block.x.shape[2:])
        mixed = view_buffer(block.b, *rows, *block.z.shape[1:])
        yield from self.bind_input_rows(block, values)
        yield bind_product(self.prepared[0], self.view_windows(values, width), mixed)
        yield partial(np.add, mixed[0], block.bias, mixed[0])  # The point 1 reaches every output.
        yield from self.bind_output_rows(mixed, block.z)


class TileWinograd(RowTransformed):
    """Winograd's method along both axes, in either layout."""

    def count_prepared_weights(self) -> int:
        return self.count_points(0) * self.count_points(1) * self.filters * self.channels

    def prepare_weight(self, weight: Array, bias: Array) -> Array:
        matrix = np.kron(self.get_transforms(0).taps, self.get_transforms(1).taps)
        taps = matrix @ weight.reshape(-1, matrix.shape[1]).T
        taps = taps.reshape(self.count_points(0), -1, self.filters, self.channels)
        if self.layout.is_batch_last:
            return repeat_values(taps, taps.shape, taps.dtype)[:, :, None, None]
        return pack_panels(taps.mT)

    def estimate_cost(self) -> float:
        half_in, values, mixed, half_out = self._compute_stage_sizes(self.height, self.width)
        transformed_size = half_in + values + half_out + self.height * self.width * self.filters
        # Each row point of each tile takes two BLAS calls, which a narrow layer cannot amortise.
        call_count = 2 * mixed / (self.filters * self.count_points(1) * self.layout.value)
        product_cost = mixed * (self.channels + OUTPUT_COST) + BLAS_CALL_COST * call_count
        return product_cost + TRANSFORM_COST * transformed_size + self.estimate_fetch_cost()

    def compute_block_sizes(self, height: int, width: int) -> tuple[int, int]:
        half_in, values, mixed, half_out = self._compute_stage_sizes(height, width)
        return max(half_in, mixed), max(values, half_out)

    def bind_block(self, block: Block) -> Calls:
        x, z, transforms, tile_width = block.x, block.z, self.get_transforms(1), self.tile_shape[1]
        points = self.count_points(0), self.count_points(1)
        tiles = self.count_tiles(0, z.shape[0]), self.count_tiles(1, z.shape[1])
        width, rows = tiles[1] * tile_width, (points[0], tiles[0])
        half_in = view_buffer(block.a, *rows, count_inputs(self.columns, width), *x.shape[2:])
        values = view_buffer(block.b, *points, *tiles, *x.shape[2:])
        mixed = view_buffer(block.a, *points, *tiles, *z.shape[2:])
        half_out = view_buffer(block.b, *rows, width, *z.shape[2:])
        point, row, column, _, item = half_in.strides
        windows = make_strided_view(
            half_in,
            (*rows, tiles[1], points[1], x[0, 0].size),
            (point, row, tile_width * column, column, item),
        )

        yield from self.bind_input_rows(block, half_in)
        yield bind_product(transforms.rows_in, windows, _view_by_tile(values))
        if self.layout.is_batch_last:
            yield bind_product(self.prepared[0], values, mixed)
        else:
            yield bind_panel_product(values, self.prepared[0], mixed)
        yield partial(np.add, mixed[0, 0], block.bias, mixed[0, 0])
        by_tile = half_out.reshape(*rows, tiles[1], tile_width, -1)
        yield bind_product(transforms.rows_out, _view_by_tile(mixed), by_tile)
        yield from self.bind_output_rows(half_out, z)

    def _compute_stage_sizes(self, height: int, width: int) -> tuple[int, int, int, int]:
        """Return the sizes of a block's four intermediate arrays, for one example."""
        row_count = self.count_points(0) * self.count_tiles(0, height)
        tile_count = self.count_tiles(1, width)
        point_count, width = tile_count * self.count_points(1), tile_count * self.tile_shape[1]
        return (
            row_count * count_inputs(self.columns, width) * self.channels,
            row_count * point_count * self.channels,
            row_count * point_count * self.filters,
            row_count * width * self.filters,
        )


def _view_by_tile(values: Array) -> Array:
    """View (points, points, tiles, tiles, …) as one matrix of column points for each tile."""
    return values.reshape(*values.shape[:4], -1).transpose(0, 2, 3, 1, 4)
