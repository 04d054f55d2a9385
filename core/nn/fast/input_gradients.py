"""The gradient of a trained network with respect to one input image.

Explanations need no weight gradients, so the backward pass does half of training's work, and no
layer input is saved for it. Each operation takes one example, (H, W, C) or (F,), and returns its
output with a function that maps the output's gradient to the input's.
"""

import math
from collections import deque
from collections.abc import Callable, Sequence
from functools import partial

import numpy as np
from numpy.typing import DTypeLike

from ...common.arrays import Array
from ...common.tasks import report_progress
from ..batch_norm import BatchNorm
from ..conv import Conv
from ..dense import Dense
from ..layer import Arrays, Layer
from ..network import Network
from ..residual import BRANCHES, Residual, select_arrays
from ..stack import LayerPlan, iter_plans
from ..window import Axis, WindowLayer
from .context import make_strided_view
from .folding import compute_scale_and_shift
from .inference.calls import Bounds
from .inference.channels_last import is_pointwise
from .inference.compiler import CLIP_BOUNDS

type Backward = Callable[[Array], Array]
type Operation = Callable[[Array], tuple[Array, Backward]]

MIN_RUN_SIZE = 256  # Of an inner loop that is long enough to be fast.
TEMPORARY_COPY_COUNT = 4  # The arrays of one layer's size that exist at once, at most.


class InputGradientPass:
    """The forward and backward pass of one example, with batch norm folded.

    If `probe` is a layer's prefix in `Network.tensors`, such as "3.layers.0.", the passes record
    that layer's output in `activation`, and the gradient of that output in `activation_gradient`.
    """

    activation: Array
    activation_gradient: Array

    def __init__(
        self, network: Network, probe: str | None = None, dtype: DTypeLike = np.float32
    ) -> None:
        self._probe, self._dtype = probe, dtype
        self._operation = self._compile_layers(network.plans, network.tensors(), "")

    def forward(self, x: Array) -> tuple[Array, Backward]:
        """Return the output for `x`, and the function that maps its gradient to that of `x`."""
        return self._operation(x.astype(self._dtype))

    def _compile_layers(self, plans: Sequence[LayerPlan], tensors: Arrays, start: str) -> Operation:
        """Chain the operations of `plans`, whose prefixes begin with `start`."""
        pending = deque((f"{start}{index}.", plan) for index, plan in enumerate(plans))
        operations: list[Operation] = []

        def get_arrays(prefix: str) -> Arrays:
            arrays = select_arrays(tensors, prefix)
            return {name: array.astype(self._dtype, copy=False) for name, array in arrays.items()}

        def can_fuse_next(prefix: str, *layer_types: type | None) -> bool:
            is_match = bool(pending) and type(pending[0][1].layer) in layer_types
            return is_match and prefix != self._probe

        while pending:
            prefix, plan = pending.popleft()
            layer, arrays = plan.layer, {} if plan.branches else get_arrays(prefix)
            operation: Operation | None = None
            if type(layer) is Residual:
                branches = [
                    self._compile_layers(branch, tensors, f"{prefix}{name}.")
                    for name, branch in zip(BRANCHES, plan.branches, strict=True)
                ]
                operation = partial(_run_residual, branches)
            elif type(layer) is BatchNorm:
                operation = partial(_run_affine, *compute_scale_and_shift(arrays))
            elif kernel := _select_weighted_kernel(plan):
                scale, shift = np.ones_like(arrays["bias"]), np.zeros_like(arrays["bias"])
                if can_fuse_next(prefix, BatchNorm):
                    prefix, _ = pending.popleft()
                    scale, shift = compute_scale_and_shift(get_arrays(prefix))
                # (F, C, kh, kw) becomes (F, kh, kw, C), the order of a window's values.
                weight = np.moveaxis(arrays["weight"], 1, -1)
                weight = np.multiply(weight, scale.reshape(-1, *[1] * (weight.ndim - 1)), order="C")
                operation = partial(kernel, weight, arrays["bias"] * scale + shift)
            if operation and can_fuse_next(prefix, *CLIP_BOUNDS):
                prefix, activation = pending.popleft()
                operation = partial(_run_clipped, operation, CLIP_BOUNDS[type(activation.layer)])
            operations.append(operation or partial(_run_reference, layer, arrays))
            if prefix == self._probe:
                operations.append(self._record_activation)
        return partial(_run_chain, operations)

    def _record_activation(self, x: Array) -> tuple[Array, Backward]:
        def record_gradient(dy: Array) -> Array:
            self.activation_gradient = dy
            return dy

        self.activation = x
        return x, record_gradient


