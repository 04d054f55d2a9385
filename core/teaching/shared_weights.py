"""Backpropagation through one convolution and a pool, with each position's term recorded."""

from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from .. import nn
from ..common.arrays import Array
from ..common.errors import LabError
from ..nn.pooling import Pool
from .backprop import WorkedExample
from .volumes import allocate_terms, convert_to_array

STEP_SIZE = 1e-6

# No pooling window has a tie, so the loss is differentiable, and each has an integer mean.
IMAGE = (3, 2, 3, 2, 1), (1, 3, 3, 1, 3), (1, 2, 1, 0, 2), (2, 3, 0, 1, 3), (1, 2, 2, 1, 2)
KERNEL, BIAS = ((2, -1), (1, -2)), 1
TARGET = (2, 8), (4, 4)


class ConvolutionTrace(NamedTuple):
    """Both passes of image → convolution → pool → half the squared error. `d_x` is ∂loss/∂x."""

    example: WorkedExample
    image: Array
    kernel: Array
    bias: float
    feature_map: Array
    pooled: Array
    target: Array
    loss: float
    d_pooled: Array
    d_feature_map: Array
    d_kernel: Array
    d_bias: float
    # (kernel rows, kernel columns, h, w): the pixel under a weight × `d_feature_map`, by position.
    terms: Array

    def compute_numerical_gradient(self) -> Array:
        """Return central differences of the loss for the kernel's weights, and then the bias."""
        losses = [
            [
                self.example.perturb_weight(index, delta).loss
                for index in range(self.kernel.size + 1)
            ]
            for delta in (STEP_SIZE, -STEP_SIZE)
        ]
        return np.subtract(*losses) / (2 * STEP_SIZE)


def trace_convolution_gradients(
    image: ArrayLike = IMAGE,
    kernel: ArrayLike = KERNEL,
    target: ArrayLike = TARGET,
    bias: float = BIAS,
    pool: Pool | None = None,
) -> ConvolutionTrace:
    """Run both passes of a one-filter convolution and a pool. The defaults are the page's example.

    Args:
        image: (H, W).
        kernel: (kernel rows, kernel columns), applied with stride 1 and no padding.
        target: The expected output of the pool.
        pool: By default `nn.MaxPool()`.

    >>> trace = trace_convolution_gradients()
    >>> bool(trace.terms[0, 0].sum() == trace.d_kernel[0, 0])
    True
    """
    if not isinstance(pool, Pool | None):
        raise LabError(f"pool must be nn.MaxPool or nn.AveragePool, got {pool!r}.")
    pixels = convert_to_array("image", image, (None, None))
    weights = convert_to_array("kernel", kernel, (None, None))
    conv = nn.Conv(filters=1, size=(weights.shape[0], weights.shape[1]))
    layers = conv, pool or nn.MaxPool(), nn.Flatten()
    network = nn.Network(layers, (*pixels.shape, 1), np.float64)
    network.weights[:] = np.append(weights, convert_to_array("bias", bias, ()))
    map_shape, pooled_shape = (plan.output_shape[:2] for plan in network.plans[:2])
    expected = convert_to_array("target", target, pooled_shape)
    terms = allocate_terms((*weights.shape, *map_shape))

    x = pixels[..., None, None]
    example = WorkedExample(network, nn.Quadratic(), x, expected.reshape(-1, 1))
    feature_map, pooled = (values[..., 0, 0] for values in example.trace.values[1:3])
    d_feature_map, d_pooled = (deltas[..., 0, 0] for deltas in example.trace.deltas[1:3])
    for tap, cells in conv.iter_taps(x):
        terms[tap] = pixels[cells] * d_feature_map
    gradients = example.gradients[0]
    return ConvolutionTrace(
        example,
        pixels,
        weights,
        float(bias),
        feature_map,
        pooled,
        expected,
        example.loss,
        d_pooled,
        d_feature_map,
        gradients["weight"][0, 0],
        gradients["bias"].item(),
        terms,
    )
