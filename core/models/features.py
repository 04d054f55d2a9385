"""The activations of a hidden layer, which describe an image to another classifier."""

import math
from weakref import WeakKeyDictionary

import numpy as np

from ..common.arrays import Array
from ..common.errors import LabError
from ..data.dataset import to_network_input
from ..nn.network import Network
from ..recipes.recipe import find_head_index
from .evaluation import Predictor

# A large network is compiled once for each Network object, so its latest prefix is kept.
_prefixes: WeakKeyDictionary[Network, Network] = WeakKeyDictionary()


def list_layer_names(network: Network) -> list[str]:
    """Return "Input", and then each layer's number and title."""
    return ["Input", *(f"{n} {layer}" for n, layer in enumerate(network.layers, start=1))]


def extract_features(network: Network, images: Array, layer: int | str | None = None) -> Array:
    """Return the (N, F) outputs of `layer` for (N, H, W, C) `images` with pixels from 0 to 255.

    `layer` is a number from 1, or a name from `list_layer_names`. The default is the input of the
    head, which is the last layer that has weights. Feature maps are ordered as Flatten orders them.
    """
    if number := _find_layer_number(network, layer):
        prefix = _prefixes.get(network)
        if prefix is None or len(prefix.layers) != number:
            prefix = _prefixes[network] = network.get_subnetwork(0, number)
        outputs = Predictor(prefix).compute_outputs(images)
    else:
        outputs = to_network_input(images)
    if outputs.ndim == 4:
        outputs = np.moveaxis(outputs, 2, 0).reshape(math.prod(outputs.shape[:3]), len(images))
    return outputs.T


def has_hidden_weights(network: Network) -> bool:
    """Return whether any layer before the head multiplies by weights."""
    return any(plan.mac_count for plan in network.plans[: find_head_index(network.plans)])


def _find_layer_number(network: Network, layer: int | str | None) -> int:
    if layer is None:
        return find_head_index(network.plans)
    names = list_layer_names(network)
    if isinstance(layer, str) and layer in names:
        return names.index(layer)
    if not isinstance(layer, bool) and layer in range(1, len(names)):
        return int(layer)
    raise LabError(
        f"layer must be a number from 1 to {len(names) - 1}, or a name from model.trace such as "
        f"{names[1]!r}, got {layer!r}."
    )
