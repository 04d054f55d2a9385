"""The Home page's two panels: MNIST as numbers, and a single neuron."""

import numpy as np
import streamlit as st

from core.data.mnist import load_mnist
from core.images.display import tile_images
from core.teaching.backprop import evaluate_neuron
from core.teaching.course.page_values import DigitBrowserValues, NeuronValues

from ...components.charts import create_line_trace, render_chart
from ...components.controls import create_sticky_container, render_segmented_control
from ...components.diagrams import format_connection, format_connection_label, format_neuron
from ...components.figure_export import register_figure
from ...components.figures import BoundingBox, CellPicker, format_svg, render_figure, render_image
from ...session import lesson
from ...session.embedding import create_embedded_layout, is_embedded
from ...session.modules import mount_module
from ...session.text import format_number
from .state import ACTIVATIONS, DIGIT_OPTIONS, HomeState

ROWS, COLUMNS, CELL_PIXELS = 5, 10, 29


def render_digit_browser() -> None:
    """Render a grid of MNIST digits, and the pixel values of the selected one."""
    train, _, _ = load_mnist().get_splits()
    left, right = st.columns(2, gap="large")
    with left:
        with st.container(horizontal=True, vertical_alignment="bottom"):
            digit = render_segmented_control("Show", DIGIT_OPTIONS, "digit")
            st.button("More", icon=":material/shuffle:", on_click=_advance_digit_page)
        matching = np.flatnonzero(
            np.isin(train.labels, range(10) if digit == "All" else int(digit))
        )
        start = HomeState.get().sheet_index * ROWS * COLUMNS
        visible_examples = train[matching.take(range(start, start + ROWS * COLUMNS), mode="wrap")]
        row, column = HomeState.get().selected_cell
        render_image(
            "digits",
            tile_images(visible_examples.images, COLUMNS),
            "Fifty handwritten digits to pick from",
            18,
            boxes=[BoundingBox(row * CELL_PIXELS, column * CELL_PIXELS, 28, 28)],
            picker=CellPicker((ROWS, COLUMNS), (row, column), _select_digit),
        )
        st.caption(
            "MNIST is 70,000 handwritten digits: 50,000 to learn from, 10,000 to check progress "
            "on (validation), and 10,000 for a final test."
        )
    with right:
        index = row * COLUMNS + column
        pixels = visible_examples.images[index, ..., 0]
        st.markdown(
            f"This {visible_examples.labels[index]} is 28×28 pixels, from 0 (paper) to 255 (ink). "
            "Those 784 numbers are all that a network gets. Point at the digit to read them."
        )
        mount_module("features/home/magnifier", {"pixels": pixels.tolist()}, "numbers")
    register_figure("digits", "Handwritten digits from MNIST")
    register_figure("numbers", "An image is a grid of numbers", "From 0 (paper) to 255 (ink).")
    lesson.report_values(DigitBrowserValues(digit))


def render_neuron() -> None:
    """Render one neuron's controls, diagram and activation curve."""
    if is_embedded():
        controls, view = create_embedded_layout()
        drawing, curve = view.columns([5, 4], vertical_alignment="center")
    else:
        controls, drawing, curve = st.columns([4, 5, 4], gap="medium")
    with controls:
        left, right = st.columns(2)
        with left:
            help_text = "Such as a pixel."
            inputs = [
                _render_slider("Input x₁", "x1", help_text),
                _render_slider("Input x₂", "x2", help_text),
            ]
        with right:
            help_text = "How much its input counts."
            weights = [
                _render_slider("Weight w₁", "w1", help_text),
                _render_slider("Weight w₂", "w2", help_text),
            ]
        bias = _render_slider("Bias b", "b", "Added to the sum: how readily the neuron fires.")
        help_text = "The curve that turns the sum into the neuron's output."
        name = render_segmented_control("Activation", ACTIVATIONS, "curve", help_text)
    activation = ACTIVATIONS[name]
    (z,), (a,) = evaluate_neuron(np.array(inputs)[:, None], np.array(weights), bias, activation)
    with drawing, create_sticky_container():
        total, output, body = (250, 140), (410, 140), ""
        for position, x, w, n in zip([(45, 60), (45, 220)], inputs, weights, "₁₂", strict=True):
            body += format_connection(position, total, w) + format_connection_label(
                position, total, 0.5, f"× {format_number(w)}"
            )
            body += format_neuron(position, format_number(x), f"x{n}")
        body += format_connection(total, output, 0.3) + format_neuron(
            total, format_number(z), "sum z", f"b = {format_number(bias)}"
        )
        body += format_neuron(output, format_number(a), "output", name, is_highlighted=True)
        render_figure(
            format_svg(body, 460, 270, "Two inputs are weighted, added and bent", 16), "neuron"
        )
        products = " + ".join(
            f"{format_number(w)} × {format_number(x)}" for w, x in zip(weights, inputs, strict=True)
        )
        st.markdown(
            (
                f"z = w₁x₁ + w₂x₂ + b = {products} + {format_number(bias)} = **{format_number(z)}**"
            ).replace("+ −", "− ")
        )
    with curve:
        sums, outputs = evaluate_neuron(np.linspace(-9, 9, 181)[None], np.ones(1), 0, activation)
        current_point = create_line_trace([z], [a], mode="markers", marker={"size": 15}, colour=1)
        render_chart(
            "activation-curve",
            [create_line_trace(sums, outputs), current_point],
            ("Sum z", "Output"),
            height=300,
        )
    register_figure("neuron", "A single neuron", f"z = w₁x₁ + w₂x₂ + b, and output = {name}(z)")
    register_figure("activation-curve", f"Activation function: {name}")
    (x1, x2), (w1, w2) = inputs, weights
    lesson.report_values(NeuronValues(x1, x2, w1, w2, bias, float(a), name))


def _render_slider(label: str, name: str, help_text: str) -> float:
    return st.slider(label, step=0.1, format="%.1f", help=help_text, **HomeState.bind(name))


def _advance_digit_page() -> None:
    HomeState.update(sheet_index=HomeState.get().sheet_index + 1)


def _select_digit(cell: list[int]) -> None:
    HomeState.update(selected_cell=cell)
