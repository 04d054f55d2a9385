"""The ONNX operators that slide a window or pad for one."""

import math
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from typing import Any

import numpy as np

from ....common.arrays import Array, Shape
from ....common.errors import LabError
from ....nn import AveragePool, Conv, Dense, GlobalAveragePool, MaxPool, ReLU, ReLU6, Sigmoid
from ....nn.layer import format_shape
from ....nn.window import Axis, WindowLayer
from .constants import read_slices
from .parsing import Node
from .symbolic import PendingPadding, SymbolicTensor

NO_PADDING = PendingPadding((0, 0), (0, 0), 0)


def convert_conv(
    node: Node, x: SymbolicTensor, weight: Array, bias: Array | None = None
) -> SymbolicTensor:
    if weight.ndim != 4:
        raise LabError(f"Only 2D convolution is supported, and this is {weight.ndim - 2}D.")
    if x.padding and x.padding.fill != 0:
        raise LabError("The Pad before it must fill with zeros.")
    x, axes = _read_window(node, x, weight.shape[2:])
    groups, bias = node.attributes.get("group", 1), np.zeros(len(weight)) if bias is None else bias
    if x.is_flat and groups == 1 and all(axis.padded_size == 1 for axis in axes):
        arrays = {"weight": weight.reshape(len(weight), -1), "bias": bias}
        return x.append(Dense(units=len(weight)), arrays).arrange_axes("nchw")
    layer = _create_window_layer(Conv, axes, filters=len(weight), groups=groups)
    return x.append(layer, {"weight": weight, "bias": bias})


def convert_max_pool(node: Node, x: SymbolicTensor) -> SymbolicTensor:
    padding, is_non_negative = x.padding, isinstance(x.last_layer, ReLU | ReLU6 | Sigmoid)
    x, axes = _read_window(node, x, node.attributes["kernel_shape"])
    if padding:  # It must never exceed the window's largest value.
        repeats_tap = padding.fill is None and axes[0].dilation == axes[1].dilation == 1
        if not (repeats_tap or padding.fill == -np.inf or (padding.fill == 0 and is_non_negative)):
            raise LabError("The Pad before it could change the maximum. Pad in the pooling itself.")
    return x.append(_create_window_layer(MaxPool, axes))


def convert_average_pool(node: Node, x: SymbolicTensor) -> SymbolicTensor:
    padding = x.padding or NO_PADDING
    x, axes = _read_window(node, x, node.attributes["kernel_shape"])
    counts_padding = node.attributes.get("count_include_pad") and not node.attributes.get(
        "ceil_mode"
    )
    for axis, before, after in zip(axes, padding.before, padding.after, strict=True):
        overhang = axis.get_input_indices(axis.output_size - 1)[-1] + 1 - axis.size
        if padding.fill != 0 or not (
            counts_padding or (axis.before == before and overhang <= after)
        ):
            raise LabError("Average pooling here counts padding as zeros, and this node does not.")
    return x.append(_create_window_layer(AveragePool, axes))


def convert_global_pool(node: Node, x: SymbolicTensor, axes: Array | None = None) -> SymbolicTensor:
    """Convert global pooling, or a ReduceMean or ReduceMax over the rows and columns."""
    dimensions = range(len(x.shape))
    if node.operator.startswith("Global"):
        reduced = set(dimensions[2:])
    else:
        reduced = {dimensions[axis] for axis in node.get_integers("axes", axes) or dimensions}
    groups = x.group_axes()
    if sorted("".join(groups[axis] for axis in reduced)) != list(x.select_non_singleton_axes("hw")):
        raise LabError("It must reduce exactly the rows and columns of an image.")
    keeps_dimensions = node.attributes.get("keepdims", 1)
    shape = [1 if axis in reduced else x.shape[axis] for axis in dimensions]
    shape = [shape[axis] for axis in dimensions if keeps_dimensions or axis not in reduced]
    order = "".join(groups[axis] for axis in dimensions if axis not in reduced)
    if not x.is_flat or x.select_non_singleton_axes("hw"):
        pool = (
            MaxPool(size=_compact_kernel_size(x.layer_shape[:2]), stride=1)
            if "Max" in node.operator
            else None
        )
        x = x.append(pool or GlobalAveragePool())
    return x.arrange_axes(order, tuple(shape))


def convert_pad(
    node: Node,
    x: SymbolicTensor,
    pads: Array | None = None,
    value: Array | None = None,
    axes: Array | None = None,
) -> SymbolicTensor:
    widths = node.get_integers("pads", pads) or []
    before, after = [0] * len(x.shape), [0] * len(x.shape)
    padded_axes = node.get_integers("axes", axes) or range(len(x.shape))
    for index, axis in enumerate(padded_axes):
        before[axis], after[axis] = widths[index], widths[len(padded_axes) + index]
    if not any(widths):
        return x
    x.require_no_pending_operations()
    mode = node.attributes.get("mode", b"constant")
    if mode not in {b"constant", b"edge"} or min(widths) < 0:
        raise LabError("Only padding with a constant is supported, without cropping.")
    fill = float(node.attributes.get("value", 0) if value is None else value.item())
    for order in "nchw", "nhwc":
        row = order.index("h")
        padding = PendingPadding(
            (before[row], before[row + 1]),
            (after[row], after[row + 1]),
            fill if mode == b"constant" else None,
        )
        if x.has_layout(order) and sum(padding.before + padding.after) == sum(widths):
            sizes = {axis: x.shape[i] + before[i] + after[i] for i, axis in enumerate(order)}
            return replace(x, sizes=sizes, padding=padding).arrange_axes(order)
    raise LabError("Only the rows and columns of an image can be padded.")


