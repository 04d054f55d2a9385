"""The Shift and turn view: how translation and rotation affect test accuracy, or one drawing."""

from collections.abc import Sequence
from functools import partial

import streamlit as st

from core.images.resize import resize_image
from core.models import analysis
from core.models.analysis import ROBUSTNESS_SAMPLE, ROTATIONS, SHIFTS, RobustnessCurves
from core.models.explain import describe_comparability
from core.models.memory import estimate_analysis_bytes
from core.models.metadata import ModelMetadata
from core.models.model import Model

from ...components.charts import create_line_trace, escape_label, render_chart
from ...components.controls import render_segmented_control
from ...components.figure_export import register_figure
from ...components.figures import render_gallery
from ...components.pen import DIGIT, Ink, PenResponse
from ...components.recognition import (
    HandwritingInput,
    RecognitionResult,
    build_recognition_values,
    recognise_drawing,
)
from ...server.assets import PAGES_DIRECTORY
from ...session import lesson, visitor
from ...session.tasks import run_task, wait_with_progress
from ...session.text import escape_markdown
from .analysis_tasks import ensure_test_images, start_analysis
from .state import DRAWING_OPTION

CHARTS = (
    ("robust-0", SHIFTS, "Shifted right, in pixels", "Robustness to shifts"),
    ("robust-1", ROTATIONS, "Turned left, in degrees", "Robustness to rotation"),
)


def render_panel(metadata_by_id: dict[str, ModelMetadata]) -> None:
    """Render the runs' curves for the test images or for the visitor's drawing."""
    renderers = {"Test images": _render_test_accuracy, DRAWING_OPTION: _render_drawing}
    selected = render_segmented_control("Images", renderers, "images", label_visibility="collapsed")
    renderers[selected](metadata_by_id)
    if len(metadata_by_id) == 2:
        st.caption(escape_markdown(describe_comparability(*metadata_by_id.values())))


def _render_test_accuracy(metadata_by_id: dict[str, ModelMetadata]) -> None:
    if not all(map(ensure_test_images, metadata_by_id)):
        return
    tasks = [
        start_analysis("robustness", run, analysis.measure_robustness) for run in metadata_by_id
    ]
    curves = [wait_with_progress(x, "Shifting and turning the test images") for x in tasks]
    names = [metadata.name for metadata in metadata_by_id.values()]
    _render_curves(list(zip(names, curves, strict=True)), "Accuracy", reserved_rems=12)
    st.caption(
        f"On up to {ROBUSTNESS_SAMPLE} test images. A filter finds a stroke wherever it lies; a"
        " dense layer must learn each place anew."
    )


def _render_drawing(metadata_by_id: dict[str, ModelMetadata]) -> None:
    """Render the canvas, and each model's probability for the class that the first one predicts."""
    models = list(map(visitor.get_store().runs.load_run, metadata_by_id))

    def respond_to_ink(ink: Ink | None) -> PenResponse[HandwritingInput | None]:
        return PenResponse(HandwritingInput.from_ink(ink, is_single=True), {}, "", True)

    st.html(PAGES_DIRECTORY / "features/draw/style.css")
    with st.container(key="transform-input"):
        canvas, sliders, predictions = st.container(), st.container(), st.container()
    with canvas:
        DIGIT.render_surface()
        writing, *_ = DIGIT.track_pen(respond_to_ink, follows_moves=False)
    with sliders:
        shift = st.slider("Shift, in pixels", min(SHIFTS), max(SHIFTS), 0)
        rotation = st.slider("Turn, in degrees", min(ROTATIONS), max(ROTATIONS), 0, 5)
    results = _wait_for_results(writing, models) if writing else []
    if not (writing and results):
        st.info("Write something, and it is shifted and turned for each selected model.")
        return
    class_name, curves, gallery_items = results[0].predicted_class, [], []
    for index, result in enumerate(results):
        model = result.model
        image = resize_image(result.selected_prediction.input, model.card.input_shape)
        transformed = run_task(
            f"transformed-{index}",
            (model.network, image.tobytes(), shift, rotation),
            partial(analysis.predict_transformed_images, model, image, shift, rotation),
            "Reading the shifted and turned copies",
            estimate_analysis_bytes(model),
        )
        caption = f"{model.card.name} reads “{model.classes[transformed.predicted_index]}”"
        gallery_items.append((transformed.image, caption))
        if class_name in model.classes:
            class_index = model.classes.index(class_name)
            curves.append((model.card.name, transformed.get_curves(class_index)))
    with predictions:
        render_gallery(gallery_items, 6.5, "A shifted and rotated input")
    _render_curves(curves, f"Confidence in “{escape_label(class_name)}”", reserved_rems=24)
    if read := build_recognition_values(writing, results[0]):
        lesson.report_values_if_changed(read, writing.identity)


def _wait_for_results(
    writing: HandwritingInput, models: Sequence[Model]
) -> list[RecognitionResult]:
    """Wait for recognition of `writing`, and return each model's non-empty result."""
    results = run_task(
        "drawing-results",
        (writing.identity, models),
        partial(recognise_drawing, writing, models),
        "Reading it",
        max(map(estimate_analysis_bytes, models)),
    )
    return [result for result in results if result]


def _render_curves(
    named_curves: Sequence[tuple[str, RobustnessCurves]], y_title: str, reserved_rems: float
) -> None:
    """Plot `named_curves` against shift and rotation, at viewport height minus `reserved_rems`."""
    columns = st.columns(len(CHARTS))
    for axis, (key, amounts, title, figure_title) in enumerate(CHARTS):
        traces = [
            create_line_trace(
                amounts,
                curves[axis],
                name,
                colour=index,
                mode="lines+markers",
                marker={"symbol": index, "size": 9},
            )
            for index, (name, curves) in enumerate(named_curves)
        ]
        with columns[axis]:
            render_chart(
                key,
                traces,
                (title, y_title),
                height=f"max(15rem, min(var(--screen) - {reserved_rems}rem, 70vw))",
                y={"tickformat": ".0%", "range": [0, 1.04]},
            )
        register_figure(key, figure_title)
