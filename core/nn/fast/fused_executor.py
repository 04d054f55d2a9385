"""The optimised equivalent of `Passes`: a kernel for each layer, fused where that is faster."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import pairwise
from typing import Any

import numpy as np

from ...common.arrays import Array, Shape, allocate_aligned_zeros
from ..activations import Activation, LeakyReLU, ReLU, ReLU6, Sigmoid, Tanh
from ..batch_norm import BatchNorm
from ..conv import Conv
from ..dense import Dense, Flatten
from ..dropout import Dropout
from ..layer import Arrays, Layer
from ..network import Network
from ..pooling import AveragePool, GlobalAveragePool, MaxPool
from ..residual import BRANCHES, Residual, select_arrays
from ..stack import LayerPlan, is_built_in
from .activations import (
    DropoutKernel,
    LeakyReLUKernel,
    ReLU6Kernel,
    ReLUKernel,
    SigmoidKernel,
    TanhKernel,
)
from .batch_norm import BatchNormKernel, BatchNormPoolKernel
from .context import Context
from .conv import ConvKernel
from .conv_batch_norm import ConvBatchNormKernel, can_fold
from .conv_grouped import DepthwiseKernel, GroupedConvKernel
from .conv_pool import ConvPoolKernel, can_fuse
from .dense import DenseKernel, FlattenKernel
from .kernel import Kernel, ReferenceKernel
from .pooling import AveragePoolKernel, GlobalAveragePoolKernel, MaxPoolKernel, PoolKernel
from .residual import Operation, ResidualKernel, run_backward, run_forward

KERNELS: dict[type[Layer], Callable[[Any], Kernel[Any]]] = {
    Conv: ConvKernel,
    MaxPool: MaxPoolKernel,
    AveragePool: AveragePoolKernel,
    GlobalAveragePool: GlobalAveragePoolKernel,
    Residual: ResidualKernel,
    Flatten: FlattenKernel,
    Dense: DenseKernel,
    ReLU: ReLUKernel,
    ReLU6: ReLU6Kernel,
    LeakyReLU: LeakyReLUKernel,
    Sigmoid: SigmoidKernel,
    Tanh: TanhKernel,
    BatchNorm: BatchNormKernel,
    Dropout: DropoutKernel,
}


def create_kernel(plan: LayerPlan) -> Kernel[Any]:
    """Create the kernel for the layer's exact type. A subclass gets a ReferenceKernel."""
    layer = plan.layer
    if type(layer) is Conv and layer.groups > 1:
        is_depthwise = layer.groups == layer.filters == plan.input_shape[2]
        return DepthwiseKernel(layer) if is_depthwise else GroupedConvKernel(layer)
    kernel = KERNELS.get(type(layer))
    return kernel(layer) if kernel else ReferenceKernel(layer, plan.output_shape)


class FusedExecutor:
    """Runs a network's kernels with one caller's scratch memory, so callers can share the network.

    With an `rng` it runs in training mode: dropout is active, and batch norm uses batch statistics.
    A returned array is valid only until the next call, which reuses the memory.
    """

    def __init__(
        self,
        network: Network,
        rng: np.random.Generator | None = None,
        gradient: Array | None = None,
    ) -> None:
        """Build the kernels of `network`.

        `backward` writes to `gradient`. If it is None, it is allocated in training mode only.
        """
        weights = network.weights
        if gradient is None:
            gradient = allocate_aligned_zeros(weights.shape if rng else (0,), weights.dtype)
        self.gradient, needs_gradients = gradient, gradient.shape == weights.shape
        self.contexts: list[Context] = []  # One for each layer, in the order of `iter_layers`.
        template = Context(weights.dtype, rng=rng, needs_gradients=needs_gradients)
        no_gradients: list[Arrays] = [{} for _ in network.layers]
        views = network.split_by_layer(gradient) if needs_gradients else no_gradients
        arrays = zip(network.parameters, network.statistics, views, strict=True)
        operations = _create_operations(network.plans, arrays, template, self.contexts)
        operations = _fuse_first_convolution(operations, network.input_shape)
        self.operations, self._batch_size = operations, 0
        first = next((i for i, (_, context) in enumerate(operations) if context.parameters), 0)
        self._trained_operations = operations[first:] if needs_gradients else []
        _skip_input_gradient(self._trained_operations)

    def forward(self, x: Array) -> Array:
        self._set_batch_size(x.shape[-1])
        return run_forward(self.operations, x)

    def backward(self, dy: Array) -> Array:
        """Return the gradient of the network's weights. It may overwrite `dy`."""
        run_backward(self._trained_operations, dy)
        return self.gradient

    def iter_layer_outputs(self, x: Array) -> Iterator[tuple[Layer, Array]]:
        """Yield each kernel's layer and output. An activation's output may already be pooled."""
        self._set_batch_size(x.shape[-1])
        for kernel, context in self.operations:
            x = kernel.forward(x, context)
            yield kernel.layer, x

    def _set_batch_size(self, batch_size: int) -> None:
        """Set the batch size, and free buffers of any other size before new ones are allocated."""
        if batch_size != self._batch_size:
            self._batch_size = batch_size
            for context in self.contexts:
                context.buffers, context.saved = {}, None


