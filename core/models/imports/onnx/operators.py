"""What each supported ONNX operator does to a `SymbolicTensor`. Other inputs are constants."""

import math
from collections.abc import Callable
from dataclasses import replace
from itertools import takewhile
from typing import Any

import numpy as np

from ....common.arrays import Array
from ....common.errors import LabError
from ....nn import BatchNorm, Conv, Dense, LeakyReLU, MaxPool, ReLU, ReLU6, Shuffle, Sigmoid, Tanh
from ....nn.batch_norm import EPSILON
from ....nn.layer import format_shape
from ....nn.losses import MIN_OUTPUT
from ....nn.shuffle import get_permutation
from ..assembly import TrainedLayer, join_branches
from . import windows
from .constants import RESHAPING_OPERATORS, compute_shape, get_cast_dtype, infer_new_shape
from .parsing import Node
from .symbolic import SymbolicTensor

ZERO, ONE = np.array(0.0), np.array(1.0)
ARITHMETIC_OPERATORS = {"Add", "Sum", "Sub", "Mul", "Div"}


def convert_node(node: Node, inputs: list[Any]) -> SymbolicTensor | Array:
    """Apply `node` to `inputs`, of which at least one is a SymbolicTensor."""
    if node.operator in ARITHMETIC_OPERATORS:
        return _convert_arithmetic(node, *inputs)
    if node.operator not in CONVERTERS:
        raise LabError("It is supported only on constants, and here it reads the image.")
    if node.operator != "CastLike" and any(isinstance(x, SymbolicTensor) for x in inputs[1:]):
        raise LabError("Only its first input may depend on the image.")
    return CONVERTERS[node.operator](node, *inputs)


def _convert_arithmetic(node: Node, a: Any, b: Any) -> SymbolicTensor:
    is_first = isinstance(a, SymbolicTensor)
    x, constant = (a, b) if is_first else (b, a)
    if isinstance(constant, SymbolicTensor):
        if node.operator in {"Add", "Sum"}:
            return _add_branches(a, b)
        raise LabError("One of its inputs must be a constant. Two branches can only be added.")
    x.budget.reserve_array(constant.shape)
    constant = constant.astype(float)
    match node.operator, is_first:
        case "Mul", _:
            return x.apply_affine(constant, ZERO)
        case "Div", True:
            return x.apply_affine(np.asarray(1 / constant), ZERO)
        case "Div", False:
            raise LabError("Only division by a constant is supported.")
        case "Sub", True:
            return x.apply_affine(ONE, np.asarray(-constant))
        case "Sub", False:
            return x.apply_affine(-ONE, constant)
    return x.apply_affine(ONE, constant)


def _add_branches(a: SymbolicTensor, b: SymbolicTensor) -> SymbolicTensor:
    """Convert `a` + `b` to a residual block of the layers after their last shared layer."""
    a.require_no_pending_operations()
    b.require_no_pending_operations()
    if a.shape != b.shape:
        raise LabError(f"It adds {format_shape(a.shape)} to {format_shape(b.shape)}.")
    if (a.order, a.sizes) != (b.order, b.sizes):
        a, b = a.to_vector(), b.to_vector()
    elif a.is_flat or b.is_flat:
        a, b = a.flatten(), b.flatten()
    pairs = zip(a.layers, b.layers, strict=False)
    trunk = tuple(x for x, _ in takewhile(lambda pair: pair[0] is pair[1], pairs))
    main, shortcut = sorted((x.layers[len(trunk) :] for x in (a, b)), key=len, reverse=True)
    if not main:
        return a.apply_affine(2 * ONE, ZERO)
    return a.replace_layers((*trunk, join_branches(main, shortcut)))


def _convert_matrix_product(
    node: Node, x: SymbolicTensor, matrix: Array, bias: Array | None = None
) -> SymbolicTensor:
    """Convert Gemm or MatMul, which Keras also writes for a 1×1 convolution."""
    attributes = node.attributes
    if attributes.get("transA") or matrix.ndim != 2:
        raise LabError("It must multiply its input by one constant matrix, from the right.")
    weight = matrix if attributes.get("transB") else matrix.T
    *leading_groups, feature_axes = x.group_axes()
    output_shape, zeros = (*x.shape[:-1], len(weight)), np.zeros(len(weight))
    if "".join(leading_groups) == x.select_non_singleton_axes("n"):
        # Reorder the columns from ONNX's order of the features to that of Flatten.
        x.budget.reserve_array(
            weight.shape if feature_axes != x.select_non_singleton_axes("chw") else ()
        )
        columns = weight.reshape(len(weight), *(x.sizes[axis] for axis in feature_axes))
        permutation = [1 + feature_axes.index(axis) for axis in x.select_non_singleton_axes("chw")]
        weight = columns.transpose(0, *permutation).reshape(weight.shape)
        y = x.flatten().append(Dense(units=len(weight)), {"weight": weight, "bias": zeros})
    elif x.has_layout("nhwc"):
        arrays = {"weight": weight[:, :, None, None], "bias": zeros}
        y = x.append(Conv(filters=len(weight), size=1), arrays).arrange_axes("nhwc")
        pool = None if x.is_shared else x.last_layer
        if isinstance(pool, MaxPool) and pool == MaxPool(size=1, stride=pool.stride):
            strided = Conv(filters=len(weight), size=1, stride=pool.stride)
            y = replace(y, layers=(*x.layers[:-1], TrainedLayer(strided, arrays)))
    else:
        raise LabError(f"Its input must be vectors, and is {format_shape(x.shape)}.")
    shift = ZERO if bias is None else np.asarray(attributes.get("beta", 1) * bias)
    return replace(y, shape=output_shape).apply_affine(attributes.get("alpha", 1) * ONE, shift)


