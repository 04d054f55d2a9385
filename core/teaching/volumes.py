"""A convolution or a pool over several channels, with every product and partial sum recorded."""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from ..common.arrays import Array, Shape
from ..common.errors import LabError
from ..common.limits import MB, limits
from ..nn import Conv, MaxPool
from ..nn.pooling import Pool
from ..nn.stack import infer_shapes
from ..nn.window import WindowLayer

# An example is reduced to these sizes, so that its numbers stay legible on one screen.
MAX_SIDE, MAX_PADDED_SIDE, MAX_KERNEL_SIZE = 8, 14, 7
MAX_CHANNELS = 8
MAX_KERNEL_ROWS = 15  # Over all channels, though a colour image always keeps its three.


class VolumeTrace(NamedTuple):
    """The terms of each output (h, w, f), over the c input channels that f reads.

    A pool has no `weight` or `bias`. Its `terms` are the window's values, and c is 1.
    """

    layer: WindowLayer
    image: Array  # (H, W, C)
    weight: Array | None  # (f, c, kernel rows, kernel columns)
    bias: Array | None  # (f,)
    channels: Array  # (f, c): the indices of the input channels that each output channel reads.
    terms: Array  # (h, w, f, c, kernel rows, kernel columns): input × weight.
    output: Array  # (h, w, f), from the layer's own forward pass.

    @property
    def channel_sums(self) -> Array:
        """(h, w, f, c). For a convolution, their sum over c plus the bias is the output."""
        return self.terms.sum(axis=(-2, -1))


def trace_volume(
    layer: WindowLayer,
    image: ArrayLike,
    weight: ArrayLike | None = None,
    bias: ArrayLike | None = None,
) -> VolumeTrace:
    """Apply a convolution or pooling `layer` to `image`, and record the terms of each output.

    Args:
        image: (H, W, C).
        weight: A convolution's (filters, C / groups, kernel rows, kernel columns).
        bias: A convolution's (filters,). By default zeros.

    >>> trace = trace_volume(Conv(1, 1), [[[1, 2, 3]]], np.reshape([2, 0, -1], (1, 3, 1, 1)), [5])
    >>> trace.channel_sums[0, 0, 0].tolist(), trace.output.item()
    ([2.0, 0.0, -3.0], 4.0)
    """
    if not isinstance(layer, Conv | Pool):
        raise LabError(f"layer must be nn.Conv, nn.MaxPool or nn.AveragePool, got {layer!r}.")
    pixels = convert_to_array("image", image, (None, None, None))
    (plan,) = infer_shapes([layer], pixels.shape)
    parameters = {}
    if shapes := plan.parameter_shapes:
        given = {"weight": weight, "bias": np.zeros(shapes["bias"]) if bias is None else bias}
        parameters = {name: convert_to_array(name, given[name], shapes[name]) for name in shapes}
    elif weight is not None or bias is not None:
        raise LabError(f"{layer} has no parameters. Omit weight and bias.")
    channel_count, filter_count = pixels.shape[2], plan.output_shape[2]
    group_count = layer.groups if isinstance(layer, Conv) else channel_count
    groups = np.arange(channel_count).reshape(group_count, -1)
    channels = groups.repeat(filter_count // group_count, axis=0)

    terms = allocate_terms((*plan.output_shape, channels.shape[1], *layer.kernel))
    padded = layer.pad(pixels, -np.inf if isinstance(layer, MaxPool) else 0)
    for (i, j), cells in layer.iter_taps(pixels):
        terms[..., i, j] = padded[cells][..., channels]
    if parameters:
        terms *= parameters["weight"]
    output = layer.forward(pixels[..., None], **parameters)[..., 0]
    return VolumeTrace(
        layer, pixels, parameters.get("weight"), parameters.get("bias"), channels, terms, output
    )


def convert_to_array(name: str, values: object, shape: tuple[int | None, ...]) -> Array:
    """Convert the argument `name` to a finite float64 array of `shape`, where None is any size."""
    expected = f"({', '.join(str(size or 'any') for size in shape)})"
    try:
        array = np.asarray(values, np.float64)
    except TypeError, ValueError:
        raise LabError(f"{name} must be an array of numbers of shape {expected}.") from None
    sizes = zip(array.shape, shape, strict=False)
    if array.ndim != len(shape) or not array.size or any(b and a != b for a, b in sizes):
        raise LabError(f"{name} must have shape {expected}, got {array.shape}.")
    if not np.isfinite(array).all():
        raise LabError(f"{name} has values that are infinite or NaN. Replace them.")
    return array


def allocate_terms(shape: Shape) -> Array:
    """Allocate a float64 array of `shape`, or raise LabError if it exceeds the memory limit."""
    if (size_mb := 8 * math.prod(shape) / MB) > limits.working_memory_mb:
        raise LabError(
            f"The terms need {size_mb:,.0f} MB, and the limit is {limits.working_memory_mb:,} MB. "
            "Use a smaller image, or raise DIGIT_LAB_WORKING_MEMORY_MB."
        )
    return np.empty(shape)


def build_volume_example(layer: Conv | Pool, input_shape: Shape) -> VolumeTrace | None:
    """Trace a dense or depthwise `layer` on seeded small integers, reduced to a legible size.

    Return None if the window or the padding is too large for that.
    """
    if max(layer.kernel) > MAX_KERNEL_SIZE:
        return None
    height, width = (min(side, MAX_SIDE) for side in input_shape[:2])
    channel_count = min(input_shape[2], MAX_CHANNELS, max(3, MAX_KERNEL_ROWS // layer.kernel[0]))
    shape = height, width, channel_count
    if isinstance(layer, Conv):
        depthwise = {"filters": channel_count, "groups": channel_count}
        dense = {"filters": min(layer.filters, MAX_CHANNELS)}
        layer = layer.model_copy(update=depthwise if layer.groups > 1 else dense)
    try:
        layer.output_shape(shape)
    except LabError:
        return None
    if max(axis.padded_size for axis in layer.get_axes(shape)) > MAX_PADDED_SIDE:
        return None

    def sample_values(choices: ArrayLike, size: Shape) -> Array:
        """Crop one fixed random array, so that existing numbers stay when a size changes."""
        values = np.random.default_rng(len(size)).choice(choices, (MAX_SIDE,) * len(size))
        return values[tuple(map(slice, size))]

    if not isinstance(layer, Conv):
        return trace_volume(layer, sample_values(range(10), shape))
    weight, bias = (
        sample_values([-2, -1, 1, 2], x) for x in layer.parameter_shapes(shape).values()
    )
    return trace_volume(layer, sample_values([1, 2, 3], shape), weight, bias)
