"""The network view: every layer's maps or units, connected from the input to the answer."""

from collections.abc import Callable, Sequence
from functools import partial
from types import NoneType
from typing import Protocol
from weakref import WeakKeyDictionary

import numpy as np

from core.common.arrays import Array
from core.data.mnist import load_mnist
from core.images.resize import resize_images
from core.images.samples import load_sample_image
from core.models.imports.samples import SAMPLE_PHOTOS
from core.models.model import Model
from core.nn.network import Network
from core.visualization.diagram.frames import Diagram
from core.visualization.diagram.packing import Packed

from ..server.tabs import Json, Tab
from ..session import live
from ..session.modules import mount_module
from . import feature_panel
from .figure_export import register_architecture, register_figure
from .inference import run_inference

SAMPLE_COUNT = 10
_diagrams: WeakKeyDictionary[Network, Diagram] = WeakKeyDictionary()


class PackedDiagram(Protocol):
    """A `Diagram`, or the serialised form of one that a worker has sent."""

    @property
    def id(self) -> str: ...
    @property
    def packed(self) -> Packed: ...


def get_diagram_for_model(model: Model) -> Diagram:
    """Return the cached diagram of `model`, showing the units most active on sample images."""
    if model.network not in _diagrams:
        samples = _load_samples(model)
        _diagrams[model.network] = Diagram(model.network, model.card.classes, model.loss, samples)
    return _diagrams[model.network]


def _load_samples(model: Model) -> Array:
    """Return sample photos if `model` is RGB, or else digits that differ per channel."""
    height, width, channels = model.card.input_shape
    if channels == 3:
        return model.prepare([load_sample_image(title) for title in SAMPLE_PHOTOS])
    digits = resize_images(load_mnist().pool.images[: SAMPLE_COUNT * channels], (height, width, 1))
    return np.concatenate(np.split(digits, channels), axis=3)


def render_network_view(key: str, model: Model, frames: Sequence[Packed] = ()) -> None:
    """Render the network with one frame, or play `frames` and stop at the last.

    Without frames, no activations are shown.
    """
    diagram = run_inference(live.get_tab(), [model.network], partial(get_diagram_for_model, model))
    mount_model_view(key, describe_view(key, diagram, frames), model)


def describe_view(
    key: str,
    diagram: PackedDiagram | None,
    frames: Sequence[Packed] = (),
    height_fraction: float = 1,
) -> Json:
    """Return the network view component's data for `diagram` and `frames`.

    The view's height is `height_fraction` of the viewport below its top edge.
    """
    return {"name": key, "id": diagram and diagram.id, "frames": frames, "share": height_fraction}


def mount_model_view(key: str, data: Json, model: Model, *, is_compared: bool = False) -> None:
    """Mount a view of the finished `model`. `is_compared` marks the second of two views."""
    mount_view(
        key, data, partial(get_diagram_for_model, model), lambda: model, is_compared=is_compared
    )


def mount_view(
    key: str,
    data: Json,
    get_diagram: Callable[[], PackedDiagram | None],
    get_model: Callable[[], Model] | None = None,
    *,
    is_compared: bool = False,
) -> None:
    """Mount a view. The browser fetches its diagram, which is large, only when the id is new.

    With `get_model`, the visitor can select a feature map, which opens its panel.
    """
    state = live.get_tab().state

    def send_diagram(_: None) -> Json:
        diagram = get_diagram()
        return {"id": diagram.id, "diagram": diagram.packed} if diagram else {}

    def set_opened_steps(steps: list[int]) -> Json:
        state[f"{key}-opened"] = steps
        return {}

    live.register_call(f"{key}-diagram", NoneType, send_diagram)
    live.register_call(f"{key}-opened", list[int], set_opened_steps)
    selection = (
        feature_panel.resolve_selection(data["id"], is_compared=is_compared) if get_model else None
    )
    select = partial(feature_panel.select_feature, is_compared=is_compared)
    mount_module("components/network", data | {"selection": selection}, key, select=select)
    register_figure(key, "Activations")
    if get_model and selection and selection["layer"]:
        feature_panel.render_feature_panel(get_model(), selection["layer"])


def register_model_figures(key: str, model: Model) -> None:
    """Offer the mounted view `key` and the architecture under Save figure, named after `model`."""
    name, network = model.card.name, model.network
    register_figure(key, f"Inside {name}")
    register_architecture(name, network.layers, network.input_shape)


def get_opened_steps(tab: Tab, key: str) -> list[int]:
    """Return the diagram steps that are expanded in the network view `key` of `tab`."""
    return tab.state.get(f"{key}-opened", [])
