"""Two gradient panels: a finite-difference check, and one update on a real digit."""

import numpy as np
import streamlit as st

from core.common.arrays import Array
from core.data.dataset import to_network_input
from core.data.mnist import DIGITS, load_mnist
from core.images.display import apply_diverging_palette, tile_images
from core.models.analysis import PredictionSet
from core.models.model import load_model
from core.nn.losses import one_hot
from core.teaching.backprop import WorkedExample
from core.teaching.course.page_values import NudgeValues
from core.teaching.worked_examples import compute_numerical_gradient, format_number

from ...components.charts import create_line_trace, render_chart
from ...components.controls import render_number_input
from ...components.figure_export import register_figure
from ...components.figures import render_gallery, render_image, render_probability_bars
from ...session import lesson
from ...session.embedding import create_embedded_layout, is_embedded
from .state import DIGIT_LEARNING_RATES, PERTURBATIONS, WEIGHTS, BackpropState
from .walkthrough import replay_updates


def render_gradient_check() -> None:
    """Render a comparison of one weight's finite-difference slope with its gradient."""
    example, _ = replay_updates()
    controls, plot = create_embedded_layout() if is_embedded() else st.columns([2, 3], gap="large")
    with controls:
        if not is_embedded():
            st.markdown(
                "A gradient is a slope. Move one weight, run the network again, and measure it."
            )
        index = WEIGHTS.index(st.selectbox("Weight", WEIGHTS, **BackpropState.bind("weight")))
        perturbation = st.select_slider("Nudge it by", PERTURBATIONS, **BackpropState.bind("nudge"))
        lesson.report_values(NudgeValues(perturbation))
        weight, gradient = example.network.weights[index], example.trace.gradient[index]
        perturbed_loss = example.perturb_weight(index, perturbation).loss
        slope, calculation = compute_numerical_gradient(example, index, perturbation)
        with st.container(horizontal=True):
            st.metric("Measured slope", format_number(slope, 4))
            st.metric("Backprop's gradient", format_number(gradient, 4))
        if not is_embedded():
            st.caption(calculation)
    with plot:
        offsets, ends = np.linspace(-3, 3, 41), np.array([-1.5, 1.5])
        traces = [
            create_line_trace(
                weight + offsets, (example.perturb_weight(index, x).loss for x in offsets), "Loss"
            ),
            create_line_trace(
                weight + ends,
                example.loss + gradient * ends,
                "Gradient",
                colour=1,
                line={"dash": "dash"},
            ),
            create_line_trace(
                [weight, weight + perturbation],
                [example.loss, perturbed_loss],
                "Your nudge",
                colour=2,
                mode="lines+markers",
                marker={"size": 11},
            ),
        ]
        render_chart(
            "slope", traces, ("This weight's value", "Loss"), height=500, subject=str(index)
        )
    register_figure("slope", "A gradient is a slope")


def render_digit_update() -> None:
    """Render a misclassified digit's gradients, and the predictions before and after an update."""
    model, mistakes = load_model("mlp-128-64"), _find_misclassified_indices()
    with st.container(horizontal=True):
        BackpropState.clamp_field("digit_number", 1, len(mistakes))
        digit_number = BackpropState.get().digit_number
        binding = BackpropState.bind("digit_number")
        binding.update(min_value=1, max_value=len(mistakes))
        render_number_input("Misread digit", width=160, **binding)
        help_text, binding = "The size of the step.", BackpropState.bind("digit_learning_rate")
        learning_rate = st.select_slider(
            "Learning rate", DIGIT_LEARNING_RATES, width=300, help=help_text, **binding
        )
    misclassified = load_mnist().get_splits()[1][mistakes[digit_number - 1 : digit_number]]
    before = WorkedExample(
        model.network,
        model.loss,
        to_network_input(misclassified.images),
        one_hot(misclassified.labels, 10),
    )
    after = before.apply_sgd_step(learning_rate)
    digit, gradients, *prediction_columns = st.container(key="digit-update").columns(
        [2.4, 7.6, 3, 3], gap="medium"
    )
    with digit:
        render_gallery(
            [(misclassified.images[0], f"A {misclassified.labels[0]} that mlp-128-64 misreads")], 11
        )
    with gradients:
        st.markdown("**The gradients of 24 neurons' weights**")
        maps = apply_diverging_palette(before.gradients[1]["weight"].reshape(-1, 28, 28))
        strongest = np.argsort(-np.abs(before.gradients[1]["bias"]))[:24]
        render_image(
            "gradients", tile_images(maps[strongest], 6), "Each gradient looks like the digit", 26
        )
        st.caption(
            "By the rule for weight gradients (BP4), each is the digit itself, times that neuron's"
            " δ. Orange weights will fall, and blue ones rise."
        )
    for column, title, example in zip(
        prediction_columns, ("Before", "After one step"), (before, after), strict=True
    ):
        with column:
            st.markdown(f"**{title}**: loss {format_number(example.loss)}")
            render_probability_bars(DIGITS, example.probabilities)
    register_figure("digit-update", "One step of gradient descent on a real digit")


@st.cache_resource(show_spinner=False)
def _find_misclassified_indices() -> Array:
    """Return the indices of validation digits that the MLP misclassifies, least confident first."""
    return PredictionSet.from_model(
        load_model("mlp-128-64"), load_mnist().get_splits()[1][:3000]
    ).find_misclassified_indices()[::-1]
