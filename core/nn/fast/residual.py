"""The kernel of a residual block, which runs the kernels of its two branches."""

from typing import Any

import numpy as np

from ...common.arrays import Array, Shape
from ...common.tasks import report_progress
from ..residual import Residual
from .context import Context
from .kernel import Kernel

type Operation = tuple[Kernel[Any], Context]


class ResidualKernel(Kernel[Residual]):
    """The executor sets `branches`. Both read the block's input, so neither may overwrite it."""

    works_in_place = False
    branches: list[list[Operation]]

    def forward(self, x: Array, context: Context) -> Array:
        y, skipped = (run_forward(branch, x) for branch in self.branches)
        context.owns_input = self.branches[0][-1][0].output_is_reusable  # Of the sum, which is y.
        return np.add(y, skipped, out=context.get_in_place_buffer(y, "y"))

    def backward(self, dy: Array, context: Context) -> Array:
        layers, shortcut = self.branches
        d_skipped = context.get_buffer("dy", dy.shape)
        d_skipped[...] = dy  # Each branch may overwrite its dy.
        dx, d_layers = run_backward(shortcut, d_skipped), run_backward(layers, dy)
        if context.needs_input_gradient:
            dx += d_layers
        return dx

    def estimate_scratch_size(self, shape: Shape, batch_size: int) -> int:
        return 2 * super().estimate_scratch_size(shape, batch_size)  # Without its layers' buffers.


def run_forward(operations: list[Operation], x: Array) -> Array:
    for kernel, context in operations:
        report_progress()  # One batch of a large network can take seconds.
        x = kernel.forward(x, context)
    return x


def run_backward(operations: list[Operation], dy: Array) -> Array:
    for kernel, context in reversed(operations):
        dy = kernel.backward(dy, context)
    return dy
