"""A filter, ReLU and pooling pipeline, and the computation behind any one output pixel."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from ..common.arrays import Array
from ..common.errors import LabError
from ..nn.pooling import MaxPool, Pool
from ..nn.window import Axis, Padding, compute_window_axes
from .convolve import convolve
from .kernels import Filter


class PixelTrace(NamedTuple):
    """The computation of one output pixel. `window` and each of `kernels` are (kh, kw, C)."""

    top: int  # Of the window, in the padded image.
    left: int
    window: Array
    kernels: list[Array]
    pooled: Array | None  # The values in the pooling window.
    value: float

    @property
    def weighted_sums(self) -> list[float]:
        return [float((self.window * kernel).sum()) for kernel in self.kernels]


@dataclass(frozen=True)
class Pipeline:
    filter: Filter
    padding: Padding = 0
    stride: int = 1
    relu: bool = False
    pool: Pool | None = None

    def get_axes(self, image: Array) -> tuple[Axis, Axis]:
        """Return the filter's row and column axes for `image`."""
        kernel = self.filter.kernels[0].shape[:2]
        return compute_window_axes(image.shape, kernel, self.stride, self.padding)

    def apply(self, image: Array) -> Array:
        """Apply the filter, and then any ReLU and pooling, to `image`."""
        return self._apply_pooling(self._compute_activations(image))

    def convolve_channels(self, image: Array) -> list[Array]:
        """Return each colour channel's contribution to the first kernel's result."""
        kernel = self._broadcast_kernels(image)[0]
        return [self._apply_kernel(image[..., c], kernel[..., c]) for c in range(image.shape[2])]

    def trace_pixel(self, image: Array, row: int, column: int) -> PixelTrace:
        """Return the intermediate values that produce the output pixel at (`row`, `column`).

        With pooling, trace the window's argmax (max pooling) or first element (average pooling).
        """
        activated, pooled = self._compute_activations(image), None
        value = float(self._apply_pooling(activated)[row, column])
        if self.pool:
            row, column = row * self.pool.stride, column * self.pool.stride
            pooled = activated[row:, column:][: self.pool.kernel[0], : self.pool.kernel[1]]
            index = int(pooled.argmax()) if isinstance(self.pool, MaxPool) else 0
            row, column = row + index // pooled.shape[1], column + index % pooled.shape[1]
        rows, columns = self.get_axes(image)
        top, left = row * self.stride, column * self.stride
        window = np.atleast_3d(self.pad_image(image))[top:, left:][: rows.kernel, : columns.kernel]
        return PixelTrace(
            top, left, window.astype(float), self._broadcast_kernels(image), pooled, value
        )

    def pad_image(self, image: Array) -> Array:
        borders = [(axis.before, axis.after) for axis in self.get_axes(image)]
        return np.pad(image, borders + [(0, 0)] * (image.ndim - 2))

    def _broadcast_kernels(self, image: Array) -> list[Array]:
        """Return each kernel with one slice for each channel of `image`."""
        channels = np.atleast_3d(image).shape[2]
        kernels = [np.atleast_3d(kernel) for kernel in self.filter.kernels]
        if channels == 1:  # Grey is the same in every channel, so the slices add up.
            return [kernel.sum(axis=2, keepdims=True) for kernel in kernels]
        return [np.broadcast_to(kernel, (*kernel.shape[:2], channels)) for kernel in kernels]

    def _apply_kernel(self, image: Array, kernel: Array) -> Array:
        return convolve(image, kernel, padding=self.padding, stride=self.stride)

    def _compute_activations(self, image: Array) -> Array:
        """Apply the filter and any ReLU. Two kernels' results are combined as a magnitude."""
        result, *others = (
            self._apply_kernel(image, kernel) for kernel in self._broadcast_kernels(image)
        )
        for other in others:
            np.hypot(result, other, out=result)
        return result.clip(min=0, out=result) if self.relu else result

    def _apply_pooling(self, result: Array) -> Array:
        if not self.pool:
            return result
        if min(result.shape) < max(self.pool.kernel):
            raise LabError("The result is too small to pool. Lower the stride, or add padding.")
        return self.pool.forward(result[..., None, None])[..., 0, 0]
