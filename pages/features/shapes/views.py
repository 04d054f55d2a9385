"""The Shapes page's whole network. Every figure comes from the layers that the engine trains."""

from collections.abc import Callable, Sequence
from functools import lru_cache, partial

import streamlit as st

from core.common.errors import LabError
from core.nn.conv import Conv
from core.nn.dense import Dense, Flatten
from core.nn.layer import Layer, format_shape
from core.nn.stack import infer_shapes
from core.recipes.architectures import ARCHITECTURES, IMAGENET_CLASS_COUNT
from core.recipes.recipe import Recipe, replace_output_units
from core.teaching.calculator import remove_redundant_biases

from ...components.charts import create_line_trace, render_chart
from ...components.controls import render_number_input
from ...components.layer_editor import render_layer_editor
from ...server.assets import PAGES_DIRECTORY
from ...session.binding import bind_widget
from ...session.embedding import is_embedded
from ...session.navigation import navigate_to
from ...session.notices import queue_toast
from ...session.page_state import get_bounds
from ...session.text import capture_errors, catch_and_render_errors, render_captured_error
from ..train.state import TRAINING_DRAFT, TrainState, get_dataset, get_dataset_id
from .layer_table import render_layer_table
from .state import SHAPES_DRAFT, ShapesState

SHAPE_FIELDS = {
    "Input height": "input_height",
    "Input width": "input_width",
    "Channels": "input_channels",
}
COMPARED_NETWORKS: dict[str, list[Layer]] = {
    "16 filters of 5×5, then 32 of 3×3": [Conv(filters=16, size=5), Conv(filters=32, size=3)],
    "Dense layers of 16, 32 and 10": [Flatten(), Dense(units=16), Dense(units=32), Dense(units=10)],
}


def render_network_panel() -> None:
    """Render the input's size, a network to edit or a published one, and its table of layers."""
    st.html(PAGES_DIRECTORY / "features/shapes/network.css")
    state, layers = ShapesState.get(), _get_layers()
    with st.container(key="calculator-controls", horizontal=True, vertical_alignment="bottom"):
        names = {architecture.title: name for name, architecture in ARCHITECTURES.items()}
        SHAPES_DRAFT.render_preset_picker(
            list(names),
            state.architecture and ARCHITECTURES[state.architecture].title,
            lambda title: _select_architecture(names.get(title)),
            "The last four are published networks for ImageNet.",
        )
        _render_size_inputs(layers)
        if not is_embedded():
            if state.architecture:
                st.button("Edit a copy", on_click=_copy_architecture)
            icon = ":material/arrow_forward:"
            st.button("Train this network", type="primary", icon=icon, on_click=_open_train_page)
    render_captured_error(SHAPES_DRAFT.name)
    if state.architecture or is_embedded():
        result = st.container()
    else:
        editor, result = st.columns([3, 2], gap="medium")
        with editor:
            render_layer_editor(SHAPES_DRAFT, state.input_shape)
    with result, catch_and_render_errors():
        render_layer_table(layers, state.input_shape, state.architecture)
    if is_embedded():
        return
    with st.expander("Why filters need so few parameters", key="why", on_change="rerun") as why:
        if why.open:
            _render_parameter_growth()


def _get_layers() -> tuple[Layer, ...]:
    """Return the layers of the selected architecture, or else of the draft, for counting."""
    state = ShapesState.get()
    if not state.architecture:
        return SHAPES_DRAFT.recipe.layers
    return _build_architecture(state.architecture, state.class_count or IMAGENET_CLASS_COUNT)


@lru_cache(maxsize=16)
def _build_architecture(name: str, class_count: int) -> tuple[Layer, ...]:
    return remove_redundant_biases(ARCHITECTURES[name].build_layers(class_count))


def _create_recipe(architecture: str) -> Recipe:
    """Create a trainable recipe from `architecture`, with the page's class count."""
    class_count = ShapesState.get().class_count or IMAGENET_CLASS_COUNT
    return Recipe(layers=ARCHITECTURES[architecture].build_layers(class_count))


