"""A network's first convolution, with the batch norm after it folded in during training too.

A filter w is linear, so the mean of its outputs is w·μ and their variance is wᵀΣw, where μ and Σ
are the mean and covariance of the input's windows. An image has few channels, so Σ costs far less
than batch norm's passes over the output, the largest array in most networks. With the statistics
known beforehand, normalising only scales the filters. The backward pass differentiates that.
"""

import math

import numpy as np

from ...common.arrays import Array, Shape
from ..batch_norm import EPSILON
from ..conv import Conv
from .batch_norm import update_running_statistics
from .context import Context, make_strided_view
from .kernel import Kernel

MAX_COVARIANCE_SIZE_PER_FILTER = 64  # Beyond it, normalising the output is faster.
BLOCK_WIDTH = 1024  # Windows in one product, which then suits the small-matrix kernels.


def can_fold(conv: Conv, shape: Shape) -> bool:
    """Return whether ConvBatchNormKernel is faster for `conv` on an input of `shape`."""
    window_size = math.prod(conv.kernel) * shape[2]
    return conv.dilation == 1 and window_size**2 <= MAX_COVARIANCE_SIZE_PER_FILTER * conv.filters


class ConvBatchNormKernel(Kernel[Conv]):
    """Runs `conv` with scaled filters. Its own context is the batch norm's. It computes no dx."""

    def __init__(self, conv: Kernel[Conv], conv_context: Context) -> None:
        self.layer, self.conv, self.conv_context = conv.layer, conv, conv_context
        self.weight, self.bias = (conv_context.parameters[name] for name in ("weight", "bias"))
        conv_context.needs_input_gradient = False

    def forward(self, x: Array, context: Context) -> Array:
        filters = self.weight.reshape(len(self.bias), -1)
        mean, variance = context.statistics["running_mean"], context.statistics["running_var"]
        batch_terms = None
        if context.rng:
            count, window_mean, covariance = self._compute_window_statistics(x, context)
            if count > 1:
                half_d_variance = filters @ covariance
                mean = filters @ window_mean + self.bias
                variance = np.maximum(np.vecdot(half_d_variance, filters), 0)
                update_running_statistics(mean, variance, count, context)
                batch_terms = window_mean, half_d_variance
        deviation, centred_bias = np.sqrt(variance + EPSILON), self.bias - mean
        scale = context.parameters["weight"] / deviation
        self.conv_context.parameters = {
            "weight": (self.weight.T * scale).T,
            "bias": centred_bias * scale + context.parameters["bias"],
        }
        context.saved = filters, deviation, centred_bias, scale, batch_terms
        return self.conv.forward(x, self.conv_context)

    def backward(self, dy: Array, context: Context) -> Array:
        filters, deviation, centred_bias, scale, batch_terms = context.saved
        self.conv.backward(dy, self.conv_context)
        d_filters = self.conv_context.gradients["weight"].reshape(filters.shape)
        d_bias = self.conv_context.gradients["bias"]
        d_weight = (np.vecdot(d_filters, filters) + d_bias * centred_bias) / deviation
        context.gradients["weight"][:], context.gradients["bias"][:] = d_weight, d_bias
        if batch_terms:  # Add the gradient through the batch's mean and variance.
            window_mean, half_d_variance = batch_terms
            d_filters -= d_bias[:, None] * window_mean
            d_filters -= (d_weight / deviation)[:, None] * half_d_variance
            d_bias[:] = 0
        d_filters *= scale[:, None]
        d_bias *= scale
        return dy

    def _compute_window_statistics(self, x: Array, context: Context) -> tuple[int, Array, Array]:
        """Return the number, mean and covariance of the windows in all the processes' batches."""
        rows, columns = self.layer.get_axes(x.shape)
        padded = self.conv_context.pad_input(x, rows, columns)
        row, column, channel, example = padded.strides
        windows = make_strided_view(
            padded,
            (rows.output_size, *self.weight.shape[1:], columns.output_size, x.shape[3]),
            (row * rows.stride, channel, row, column, column * columns.stride, example),
        )
        size, width = self.weight[0].size, columns.output_size * x.shape[3]
        # Each column is a window. The last row of ones makes the product sum the windows too.
        matrix = context.get_shared_buffer(0, (size + 1, width))
        matrix[-1], target = 1, matrix[:-1].reshape(windows.shape[1:])
        blocks = np.array_split(matrix, math.ceil(width / BLOCK_WIDTH), axis=1)
        sums = np.zeros((size + 1, size + 1), x.dtype)
        for row_windows in windows:
            target[...] = row_windows
            sums[:-1] += sum(block[:-1] @ block.T for block in blocks)
        sums[-1, -1] = len(windows) * width
        sums = context.all_reduce(sums)
        count, moments = int(sums[-1, -1]), sums[:-1] / sums[-1, -1]
        return count, moments[:, -1], moments[:, :-1] - np.outer(moments[:, -1], moments[:, -1])
