"""A kernel's state during a pass: its layer's parameters, gradients and reusable buffers."""

import math
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import DTypeLike

from ...common.arrays import Array, Shape, allocate_aligned_zeros
from ..batch_norm import MOMENTUM
from ..window import Axis


def make_strided_view(array: Array, shape: Shape, strides: Shape) -> Array:
    """Return a strided view of `array`. Unlike as_strided, it checks bounds, and is faster."""
    return np.ndarray(shape, array.dtype, array, 0, strides)


@dataclass(slots=True)
class Context:
    """One layer's parameters, gradients and scratch memory, for one caller."""

    dtype: DTypeLike = np.float32
    parameters: dict[str, Array] = field(default_factory=dict)
    statistics: dict[str, Array] = field(default_factory=dict)
    rng: np.random.Generator | None = None  # Given only in training.
    statistics_momentum: float = MOMENTUM  # The weight of one batch in `statistics`.
    gradients: dict[str, Array] = field(default_factory=dict)
    needs_gradients: bool = True
    # Training does not use the gradient of the input images, so the first layer skips it.
    needs_input_gradient: bool = True
    # Sums an array over all the processes that share a batch.
    all_reduce: Callable[[Array], Array] = np.asarray
    # The values that the forward pass saves for the backward pass.
    saved: Any = None
    # True when no other layer needs this layer's input afterwards.
    owns_input: bool = False
    buffers: dict[str, Array] = field(default_factory=dict)
    shared_buffers: dict[int, Array] = field(default_factory=dict)  # Shared by all layers.

    def get_buffer(self, name: str, shape: Shape, dtype: DTypeLike | None = None) -> Array:
        """Return the buffer `name`, which starts as zeros and is reused at every step.

        A new large array costs a page fault for every 4 KB: a quarter of a training step.
        """
        array = self.buffers.get(name)
        if array is None or array.shape != shape:
            array = self.buffers[name] = allocate_aligned_zeros(shape, dtype or self.dtype)
        return array

    def get_in_place_buffer(self, x: Array, name: str) -> Array:
        """Return `x` if it may be overwritten, or else the buffer `name` with the same shape.

        Overwriting is faster, since `x` is already in the CPU cache.
        """
        return x if self.owns_input and x.flags.c_contiguous else self.get_buffer(name, x.shape)

    def get_shared_buffer(self, slot: int, shape: Shape) -> Array:
        """Return scratch memory that the next layer reuses, so that it stays in the CPU cache."""
        size = math.prod(shape)
        if slot not in self.shared_buffers or self.shared_buffers[slot].size < size:
            self.shared_buffers.pop(slot, None)  # Free it first, or the peak would include both.
            self.shared_buffers[slot] = allocate_aligned_zeros((size,), self.dtype)
        return self.shared_buffers[slot][:size].reshape(shape)

    def pad_input(self, x: Array, rows: Axis, columns: Axis, name: str = "padded") -> Array:
        """Return the (H, W, C, N) array `x` with zero padding, in contiguous memory."""
        shape = (rows.padded_size, columns.padded_size, *x.shape[2:])
        if shape == x.shape and x.flags.c_contiguous:
            return x
        padded = self.get_buffer(name, shape)
        padded[rows.input_slice, columns.input_slice] = x
        return padded
