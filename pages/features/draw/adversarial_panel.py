"""The adversarial example panel: the smallest perturbation that changes the prediction."""

from functools import partial

import numpy as np
import streamlit as st

from core.common.arrays import Array
from core.common.tasks import report_progress
from core.data.dataset import MAX_SIDE
from core.images.display import apply_diverging_palette, scale_to_rgb
from core.models.adversarial import (
    CONFIDENT_MARGINS,
    MIN_MARGIN,
    AdversarialExample,
    find_adversarial_example,
    select_default_target,
)
from core.models.memory import estimate_analysis_bytes
from core.visualization.diagram.frames import Frame

from ...components.figures import render_gallery
from ...components.network_view import get_diagram_for_model, render_network_view
from ...components.recognition import HandwritingInput, RecognitionResult
from ...session.binding import bind_widget
from ...session.embedding import is_embedded
from ...session.tasks import run_task
from ...session.text import escape_markdown
from .state import DrawState

FRAME_COUNT = 9
MAX_CLASS_BUTTONS = 12  # With more classes than this, the choice is a list.
CONFIDENCE_HELP = "Goes on until the class leads by a wide margin, and not only just."


def render_panel(writing: HandwritingInput, result: RecognitionResult) -> None:
    """Search for an adversarial example, and render it with the network's activations."""
    model, image = result.model, result.selected_prediction.input
    is_photo = max(image.shape) > MAX_SIDE
    if is_embedded():
        controls, image_column = st.container(), st.container()
    else:
        controls, image_column = st.columns([1, 2] if is_photo else [4, 3])
    with controls:
        with st.container(horizontal=True, vertical_alignment="bottom"):
            target_class = _render_target_picker(result)
            is_confident = st.toggle(
                "High confidence", help=CONFIDENCE_HELP, **DrawState.bind("is_attack_confident")
            )
        margin = (
            CONFIDENT_MARGINS[model.card.last_phase.recipe.loss] if is_confident else MIN_MARGIN
        )
        inputs = model.network, image.tobytes(), target_class, margin
        example = run_task(
            "adversarial-example",
            inputs,
            lambda: find_adversarial_example(model.network, image, target_class, margin),
            "Following the gradient",
            estimate_analysis_bytes(model),
        )
        if not example:
            st.info("Following the gradient did not get there. Try another answer.")
            return
        change = np.abs(example.perturbation)
        st.markdown(
            "The gradient says how each pixel would raise that score. A nudge along it, of "
            f"**{change.mean():.2g}** out of 255 on average and {change.max()} at most, makes an "
            "**adversarial example**."
        )

    def compute_frames() -> list[Frame]:
        frames = []
        for fraction in np.linspace(0, 1, FRAME_COUNT):
            report_progress(fraction)
            pixels, diagram = example.interpolate_image(fraction), get_diagram_for_model(model)
            frames.append(diagram.compute_frame(model.network, pixels, sums=bool(fraction == 1)))
        return frames

    frames = run_task(
        "adversarial-frames",
        inputs,
        compute_frames,
        "Tracing the network",
        estimate_analysis_bytes(model),
    )
    with image_column, st.container(key="fooled"):
        before, after = result.selected_prediction.probabilities, frames[-1].probabilities
        render_gallery(
            [
                (image, f"“{result.predicted_class}” at {before.max():.0%}"),
                _magnify_perturbation(example),
                (example.perturbed, f"= “{model.classes[after.argmax()]}” at {after.max():.0%}"),
            ],
            12 if is_photo else 7,
            f"An adversarial example for {model.card.name}",
        )
    if not is_embedded():
        render_network_view("fooled-network", model, [frame.packed for frame in frames])


def _render_target_picker(result: RecognitionResult) -> int:
    """Render the target class picker and return its index."""
    classes, probabilities = result.model.card.classes, result.selected_prediction.probabilities
    predicted_index = probabilities.argmax()
    options = [name for index, name in enumerate(classes) if index != predicted_index]
    requested, default = DrawState.get().target_class, classes[select_default_target(probabilities)]
    selected = requested if requested and requested in options else default
    label = f"Make {escape_markdown(result.model.card.name)} answer"
    key = f"target-{hash(classes)}-{predicted_index}"
    binding = bind_widget(key, selected, partial(DrawState.set_field, "target_class"))
    if len(options) > MAX_CLASS_BUTTONS:
        st.selectbox(label, options, **binding)
    else:
        st.segmented_control(label, options, format_func=escape_markdown, required=True, **binding)
    return classes.index(selected)


def _magnify_perturbation(example: AdversarialExample) -> tuple[Array, str]:
    """Return the perturbation as a full-contrast image, and a caption with its scale factor."""
    perturbation = example.perturbation
    is_colour, largest = perturbation.shape[2] == 3, max(np.abs(perturbation).max(), 1)
    pixels = (
        scale_to_rgb(perturbation) if is_colour else apply_diverging_palette(perturbation[..., 0])
    )
    return pixels, f"+ the nudge, ×{(127.5 if is_colour else 255) / largest:.1f}"
