"""The controls of one layer and its input."""

import streamlit as st

from core.nn.conv import Conv

from ...components.controls import (
    LAYER_FIELD_HELP,
    PADDINGS,
    render_number_input,
    render_segmented_control,
)
from ...session.binding import bind_widget
from ...session.embedding import is_embedded
from .state import LAYER_TYPES, ShapesState

# Each sets these fields, and resets the layer's others.
EXAMPLES: dict[str, dict[str, object]] = {
    "1 channel": {},
    "3 channels": {"height": 5, "width": 5, "channels": 3, "filter_count": 2},
    "1×1": {"height": 3, "width": 4, "channels": 5, "filter_count": 2, "kernel_size": 1},
    "Depthwise": {"height": 5, "width": 5, "channels": 3, "is_depthwise": True},
}
EXAMPLE_DEFAULTS = {
    name: ShapesState.model_fields[name].default
    for name in {"layer", "stride", "padding", "dilation"}.union(*EXAMPLES.values())
}


def render_layer_controls() -> None:
    """Render the layer's fields and its input's. An embedded page has only the window's."""
    if is_embedded():
        _render_window_fields()
        return
    _render_example_picker()
    title = render_segmented_control("Layer", LAYER_TYPES, "layer", width="stretch")
    with st.container(key="fields-window"):
        _render_window_fields()
        _render_integer_input("Dilation", "dilation", LAYER_FIELD_HELP["dilation"])
        if title == Conv.title:
            _render_filter_fields()
    st.markdown("**Its input**")
    with st.container(key="fields-input"):
        _render_integer_input("Height", "height", "The input's rows.")
        _render_integer_input("Width", "width", "The input's columns.")
        help_text = "1 for grey, 3 for colour, or one for each filter of the layer before."
        _render_integer_input("Channels", "channels", help_text)


def _render_example_picker() -> None:
    state = dict(ShapesState.get())
    settings = {name: EXAMPLE_DEFAULTS | fields for name, fields in EXAMPLES.items()}
    selected = next((name for name, x in settings.items() if x.items() <= state.items()), None)

    def load_example(name: str | None) -> None:
        if name:
            ShapesState.update(**settings[name], view=None, filter_number=1, cell_number=1)

    binding = bind_widget("layer-example", selected, load_example)
    st.pills("Examples", list(EXAMPLES), label_visibility="collapsed", **binding)


def _render_window_fields() -> None:
    _render_integer_input("Kernel size", "kernel_size", LAYER_FIELD_HELP["size"])
    _render_integer_input("Stride", "stride", LAYER_FIELD_HELP["stride"])
    st.selectbox(
        "Padding", PADDINGS, help=LAYER_FIELD_HELP["padding"], **ShapesState.bind("padding")
    )


def _render_filter_fields() -> None:
    state = ShapesState.get()
    if state.has_depthwise_filters:
        st.number_input("Filter count", value=state.channels, disabled=True)
    else:
        _render_integer_input("Filter count", "filter_count", LAYER_FIELD_HELP["filters"])
    if state.channels > 1:
        help_text = "Each channel gets one filter of its own, which reads no other channel."
        st.checkbox("Depthwise", help=help_text, **ShapesState.bind("is_depthwise"))


def _render_integer_input(label: str, name: str, help_text: str) -> None:
    render_number_input(label, help=help_text, **ShapesState.bind(name))
