"""The operations of a compiled network, other than convolutions."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from enum import Enum
from functools import partial
from typing import ClassVar

import numpy as np

from ....common.arrays import Array, Shape
from ...activations import Activation
from ...layer import Arrays
from ...pooling import GlobalAveragePool, MaxPool, Pool
from ...stack import LayerPlan, is_built_in
from ...window import Axis
from ..context import Context
from ..fused_executor import create_kernel
from .calls import (
    UNBOUNDED,
    Bounds,
    Calls,
    bind_clip,
    bind_product,
    bind_run_copy,
    find_overlap,
    repeat_values,
    view_buffer,
)


class Layout(Enum):
    """The order of the last two axes. Vector instructions run along the last, so it must be long.

    Each value is the batch size for which the convolution methods are selected.
    """

    BATCH_LAST = 64  # (…, C, N), as in the rest of the engine.
    CHANNELS_LAST = 4  # (…, N, C).

    @property
    def is_batch_last(self) -> bool:
        return self is Layout.BATCH_LAST

    def get_shape(self, shape: Shape, batch_size: int) -> Shape:
        """Return the shape of a batch of examples of `shape`."""
        return (*shape, batch_size) if self.is_batch_last else (*shape[:-1], batch_size, shape[-1])

    def get_batch_size(self, x: Array) -> int:
        return int(self.swap_axes(x).shape[-1])

    def swap_axes(self, x: Array) -> Array:
        """Convert between this layout and the engine's (…, C, N), as a view."""
        return x if self.is_batch_last else x.swapaxes(-1, -2)

    def repeat_by_channel(self, values: Array, x: Array) -> Array:
        """Repeat the (C,) `values` to an array like `x`."""
        return repeat_values(self.swap_axes(values[:, None]), x.shape, x.dtype)


@dataclass(eq=False)
class Operation:
    """Applies the layer of `plan`, and clips its output to `bounds`, which applies a ReLU."""

    plan: LayerPlan
    arrays: Arrays
    layout: Layout
    bounds: Bounds = UNBOUNDED
    works_in_place: ClassVar[bool] = False  # Whether `y` may be the first input.

    @property
    def output_shape(self) -> Shape:
        return self.plan.output_shape

    def compute_buffer_sizes(self, batch_size: int) -> tuple[int, int]:
        """Return the element counts of the two scratch buffers that `bind` needs."""
        return 0, 0

    def estimate_extra_size(self, batch_size: int) -> int:
        """Return an upper bound on the elements that `bind` and its calls allocate."""
        return 0

    def count_prepared_weights(self) -> int:
        return 0

    def bind(self, inputs: Sequence[Array], y: Array, buffers: Sequence[Array]) -> Calls:
        """Yield the calls that compute `y`. All arrays are contiguous, and `buffers` are flat."""
        raise NotImplementedError


class DenseProduct(Operation):
    """A dense layer. It reads the network's own weights, so they need no copy and no checksum."""

    def bind(self, inputs: Sequence[Array], y: Array, buffers: Sequence[Array]) -> Calls:
        (x,), weight = inputs, self.arrays["weight"]
        if self.layout.is_batch_last:
            yield bind_product(weight, x, y)
        else:
            yield partial(np.matmul, x, weight.T, y)
        yield partial(np.add, y, self.layout.swap_axes(self.arrays["bias"][:, None]), y)
        yield from bind_clip(y, self.bounds)


class Flattening(Operation):
    def bind(self, inputs: Sequence[Array], y: Array, buffers: Sequence[Array]) -> Calls:
        source = self.layout.swap_axes(inputs[0]).transpose(2, 0, 1, 3)
        target = self.layout.swap_axes(y).reshape(source.shape, copy=False)
        if self.layout.is_batch_last:
            yield bind_run_copy(target, source)
        else:
            yield partial(np.copyto, target, source)
        yield from bind_clip(y, self.bounds)


