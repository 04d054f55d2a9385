"""An estimate of the memory that training needs, made without allocating it."""

import math
from collections.abc import Sequence

from ...common.limits import MB, limits
from ..network import Network
from ..stack import LayerPlan, iter_plans
from .fused_executor import create_kernel

BYTES_PER_ELEMENT = 4
# A weight, its gradient, two moments, and two copies while the last finite weights are replaced.
ELEMENTS_PER_PARAMETER = 6
# Batches larger than the CPU cache are slower. A host with little memory gets a lower budget.
SCRATCH_BUDGET = min(64, limits.working_memory_mb // 8) * MB
BATCH_SIZES = 256, 128, 64, 32, 16, 4


def choose_batch_size(network: Network) -> int:
    """Return the largest batch size whose `FusedExecutor` buffers are within SCRATCH_BUDGET."""
    budget = SCRATCH_BUDGET + estimate_training_bytes(network.plans, 1)
    return next((n for n in BATCH_SIZES if estimate_training_bytes(network.plans, n) <= budget), 1)


def estimate_training_bytes(plans: Sequence[LayerPlan], batch_size: int) -> int:
    """Estimate the bytes of parameters, optimiser state and buffers for `batch_size`."""
    parameter_size = ELEMENTS_PER_PARAMETER * sum(plan.parameter_count for plan in plans)
    return BYTES_PER_ELEMENT * parameter_size + estimate_buffer_bytes(plans, batch_size)


def estimate_buffer_bytes(plans: Sequence[LayerPlan], batch_size: int) -> int:
    """Estimate the bytes of the input and of a `FusedExecutor`'s buffers for `batch_size`."""
    input_size = batch_size * math.prod(plans[0].input_shape)
    gradient_size = sum(
        create_kernel(plan).estimate_input_gradient_size(plan.input_shape, batch_size)
        for plan in list(iter_plans(plans))[1:]
    )
    buffer_size = _count_buffer_elements(plans, batch_size)
    return BYTES_PER_ELEMENT * (input_size + gradient_size + buffer_size)


def _count_buffer_elements(plans: Sequence[LayerPlan], batch_size: int) -> int:
    """Estimate the elements in the buffers of a network, or of one branch of a residual block."""
    element_count, may_overwrite = 0, False
    for plan in plans:
        kernel = create_kernel(plan)
        element_count += kernel.estimate_scratch_size(plan.input_shape, batch_size)
        element_count += sum(_count_buffer_elements(x, batch_size) for x in plan.branches)
        if kernel.works_in_place and not may_overwrite:  # It then needs a buffer of its own.
            element_count += batch_size * math.prod(plan.input_shape)
        may_overwrite = kernel.output_is_reusable
    return element_count
