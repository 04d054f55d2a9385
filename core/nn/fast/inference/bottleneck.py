"""MobileNet's inverted bottleneck as one operation: widen, filter each channel, and narrow again.

The wide feature maps are the network's largest arrays. Here they exist only one band at a time,
in the cache. Padding the narrow input, with its column of ones, also pads the wide map with zeros.
"""

import math
from collections.abc import Sequence
from functools import partial

import numpy as np

from ....common.arrays import Array
from .calls import Calls, bind_clip, bind_padding, bind_run_copy, find_overlap, view_buffer
from .channels_last import (
    DepthwiseConvolution,
    Im2colConvolution,
    PointwiseConvolution,
)
from .operations import Operation
from .panels import bind_panel_product


class Bottleneck(Operation):
    def __init__(
        self,
        widen: Im2colConvolution,
        depthwise: DepthwiseConvolution,
        narrow: PointwiseConvolution,
    ) -> None:
        super().__init__(narrow.plan, {}, narrow.layout, narrow.bounds)
        self.widen, self.depthwise, self.narrow = widen, depthwise, narrow

    def count_prepared_weights(self) -> int:
        return sum(x.count_prepared_weights() for x in (self.widen, self.depthwise, self.narrow))

    def compute_buffer_sizes(self, batch_size: int) -> tuple[int, int]:
        padded_size = math.prod(self._get_padded_shape(batch_size))
        return padded_size, sum(self.depthwise.compute_buffer_sizes(batch_size))

    def estimate_extra_size(self, batch_size: int) -> int:
        bound_size = self.depthwise.filters * max(self.output_shape[1], batch_size)
        return 2 * bound_size + batch_size * math.prod(self.output_shape[1:])

    def bind(self, inputs: Sequence[Array], y: Array, buffers: Sequence[Array]) -> Calls:
        (x,), depthwise, batch_size = inputs, self.depthwise, y.shape[2]
        rows, columns = depthwise.rows, depthwise.columns
        padded = view_buffer(buffers[0], *self._get_padded_shape(batch_size))
        yield from bind_padding(padded, 1, columns.input_slice)
        yield bind_run_copy(padded[:, columns.input_slice, :, :-1], x)
        yield partial(padded[:, columns.input_slice, :, -1].fill, 1)

        # clip(z + b, low, high) = clip(z, low − b, high − b) + b, and the last b passes through the
        # narrowing product into its bias. That saves one pass over the wide map.
        (_, wide_bias), (panels, bias) = depthwise.prepared, self.narrow.prepared
        row_bias = np.tile(wide_bias, max(y.shape[1], batch_size))
        lower, upper = (bound - row_bias for bound in depthwise.bounds)
        height, _ = depthwise.select_block_shape(batch_size)
        wide = view_buffer(buffers[1], *depthwise.get_padded_shape(height, batch_size))
        for top in range(0, len(y), height):
            band = y[top : top + height]
            filtered = view_buffer(buffers[1][wide.size :], *band.shape[:3], depthwise.filters)
            overlap = max(rows.span - rows.stride, 0) if top else 0
            if overlap:  # These rows are shared with the last band.
                yield partial(np.copyto, wide[:overlap], wide[-overlap:])
            new_rows = wide[overlap : depthwise.get_padded_shape(len(band), batch_size)[0]]
            yield from self._bind_widening(
                padded, top * rows.stride + overlap - rows.before, new_rows
            )
            yield depthwise.bind_filter(wide, filtered)
            runs = filtered.reshape(-1, len(lower))
            yield partial(np.maximum, runs, lower, out=runs)
            yield partial(np.minimum, runs, upper, out=runs)
            yield bind_panel_product(filtered, panels, band)
        total_bias = bias + (wide_bias @ panels).ravel()
        yield partial(np.add, y, self.layout.repeat_by_channel(total_bias, y[0]), y)
        yield from bind_clip(y, self.bounds)

    def _bind_widening(self, padded: Array, first_row: int, wide: Array) -> Calls:
        """Compute the rows of the wide map from `first_row` on, of which some may be padding."""
        interior, source_rows = find_overlap(first_row, len(wide), len(padded))
        yield from bind_padding(wide, 0, interior)
        if len(target := wide[interior]):
            yield bind_panel_product(padded[source_rows], self.widen.prepared[0], target)
            yield from bind_clip(target, self.widen.bounds)

    def _get_padded_shape(self, batch_size: int) -> tuple[int, int, int, int]:
        rows, columns = self.depthwise.rows, self.depthwise.columns
        return rows.size, columns.padded_size, batch_size, self.widen.channels + 1
