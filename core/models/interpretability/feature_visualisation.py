"""Feature visualisation: an image that gradient ascent makes to activate one feature."""

from collections.abc import Iterator
from types import EllipsisType

import numpy as np

from ...common.arrays import Array, Shape
from ...common.tasks import report_progress
from ...nn.activations import Activation
from ...nn.batch_norm import BatchNorm
from ...nn.dropout import Dropout
from ...nn.fast.input_gradients import InputGradientPass
from ...nn.fast.tuning import configure_numpy
from ...nn.network import Network
from ...nn.optimisers import Adam
from ...nn.pooling import GlobalAveragePool, Pool
from ...recipes.layer_paths import LayerPath
from .features import Feature
from .layers import copy_layers, get_layer_plan, list_upstream_paths
from .parameterisation import FourierImage, transform_randomly
from .receptive_fields import compute_field_axes, is_convolutional, list_spatial_plans

type Index = tuple[int | slice | EllipsisType, ...]

STEP_COUNT = 150
LEARNING_RATE = 0.12  # At first. It falls to zero.
# For a larger input, the objective is a whole feature map, which shows a texture. Otherwise it is
# one unit, whose image is cut to its receptive field.
MAX_SINGLE_UNIT_SIDE = 64
TEXTURE_FIELD_COUNT = 4  # Receptive fields along each side of a texture.
MIN_TEXTURE_SIDE, MAX_TEXTURE_SIDE = 32, 128
SHIFT_FRACTION = 1 / 20  # Of the image's side.
# The weight of a feature map's weaker half. The plain mean of an edge detector's map is constant.
WEAK_UNIT_WEIGHT = 0.4
# For one unit, an L2 penalty relative to the largest gradient keeps irrelevant pixels grey.
PIXEL_PENALTY = 0.6


def iter_feature_images(feature: Feature, seed: int = 0) -> Iterator[Array]:
    """Yield the uint8 (h, w, C) image after each step of gradient ascent on `feature`."""
    paths = _list_objective_paths(feature)
    is_texture = max(feature.network.input_shape[:2]) > MAX_SINGLE_UNIT_SIDE
    shape = _compute_input_shape(copy_layers(feature.network, paths), is_texture)
    network = copy_layers(feature.network, paths, shape)
    units, crop = _select_units(network, feature.channel, is_texture)
    penalty = 0 if is_texture else PIXEL_PENALTY
    rng, gradient_pass = np.random.default_rng(seed), InputGradientPass(network)
    canvas = FourierImage(shape, rng)
    optimiser, (image, backpropagate_image) = Adam(canvas.parameters), canvas.render()
    max_shift = SHIFT_FRACTION * min(image[crop].shape[:2])
    for step in range(STEP_COUNT):
        report_progress(step / STEP_COUNT)
        with configure_numpy():
            transformed, backpropagate_transform = transform_randomly(image, max_shift, rng)
            output, backward = gradient_pass.forward(transformed)
            d_output, values = np.zeros_like(output), output[units]
            d_output[units] = np.where(values < np.median(values), WEAK_UNIT_WEIGHT, 1)
            d_image = backpropagate_transform(np.nan_to_num(backward(d_output)))
            d_image = d_image / (np.abs(d_image).max() or 1) - penalty * (image - 0.5)
            rate = LEARNING_RATE * (1 - (step / STEP_COUNT) ** 2)
            optimiser.step(-backpropagate_image(d_image), rate)
            image, backpropagate_image = canvas.render()
            pixels = np.rint(255 * image[crop]).astype(np.uint8)
        yield pixels


def _list_objective_paths(feature: Feature) -> list[LayerPath]:
    """Return the layers up to `feature`, without the activation functions of its own channel.

    Those preserve the order of values, and pass no gradient while the channel is inactive.
    """
    paths = list_upstream_paths(feature.path)
    for path in reversed(paths[1:]):
        layer = get_layer_plan(feature.network, path).layer
        if isinstance(layer, Activation):
            paths.remove(path)
        elif not isinstance(layer, Pool | GlobalAveragePool | BatchNorm | Dropout):
            break
    return paths


def _compute_input_shape(network: Network, is_texture: bool) -> Shape:
    """Return the smallest input shape that the last layer's receptive field needs.

    It shrinks by whole strides, so every layer keeps its padding and at least one position.
    """
    plans = list_spatial_plans(network.plans)
    if not (plans and is_convolutional(network.plans) and len(plans[-1].output_shape) == 3):
        return network.input_shape
    sides = []
    axes = compute_field_axes(network.get_subnetwork(0, len(plans)))
    for axis, position_count in zip(axes, plans[-1].output_shape, strict=False):
        side = axis.size + 2 * axis.stride
        if is_texture:
            side = min(max(TEXTURE_FIELD_COUNT * axis.size, MIN_TEXTURE_SIDE), MAX_TEXTURE_SIDE)
        elif len(plans) < len(network.plans):
            side = axis.image_size
        removed_count = min(max(axis.image_size - side, 0) // axis.stride, position_count - 1)
        sides.append(axis.image_size - removed_count * axis.stride)
    return *sides, network.input_shape[2]


def _select_units(network: Network, channel: int, is_texture: bool) -> tuple[Index, Index]:
    """Return the index of the outputs of `network` to maximise, and of the pixels to display."""
    centre = [count // 2 for count in network.plans[-1].output_shape[:-1]]
    if is_texture or not centre:
        return (..., channel), (...,)
    rows, columns = compute_field_axes(network)
    return (*centre, channel), (rows.get_slice(centre[0]), columns.get_slice(centre[1]))