def estimate_gradient_bytes(network: Network, dtype: DTypeLike = np.float32) -> int:
    """Return an upper bound on the memory of an `InputGradientPass` of `network` in use."""
    plans = list(iter_plans(network.plans))
    # Any layer but batch norm may save its input.
    saved_size = sum(math.prod(x.input_shape) for x in plans if type(x.layer) is not BatchNorm)
    temporary_size = TEMPORARY_COPY_COUNT * max(map(_count_temporary_elements, plans))
    return np.dtype(dtype).itemsize * (network.weights.size + saved_size + temporary_size)


def _count_temporary_elements(plan: LayerPlan) -> int:
    """Estimate the size of a layer's temporary arrays, including any im2col matrix."""
    layer, input_size = plan.layer, math.prod(plan.input_shape)
    if isinstance(layer, WindowLayer):
        rows, columns = layer.get_axes(plan.input_shape)
        input_size = (rows.padded_size + rows.span) * (columns.padded_size + columns.span)
        input_size *= plan.input_shape[2]
        if isinstance(layer, Conv) and layer.groups == 1:
            input_size += plan.mac_count // layer.filters
    return input_size + math.prod(plan.output_shape) + plan.parameter_count // 2


def _select_weighted_kernel(plan: LayerPlan) -> Callable[..., tuple[Array, Backward]] | None:
    """Return the function of (weight, bias, x) for a built-in dense layer or convolution."""
    layer = plan.layer
    if type(layer) is Dense:
        return _run_dense
    if type(layer) is not Conv:
        return None
    axes = layer.get_axes(plan.input_shape)
    if layer.groups == 1:
        return _run_dense if is_pointwise(axes) else partial(_run_convolution, axes)
    is_depthwise = layer.groups == layer.filters == plan.input_shape[2]
    return partial(_run_depthwise, axes) if is_depthwise else None


def _run_chain(operations: Sequence[Operation], x: Array) -> tuple[Array, Backward]:
    backwards = []
    for operation in operations:
        report_progress()
        x, backward = operation(x)
        backwards.append(backward)

    def backpropagate(dy: Array) -> Array:
        for backward in reversed(backwards):
            report_progress()
            dy = backward(dy)
        return dy

    return x, backpropagate


def _run_residual(branches: Sequence[Operation], x: Array) -> tuple[Array, Backward]:
    (y, backward), (skipped, backward_skipped) = (branch(x) for branch in branches)
    return y + skipped, lambda dy: backward(dy) + backward_skipped(dy)


def _run_clipped(operation: Operation, bounds: Bounds, x: Array) -> tuple[Array, Backward]:
    """Apply `operation`, whose output must be a new array, and then ReLU or ReLU6 in place."""
    y, backward = operation(x)
    is_active = (y > bounds[0]) & (y < bounds[1])
    return y.clip(*bounds, out=y), lambda dy: backward(dy * is_active)


def _run_affine(scale: Array, shift: Array, x: Array) -> tuple[Array, Backward]:
    return x * scale + shift, lambda dy: dy * scale


def _run_dense(weight: Array, bias: Array, x: Array) -> tuple[Array, Backward]:
    """Apply a dense layer to the last axis of `x`. For an image, that is a 1×1 convolution."""
    matrix, shape = weight.reshape(len(weight), -1), x.shape
    y = x.reshape(-1, shape[-1]) @ matrix.T
    y += bias
    return (
        y.reshape(*shape[:-1], -1),
        lambda dy: (dy.reshape(-1, len(matrix)) @ matrix).reshape(shape),
    )


