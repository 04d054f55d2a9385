"""Kernels for activations and dropout, which run in place where possible."""

import numpy as np

from ...common.arrays import Array, Shape
from ..activations import LeakyReLU, ReLU, ReLU6, Sigmoid, Tanh
from ..dropout import Dropout
from ..layer import Layer
from .context import Context
from .kernel import Kernel


class SigmoidKernel(Kernel[Sigmoid]):
    output_is_reusable = False

    def forward(self, z: Array, context: Context) -> Array:
        # The same curve as ½ tanh(z / 2) + ½, which cannot overflow.
        a = context.saved = np.multiply(z, 0.5, out=context.get_in_place_buffer(z, "a"))
        np.tanh(a, out=a)
        a *= 0.5
        a += 0.5
        return a

    def backward(self, da: Array, context: Context) -> Array:
        a = context.saved
        da *= a - a * a
        return da

    def estimate_scratch_size(self, shape: Shape, batch_size: int) -> int:
        return 3 * super().estimate_scratch_size(shape, batch_size)  # a, a² and the slope.


class TanhKernel(Kernel[Tanh]):
    output_is_reusable = False

    def forward(self, z: Array, context: Context) -> Array:
        a = context.saved = np.tanh(z, out=context.get_in_place_buffer(z, "a"))
        return a

    def backward(self, da: Array, context: Context) -> Array:
        a = context.saved
        da *= 1 - a * a
        return da

    def estimate_scratch_size(self, shape: Shape, batch_size: int) -> int:
        return 3 * super().estimate_scratch_size(shape, batch_size)  # a, a² and the slope.


class MaskKernel[L: Layer](Kernel[L]):
    """Base for element-wise scaling. The forward pass saves the factors for the backward pass."""

    def backward(self, dy: Array, context: Context) -> Array:
        dy *= context.saved
        return dy


class ReLUKernel(MaskKernel[ReLU]):
    def forward(self, z: Array, context: Context) -> Array:
        if context.needs_gradients:
            context.saved = np.greater(z, 0, out=context.get_buffer("positive", z.shape, bool))
        # NumPy has vector instructions for the maximum of two arrays, but not of array and scalar.
        zeros = context.get_buffer("zeros", z.shape[1:] if z.ndim > 2 else z.shape)
        return np.maximum(z, zeros, out=context.get_in_place_buffer(z, "a"))

    def estimate_scratch_size(self, shape: Shape, batch_size: int) -> int:
        size = super().estimate_scratch_size(shape, batch_size)
        zero_count = size // shape[0] if len(shape) > 1 else size
        return size // 4 + zero_count  # The mask has one byte per element.


class ReLU6Kernel(MaskKernel[ReLU6]):
    def forward(self, z: Array, context: Context) -> Array:
        if context.needs_gradients:
            mask = context.saved = np.greater(z, 0, out=context.get_buffer("mask", z.shape, bool))
            mask &= np.less(z, 6, out=context.get_buffer("unsaturated", z.shape, bool))
        return np.clip(z, 0, 6, out=context.get_in_place_buffer(z, "a"))

    def estimate_scratch_size(self, shape: Shape, batch_size: int) -> int:
        return super().estimate_scratch_size(shape, batch_size) // 2  # Two bytes per element.


class LeakyReLUKernel(MaskKernel[LeakyReLU]):
    def forward(self, z: Array, context: Context) -> Array:
        slopes = context.saved = np.greater(z, 0, out=context.get_buffer("slopes", z.shape))
        slopes *= 1 - self.layer.slope
        slopes += self.layer.slope
        return np.multiply(z, slopes, out=context.get_in_place_buffer(z, "a"))


class DropoutKernel(MaskKernel[Dropout]):
    output_is_reusable = False

    def forward(self, x: Array, context: Context) -> Array:
        if context.rng is None:
            context.saved = 1
            return x
        mask = context.saved = context.get_buffer("mask", x.shape)
        context.rng.random(dtype=mask.dtype, out=mask)
        np.greater_equal(mask, self.layer.rate, out=mask)
        mask /= 1 - self.layer.rate
        return np.multiply(x, mask, out=context.get_in_place_buffer(x, "y"))
