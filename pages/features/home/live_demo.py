"""The top of the Home page: a canvas, and the network that reads it."""

from functools import cache
from typing import Literal

import numpy as np
import streamlit as st
from streamlit.delta_generator import DeltaGenerator

from core.images.ink.digit import prepare_digit
from core.images.strokes import rasterise_strokes
from core.models.evaluation import predict_probabilities
from core.models.model import PRETRAINED, load_model
from core.teaching.course.page_values import RecognitionValues
from core.teaching.demo_animation import CONTROL_POINTS, sample_digit_stroke

from ...components import prediction_view
from ...components.network_view import (
    get_diagram_for_model,
    get_opened_steps,
    mount_model_view,
    register_model_figures,
)
from ...components.pen import DIGIT, PEN_WIDTH, Ink, PenResponse
from ...components.recognition import HandwritingInput, build_recognition_values, recognise_drawing
from ...server.tabs import Json
from ...session import lesson, live
from ...session.modules import mount_markup

VIEW = "network"
FRAME_COUNT = 10
INVITATION = "<b>Your turn:</b> write any digit in the box."
DEMO_ANIMATION = {"view": VIEW, "digits": list(CONTROL_POINTS), "pen": PEN_WIDTH}
DemoDigit = Literal[*CONTROL_POINTS]  # type: ignore[valid-type]


def render_demo(view_container: DeltaGenerator) -> None:
    """Render the canvas and its prediction, with the network view in `view_container`."""
    model, tab = load_model(PRETRAINED[0]), live.get_tab()
    meets_task = lesson.get_task_check()

    def respond_to_ink(
        ink: Ink | None,
    ) -> PenResponse[tuple[HandwritingInput | None, RecognitionValues | None]]:
        writing = HandwritingInput.from_ink(ink, is_single=True)
        (result,) = recognise_drawing(writing, [model])
        updates = {
            "answers": prediction_view.describe_predictions([result], INVITATION),
            VIEW: prediction_view.describe_network(
                VIEW, model, writing, result, get_opened_steps(tab, VIEW)
            ),
        }
        values = build_recognition_values(writing, result)
        needs_rerun = bool(values and meets_task(values))
        return PenResponse(
            (writing, values), updates, prediction_view.format_announcement(result), needs_rerun
        )

    live.register_call("rehearsal", DemoDigit, _compute_animation)
    with st.container(key="welcome"):
        DIGIT.render_surface()
        with st.container():
            (writing, values), updates, *_ = DIGIT.track_pen(
                respond_to_ink, demo_animation=DEMO_ANIMATION
            )
        mount_markup("answers", updates["answers"])
    with view_container:
        mount_model_view(VIEW, updates[VIEW], model)
    register_model_figures(VIEW, model)
    if writing and values:
        lesson.report_values_if_changed(values, writing.identity)


@cache
def _compute_animation(digit: str) -> Json:
    """Return the stroke points, network view frames and prediction for an animated `digit`."""
    model, size = load_model(PRETRAINED[0]), (DIGIT.height, DIGIT.width)
    points, frames = sample_digit_stroke(digit) * size, []
    for end in np.linspace(0, len(points), FRAME_COUNT + 1, dtype=int)[1:].tolist():
        image = prepare_digit(rasterise_strokes([points[:end]], PEN_WIDTH, size)).centred[..., None]
        frames.append(
            get_diagram_for_model(model).compute_frame(
                model.network, image, sums=end == len(points)
            )
        )
    predicted_class = model.classes[predict_probabilities(model, image[None]).argmax()]
    return {
        "points": points.round(1).tolist(),
        "frames": [frame.packed for frame in frames],
        "caption": f"The network reads {predicted_class}",
    }
