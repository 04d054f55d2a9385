"""A network's first convolution and the 2×2 pooling after it, fused into one kernel.

That convolution's output is the largest array in most networks, and pooling throws three quarters
of it away. The four outputs in a pooling window all read from one patch, a cell wider and taller
than the filter. So put each filter in each of that patch's four corners, and slide the patch in
steps of two: one product with four times the filters gives a row of pooling windows, which are
pooled while they are still in the processor's cache.
"""

import math
from collections.abc import Iterator

import numpy as np

from ...common.arrays import Array, Shape
from ..conv import Conv
from ..pooling import Pool
from .context import Context, make_strided_view
from .kernel import Kernel
from .matmul import matmul
from .pooling import PoolKernel

MAX_FILTER_SIZE = 100  # Weights. Larger filters are quicker by the convolution's own methods.
BAND_SIZE = 150_000  # Elements in a band's patches and products: 600 KB.
CORNERS = (0, 0), (0, 1), (1, 0), (1, 1)


def can_fuse(conv: Conv, pool: Pool, shape: Shape) -> bool:
    """Return whether ConvPoolKernel supports `conv` and then `pool`, on an input of `shape`."""
    return (
        conv.stride == conv.dilation == 1
        and conv.kernel[0] * conv.kernel[1] * shape[2] <= MAX_FILTER_SIZE
        and (pool.kernel, pool.stride, pool.padding, pool.dilation) == ((2, 2), 2, 0, 1)
    )


class ConvPoolKernel(Kernel[Conv]):
    """Fused convolution and pooling. It computes no input gradient, so it must come first."""

    def __init__(self, layer: Conv, pool: PoolKernel) -> None:
        self.layer, self.pool = layer, pool

    def forward(self, x: Array, context: Context) -> Array:
        patches = context.saved = self._get_patches(x, context)
        height, width, batch_size = patches.shape[3:]
        matrix, corners = self._create_corner_filters(x.shape[2], context)
        matrix.reshape(len(CORNERS), self.layer.filters, -1)[..., -1] = context.parameters["bias"]
        for corner in corners:
            corner[...] = context.parameters["weight"]

        y = context.get_buffer("y", (height, width, self.layer.filters, batch_size))
        for band, inputs, z in self._iter_bands(patches, context):
            matmul(matrix, inputs, z.reshape(len(matrix), -1))
            self.pool.reduce_taps([z[0], z[1]], z[0], f"columns {band.start}", context)
            self.pool.reduce_taps([z[0, 0], z[0, 1]], z[0, 0], f"rows {band.start}", context)
            y[band] = z[0, 0].transpose(1, 2, 0, 3)
        return y

    def backward(self, dy: Array, context: Context) -> Array:
        patches = context.saved
        d_matrix, d_corners = self._create_corner_filters(len(patches), context)
        partial_product = context.get_shared_buffer(2, d_matrix.T.shape)
        for band, inputs, dz in self._iter_bands(patches, context):
            dz[0, 0] = dy[band].transpose(2, 0, 1, 3)
            self.pool.distribute_gradient(
                dz[0, 0], [dz[0, 0], dz[0, 1]], f"rows {band.start}", context
            )
            self.pool.distribute_gradient(dz[0], [dz[0], dz[1]], f"columns {band.start}", context)
            d_matrix += matmul(inputs, dz.reshape(len(d_matrix), -1).T, partial_product).T
        context.gradients["weight"][...] = sum(d_corners)
        context.gradients["bias"][...] = d_matrix[:, -1].reshape(len(CORNERS), -1).sum(axis=0)
        return dy

    def _get_patches(self, x: Array, context: Context) -> Array:
        """Return a view of shape (C, patch rows, patch columns, output rows, output columns, N)."""
        rows, columns = self.layer.get_axes(x.shape)
        padded = context.pad_input(x, rows, columns)
        row, column, channel, example = padded.strides
        patch_shape, output_shape = (
            (rows.kernel + 1, columns.kernel + 1),
            (rows.output_size // 2, columns.output_size // 2),
        )
        return make_strided_view(
            padded,
            (x.shape[2], *patch_shape, *output_shape, x.shape[3]),
            (channel, row, column, 2 * row, 2 * column, example),
        )

    def _iter_bands(self, patches: Array, context: Context) -> Iterator[tuple[slice, Array, Array]]:
        """Yield each band's output rows, its patches as matrix columns, and a product buffer."""
        depth, (height, width, batch_size) = math.prod(patches.shape[:3]), patches.shape[3:]
        step = max(BAND_SIZE // ((depth + 4 * self.layer.filters) * width * batch_size), 1)
        for top in range(0, height, step):
            band = slice(top, top + step)
            source = patches[:, :, :, band]
            inputs = context.get_shared_buffer(0, (depth + 1, source.size // depth))
            inputs[:-1].reshape(source.shape)[...] = source
            inputs[-1] = 1  # This adds the bias.
            yield (
                band,
                inputs,
                context.get_shared_buffer(1, (2, 2, self.layer.filters, *source.shape[3:])),
            )

    def _create_corner_filters(self, channels: int, context: Context) -> tuple[Array, list[Array]]:
        """Return a zero matrix with four rows per filter (bias last), and each corner's view."""
        (height, width), filters = self.layer.kernel, self.layer.filters
        matrix = np.zeros((4 * filters, channels * (height + 1) * (width + 1) + 1), context.dtype)
        patches = matrix[:, :-1].reshape(2, 2, filters, channels, height + 1, width + 1)
        return matrix, [patches[j, i, ..., i : i + height, j : j + width] for i, j in CORNERS]