def _render_size_inputs(layers: Sequence[Layer]) -> None:
    """Render the input shape's fields, and the class count: the units of the last Dense layer."""

    def render_input(label: str, name: str, value: int, on_change: Callable[[int], None]) -> None:
        bounds = get_bounds(ShapesState.model_fields[name])
        render_number_input(
            label, **bounds, **bind_widget(name.replace("_", "-"), value, on_change)
        )

    shape = ShapesState.get().input_shape
    for (label, name), size in zip(SHAPE_FIELDS.items(), shape, strict=True):
        render_input(label, name, size, partial(ShapesState.set_field, name))
    if unit_counts := [layer.units for layer in layers if isinstance(layer, Dense)]:
        render_input("Classes", "class_count", unit_counts[-1], _set_class_count)


def _set_class_count(class_count: int) -> None:
    ShapesState.update(class_count=class_count)
    if not (ShapesState.get().architecture or SHAPES_DRAFT.preset):
        SHAPES_DRAFT.update_settings(layers=replace_output_units(_get_layers(), class_count))


def _select_architecture(name: str | None) -> None:
    """Show the architecture `name`, or the draft. A custom size stays only within either kind."""
    if bool(name) != bool(ShapesState.get().architecture):
        ShapesState.update(**dict.fromkeys(SHAPE_FIELDS.values()), class_count=None)
    ShapesState.update(architecture=name)


def _copy_architecture() -> None:
    """Replace the draft with the selected architecture, at the same input size."""
    sizes = dict(zip(SHAPE_FIELDS.values(), ShapesState.get().input_shape, strict=True))
    if name := ShapesState.get().architecture:  # It is None on the second half of a double click.
        SHAPES_DRAFT.start_from(_create_recipe(name))
        ShapesState.update(**sizes, architecture=None, selected_layer_index=0)


@capture_errors(SHAPES_DRAFT.name)
def _open_train_page() -> None:
    """Copy the network to the Train page, adapted to its dataset, and navigate there.

    Raise LabError if a published architecture cannot be trained on that dataset.
    """
    state, data = ShapesState.get(), get_dataset()
    sizes, recipe = (data.shape, len(data.classes)), SHAPES_DRAFT.stored_recipe
    summary = f"{format_shape(data.shape)} images in {len(data.classes)} classes"
    is_resized = any(getattr(state, name) for name in (*SHAPE_FIELDS.values(), "class_count"))
    if state.architecture:
        recipe = _create_recipe(state.architecture).adapt_to_dataset(*sizes)
        try:
            recipe.check_trainable(*sizes)
        except LabError as error:
            raise LabError(
                f"{ARCHITECTURES[state.architecture].title} cannot be trained on Train's dataset, "
                f"which has {summary}. {error} To change the layers, press Edit a copy."
            ) from None
    elif not SHAPES_DRAFT.preset and (get_dataset_id() or is_resized):  # A preset fits itself.
        recipe = recipe.adapt_to_dataset(*sizes)
    if state.architecture or is_resized:
        queue_toast(f"The network is now sized for this page's dataset: {summary}.")
    TRAINING_DRAFT.start_from(recipe)
    TrainState.update(base_model_id=None, head=None, tab=None)
    navigate_to(TrainState.get().to_url())


def _render_parameter_growth() -> None:
    """Plot the parameter counts of a CNN and an MLP against the image size."""
    st.markdown(
        "A filter uses the same few weights at every place, whatever the image's size. "
        "A dense layer needs a weight for every pixel."
    )
    channels = 3 if st.toggle("Colour images") else 1
    sides, traces = [28, 64, 128, 256, 512, 1024], []
    for colour, (name, layers) in enumerate(COMPARED_NETWORKS.items()):
        counts = [
            sum(p.parameter_count for p in infer_shapes(layers, (side, side, channels)))
            for side in sides
        ]
        labels = [f"{count:,}" for count in counts]
        style = {"mode": "lines+markers+text", "textposition": "top center"}
        traces.append(create_line_trace(sides, counts, name, colour=colour, text=labels, **style))
    x = {"type": "log", "tickvals": sides, "range": [1.25, 3.25]}  # Exponents, with a margin.
    render_chart(
        "growth",
        traces,
        ("The image's side, in pixels", "Parameters"),
        x=x,
        y={"type": "log", "dtick": 1, "tickformat": "~s"},
        height=320,
    )
