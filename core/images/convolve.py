"""Convolution of one image of any size with one kernel.

The network's convolutions are fast because they process a batch of small images at once. A single
photo needs another arrangement: take a strip of rows, stack one shifted copy of it for each column
of the kernel, and multiply by a matrix that holds the kernel once for each row of the result.
"""

from numbers import Integral

import numpy as np
from numpy.typing import ArrayLike

from ..common.arrays import Array
from ..common.errors import LabError
from ..common.limits import limits
from ..nn.fast.matmul import matmul
from ..nn.fast.tuning import limit_blas_threads
from ..nn.window import MAX_SIDE, Axis, Padding, compute_window_axes


@limit_blas_threads()
def convolve(
    image: ArrayLike, kernel: ArrayLike, *, padding: Padding = 0, stride: int = 1
) -> Array:
    """Return the signed float32 convolution, with the kernel not flipped and channels summed.

    `image` is (H, W) or (H, W, C). `kernel` is (kh, kw), used on every channel, or (kh, kw, C).
    """
    pixels, taps = _validate_array(image, "image"), _validate_array(kernel, "kernel")
    rows, columns = _compute_convolution_axes(pixels, taps, padding, stride)
    channels = taps.shape[2]
    height = min(rows.output_size, max((32 if columns.output_size < 64 else 8) // stride, 1))
    strip_height = (height - 1) * stride + rows.kernel

    matrix = np.zeros((height, strip_height, columns.kernel, channels), np.float32)
    starts = np.arange(height)[:, None]
    matrix[starts, starts * stride + np.arange(rows.kernel)] = taps
    strip = np.zeros((strip_height, channels, columns.padded_size), np.float32)
    stack = np.empty((strip_height, columns.kernel, channels, columns.output_size), np.float32)
    result = np.empty((rows.output_size, columns.output_size), np.float32)
    for top in range(0, rows.output_size, height):
        _copy_padded_rows(strip[..., columns.input_slice], pixels, top * stride - rows.before)
        for tap in range(columns.kernel):
            stack[:, tap] = strip[..., columns.get_tap_slice(tap)]
        out = result[top : top + height]
        matmul(
            matrix[: len(out)].reshape(len(out), -1), stack.reshape(-1, columns.output_size), out
        )
    return result


def _copy_padded_rows(strip: Array, pixels: Array, first_row: int) -> None:
    """Copy image rows from `first_row` into `strip`, with zeros for rows outside the image."""
    top_padding = max(-first_row, 0)
    part = pixels[first_row + top_padding : max(first_row + len(strip), 0)].swapaxes(1, 2)
    strip[:top_padding] = strip[top_padding + len(part) :] = 0
    target = strip[top_padding : top_padding + len(part)]
    if part.shape == target.shape:
        target[...] = part
        return
    # One kernel for all channels: adding them first gives the same sum for a third of the work.
    target[:, 0] = part[:, 0]
    for channel in range(1, part.shape[1]):
        target[:, 0] += part[:, channel]


def _validate_array(values: ArrayLike, name: str) -> Array:
    """Return `values` as a 3D array. Raise LabError unless it is a finite 2D or 3D array."""
    message = f"The {name} must be a grid of finite numbers, as (H, W) or (H, W, channels)."
    try:
        array = np.asarray(values)
    except ValueError:
        raise LabError(message) from None
    if array.ndim not in {2, 3} or not array.size or array.dtype.kind not in "buif":
        raise LabError(message)
    if array.dtype.kind == "f" and not np.isfinite(array).all():
        raise LabError(message)
    return np.atleast_3d(array)


def _compute_convolution_axes(
    pixels: Array, taps: Array, padding: Padding, stride: int
) -> tuple[Axis, Axis]:
    """Validate the convolution's arguments, and return its row and column axes."""
    if not isinstance(stride, Integral) or stride < 1:
        raise LabError(f"stride must be a positive integer, got {stride!r}.")
    if padding != "same" and (not isinstance(padding, Integral) or padding < 0):
        raise LabError(f'padding must be a non-negative integer or "same", got {padding!r}.')
    if taps.shape[2] not in {1, pixels.shape[2]}:
        raise LabError(
            f"The kernel has {taps.shape[2]} channels and the image has {pixels.shape[2]}. "
            "Give the kernel as many, or make it two-dimensional."
        )
    rows, columns = compute_window_axes(pixels.shape, taps.shape[:2], stride, padding)
    if max(taps.shape[:2]) > MAX_SIDE:
        raise LabError(f"A kernel's side is limited to {MAX_SIDE}. Use a smaller one.")
    if rows.padded_size * columns.padded_size > 2 * max(
        limits.picture_megapixels * 1e6, pixels.size
    ):
        raise LabError("That much padding takes the image past the size limit. Use less.")
    return rows, columns
