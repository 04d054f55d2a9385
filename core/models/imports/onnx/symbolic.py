"""A value that depends on the image: the layers that compute it, and how ONNX arranges it."""

import math
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from ....common.arrays import Array, Shape
from ....common.errors import LabError
from ....nn import BatchNorm, Conv, Dense, Flatten, Normalise
from ....nn.layer import Arrays, Layer, format_shape
from ....nn.losses import LossName
from ....nn.stack import count_layers
from ...capacity import check_network_size
from ..assembly import TrainedLayer
from .constants import AllocationBudget

MAX_NORMALISE_VALUES = 16_384  # They are settings, so they are stored as JSON.
MIN_SCALE = 1e-12  # Normalise divides, so it stands for a factor of 0 with this one.


class PendingPadding(NamedTuple):
    """The effect of a Pad node, which the next convolution or pooling takes over."""

    before: tuple[int, int]
    after: tuple[int, int]
    fill: float | None  # None repeats the edge.


@dataclass(frozen=True, eq=False)
class SymbolicTensor:
    """Reshaping and transposing change only `shape` and `order`, so they need no layer.

    `sizes` has the length of the axes n, c, h and w. A dense layer's output has h = w = 1. `order`
    lists the axes longer than 1 as ONNX has them in memory: Keras flattens "nhwc", for example.
    """

    budget: AllocationBudget
    layers: tuple[TrainedLayer, ...]
    layer_shape: Shape  # The output of `layers` in this engine: (H, W, C), or (F,).
    sizes: dict[str, int]
    order: str
    shape: Shape  # In ONNX.
    padding: PendingPadding | None = None
    # After a Slice of only the rows or only the columns: that axis, and its step.
    subsampling: tuple[str, int] | None = None
    is_shared: bool = False  # Whether another node reads the last layer's output too.
    loss: LossName | None = None  # Set once the values are probabilities, which no layer may read.

    dtype = np.dtype(np.float32)

    @classmethod
    def from_input(cls, sizes: dict[str, int], order: str, shape: Shape) -> SymbolicTensor:
        layer_shape = sizes["h"], sizes["w"], sizes["c"]
        return cls(AllocationBudget(), (), layer_shape, sizes, order, shape).arrange_axes(
            order, shape
        )

    @property
    def is_flat(self) -> bool:
        return len(self.layer_shape) == 1

    @property
    def last_layer(self) -> Layer | None:
        return self.layers[-1].layer if self.layers else None

    def select_non_singleton_axes(self, axes: str) -> str:
        """Return the `axes` whose size exceeds 1. Singleton axes do not affect the layout."""
        return "".join(axis for axis in axes if self.sizes[axis] > 1)

    def arrange_axes(self, order: str, shape: Shape | None = None) -> SymbolicTensor:
        """Return a copy with the axes in `order`. `shape` defaults to one dimension per axis."""
        shape = tuple(self.sizes[axis] for axis in order) if shape is None else shape
        return replace(self, order=self.select_non_singleton_axes(order), shape=shape)

    def has_layout(self, order: str) -> bool:
        """Return whether the dimensions are exactly the axes in `order`, such as "nchw"."""
        expected = self.arrange_axes(order)
        return (self.order, self.shape) == (expected.order, expected.shape)

    def group_axes(self) -> list[str]:
        """Return the axes in each dimension of `shape`, such as ["n", "hwc"]."""
        groups, axes = [], iter(self.order)
        for length in self.shape:
            group = ""
            while (group_size := math.prod(self.sizes[axis] for axis in group)) < length:
                group += next(axes)
            if group_size != length:
                raise LabError(f"A reshape to {format_shape(self.shape)} splits an image's axis.")
            groups.append(group)
        return groups

    def replace_layers(self, layers: tuple[TrainedLayer, ...]) -> SymbolicTensor:
        """Return a copy with `layers`, whose last layer no other node shares.

        Raise LabError if the layer count or the parameter count exceeds its limit.
        """
        parameter_count = sum(array.size for x in layers for array in x.arrays.values())
        check_network_size(count_layers(x.layer for x in layers), parameter_count)
        return replace(self, layers=layers, is_shared=False)

    def append(self, layer: Layer, arrays: Arrays | None = None) -> SymbolicTensor:
        """Return a copy with `layer` appended, using `arrays` as its parameters.

        If `layer` changes the axis sizes, the result has shape (N, C, H, W) or (N, F).
        """
        self.require_no_pending_operations()
        trained = TrainedLayer(layer, arrays or {})
        layer_shape = layer.output_shape(self.layer_shape)
        for name, shape in layer.parameter_shapes(self.layer_shape).items():
            if trained.arrays[name].shape != shape:
                raise LabError(f"Its {name} does not fit a {format_shape(self.layer_shape)} input.")
        result = replace(self.replace_layers((*self.layers, trained)), layer_shape=layer_shape)
        keeps_axes = layer_shape == self.layer_shape and not isinstance(layer, Dense)
        if keeps_axes or isinstance(layer, Flatten):
            return result
        sizes = dict(zip("hwc", (1, 1, *layer_shape)[-3:], strict=True), n=self.sizes["n"])
        return replace(result, sizes=sizes).arrange_axes("nc" if result.is_flat else "nchw")

    def flatten(self) -> SymbolicTensor:
        """Flatten the engine's tensor to a vector in "chw" order, regardless of the ONNX layout."""
        return self if self.is_flat else self.append(Flatten())

    def to_vector(self) -> SymbolicTensor:
        """Flatten and merge the feature axes. Raise LabError unless they are in CHW order."""
        if self.order != self.select_non_singleton_axes("nchw"):
            raise LabError("Its values are in another order than channels, rows and columns.")
        flat = self.flatten()
        sizes = self.sizes | {"c": flat.layer_shape[0], "h": 1, "w": 1}
        return replace(flat, sizes=sizes).arrange_axes("nc", self.shape)

    def require_no_pending_operations(self) -> None:
        """Raise LabError if a padding, slice or softmax operation is pending on this tensor."""
        if self.padding:
            raise LabError("Only a convolution or pooling can follow Pad.")
        if self.subsampling:
            raise LabError("The Slice before it must have the same step in rows and columns.")
        if self.loss:
            raise LabError("Nothing can be computed after the softmax.")

    def broadcast_to_engine_order(self, constant: Array) -> Array:
        """Broadcast `constant` to this tensor as (C, H, W), with size 1 on uniform axes."""
        self.group_axes()  # So the reshape below only splits dimensions, and copies nothing.
        missing = "".join(axis for axis in "nchw" if axis not in self.order)
        order = self.order + missing
        values = np.broadcast_to(constant, self.shape).reshape([self.sizes[x] for x in order])
        values = values.transpose([order.index(axis) for axis in "nchw"])
        self.budget.reserve_array(constant.shape)
        values = values[tuple(slice(None if stride else 1) for stride in values.strides)]
        for axis in range(4):
            first = values[(*[slice(None)] * axis, slice(1))]
            values = first if (values == first).all() else values
        if len(values) > 1:
            raise LabError("Its constant differs between the images of a batch.")
        return values[0]

    def extract_channel_values(self, constant: Array) -> Array:
        """Return a value of `constant` for each channel, or for each feature of a vector."""
        values = self.broadcast_to_engine_order(constant)
        if not self.is_flat and values.shape[1:] != (1, 1):
            raise LabError("Its constant differs between the pixels of a channel.")
        shape = [self.sizes[axis] for axis in "chw"] if self.is_flat else [self.sizes["c"], 1, 1]
        self.budget.reserve_array(shape)
        return np.broadcast_to(values, shape).astype(float).reshape(-1)

    def apply_affine(self, scale: Array, shift: Array) -> SymbolicTensor:
        """Apply `scale` · x + `shift`, folded into the last layer if no other node reads it."""
        self.require_no_pending_operations()
        shape = np.broadcast_shapes(self.shape, scale.shape, shift.shape)
        if math.prod(shape) != math.prod(self.shape):
            raise LabError(f"It broadcasts its input to {format_shape(shape)}.")
        x = replace(self, shape=shape)
        if len(shape) == 2 and any(
            x.broadcast_to_engine_order(k).shape[1:] != (1, 1) for k in (scale, shift)
        ):
            x = x.flatten()
        scales, shifts = x.extract_channel_values(scale), x.extract_channel_values(shift)
        if not np.isfinite(scales + shifts).all():
            raise LabError("Its constant is infinite or NaN, or it divides by 0.")
        last = None if x.is_shared else x.last_layer
        if isinstance(last, Conv | Dense | BatchNorm):
            weight, bias = (x.layers[-1].arrays[name] for name in ("weight", "bias"))
            if (scales != 1).any():
                x.budget.reserve_array(weight.shape)
                weight = (weight.T * scales.astype(np.float32)).T
            arrays = x.layers[-1].arrays | {"weight": weight, "bias": bias * scales + shifts}
            return replace(x, layers=(*x.layers[:-1], TrainedLayer(last, arrays)))
        if isinstance(last, Normalise):
            scales, shifts = scales / last.std, shifts - scales * last.mean / last.std
            x = replace(x, layers=x.layers[:-1], is_shared=True)
        if np.allclose(scales, 1, 0, 1e-7) and np.allclose(shifts, 0, 0, 1e-9):
            return x
        stds = 1 / np.where(abs(scales) < MIN_SCALE, MIN_SCALE, scales)
        return x.append(
            Normalise(
                mean=_compact_constant_values(-shifts * stds), std=_compact_constant_values(stds)
            )
        )


def _compact_constant_values(values: Array) -> tuple[float, ...]:
    """Round `values` to float32 precision, and reduce them to one value if all are equal."""
    values = values[:1] if (values == values[0]).all() else values
    if len(values) > MAX_NORMALISE_VALUES:
        raise LabError(f"Its constant has more than {MAX_NORMALISE_VALUES:,} values.")
    return tuple(float(f"{value:.8g}") + 0.0 for value in values)
