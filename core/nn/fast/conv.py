"""The convolution kernel, which selects the cheapest of four exact methods for its shapes."""

from functools import lru_cache
from types import ModuleType

from ...common.arrays import Array, Shape
from ..conv import Conv
from ..window import Axis
from . import conv_direct, conv_fourier, conv_im2col, conv_winograd
from .context import Context
from .kernel import Kernel


class ConvKernel(Kernel[Conv]):
    def forward(self, x: Array, context: Context) -> Array:
        rows, columns = self.layer.get_axes(x.shape)
        method = _select_convolution_algorithm(
            rows, columns, x.shape[2], self.layer.filters, x.shape[3]
        )
        y: Array = method.forward(x, rows, columns, context)
        context.saved = method, rows, columns, context.saved
        return y

    def backward(self, dy: Array, context: Context) -> Array:
        method, rows, columns, context.saved = context.saved
        dx: Array = method.backward(dy, rows, columns, context)
        return dx

    def estimate_scratch_size(self, shape: Shape, batch_size: int) -> int:
        dimensions = *self.layer.get_axes(shape), shape[2], self.layer.filters, batch_size
        return int(_select_convolution_algorithm(*dimensions).estimate_scratch_size(*dimensions))

    def estimate_input_gradient_size(self, shape: Shape, batch_size: int) -> int:
        (rows, columns), filters = self.layer.get_axes(shape), self.layer.filters
        method = _select_convolution_algorithm(rows, columns, shape[2], filters, batch_size)
        if method is not conv_direct:
            return 0
        return conv_direct.estimate_input_gradient_size(rows, columns, filters, batch_size)


@lru_cache(maxsize=256)
def _select_convolution_algorithm(rows: Axis, columns: Axis, *counts: int) -> ModuleType:
    """Return the module of the convolution algorithm with the lowest estimated cost.

    Each module defines `forward`, `backward` and `estimate_scratch_size`.
    """
    if conv_im2col.is_within_size_limits(rows, columns, *counts):
        return conv_im2col
    return min(
        conv_direct,
        conv_fourier,
        conv_winograd,
        key=lambda method: method.estimate_cost(rows, columns, *counts),
    )
