"""The base class of kernels: optimised implementations of a layer's two passes."""

import math
from typing import ClassVar

import numpy as np

from ...common.arrays import Array, Shape
from ...common.errors import LabError
from ..gradient_check import make_read_only_view, validate_gradients
from ..layer import Layer
from .context import Context

# Moving a number through memory takes about as long as this many multiplications in a product.
COPY_COST = 10


class Kernel[L: Layer]:
    # False if the backward pass reads the output, or if the output can be the input itself.
    output_is_reusable: ClassVar[bool] = True
    works_in_place: ClassVar[bool] = True  # Whether it calls `context.get_in_place_buffer`.

    def __init__(self, layer: L) -> None:
        self.layer = layer

    def forward(self, x: Array, context: Context) -> Array:
        """Return the output. Overwrite `x` only through `context.get_in_place_buffer`."""
        raise NotImplementedError

    def backward(self, dy: Array, context: Context) -> Array:
        """Fill `context.gradients` and return dx. It may overwrite `dy`."""
        raise NotImplementedError

    def estimate_scratch_size(self, shape: Shape, batch_size: int) -> int:
        """Estimate the number of elements in this kernel's buffers during a training step."""
        return batch_size * math.prod(self.layer.output_shape(shape))

    def estimate_input_gradient_size(self, shape: Shape, batch_size: int) -> int:
        """Estimate the further elements that dx needs. A network's first layer computes none."""
        return 0


class ReferenceKernel(Kernel[Layer]):
    """Runs a layer's own passes, and protects its arrays from adjacent in-place kernels."""

    output_is_reusable = False

    def __init__(self, layer: Layer, output_shape: Shape) -> None:
        self.layer, self.output_shape = layer, output_shape

    def forward(self, x: Array, context: Context) -> Array:
        x, arguments = make_read_only_view(x), context.parameters | context.statistics
        if context.rng:
            arguments = self.layer.get_training_arguments(
                x, context.parameters, context.statistics, context.rng
            )
        context.saved = x, arguments
        y = np.ascontiguousarray(self.layer.forward(x, **arguments), context.dtype)
        if y.shape != (*self.output_shape, x.shape[-1]):
            raise LabError(
                f"{self.layer.title}.forward returns shape {y.shape}, but its output_shape says "
                f"{self.output_shape} for each example. Make the two agree."
            )
        return y

    def backward(self, dy: Array, context: Context) -> Array:
        x, arguments = context.saved
        result = self.layer.backward(dy, x, **arguments)
        dx, *gradients = validate_gradients(self.layer, result, x, context.parameters)
        for view, gradient in zip(context.gradients.values(), gradients, strict=True):
            view[...] = gradient.reshape(view.shape)
        return np.array(dx, context.dtype, order="C")

    def estimate_scratch_size(self, shape: Shape, batch_size: int) -> int:
        # A rough estimate: a few arrays of each size are allocated at once.
        return 3 * (
            batch_size * math.prod(shape) + super().estimate_scratch_size(shape, batch_size)
        )


def sum_by_channel(x: Array) -> Array:
    """Sum the (…, C, N) `x` to (C,), by a product with ones, which is twice as fast as np.sum."""
    by_position = x.reshape(-1, x.shape[-2] * x.shape[-1])
    return (np.ones(len(by_position), x.dtype) @ by_position).reshape(x.shape[-2:]).sum(axis=1)


def repeat_over_batch(per_channel: Array, batch_size: int) -> Array:
    """Repeat (C,) to (C, N). Broadcasting (C, 1) would run inner loops of only N elements."""
    return per_channel[:, None].repeat(batch_size, axis=1)
