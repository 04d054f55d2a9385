"""Small widgets that several pages use."""

from collections import Counter
from collections.abc import Callable, Collection, Mapping, Sequence
from typing import Any

import streamlit as st
from pydantic import BaseModel
from streamlit.delta_generator import DeltaGenerator

from core.nn.window import MAX_SIDE

from ..session.binding import bind_widget
from ..session.context import get_context
from ..session.embedding import create_embedded_layout, is_embedded
from ..session.navigation import get_current_state
from ..session.page_state import get_bounds
from ..session.text import catch_and_render_errors

PADDINGS = [0, "same", *range(1, MAX_SIDE + 1)]
LAYER_FIELD_HELP = {
    "filters": "How many kernels. Each makes one feature map: a channel of the output.",
    "size": "The rows and columns of the window that slides.",
    "stride": "How many cells the kernel moves at a time.",
    "padding": (
        'Rings of cells added round the input. "same" adds enough that only the stride shrinks it.'
    ),
    "dilation": "The spacing of the kernel's cells. At 1 they touch.",
    "groups": "Splits the channels into groups. Each filter reads only its own group.",
    "units": "How many neurons. Each is connected to every input.",
    "rate": "The share of the numbers that is hidden at each step.",
    "slope": "How much of a negative number gets through.",
}


def render_segmented_control(
    label: str,
    options: Collection[str],
    parameter: str,
    help_text: str | None = None,
    on_change: Callable[[], None] = lambda: None,
    *,
    is_essential: bool = True,
    **extra: Any,
) -> str:
    """Render a segmented control for the field of the page's state with this URL `parameter`.

    Unless `is_essential`, an embedded page omits the control, and has the URL's selection.
    """
    selected, select_option = _resolve_selection(parameter, options)
    if is_embedded() and not is_essential:
        return selected

    def handle_change(option: str) -> None:
        select_option(option)
        on_change()

    binding = bind_widget(parameter, selected, handle_change)
    st.segmented_control(label, options, required=True, help=help_text, **binding, **extra)
    return selected


def render_selectbox(label: str, options: Mapping[str, str], parameter: str, **extra: Any) -> str:
    """Render a list for the field with this URL `parameter`. `options` maps values to labels."""
    selected, select_option = _resolve_selection(parameter, options)
    binding = bind_widget(parameter, selected, select_option)
    st.selectbox(label, list(options), format_func=options.__getitem__, **binding, **extra)
    return selected


def render_lazy_tabs(parameter: str, panels: dict[str, Callable[[], None]]) -> None:
    """Render tabs for the field with this URL `parameter`, and run only the open tab's panel.

    An embedded page has that panel alone.
    """
    selected, select_option = _resolve_selection(parameter, panels)
    if is_embedded():
        with catch_and_render_errors():
            panels[selected]()
        return
    # The browser follows only a change of the server's tab, so a click that a navigation
    # superseded would leave it on an empty one. Each history entry therefore has its own widget.
    key = f"{parameter}-{get_context().entry_id}"
    binding = bind_widget(key, selected, select_option, is_echoed=True)
    tabs = st.tabs(list(panels), key=key, on_change=binding["on_change"])
    with tabs[list(panels).index(selected)], catch_and_render_errors():
        panels[selected]()


def get_text_for_selection(parameter: str, texts: dict[str, str]) -> str:
    """Return the text for the option that this URL `parameter` selects, or else the first."""
    state = get_current_state()
    selected = getattr(state, state.get_url_fields()[parameter])
    return texts.get(selected, next(iter(texts.values())))


def _resolve_selection(
    parameter: str, options: Collection[str]
) -> tuple[str, Callable[[str], None]]:
    """Return the option selected by URL `parameter`, and a setter. The default is `options[0]`."""
    state, first = get_current_state(), next(iter(options))
    name = state.get_url_fields()[parameter]
    value, default = getattr(state, name), type(state).model_fields[name].default

    def select_option(option: str) -> None:
        state.set_field(name, default if option == first or option not in options else option)

    if value != default and (value == first or value not in options):
        select_option(first)
    return value if value in options else first, select_option


def create_workbench() -> Sequence[DeltaGenerator]:
    """Create the containers for a view's controls, and for the view."""
    if is_embedded():
        return create_embedded_layout()
    return st.container(key="workbench").columns([1, 3], gap="medium")


def create_sticky_container() -> DeltaGenerator:
    """Create the container for a page's main result, with sticky positioning on mobile."""
    return st.container(key="pinned")


def render_number_input(label: str, *, key: str, **options: Any) -> None:
    """Render a bound number input, whose default is its current value unless `options` has one.

    Streamlit paints the default first, and restores it to an emptied field. Its own is `min_value`.
    """
    if "value" not in options:
        value = min(st.session_state[key], options["max_value"])
        options["value"] = max(value, options["min_value"])
    st.number_input(label, key=key, **options)


def render_number_field(
    label: str,
    owner: BaseModel,
    name: str,
    on_change: Callable[[Any], None],
    key: str,
    **extra: Any,
) -> None:
    """Render an input for the numeric field `name`, within its pydantic model's bounds."""
    field, value = type(owner).model_fields[name], getattr(owner, name)
    number_type = float if field.annotation is float else int
    bounds = get_bounds(field)
    if number_type is float:
        step = extra.get("step") or (0.05 if bounds["max_value"] <= 1 else 1.0)
        extra |= {"format": "%g", "step": step}
    if field.default is None:
        extra |= {"value": None}
    binding = bind_widget(key, value if value is None else number_type(value), on_change)
    render_number_input(label, **bounds, **extra, **binding)


def build_unique_labels(titles: Mapping[str, str]) -> dict[str, str]:
    """Append its key to each duplicate in `titles`. Streamlit identifies an option by its label."""
    counts = Counter(titles.values())
    return {key: f"{x} ({key})" if counts[x] > 1 else x for key, x in titles.items()}
