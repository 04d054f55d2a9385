"""One layer's window sliding over its input, beside the formula for the output's size."""

from functools import partial

import streamlit as st

from core.common.arrays import Shape
from core.nn.layer import format_shape
from core.nn.stack import LayerPlan, infer_shapes
from core.nn.window import Axis, WindowLayer
from core.teaching.calculator import format_calculations
from core.teaching.course.page_values import LayerValues
from core.teaching.volumes import VolumeTrace, build_volume_example

from ...components.controls import create_sticky_container, create_workbench
from ...components.figure_export import register_figure
from ...server.assets import PAGES_DIRECTORY
from ...session import lesson
from ...session.binding import bind_widget
from ...session.embedding import is_embedded
from ...session.inline_components import mount_inline_component
from ...session.text import catch_and_render_errors
from .layer_controls import render_layer_controls
from .state import VIEWS, ShapesState
from .volume_view import render_volume

MAX_LISTED_INDICES = 8


def render_panel() -> None:
    """Render one layer's controls, its diagram and its output shape."""
    st.html(PAGES_DIRECTORY / "features/shapes/one_layer.css")
    controls, result = create_workbench()
    with controls:
        render_layer_controls()
    state = ShapesState.get()
    layer, shape = state.create_layer(), (state.height, state.width, state.channels)
    with result, catch_and_render_errors():
        (step,) = infer_shapes([layer], shape)
        lesson.report_values(LayerValues.from_plan(step, state.kernel_size))
        has_channels = max(shape[2], step.output_shape[2]) > 1
        trace = build_volume_example(layer, shape) if has_channels else None
        with controls:
            view = trace and _select_view(trace, shape)
        if trace and view == "Volume":
            with st.container(key="volume-view", gap="xsmall"):
                render_volume(trace, step, _build_axes_data(trace.layer, trace.image.shape))
                if not is_embedded():
                    _render_calculations(step, "Output", "Parameters", "Multiplications")
        elif is_embedded():
            _render_sliding_window(layer, shape)
            _render_calculations(step, "Rows", "Columns")
        else:
            _render_window_view(layer, step)
        if has_channels and not trace:
            st.caption(
                "Every channel has this same window. Use a smaller kernel, dilation or padding to "
                "see the channels as a stack of numbers."
            )


def _select_view(trace: VolumeTrace, shape: Shape) -> str:
    """Render the view switch. One channel that `trace` has had to reduce defaults to Window."""
    is_large_map = shape[2] == 1 and trace.image.shape != shape
    view = ShapesState.get().view or ("Window" if is_large_map else "Volume")
    if not is_embedded():
        binding = bind_widget("view", view, partial(ShapesState.set_field, "view"))
        st.segmented_control(
            "View", VIEWS, required=True, width="stretch", label_visibility="collapsed", **binding
        )
    return view


def _render_window_view(layer: WindowLayer, step: LayerPlan) -> None:
    """Render the window sliding over one channel, beside the formulas."""
    diagram, numbers = st.container(key="one-layer").columns([5, 2], gap="medium")
    with diagram, create_sticky_container():
        _render_sliding_window(layer, step.input_shape)
    with numbers:
        st.metric("Output shape", format_shape(step.output_shape))
        _render_formulas(layer, *layer.get_axes(step.input_shape))
        with st.container(key="layer-counts", horizontal=True):
            help_text = "The weights and biases to learn."
            st.metric("Parameters", f"{step.parameter_count:,}", help=help_text, width="content")
            help_text = "By weights, for one image."
            st.metric("Multiplications", f"{step.mac_count:,}", help=help_text, width="content")


def _render_sliding_window(layer: WindowLayer, shape: Shape) -> None:
    mount_inline_component("features/shapes/sliding", _build_axes_data(layer, shape), "sliding")
    register_figure("sliding", f"{layer.title}: a sliding window", _format_caption(layer))


def _render_calculations(step: LayerPlan, *labels: str) -> None:
    """Render the arithmetic of `step` for each of `labels`. A count that has none is zero."""
    lines = format_calculations(step)
    with st.container(key="layer-counts", horizontal=True):
        for label in labels:
            st.markdown(f"**{label}**  \n{lines.get(label, 0)}", width="content")


def _build_axes_data(layer: WindowLayer, shape: Shape) -> dict[str, object]:
    rows, columns = layer.get_axes(shape)
    return {"rows": _build_axis_data(rows), "columns": _build_axis_data(columns)}


def _build_axis_data(axis: Axis) -> dict[str, object]:
    """Return the component's data for `axis`: each window's cells, and the unused cells."""
    windows = [list(axis.get_input_indices(position)) for position in range(axis.output_size)]
    return axis._asdict() | {
        "padded": axis.padded_size,
        "windows": windows,
        "unused": axis.find_unused_indices(),
    }


def _render_formulas(layer: WindowLayer, rows: Axis, columns: Axis) -> None:
    """Render the output size formula for both axes, with notes on padding and unused cells."""

    def format_formula(size: object, padding: str, span: object, stride: object) -> str:
        return rf"\left\lfloor\frac{{{size} + {padding} - {span}}}{{{stride}}}\right\rfloor + 1"

    st.latex(
        format_formula(r"\text{in}", r"2\cdot\text{padding}", r"\text{kernel}", r"\text{stride}")
    )
    for name, axis in ("rows", rows), ("columns", columns):
        is_symmetric = axis.before == axis.after
        padding = rf"2\cdot{axis.before}" if is_symmetric else f"({axis.before} + {axis.after})"
        substituted = format_formula(axis.size, padding, axis.span, axis.stride)
        st.latex(rf"{substituted} = \mathbf{{{axis.output_size}}}\text{{ {name}}}")
    notes = ["⌊ ⌋ rounds down."]
    if rows.after or columns.after:
        notes.append("Dotted cells are padding.")
    if layer.dilation > 1:
        notes.append(
            f"Dilated, the kernel spans {rows.dilation}·({rows.kernel} − 1) + 1 = {rows.span}."
        )
    if rows.before != rows.after or columns.before != columns.after:
        notes.append("The odd cell of padding goes at the bottom or right.")
    for name, axis in ("row", rows), ("column", columns):
        if unused := [str(cell + 1) for cell in axis.find_unused_indices()]:
            more = (
                f" and {len(unused) - MAX_LISTED_INDICES} more"
                if len(unused) > MAX_LISTED_INDICES
                else ""
            )
            listed = f"{name}{'s' * (len(unused) > 1)} {', '.join(unused[:MAX_LISTED_INDICES])}"
            notes.append(f"No window reaches **{listed}**{more} (marked ×).")
    st.markdown("  \n".join(notes))


def _format_caption(layer: WindowLayer) -> str:
    """Return the settings of `layer` and the legend of its saved figure."""
    dilation = f", dilation {layer.dilation}" * (layer.dilation != 1)
    return (
        f"Kernel size {layer.size}, stride {layer.stride}, padding {layer.padding}{dilation}. "
        "Green: the window and its output. Dots: padding. ×: unused."
    )