class Affine(Operation):
    """Scales and shifts each channel by `arrays["scale"]` and `arrays["shift"]`."""

    works_in_place = True

    def estimate_extra_size(self, batch_size: int) -> int:
        return 2 * batch_size * math.prod(self.output_shape[-2:])

    def bind(self, inputs: Sequence[Array], y: Array, buffers: Sequence[Array]) -> Calls:
        row = y[0] if y.ndim == 4 else y
        yield partial(
            np.multiply, inputs[0], self.layout.repeat_by_channel(self.arrays["scale"], row), y
        )
        yield partial(np.add, y, self.layout.repeat_by_channel(self.arrays["shift"], row), y)
        yield from bind_clip(y, self.bounds)


class ResidualSum(Operation):
    """Adds the outputs of `branches`, which the compiler sets."""

    works_in_place = True
    branches: list[list[Operation]]

    def bind(self, inputs: Sequence[Array], y: Array, buffers: Sequence[Array]) -> Calls:
        yield partial(np.add, *inputs, y)
        yield from bind_clip(y, self.bounds)


class Pooling(Operation):
    def compute_buffer_sizes(self, batch_size: int) -> tuple[int, int]:
        return self.output_shape[0] * math.prod(self.plan.input_shape[1:]) * batch_size, 0

    def bind(self, inputs: Sequence[Array], y: Array, buffers: Sequence[Array]) -> Calls:
        assert isinstance(self.plan.layer, Pool)
        yield from bind_pooling(self.plan.layer, inputs[0], y, buffers[0])
        yield from bind_clip(y, self.bounds)


class KernelCall(Operation):
    """Runs the training kernel of any other layer."""

    works_in_place = True

    def estimate_extra_size(self, batch_size: int) -> int:
        map_size = math.prod(self.plan.input_shape) + math.prod(self.output_shape)
        kernel = create_kernel(self.plan)
        return batch_size * map_size + kernel.estimate_scratch_size(
            self.plan.input_shape, batch_size
        )

    def bind(self, inputs: Sequence[Array], y: Array, buffers: Sequence[Array]) -> Calls:
        (x,), layer, kernel = inputs, self.plan.layer, create_kernel(self.plan)
        owns_input = np.may_share_memory(x, y)
        # These kernels treat the channel and batch axes alike, so they accept either layout.
        is_symmetric = is_built_in(layer) and isinstance(layer, Activation | GlobalAveragePool)
        source, target = (a if is_symmetric else self.layout.swap_axes(a) for a in (x, y))

        def run_kernel() -> None:
            context = Context(x.dtype, self.arrays, needs_gradients=False, owns_input=owns_input)
            target[...] = kernel.forward(np.ascontiguousarray(source), context)

        yield run_kernel
        yield from bind_clip(y, self.bounds)


def bind_pooling(layer: Pool, x: Array, y: Array, buffer: Array) -> Calls:
    """Pool `x` into `y`: rows first, since they are contiguous, and then columns."""
    rows, columns = layer.get_axes(x.shape)
    is_max = isinstance(layer, MaxPool)
    function, identity = (np.maximum, -math.inf) if is_max else (np.add, 0)
    pooled_rows = view_buffer(buffer, len(y), *x.shape[1:])
    yield from _bind_reduction(function, identity, rows, x, pooled_rows)
    yield from _bind_reduction(
        function, identity, columns, pooled_rows.swapaxes(0, 1), y.swapaxes(0, 1)
    )
    if not is_max:
        yield partial(np.multiply, y, y.dtype.type(1 / math.prod(layer.kernel)), y)


def _bind_reduction(function: np.ufunc, identity: float, axis: Axis, x: Array, y: Array) -> Calls:
    """Reduce the windows of `axis`, which is the first axis of `x`, into `y`."""
    overlaps = (
        find_overlap(tap * axis.dilation - axis.before, len(y), len(x), axis.stride)
        for tap in range(axis.kernel)
    )
    taps = sorted(((y[a], x[b]) for a, b in overlaps), key=lambda tap: -len(tap[0]))
    if len(taps) > 1 and len(taps[1][0]) == len(y):  # Two taps never read padding.
        yield partial(function, taps[0][1], taps[1][1], out=y)
        del taps[:2]
    else:
        yield partial(y.fill, identity)
    for target, source in taps:
        yield partial(function, target, source, out=target)
