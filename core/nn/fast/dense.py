"""Kernels for Dense and Flatten, which write into reusable buffers."""

import math

import numpy as np

from ...common.arrays import Array, Shape
from ..dense import Dense, Flatten
from .context import Context
from .kernel import Kernel
from .matmul import matmul, matmul_transposed


class DenseKernel(Kernel[Dense]):
    works_in_place = False

    def forward(self, a: Array, context: Context) -> Array:
        context.saved, weight = a, context.parameters["weight"]
        z = matmul(weight, a, context.get_buffer("z", (len(weight), a.shape[1])))
        z += context.parameters["bias"][:, None]
        return z

    def backward(self, dz: Array, context: Context) -> Array:
        a, gradients = context.saved, context.gradients
        np.add.reduce(dz, axis=1, out=gradients["bias"])
        matmul_transposed(dz, a, gradients["weight"], context)
        if not context.needs_input_gradient:
            return dz
        return matmul(context.parameters["weight"].T, dz, context.get_buffer("da", a.shape))

    def estimate_scratch_size(self, shape: Shape, batch_size: int) -> int:
        return batch_size * (self.layer.units + 2 * shape[0])


class FlattenKernel(Kernel[Flatten]):
    output_is_reusable = works_in_place = False

    def forward(self, x: Array, context: Context) -> Array:
        context.saved = x
        return self.layer.forward(x)

    def backward(self, dy: Array, context: Context) -> Array:
        dx = context.get_buffer("dx", context.saved.shape)
        dx[...] = self.layer.backward(dy, context.saved)
        return dx

    def estimate_scratch_size(self, shape: Shape, batch_size: int) -> int:
        return 2 * batch_size * math.prod(shape)