def _run_convolution(
    axes: Sequence[Axis], weight: Array, bias: Array, x: Array
) -> tuple[Array, Backward]:
    """Apply a dense layer to each window, as im2col does."""
    windows = _get_windows(axes, x)
    shape = windows.shape
    y, backward = _run_dense(weight, bias, windows.reshape(*shape[:2], -1))

    def backpropagate(dy: Array) -> Array:
        d_windows = backward(dy).reshape(shape)
        return _sum_tap_gradients(axes, shape[-1], dy.dtype, lambda i, j: d_windows[:, :, i, j])

    return y, backpropagate


def _run_depthwise(
    axes: Sequence[Axis], weight: Array, bias: Array, x: Array
) -> tuple[Array, Backward]:
    taps = np.ascontiguousarray(weight[..., 0].transpose(1, 2, 0))
    y = _filter_channels(_get_windows(axes, x), taps)
    y += bias

    def backpropagate(dy: Array) -> Array:
        if axes[0].stride > 1:
            return _sum_tap_gradients(axes, len(bias), dy.dtype, lambda i, j: dy * taps[i, j])
        # At stride 1, the gradient is a convolution with the flipped filter.
        full_axes = [
            axis._replace(size=axis.output_size, before=axis.span - 1, after=axis.span - 1)
            for axis in axes
        ]
        windows = _get_windows(full_axes, dy)[axes[0].input_slice, axes[1].input_slice]
        return _filter_channels(windows, taps[::-1, ::-1])

    return y, backpropagate


def _filter_channels(windows: Array, taps: Array) -> Array:
    """Return each channel's sum of `windows`, from `_get_windows`, times the (kh, kw, C) `taps`."""
    height, width, *_, channels = windows.shape
    if channels < MIN_RUN_SIZE and windows.strides[1] == channels * windows.itemsize:
        # At stride 1 a tap reads a contiguous row, which makes a longer inner loop.
        windows = windows.transpose(0, 2, 3, 1, 4).reshape(height, 1, *taps.shape[:2], -1)
        taps = np.tile(taps, width)
    y: Array = np.einsum("hwijc,ijc->hwc", windows, taps)
    return y.reshape(height, width, channels)


def _run_reference(layer: Layer, arrays: Arrays, x: Array) -> tuple[Array, Backward]:
    """Run the layer's own passes on a batch of one example."""
    batch = x[..., None]

    def backpropagate(dy: Array) -> Array:
        result = layer.backward(dy[..., None].copy(), batch, **arrays)
        dx: Array = result[0] if isinstance(result, tuple) else result
        return dx[..., 0]

    return layer.forward(batch, **arrays)[..., 0], backpropagate


def _get_windows(axes: Sequence[Axis], x: Array) -> Array:
    """Pad `x`, and view it as (output rows, output columns, window rows, window columns, C)."""
    rows, columns = axes
    padded = np.zeros((rows.padded_size, columns.padded_size, x.shape[2]), x.dtype)
    padded[rows.input_slice, columns.input_slice] = x
    row, column, item = padded.strides
    shape = rows.output_size, columns.output_size, rows.kernel, columns.kernel, x.shape[2]
    outer_strides = row * rows.stride, column * columns.stride
    inner_strides = row * rows.dilation, column * columns.dilation, item
    return make_strided_view(padded, shape, outer_strides + inner_strides)


def _sum_tap_gradients(
    axes: Sequence[Axis], channels: int, dtype: DTypeLike, get_gradient: Callable[[int, int], Array]
) -> Array:
    """Return dx, given the gradient of the input values that each tap (i, j) reads."""
    rows, columns = axes
    dx = np.zeros((rows.padded_size, columns.padded_size, channels), dtype)
    for i, j in np.ndindex(rows.kernel, columns.kernel):
        dx[rows.get_tap_slice(i), columns.get_tap_slice(j)] += get_gradient(i, j)
    return dx[rows.input_slice, columns.input_slice]
