"""Compile layers to operations: fuse neighbours, and select each convolution's method."""

import math
from collections import deque
from collections.abc import Sequence
from itertools import product

import numpy as np

from ...activations import Activation, ReLU, ReLU6
from ...batch_norm import BatchNorm
from ...conv import Conv
from ...dense import Dense, Flatten
from ...dropout import Dropout
from ...layer import Arrays, Layer
from ...normalise import Normalise
from ...pooling import AveragePool, MaxPool, Pool
from ...residual import BRANCHES, Residual, select_arrays
from ...stack import LayerPlan, is_built_in
from ..folding import compute_scale_and_shift
from .bottleneck import Bottleneck
from .calls import UNBOUNDED, Bounds
from .channels_last import (
    DepthwiseConvolution,
    Im2colConvolution,
    PointwiseConvolution,
    is_pointwise,
)
from .convolution import Convolution, DirectConvolution
from .operations import (
    Affine,
    DenseProduct,
    Flattening,
    KernelCall,
    Layout,
    Operation,
    Pooling,
    ResidualSum,
)
from .winograd import RowWinograd, TileWinograd, iter_tile_sizes

type LayerQueue = deque[tuple[LayerPlan, Arrays]]

CLIP_BOUNDS: dict[type[Layer], Bounds] = {ReLU: (0, math.inf), ReLU6: (0, 6)}
OPERATIONS: dict[type[Layer], type[Operation]] = {
    Dense: DenseProduct,
    Flatten: Flattening,
    MaxPool: Pooling,
    AveragePool: Pooling,
}


def compile_layers(
    plans: Sequence[LayerPlan], tensors: Arrays, layout: Layout
) -> dict[int, Operation]:
    """Return the operations of `plans`, by the index of the first layer that each one applies."""
    queue = deque((plan, select_arrays(tensors, f"{i}.")) for i, plan in enumerate(plans))
    operations: dict[int, Operation] = {}
    while queue:
        index, (plan, arrays) = len(plans) - len(queue), queue.popleft()
        if type(plan.layer) is not Dropout:
            operations[index] = _compile_layer(plan, arrays, layout, queue)
        match list(operations.values())[-3:]:
            case [
                Im2colConvolution() as widen,
                DepthwiseConvolution() as depthwise,
                PointwiseConvolution() as narrow,
            ] if is_pointwise(widen.axes):
                first, second, third = list(operations)[-3:]
                operations[first] = Bottleneck(widen, depthwise, narrow)
                del operations[second], operations[third]
    return operations


def select_method(convolution: Convolution) -> Convolution:
    """Return `convolution`, which is direct or im2col, or a cheaper Winograd equivalent."""
    heights, widths = (list(iter_tile_sizes(axis)) for axis in convolution.axes)
    tiles = product(heights, widths)
    candidates = [convolution, *(TileWinograd.from_convolution(convolution, x) for x in tiles)]
    if convolution.layout.is_batch_last and convolution.columns.dilation == 1:
        candidates += (RowWinograd.from_convolution(convolution, (x, 1)) for x in heights)
    return min(candidates, key=lambda candidate: candidate.estimate_cost())


def _compile_layer(plan: LayerPlan, arrays: Arrays, layout: Layout, queue: LayerQueue) -> Operation:
    """Compile one layer, together with those that it can take from the front of `queue`."""
    layer = plan.layer
    if type(layer) is Conv:
        is_depthwise = layer.groups == layer.filters == plan.input_shape[2]
        if layer.groups == 1 or (is_depthwise and not layout.is_batch_last):
            return _compile_convolution(layer, plan, arrays, layout, queue)
    bounds = _pop_bounds(queue)
    if type(layer) is Residual:
        block = ResidualSum(plan, {}, layout, bounds)
        block.branches = [
            list(compile_layers(branch, select_arrays(arrays, f"{name}."), layout).values())
            for name, branch in zip(BRANCHES, plan.branches, strict=True)
        ]
        return block
    if type(layer) is BatchNorm:
        scale, shift = compute_scale_and_shift(arrays)
        return Affine(plan, {"scale": scale, "shift": shift}, layout, bounds)
    if type(layer) is Normalise:
        scale = 1 / np.array(layer.std)
        return Affine(plan, {"scale": scale, "shift": -scale * layer.mean}, layout, bounds)
    return OPERATIONS.get(type(layer), KernelCall)(plan, arrays, layout, bounds)


def _compile_convolution(
    layer: Conv, plan: LayerPlan, arrays: Arrays, layout: Layout, queue: LayerQueue
) -> Convolution:
    norm_arrays = queue.popleft()[1] if queue and type(queue[0][0].layer) is BatchNorm else None
    if layout.is_batch_last:
        pool, bounds = _pop_pool_and_bounds(queue)
        return select_method(DirectConvolution(plan, arrays, layout, bounds, norm_arrays, pool))
    settings = plan, arrays, layout, _pop_bounds(queue), norm_arrays
    if layer.groups > 1:
        return DepthwiseConvolution(*settings)
    im2col = Im2colConvolution(*settings)
    # With more filters than channels, copying the input costs less than a pass that adds the bias.
    if is_pointwise(im2col.axes) and im2col.filters <= im2col.channels:
        return PointwiseConvolution(*settings)
    return select_method(im2col)


def _pop_bounds(queue: LayerQueue) -> Bounds:
    """Remove a ReLU or ReLU6 from the front of `queue`, and return the bounds that apply it."""
    if queue and type(queue[0][0].layer) in CLIP_BOUNDS:
        return CLIP_BOUNDS[type(queue.popleft()[0].layer)]
    return UNBOUNDED


def _pop_pool_and_bounds(queue: LayerQueue) -> tuple[Pool | None, Bounds]:
    """Remove the pooling and the ReLU that a convolution can apply from the front of `queue`."""
    if len(queue) > 1 and type(_get_adjacent_pool(queue[1][0].layer)) is MaxPool:
        (plan, arrays), shape = queue[0], queue[1][0].output_shape
        # Every built-in activation is non-decreasing, so max pooling may come first.
        if isinstance(plan.layer, Activation) and is_built_in(plan.layer):
            pooled_plan = plan._replace(input_shape=shape, output_shape=shape)
            queue[0], queue[1] = queue[1], (pooled_plan, arrays)
    bounds = _pop_bounds(queue)
    if pool := _get_adjacent_pool(queue[0][0].layer) if queue else None:
        queue.popleft()
        if type(pool) is MaxPool and bounds == UNBOUNDED:
            bounds = _pop_bounds(queue)
    return pool, bounds


def _get_adjacent_pool(layer: Layer) -> Pool | None:
    """Return `layer` if it pools square windows that have no overlap, gaps or padding."""
    if isinstance(layer, Pool) and is_built_in(layer):
        side = layer.stride
        if (layer.kernel, layer.padding, layer.dilation) == ((side, side), 0, 1):
            return layer
    return None
