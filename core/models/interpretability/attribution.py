"""Grad-CAM and gradient saliency, for one (H, W, C) image with pixels from 0 to 255."""

import numpy as np

from ...common.arrays import Array
from ...common.errors import LabError
from ...nn.fast.input_gradients import InputGradientPass
from ...nn.fast.tuning import configure_numpy
from ...nn.network import Network
from ...nn.normalise import Normalise
from ...nn.shuffle import Shuffle
from ...recipes.layer_paths import LayerPath
from .layers import INPUT_PATH, find_layer_path, get_layer_plan, list_layer_plans

# In float32, rounding flips a few of a large network's ReLUs, which changes some pixels by 3%.
DTYPE = np.float64


def compute_grad_cam(
    network: Network, image: Array, class_index: int | None = None, layer: int | str | None = None
) -> Array:
    """Return the (h, w) Grad-CAM of `layer`, by default the last with feature maps.

    Each feature map is weighted by the mean gradient of the class's logit over it. The result is
    the positive part of their sum, scaled to a maximum of 1 unless it is all zero.
    """
    path = find_last_spatial_layer(network) if layer is None else find_layer_path(network, layer)
    if not path:
        raise LabError(
            "Grad-CAM needs feature maps, and this network has no convolution or pooling layer. "
            "Use saliency, which works for any network."
        )
    activation, gradient = _compute_layer_gradient(network, image, class_index, path)
    with configure_numpy():
        return _scale_to_unit_maximum(np.maximum(activation @ gradient.mean(axis=(0, 1)), 0))


def compute_saliency(
    network: Network, image: Array, class_index: int | None = None, layer: int | str | None = None
) -> Array:
    """Return the (h, w) saliency at the output of `layer`, by default at the input.

    It is the largest magnitude over the channels of the gradient of the class's logit, scaled to a
    maximum of 1 unless it is all zero.
    """
    path = INPUT_PATH if layer is None else find_layer_path(network, layer)
    _, gradient = _compute_layer_gradient(network, image, class_index, path)
    return _scale_to_unit_maximum(np.abs(gradient).max(axis=2))


def list_spatial_layers(network: Network) -> list[LayerPath]:
    """Return the layers that output feature maps. Shuffled or normalised pixels are none."""
    return [
        path
        for path, plan in list_layer_plans(network).items()
        if len(plan.output_shape) == 3 and not isinstance(plan.layer, Shuffle | Normalise)
    ]


def find_last_spatial_layer(network: Network) -> LayerPath | None:
    return next(reversed(list_spatial_layers(network)), None)


def _compute_layer_gradient(
    network: Network, image: Array, class_index: int | None, path: LayerPath
) -> tuple[Array, Array]:
    """Return the (h, w, C) output at `path`, and the gradient of a class's logit there.

    If `class_index` is None, the class is the predicted one.
    """
    if path != INPUT_PATH and len((plan := get_layer_plan(network, path)).output_shape) != 3:
        last_path = find_last_spatial_layer(network)
        raise LabError(
            f"layer must output feature maps, but layer {path} ({plan.layer}) outputs a vector. "
            + (f"Use layer {last_path} or an earlier one." if last_path else 'Use "Input".')
        )
    x = image / 255
    with configure_numpy():
        gradient_pass = InputGradientPass(network, path.prefix, DTYPE)
        logits, backward = gradient_pass.forward(x)
        d_logits = np.zeros_like(logits)
        d_logits[logits.argmax() if class_index is None else class_index] = 1
        dx = backward(d_logits)
    if path == INPUT_PATH:
        return x, dx
    return gradient_pass.activation, gradient_pass.activation_gradient


def _scale_to_unit_maximum(values: Array) -> Array:
    values = np.nan_to_num(values, posinf=0)  # A diverged network overflows.
    scaled: Array = values / (values.max() or 1)
    return scaled
