"""A feature: one channel of a layer, which is a feature map or a unit of a vector."""

from numbers import Integral
from typing import NamedTuple

from ...common.errors import LabError
from ...nn.network import Network
from ...recipes.layer_paths import LayerPath
from .layers import INPUT_PATH, find_layer_path, get_layer_plan


class Feature(NamedTuple):
    network: Network
    path: LayerPath
    channel: int  # From 0.


def find_feature(network: Network, layer: int | str, channel: int) -> Feature:
    """Return `channel` of `layer`. Raise LabError if `network` has no such layer or channel."""
    if (path := find_layer_path(network, layer)) == INPUT_PATH:
        raise LabError(f"layer must come after the input, got {layer!r}. Use 1 or more.")
    plan = get_layer_plan(network, path)
    count = plan.output_shape[-1]
    if isinstance(channel, bool) or not isinstance(channel, Integral) or not 0 <= channel < count:
        raise LabError(
            f"channel must be an integer from 0 to {count - 1} for layer {path} ({plan.layer}), "
            f"got {channel!r}."
        )
    return Feature(network, path, int(channel))
