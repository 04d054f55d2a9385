"""Batch normalisation kernels, synchronised across the processes that share a batch."""

import numpy as np

from ...common.arrays import Array
from ..batch_norm import EPSILON, BatchNorm
from .context import Context
from .kernel import Kernel, repeat_over_batch, sum_by_channel
from .pooling import MaxPoolKernel


class BatchNormKernel(Kernel[BatchNorm]):
    """Batch normalisation on arrays reshaped to (positions, C, N). A vector has one position."""

    def forward(self, x: Array, context: Context) -> Array:
        centred, deviation, count = _centre_batch(x, context)
        context.saved = centred, deviation, count
        scale = context.parameters["weight"] / deviation
        return _apply_affine(centred, scale, context).reshape(x.shape)

    def backward(self, dy: Array, context: Context) -> Array:
        centred, deviation, count = context.saved
        dx, examples = dy.reshape(centred.shape), dy.shape[-1]
        context.gradients["bias"][:] = sum_by_channel(dx)
        context.gradients["weight"][:] = _compute_channel_dots(dx, centred) / deviation
        dx *= repeat_over_batch(context.parameters["weight"] / deviation, examples)
        _backpropagate_statistics(dx, centred, deviation, count, 1, context)
        return dx.reshape(dy.shape)


class BatchNormPoolKernel(Kernel[BatchNorm]):
    """Batch norm fused with max pooling, which runs before scaling to quarter that work.

    A negative weight would reverse the order of values, so such a channel is negated first.
    """

    def __init__(self, layer: BatchNorm, pool: MaxPoolKernel, pool_context: Context) -> None:
        self.layer, self.pool, self.pool_context = layer, pool, pool_context

    def forward(self, x: Array, context: Context) -> Array:
        centred, deviation, count = _centre_batch(x, context)
        weight = context.parameters["weight"]
        sign = np.copysign(1, weight)
        if (sign < 0).any():
            centred *= repeat_over_batch(sign, x.shape[3])
        pooled = self.pool.forward(centred.reshape(x.shape), self.pool_context)
        context.saved = centred, pooled, deviation, count, sign
        return _apply_affine(pooled, sign * weight / deviation, context)

    def backward(self, dy: Array, context: Context) -> Array:
        centred, pooled, deviation, count, sign = context.saved
        context.gradients["bias"][:] = sum_by_channel(dy)
        context.gradients["weight"][:] = sign * _compute_channel_dots(dy, pooled) / deviation
        dy *= repeat_over_batch(context.parameters["weight"] / deviation, dy.shape[3])
        dx = self.pool.backward(dy, self.pool_context)
        _backpropagate_statistics(
            dx.reshape(centred.shape), centred, deviation, count, sign, context
        )
        return dx


def update_running_statistics(mean: Array, variance: Array, count: int, context: Context) -> None:
    """Move the running statistics towards those of a batch with `count` values per channel."""
    measured = {"running_mean": mean, "running_var": variance * (count / (count - 1))}
    for name, running in context.statistics.items():
        running += context.statistics_momentum * (measured[name] - running)


def _centre_batch(x: Array, context: Context) -> tuple[Array, Array, int]:
    """Return `x` minus its channel means, the standard deviations, and the sample count.

    In training mode, also update the running statistics.
    """
    values = x.reshape(-1, *x.shape[-2:])
    positions, _, examples = values.shape
    mean, variance = context.statistics["running_mean"], context.statistics["running_var"]
    centred = context.get_in_place_buffer(values, "centred")
    count = 0
    if context.rng:  # Each all-reduce is a barrier, so the sums and the count share one.
        local_sums = np.concatenate([sum_by_channel(values), [positions * examples]], dtype=x.dtype)
        sums = context.all_reduce(local_sums)
        count = int(sums[-1])
        mean = sums[:-1] / count if count > 1 else mean
    np.subtract(values, repeat_over_batch(mean, examples), out=centred)
    if count > 1:
        variance = context.all_reduce(_compute_channel_dots(centred, centred)) / count
        update_running_statistics(mean, variance, count, context)
    return centred, np.sqrt(variance + EPSILON), count


def _apply_affine(x: Array, scale: Array, context: Context) -> Array:
    """Return `scale` · `x` + bias, for each channel."""
    y = np.multiply(x, repeat_over_batch(scale, x.shape[-1]), out=context.get_buffer("y", x.shape))
    y += repeat_over_batch(context.parameters["bias"], x.shape[-1])
    return y


def _backpropagate_statistics(
    dx: Array, centred: Array, deviation: Array, count: int, sign: Array | int, context: Context
) -> None:
    """Add the gradient through the batch's mean and variance to `dx`. Overwrites `centred`."""
    if count > 1:
        local_gradients = np.array([context.gradients["bias"], context.gradients["weight"]])
        scale = context.parameters["weight"] / deviation
        d_bias, d_weight = context.all_reduce(local_gradients) * scale / count
        centred *= repeat_over_batch(sign * d_weight / deviation, dx.shape[2])
        centred += repeat_over_batch(d_bias, dx.shape[2])
        dx -= centred


def _compute_channel_dots(left: Array, right: Array) -> Array:
    """Return the dot product of two (…, C, N) arrays for each channel."""
    left, right = (x.reshape(-1, *x.shape[-2:]) for x in (left, right))
    return np.einsum("pcn,pcn->cn", left, right).sum(axis=1)
