"""The line network's sliding window, and the boxes around unrecognised writing."""

from functools import cache

import streamlit as st

from core.handwriting.background_removal import Drawing
from core.handwriting.decoding import Transcript
from core.handwriting.decoding_trace import trace_decoding
from core.handwriting.line_network import HEIGHT, OTHER, RECEPTIVE_FIELD, STEP
from core.handwriting.pipeline import transcribe
from core.images.display import encode_data_url
from core.images.strokes import rasterise_strokes
from core.teaching.demo_animation import CONTROL_POINTS, sample_digit_stroke

from ...components.figure_export import register_figure
from ...components.pen import Canvas
from ...components.recognition import RecognitionResult
from ...server.tabs import Json
from ...session.modules import mount_module


def mount_window(data: Json) -> None:
    """Mount the sliding window animation, with `data` from `build_window_data`."""
    with st.container(key="sliding", gap="xsmall"):
        st.markdown(
            "**One window slides along a row**, as when LeNet read cheques.",
            help="The same filters work at every place: that is convolution. At each place the row "
            "reader names what is in the middle of its window, or a blank. Merge the repeats and "
            "drop the blanks, and the row is read, with no need to cut it up. Each digit that it "
            "finds then goes to the model below.",
        )
        mount_module("features/draw/sliding.js", data, "window", styles="features/draw/sliding.css")
    caption = "Under each position: what the window reads there, and its probability as a bar."
    register_figure("window", "One window slides along a row", caption)


def build_window_data(result: RecognitionResult | None) -> Json:
    """Return the line network's output at each position, for `result` or else an example."""
    line_image, steps = (
        trace_decoding(result.page.transcript, result.selected_index)
        if result
        else trace_decoding(_create_example_transcript())
    )
    return {
        "image": encode_data_url(line_image),
        "width": line_image.shape[1],
        "height": HEIGHT,
        "step": STEP,
        "reach": RECEPTIVE_FIELD / 2,
        "places": [{"label": s.label, "chance": s.probability, "text": s.text} for s in steps],
    }


@cache
def _create_example_transcript() -> Transcript:
    """Return the transcript of an example decimal number, displayed while there is no input."""
    digits = zip(CONTROL_POINTS, (0, 130, 220), strict=False)
    strokes = [160 * sample_digit_stroke(digit) + (left, 0) for digit, left in digits]
    ink = rasterise_strokes([*strokes, [(148, 130), (150, 132)]], 10, (160, 400))
    return transcribe(Drawing(ink))


def build_unrecognised_overlay(result: RecognitionResult | None, canvas: Canvas) -> Json:
    """Return the markup of boxes around non-digits, as an overlay that ignores pointer input."""
    predictions = result.reading.predictions if result and result.page.style == "digits" else []
    components = [prediction.component for prediction in predictions if prediction.label == OTHER]
    boxes = (
        f'<i style="top:{m.top / canvas.height:.1%};left:{m.left / canvas.width:.1%};'
        f'height:{m.height / canvas.height:.1%};width:{m.width / canvas.width:.1%}"></i>'
        for m in (*components, *(result.reading.unread if result else ()))
    )
    return {"markup": f'<div class="other-writing">{"".join(boxes)}</div>'}
