"""Kernels for convolutions whose channels are split into groups."""

import math
from dataclasses import replace

import numpy as np

from ...common.arrays import Array, Shape
from ..conv import Conv
from ..window import Axis
from .context import Context, make_strided_view
from .conv import ConvKernel
from .kernel import Kernel, repeat_over_batch, sum_by_channel

GROUP_OVERHEAD_SIZE = 1000  # Elements that take as much memory as one group's Python objects.


class DepthwiseKernel(Kernel[Conv]):
    """One filter for each channel. No channels mix, so each tap is an element-wise product."""

    works_in_place = False

    def forward(self, x: Array, context: Context) -> Array:
        rows, columns = self.layer.get_axes(x.shape)
        taps = context.parameters["weight"].transpose(2, 3, 0, 1).repeat(x.shape[3], axis=3)
        padded = context.pad_input(x, rows, columns)
        context.saved = rows, columns, padded, taps
        y = context.get_buffer("y", (rows.output_size, columns.output_size, *x.shape[2:]))
        bias = repeat_over_batch(context.parameters["bias"], x.shape[3])
        for windows, y_row in zip(_get_windows(padded, rows, columns), y, strict=True):
            np.einsum("wijcn,ijcn->wcn", windows, taps, out=y_row)
            y_row += bias
        return y

    def backward(self, dy: Array, context: Context) -> Array:
        rows, columns, padded, taps = context.saved
        dy = np.ascontiguousarray(dy)
        d_taps = np.einsum("hwijcn,hwcn->ijcn", _get_windows(padded, rows, columns), dy)
        context.gradients["weight"][:, 0] = d_taps.sum(axis=3).transpose(2, 0, 1)
        context.gradients["bias"][...] = sum_by_channel(dy)
        if not context.needs_input_gradient:
            return dy

        dx, product = (
            context.get_buffer("dx", padded.shape),
            context.get_shared_buffer(0, dy.shape[1:]),
        )
        dx.fill(0)
        for d_windows, dy_row in zip(_get_windows(dx, rows, columns), dy, strict=True):
            for i, j in np.ndindex(self.layer.kernel):  # A row at a time stays in the cache.
                d_windows[:, i, j] += np.multiply(dy_row, taps[i, j], out=product)
        return dx[rows.input_slice, columns.input_slice]

    def estimate_scratch_size(self, shape: Shape, batch_size: int) -> int:
        rows, columns = self.layer.get_axes(shape)
        cell_count = 2 * rows.padded_size * columns.padded_size + 3 * rows.kernel * columns.kernel
        cell_count += (2 * rows.output_size + 1) * columns.output_size
        return cell_count * shape[2] * batch_size


class GroupedConvKernel(Kernel[Conv]):
    """Each group is an ordinary convolution, with a context of its own."""

    works_in_place = False

    def __init__(self, layer: Conv) -> None:
        settings = {"filters": layer.filters // layer.groups, "groups": 1}
        self.layer, self.group_kernel = layer, ConvKernel(layer.model_copy(update=settings))

    def forward(self, x: Array, context: Context) -> Array:
        context.saved = context.saved or [
            self._create_group_context(context, group) for group in range(self.layer.groups)
        ]
        y = context.get_buffer("y", (*self.layer.output_shape(x.shape[:3]), x.shape[3]))
        groups = self._copy_groups(x, "x", context), self._split_groups(y), context.saved
        for x_group, y_group, group_context in zip(*groups, strict=True):
            y_group[...] = self.group_kernel.forward(x_group, group_context)
        return y

    def backward(self, dy: Array, context: Context) -> Array:
        height, width, channels, batch_size = context.buffers["x"].shape[1:]
        dx = context.get_buffer("dx", (height, width, self.layer.groups * channels, batch_size))
        groups = self._copy_groups(dy, "dy", context), self._split_groups(dx), context.saved
        for dy_group, dx_group, group_context in zip(*groups, strict=True):
            result = self.group_kernel.backward(dy_group, group_context)
            if context.needs_input_gradient:
                dx_group[...] = result
        return dx

    def estimate_scratch_size(self, shape: Shape, batch_size: int) -> int:
        group_shape = (*shape[:2], shape[2] // self.layer.groups)
        group_size = self.group_kernel.estimate_scratch_size(group_shape, batch_size)
        group_size += self.group_kernel.estimate_input_gradient_size(group_shape, batch_size)
        map_size = math.prod(shape) + math.prod(self.layer.output_shape(shape))
        return self.layer.groups * (group_size + GROUP_OVERHEAD_SIZE) + 2 * map_size * batch_size

    def _create_group_context(self, context: Context, group: int) -> Context:
        """Return a context with views of the parameters and gradients of one group's filters."""
        filter_count = self.group_kernel.layer.filters
        parameters, gradients = (
            {name: array[group * filter_count :][:filter_count] for name, array in arrays.items()}
            for arrays in (context.parameters, context.gradients)
        )
        return replace(
            context, parameters=parameters, gradients=gradients, buffers={}, owns_input=True
        )

    def _split_groups(self, x: Array) -> Array:
        """View (H, W, C, N) as (groups, H, W, C / groups, N)."""
        return np.moveaxis(self.layer.split_groups(x, 2), 2, 0)

    def _copy_groups(self, x: Array, name: str, context: Context) -> Array:
        """Copy `x` into the buffer `name`, in which each group is contiguous."""
        groups = self._split_groups(x)
        buffer = context.get_buffer(name, groups.shape)
        buffer[...] = groups
        return buffer


def _get_windows(padded: Array, rows: Axis, columns: Axis) -> Array:
    """View `padded` as (output rows, output columns, window rows, window columns, C, N)."""
    row, column, *within = padded.strides
    return make_strided_view(
        padded,
        (rows.output_size, columns.output_size, rows.kernel, columns.kernel, *padded.shape[2:]),
        (
            row * rows.stride,
            column * columns.stride,
            row * rows.dilation,
            column * columns.dilation,
            *within,
        ),
    )
