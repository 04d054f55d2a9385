"""Constant folding: computing the nodes that do not depend on the image, such as a shape."""

import math
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from onnx import helper

from ....common.arrays import Array, Shape
from ....common.errors import LabError
from ...capacity import get_max_parameter_count
from .parsing import NUMERIC_TYPES, Node

# An exporter may cast, transpose and scale each weight. It never needs more copies than this.
MAX_WEIGHT_COPIES = 3


class AllocationBudget:
    """The array elements that one import may still allocate, which bounds its time too."""

    def __init__(self) -> None:
        self.remaining_count = MAX_WEIGHT_COPIES * get_max_parameter_count()

    def reserve_array(self, shape: Sequence[int]) -> None:
        """Count an array of `shape` against the allocation limit, before it is allocated."""
        self.remaining_count -= math.prod(max(size, 1) for size in shape)
        if self.remaining_count < 0:
            raise LabError(
                f"Its constants exceed {MAX_WEIGHT_COPIES} times the limit of "
                f"{get_max_parameter_count():,} parameters (DIGIT_LAB_MODEL_PARAMETERS)."
            )


def _divide_arrays(a: Array, b: Array) -> Array:
    """Divide as ONNX does, which truncates integers towards zero."""
    return a / b if a.dtype.kind == "f" else (a - np.fmod(a, b)) // b


ELEMENTWISE_FUNCTIONS: dict[str, Callable[..., Any]] = {
    "Add": np.add, "Sub": np.subtract, "Mul": np.multiply, "Div": _divide_arrays, "Pow": np.power,
    "Neg": np.negative, "Sqrt": np.sqrt, "Reciprocal": np.reciprocal, "Floor": np.floor,
    "Ceil": np.ceil, "Max": np.maximum, "Min": np.minimum, "Equal": np.equal, "Where": np.where,
}  # fmt: skip
RESHAPING_OPERATORS = {"Reshape", "Flatten", "Squeeze", "Unsqueeze"}
FOLDED_OPERATORS = {
    *ELEMENTWISE_FUNCTIONS,
    *RESHAPING_OPERATORS,
    *("Constant", "ConstantOfShape", "Expand", "Identity", "Cast", "CastLike", "Transpose"),
    *("Shape", "Gather", "Slice", "Concat", "ReduceProd"),
}


def fold_constant(node: Node, inputs: list[Any], budget: AllocationBudget) -> Array:
    """Evaluate `node` on constant `inputs`, in which None marks an omitted input."""
    padded_inputs: list[Any] = [*inputs, None, None]
    attributes, x, second = node.attributes, padded_inputs[0], padded_inputs[1]
    match node.operator:
        case operator if operator in ELEMENTWISE_FUNCTIONS:
            budget.reserve_array(np.broadcast_shapes(*(array.shape for array in inputs)))
            function = ELEMENTWISE_FUNCTIONS[operator]
            if len(inputs) != getattr(function, "nin", len(inputs)):
                raise ValueError(f"it has {len(inputs)} inputs")
            return function(*inputs)
        case operator if operator in RESHAPING_OPERATORS:
            budget.reserve_array(() if x.flags.c_contiguous else x.shape)
            return x.reshape(infer_new_shape(node, x.shape, second))
        case "Constant":
            (value,) = attributes.values()
            return np.array(value, copy=None, dtype=float if isinstance(value, bytes) else None)
        case "ConstantOfShape" | "Expand":
            is_filled = node.operator == "ConstantOfShape"
            value = attributes.get("value", np.float32(0)).reshape(()) if is_filled else x
            shape = node.get_integers("shape", x if is_filled else second) or []
            budget.reserve_array(shape := list(np.broadcast_shapes(value.shape, tuple(shape))))
            return np.broadcast_to(value, shape)
        case "Identity":
            return x
        case "Cast" | "CastLike":
            dtype = get_cast_dtype(node, second)
            budget.reserve_array(() if dtype == x.dtype else x.shape)
            return x.astype(dtype, copy=False)
        case "Transpose":
            return x.transpose(attributes.get("perm"))
        case "Shape":
            return compute_shape(node, x.shape)
        case "Gather":
            axis = range(x.ndim)[attributes.get("axis", 0)]
            budget.reserve_array((*x.shape[:axis], *second.shape, *x.shape[axis + 1 :]))
            return x[(*[slice(None)] * axis, second.astype(np.intp, casting="safe"))]
        case "Slice":
            return x[read_slices(node, x.ndim, *inputs[1:])]
        case "Concat":
            budget.reserve_array([sum(array.size for array in inputs)])
            return np.concatenate(inputs, attributes["axis"])
        case "ReduceProd":
            budget.reserve_array(x.shape)
            axes = node.get_integers("axes", second)
            keep_axes = bool(attributes.get("keepdims", 1))
            return x.prod(tuple(axes) if axes else None, keepdims=keep_axes)
    raise LabError("It is supported only on the image, and its inputs here are constants.")


def compute_shape(node: Node, shape: Shape) -> Array:
    """Evaluate the ONNX Shape `node` for an input of `shape`."""
    return np.array(shape[node.attributes.get("start") : node.attributes.get("end")], np.int64)


def get_cast_dtype(node: Node, like: Any) -> np.dtype[Any]:
    """Return the target dtype: a Cast node's attribute, or the dtype of `like` for CastLike."""
    if node.operator == "CastLike":
        return like.dtype
    if node.attributes["to"] not in NUMERIC_TYPES:
        raise LabError(f"Data type {node.attributes['to']} is not supported.")
    return helper.tensor_dtype_to_np_dtype(node.attributes["to"])


def infer_new_shape(node: Node, shape: Shape, argument: Array | None) -> Shape:
    """Return the output shape of a reshaping `node`, whose optional second input is `argument`."""
    size, axes = math.prod(shape), node.get_integers("axes", argument)
    if node.operator == "Flatten":
        row_count = math.prod(shape[: node.attributes.get("axis", 1)])
        return row_count, size // row_count
    if node.operator == "Unsqueeze":
        return np.expand_dims(np.broadcast_to(False, shape), tuple(axes or ())).shape
    if node.operator == "Squeeze":
        return np.broadcast_to(False, shape).squeeze(tuple(axes) if axes else None).shape
    requested = node.get_integers("shape", argument) or []
    if not node.attributes.get("allowzero"):
        requested = [length or shape[axis] for axis, length in enumerate(requested)]
    return np.broadcast_to(False, size).reshape(requested).shape  # A view, which has no memory.


def read_slices(node: Node, rank: int, *arguments: Array | None) -> tuple[slice, ...]:
    """Return the slice that the ONNX Slice `node` applies to each of `rank` dimensions."""
    names, values = ("starts", "ends", "axes", "steps"), [*arguments, *[None] * 4]
    starts, ends, axes, steps = map(node.get_integers, names, values, strict=False)
    slices = [slice(None)] * rank
    for index, (start, end) in enumerate(zip(starts or [], ends or [], strict=True)):
        slices[axes[index] if axes else index] = slice(start, end, steps[index] if steps else 1)
    return tuple(slices)
