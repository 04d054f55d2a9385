"""The initial settings of a layer that is added in the builder."""

import math
from collections.abc import Sequence

from ...common.arrays import Shape
from ...nn.activations import ReLU
from ...nn.batch_norm import BatchNorm
from ...nn.conv import MAX_FILTERS, Conv
from ...nn.dense import MAX_UNITS, Dense
from ...nn.layer import Layer
from ...nn.residual import Residual
from ...nn.stack import LAYER_TYPES
from ...nn.window import MAX_SIDE
from ...recipes.layer_paths import LayerPath, splice_layers
from .outline import compute_layout


def create_layer(kind: str, layers: Sequence[Layer], path: LayerPath, input_shape: Shape) -> Layer:
    """Create a layer of `kind` to insert at `path`.

    A residual block, or a weighted layer inside one, is configured so that the shapes of the
    block's two branches match.
    """
    if kind != "residual" and not (path.branch and kind in {"conv", "dense"}):
        return LAYER_TYPES[kind].model_validate({})
    steps = compute_layout(splice_layers(layers, path, 0, ReLU()), input_shape)
    by_path = {step.path: step for step in steps}
    shape = target = by_path[path].shape or input_shape
    if kind == "residual":
        layer = _create_weighted_layer(len(shape) == 1, shape[-1])
        if layer.parameter_shapes(shape)["bias"] != shape[-1:]:  # It is wider than any layer.
            return Residual(layers=(BatchNorm(), ReLU()))
        # Two dense layers as wide as a flattened image would exceed the parameter limit.
        first = Dense() if isinstance(layer, Dense) else layer
        return Residual(layers=(first, ReLU(), layer))
    if path.is_in_shortcut and (block_path := path.block):
        target = steps[by_path[block_path].sources[0]].shape or shape
        if kind == "conv" and len(shape) == len(target) == 3:
            stride = min(math.ceil(shape[0] / target[0]), MAX_SIDE)
            return Conv(filters=min(target[-1], MAX_FILTERS), size=1, stride=stride)
    return _create_weighted_layer(kind == "dense", target[-1])


def _create_weighted_layer(is_dense: bool, width: int) -> Layer:
    """Create a dense layer, or a convolution that preserves spatial size, with `width` outputs."""
    if is_dense:
        return Dense(units=min(width, MAX_UNITS))
    return Conv(filters=min(width, MAX_FILTERS), padding="same")