def convert_slice(node: Node, x: SymbolicTensor, *arguments: Array | None) -> SymbolicTensor:
    """Convert a strided Slice, x[:, ::2, ::2], which Keras emits for a strided 1×1 convolution."""
    for dimension, selection in enumerate(read_slices(node, len(x.shape), *arguments)):
        length, axis = x.shape[dimension], x.group_axes()[dimension]
        indices = range(length)[selection]
        if indices == range(length):
            continue
        if axis not in {"h", "w"} or indices != range(0, length, abs(indices.step)):
            raise LabError("It selects some of the values, which no layer does.")
        other_axis = "w" if axis == "h" else "h"
        order, shape = x.order, (*x.shape[:dimension], len(indices), *x.shape[dimension + 1 :])
        if x.subsampling == (other_axis, indices.step):
            x = replace(x, subsampling=None).append(MaxPool(size=1, stride=indices.step))
        elif x.sizes[other_axis] == 1:
            x = x.append(MaxPool(size=1, stride=indices.step))
        else:
            x.require_no_pending_operations()
            x = replace(x, sizes=x.sizes | {axis: len(indices)}, subsampling=(axis, indices.step))
        x = x.arrange_axes(order, shape)
    return x


def _read_window(node: Node, x: SymbolicTensor, kernel: Shape) -> tuple[SymbolicTensor, list[Axis]]:
    """Return `x` without its pending padding, and the window axes that include that padding."""
    if len(kernel) != 2 or not x.has_layout("nchw"):
        raise LabError(f"Its input must be (N, C, H, W) images, and is {format_shape(x.shape)}.")
    padding, attributes, axes, sizes = x.padding or NO_PADDING, node.attributes, [], dict(x.sizes)
    for index, name in enumerate("hw"):
        stride, dilation = (attributes.get(key, [1, 1])[index] for key in ("strides", "dilations"))
        before, after = attributes.get("pads", [0] * 4)[index::2]
        axis = Axis(x.sizes[name], kernel[index], stride, dilation)
        if (mode := attributes.get("auto_pad")) in (b"SAME_UPPER", b"SAME_LOWER"):
            total = max((axis.size - 1) // stride * stride + axis.span - axis.size, 0)
            before = (total + (mode == b"SAME_LOWER")) // 2
            after = total - before
        elif attributes.get("ceil_mode"):
            count = math.ceil((before + axis.size + after - axis.span) / stride) + 1
            # No window starts in the padding after the image.
            count = min(count, (before + axis.size - 1) // stride + 1)
            after = max((count - 1) * stride + axis.span - before - axis.size, 0)
        if min(before, after) < 0 or min(axis[:4]) < 1:
            raise ValueError("its window has a negative size")
        sizes[name] -= padding.before[index] + padding.after[index]
        before, after = before + padding.before[index], after + padding.after[index]
        axes.append(axis._replace(size=sizes[name], before=before, after=after))
    return replace(x, sizes=sizes, padding=None).arrange_axes("nchw"), axes


def _create_window_layer(
    layer_type: type[WindowLayer], axes: list[Axis], **settings: Any
) -> WindowLayer:
    """Create a layer of `layer_type` whose windows read the same input indices as `axes`."""
    strides = [axis.stride for axis in axes if axis.output_size > 1] or [1]
    dilations = [axis.dilation for axis in axes if axis.kernel > 1] or [1]
    if len(set(strides)) > 1 or len(set(dilations)) > 1:
        raise LabError("Its stride and its dilation must each be the same for rows and columns.")
    stride = axes[0].stride if axes[0].stride == axes[1].stride else strides[0]
    settings |= {
        "size": _compact_kernel_size([axis.kernel for axis in axes]),
        "dilation": dilations[0],
    }
    expected = [(axis.before, axis.output_size) for axis in axes]
    for padding in axes[0].before, "same":
        layer = layer_type(**settings, stride=stride, padding=padding)
        with suppress(LabError):
            actual = layer.get_axes((axes[0].size, axes[1].size, 1))
            is_allowed = padding == "same" or axes[0].before <= layer.max_padding
            if is_allowed and [(axis.before, axis.output_size) for axis in actual] == expected:
                return layer
    widths = [(axis.before, axis.after) for axis in axes]
    raise LabError(f'Its padding of {widths} is neither equal on all sides nor "same" padding.')


def _compact_kernel_size(kernel: Sequence[int]) -> int | tuple[int, int]:
    """Return `kernel` as one integer if it is square, or else as (height, width)."""
    return kernel[0] if kernel[0] == kernel[1] else (kernel[0], kernel[1])
