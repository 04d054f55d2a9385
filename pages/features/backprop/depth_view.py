"""The vanishing gradients panel: the size of the error in each layer of a deep network."""

import streamlit as st

from core.teaching.course.page_values import DepthValues
from core.teaching.vanishing_gradients import BATCH_SIZE, UNITS, compute_delta_magnitudes

from ...components.charts import render_chart
from ...components.controls import (
    create_sticky_container,
    create_workbench,
    render_segmented_control,
)
from ...components.figure_export import register_figure
from ...session import lesson
from ...session.embedding import is_embedded
from .state import ACTIVATIONS, BackpropState


def render_panel() -> None:
    """Render the activation and depth controls, and a bar chart of each layer's error."""
    controls, plot = create_workbench()
    with controls:
        name = render_segmented_control("Activation", ACTIVATIONS, "between", width="stretch")
        depth = st.slider("Hidden layers", **BackpropState.bind("depth"))
        lesson.report_values(DepthValues(name, depth))
        fractions = compute_delta_magnitudes(ACTIVATIONS[name], depth)
    if not is_embedded():
        with controls:
            st.metric(
                "The first layer gets",
                _format_percentage(fractions[0]),
                help="Of the last hidden layer's δ.",
            )
            st.markdown(
                "At each layer on its way back, the error δ is multiplied by the weights and by "
                "the activation's slope. A sigmoid's slope is at most ¼. ReLU's is 1 wherever it "
                "is on."
            )
            st.caption(
                f"Layers of {UNITS} neurons, before training, on {BATCH_SIZE} real digits. Every "
                "activation gets the same random weights."
            )
    with plot, create_sticky_container():
        bars = {
            "type": "bar",
            "x": list(range(1, depth + 1)),
            "y": fractions.tolist(),
            "text": [_format_percentage(fraction) for fraction in fractions],
            "textposition": "outside",
            "hoverinfo": "skip",
        }
        titles = "Hidden layer, from the input", "Size of the error δ"
        y = {"tickformat": ".0%", "range": [0, 1.1 * fractions.max()]}
        render_chart(
            "fading", [bars], titles, height=400, x={"dtick": 1}, y=y, subject=f"{name}{depth}"
        )
    register_figure(
        "fading",
        f"The error in each of {depth} {name} layers",
        "Relative to the last hidden layer.",
    )


def _format_percentage(fraction: float) -> str:
    """Format `fraction` as a percentage with two significant figures."""
    return f"{float(f'{100 * fraction:.2g}'):.6f}".rstrip("0").rstrip(".") + "%"