def _convert_batch_norm(node: Node, x: SymbolicTensor, *constants: Array) -> SymbolicTensor:
    if node.attributes.get("training_mode"):
        raise LabError("It is in training mode. Call model.eval() before you export.")
    x = x.flatten() if len(x.shape) == 2 else x
    shape = (-1, *[1] * (len(x.shape) - 2))
    names = "weight", "bias", "running_mean", "running_var"
    arrays = {
        name: x.extract_channel_values(constant.reshape(shape))
        for name, constant in zip(names, constants, strict=True)
    }
    arrays["running_var"] += node.attributes.get("epsilon", 1e-5) - np.float32(EPSILON)
    if not (arrays["running_var"] + EPSILON > 0).all():
        raise LabError("It has a variance that is not positive.")
    return x.append(BatchNorm(), arrays)


def _convert_clip(
    node: Node, x: SymbolicTensor, low: Array | None = None, high: Array | None = None
) -> SymbolicTensor:
    """Convert Clip, or Max or Min with a constant."""
    low, high = (None, low) if node.operator == "Min" else (low, high)
    minimum = node.attributes.get("min", -math.inf) if low is None else low.item()
    maximum = node.attributes.get("max", math.inf) if high is None else high.item()
    if minimum <= 0 and isinstance(x.last_layer, ReLU) and not x.is_shared:
        x, minimum = replace(x, layers=x.layers[:-1]), 0
    if not 0 <= minimum <= 2 * MIN_OUTPUT or not (maximum == 6 or maximum > 1e38):
        raise LabError(f"It clips from {minimum:g} to {maximum:g}, unlike ReLU and ReLU6.")
    return x.append(ReLU6() if maximum == 6 else ReLU())


def _convert_softmax(node: Node, x: SymbolicTensor) -> SymbolicTensor:
    """Mark `x` as the logits, since a model applies the softmax itself."""
    x.require_no_pending_operations()
    class_axes = x.group_axes()[node.attributes.get("axis", -1 if node.opset >= 13 else 1)]
    if class_axes != x.order.replace("n", "") or not class_axes:
        raise LabError("It must be over all of one image's class scores.")
    if node.operator != "LpNormalization":
        return replace(x, loss="cross_entropy")
    if node.attributes.get("p") != 1 or not isinstance(x.last_layer, ReLU):
        raise LabError("It is supported only as Digit Lab exports it, to make probabilities.")
    return replace(x, layers=x.layers[:-1], loss="quadratic")


def _convert_log(node: Node, x: SymbolicTensor) -> SymbolicTensor:
    """Return `x` unchanged for a Log node after the softmax. Otherwise raise LabError."""
    if not x.loss:
        raise LabError("It is supported only after the softmax.")
    return x


def _convert_cast(node: Node, x: Any, like: Any = None) -> Any:
    if get_cast_dtype(node, like).kind != "f":
        raise LabError("It casts to integers. Export the network without quantisation.")
    return x


def _convert_transpose(node: Node, x: SymbolicTensor) -> SymbolicTensor:
    groups, dimensions = x.group_axes(), range(len(x.shape))
    permutation = node.attributes.get("perm", dimensions[::-1])
    if sorted(permutation) != list(dimensions):
        raise ValueError("perm is no permutation of the axes")
    order = "".join(groups[axis] for axis in permutation)
    return x.arrange_axes(order, tuple(x.shape[axis] for axis in permutation))


def _convert_gather(node: Node, x: SymbolicTensor, indices: Array) -> SymbolicTensor:
    """Convert the Gather that Digit Lab exports for its Shuffle layer."""
    pixel_count = x.sizes["h"] * x.sizes["w"]
    is_over_pixels = x.group_axes()[node.attributes.get("axis", 0)] == x.select_non_singleton_axes(
        "hw"
    )
    if is_over_pixels and indices.shape == (pixel_count,):
        x.budget.reserve_array(indices.shape)
        if np.array_equal(indices, get_permutation(pixel_count)):
            return x.append(Shuffle())
    raise LabError("It selects some of the values, which no layer does.")


CONVERTERS: dict[str, Callable[..., Any]] = {
    "Conv": windows.convert_conv,
    "MaxPool": windows.convert_max_pool,
    "AveragePool": windows.convert_average_pool,
    "Pad": windows.convert_pad,
    "Slice": windows.convert_slice,
    **dict.fromkeys(
        ["GlobalAveragePool", "GlobalMaxPool", "ReduceMean", "ReduceMax"],
        windows.convert_global_pool,
    ),
    **dict.fromkeys(["Gemm", "MatMul"], _convert_matrix_product),
    "BatchNormalization": _convert_batch_norm,
    "Relu": lambda node, x: x.append(ReLU()),
    "LeakyRelu": lambda node, x: x.append(
        LeakyReLU(slope=float(f"{node.attributes.get('alpha', 0.01):.7g}"))
    ),
    "Sigmoid": lambda node, x: x.append(Sigmoid()),
    "Tanh": lambda node, x: x.append(Tanh()),
    **dict.fromkeys(["Clip", "Max", "Min"], _convert_clip),
    **dict.fromkeys(["Softmax", "LogSoftmax", "LpNormalization"], _convert_softmax),
    "Log": _convert_log,
    **dict.fromkeys(["Identity", "Dropout"], lambda node, x, *_: x),
    **dict.fromkeys(["Cast", "CastLike"], _convert_cast),
    **dict.fromkeys(
        RESHAPING_OPERATORS,
        lambda node, x, argument=None: replace(x, shape=infer_new_shape(node, x.shape, argument)),
    ),
    "Transpose": _convert_transpose,
    "Gather": _convert_gather,
    "Shape": lambda node, x: compute_shape(node, x.shape),
}