def _create_operations(
    plans: Sequence[LayerPlan],
    arrays: Iterable[Sequence[Arrays]],
    template: Context,
    contexts: list[Context],
) -> list[Operation]:
    """Create the fused operations of a list of layers, and append each context to `contexts`.

    `arrays` has each layer's parameters, statistics and gradients.
    """
    unfused = []
    for plan, (parameters, statistics, gradients) in zip(plans, arrays, strict=True):
        context = replace(
            template,
            parameters=parameters,
            statistics=statistics,
            gradients=gradients,
            buffers={},
            owns_input=False,
        )
        unfused.append(_create_operation(plan, context, contexts))
    operations = _fuse_operations(unfused)
    for (previous, _), (_, context) in pairwise(operations):
        context.owns_input = previous.output_is_reusable
    return operations


def _create_operation(plan: LayerPlan, context: Context, contexts: list[Context]) -> Operation:
    """Create the kernel of one layer and, for a residual block, the operations of its branches."""
    kernel = create_kernel(plan)
    contexts.append(context)
    if isinstance(kernel, ResidualKernel):
        block_arrays, kernel.branches = (
            (context.parameters, context.statistics, context.gradients),
            [],
        )
        for branch, plans in zip(BRANCHES, plan.branches, strict=True):
            prefixes = (prefix for prefix, _ in kernel.layer.iter_branch(branch))
            arrays = [[select_arrays(x, prefix) for x in block_arrays] for prefix in prefixes]
            kernel.branches.append(_create_operations(plans, arrays, context, contexts))
    return kernel, context


def _skip_input_gradient(operations: list[Operation]) -> None:
    """Disable the unused input gradient of the first of `operations`."""
    for kernel, context in operations[:1]:
        context.needs_input_gradient = False
        for branch in kernel.branches if isinstance(kernel, ResidualKernel) else []:
            _skip_input_gradient(branch)


def _fuse_operations(operations: Sequence[Operation]) -> list[Operation]:
    """Reorder and fuse `operations` into faster ones with the same result."""
    # Max-pool before an activation, which then has a quarter of the elements to process.
    # Every built-in activation is non-decreasing, so the argmax is the same in either order.
    ordered = list(operations)
    for i in range(1, len(ordered)):
        previous_layer, kernel = ordered[i - 1][0].layer, ordered[i][0]
        is_monotonic = isinstance(previous_layer, Activation) and is_built_in(previous_layer)
        if is_monotonic and isinstance(kernel, MaxPoolKernel):
            ordered[i - 1], ordered[i] = ordered[i], ordered[i - 1]
    for i in reversed(range(1, len(ordered))):
        match ordered[i - 1 : i + 1]:
            case [
                (BatchNormKernel(layer=layer), context),
                (MaxPoolKernel() as pool_kernel, pool_context),
            ]:
                ordered[i - 1 : i + 1] = [
                    (BatchNormPoolKernel(layer, pool_kernel, pool_context), context)
                ]
    return ordered


def _fuse_first_convolution(operations: list[Operation], shape: Shape) -> list[Operation]:
    """Fuse a convolution of the input, which needs no dx, with its batch norm and pooling."""
    match operations:
        case [(ConvKernel(layer=conv), context), (PoolKernel() as pool, _), *rest] if can_fuse(
            conv, pool.layer, shape
        ):
            return [(ConvPoolKernel(conv, pool), context), *rest]
        case [(ConvKernel(layer=conv), _) as first, (norm, context), *rest] if isinstance(
            norm, BatchNormKernel | BatchNormPoolKernel
        ) and can_fold(conv, shape):
            if isinstance(norm, BatchNormPoolKernel):
                rest.insert(0, (norm.pool, norm.pool_context))
            fused, *rest = _fuse_first_convolution([first, *rest], shape)
            return [(ConvBatchNormKernel(*fused), context), *rest]
    return operations
