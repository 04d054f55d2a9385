"""The Draw page's input area and the views that update with each stroke."""

import math
from contextlib import nullcontext
from functools import partial
from html import escape

import streamlit as st
from streamlit.delta_generator import DeltaGenerator

from core.handwriting.connected_components import ConnectedComponent
from core.handwriting.line_network import OTHER
from core.handwriting.page import WORKING_SIDE, get_segmentation_style, segment_image
from core.handwriting.reader import CharacterPrediction, recognize_pages
from core.images.memory import estimate_processing_bytes
from core.images.resize import shrink_array
from core.models.memory import estimate_analysis_bytes
from core.models.metadata import ModelMetadata
from core.models.model import Model

from ...components import prediction_view
from ...components.figure_export import register_figure
from ...components.figures import BoundingBox, render_image
from ...components.inference import run_inference
from ...components.live_camera import CameraFrame, render_camera_error, track_camera
from ...components.network_view import (
    get_opened_steps,
    mount_model_view,
    register_model_figures,
)
from ...components.pen import DIGIT, NUMBERS, Ink, PenResponse
from ...components.recognition import (
    HandwritingInput,
    RecognitionResult,
    build_recognition_values,
    recognise_drawing,
    recognise_pages,
    segment_input,
)
from ...components.uploads import render_photo_input
from ...server.assets import PAGES_DIRECTORY
from ...server.tabs import Updates
from ...session import lesson, live
from ...session.embedding import is_embedded
from ...session.modules import mount_markup
from ...session.tasks import memoize_in_session, run_task
from ...session.text import catch_and_render_errors, escape_markdown
from . import (
    adversarial_panel,
    analysis_panels,
    attribution_panel,
    dataset_source,
    embedding_panel,
    sliding_window,
)
from .model_selection import DATASET, RecognitionSettings

CANVASES = {"One digit": DIGIT, "Numbers": NUMBERS}
PANELS = {
    "Fool it": adversarial_panel.render_panel,
    "Preparation": analysis_panels.render_preprocessing,
    "What decided": attribution_panel.render_panel,
}
# By the value of the URL parameter `closer`.
VIEW_LABELS = {
    "Network": "Network",
    "Fool it": "Adversarial",
    "Preparation": "Preprocessing",
    "What decided": "Why this answer",
    embedding_panel.VIEW_NAME: "Embedding",
}
VIEW_KEYS = "network", "second-network"
MAX_DISPLAY_SIDE = 700
MIN_CAMERA_SIDE = 128
MAX_LISTED_CLASSES = 8


def create_layout() -> tuple[DeltaGenerator, DeltaGenerator, DeltaGenerator]:
    """Create the containers for the input, the network view and the controls."""
    st.html(PAGES_DIRECTORY / "features/draw/style.css")
    with st.container(key="bench"):
        return st.container(), st.container(), st.container()


def render_recognition(
    source: str, view_name: str, settings: RecognitionSettings, view_container: DeltaGenerator
) -> None:
    """Render the input for `source`, the predictions, and the view `view_name`."""
    canvas, tab = CANVASES.get(source), live.get_tab()
    digit_number = st.session_state.get(f"which-{source}") or 0
    views = dict(zip(VIEW_KEYS, settings.models, strict=False)) if view_name == "Network" else {}
    styles = [get_segmentation_style(model, settings.prepare) for model in settings.models]
    has_window = bool(views) and canvas != DIGIT and source != DATASET and styles[0] == "digits"
    # Finding writing is too slow for every frame, and so are the analysis views.
    is_live = source == "Camera" and bool(views) and set(styles) == {"whole_image"}
    networks = [model.network for model in settings.models]
    meets_task = lesson.get_task_check()
    embedding = None
    if view_name == embedding_panel.VIEW_NAME:
        with view_container:
            embedding = embedding_panel.start_embedding(settings.models[0])

    def build_updates(
        writing: HandwritingInput | None, results: list[RecognitionResult | None]
    ) -> Updates:
        placeholder = _get_placeholder(settings.models[0].card, writing)
        updates = {"answers": prediction_view.describe_predictions(results, placeholder)}
        for (key, model), result in zip(views.items(), results, strict=False):
            opened = get_opened_steps(tab, key)
            updates[key] = prediction_view.describe_network(
                key, model, writing, result, opened, 1 / len(views)
            )
        if has_window:
            updates["window"] = sliding_window.build_window_data(results[0])
        if canvas == NUMBERS:
            updates["other-writing"] = sliding_window.build_unrecognised_overlay(
                results[0], NUMBERS
            )
        return updates | (embedding.build_updates(results[0]) if embedding else {})

    def respond_to_ink(
        ink: Ink | None,
    ) -> PenResponse[tuple[HandwritingInput | None, list[RecognitionResult | None]]]:
        writing = HandwritingInput.from_ink(ink, is_single=canvas == DIGIT)
        results = recognise_drawing(writing, settings.models, settings.prepare, digit_number)
        values = build_recognition_values(writing, results[0])
        # An embedding that is still being computed locates the finished drawing in a rerun.
        is_updated = embedding.is_ready or (ink and not ink.is_lifted) if embedding else views
        needs_rerun = not is_updated or bool(values and meets_task(values))
        announcement = prediction_view.format_announcement(results[0])
        return PenResponse(
            (writing, results), build_updates(writing, results), announcement, needs_rerun
        )

    def respond_to_frame(frame: CameraFrame | None) -> Updates:
        if not frame:
            return build_updates(None, [None] * len(networks))
        image = HandwritingInput(None, frame.pixels, is_drawn=False, is_finished=frame.is_still)
        if frame.is_still:
            return build_updates(image, recognise_drawing(image, settings.models))
        untraced = _classify_image_untraced(image, settings.models)
        if frame.needs_view:
            return build_updates(image, untraced)
        return {"answers": prediction_view.describe_predictions(untraced, "")}

    writing: HandwritingInput | None = None
    results: list[RecognitionResult | None] = [None] * len(networks)
    if canvas:
        canvas_container = canvas.render_surface()
        (writing, results), updates, *_ = canvas.track_pen(
            lambda ink: run_inference(tab, networks, partial(respond_to_ink, ink)),
            follows_moves=bool(views or embedding),
        )
        if canvas == NUMBERS:
            with canvas_container:
                mount_markup("other-writing", updates["other-writing"])
    elif is_live and not render_camera_error():
        side = _compute_camera_frame_side(settings.models)
        updates = track_camera(respond_to_frame, side, list(views), prefers_rear=True)
    else:
        if source == DATASET:
            with catch_and_render_errors():
                writing, results = _recognise_example(settings.models)
        else:
            is_camera = source == "Camera" and not is_live
            writing, results = _recognise_photo(is_camera, settings, digit_number)
        updates = run_inference(tab, networks, partial(build_updates, writing, results))
    with st.container(key="class-names") if styles[0] == "whole_image" else nullcontext():
        mount_markup("answers", updates["answers"])
    if source != DATASET:
        _render_digit_selection(source, writing, results[0])
    with view_container, catch_and_render_errors():
        if has_window:
            sliding_window.mount_window(updates["window"])
        if embedding:
            embedding_panel.render_embedding(embedding, results[0])
        elif view_name != embedding_panel.VIEW_NAME:
            _render_selected_view(view_name, views, updates, writing, results[0])
    if writing and source != DATASET and (values := build_recognition_values(writing, results[0])):
        lesson.report_values_if_changed(values, writing.identity)


def _compute_camera_frame_side(models: list[Model]) -> int:
    """Return the frame side, in pixels, whose centre crop covers the input size of all `models`."""
    sides = (max(x.card.input_shape) / x.card.last_phase.crop_fraction for x in models)
    return math.ceil(max(MIN_CAMERA_SIDE, *sides))


def _classify_image_untraced(
    image: HandwritingInput, models: list[Model]
) -> list[RecognitionResult | None]:
    """Classify the unsegmented `image` without recording activations, which is faster."""
    page = segment_image(image.pixels, "whole_image")
    return [RecognitionResult(x, page, recognize_pages([page], x)[0], 0, None) for x in models]


def _recognise_example(
    models: list[Model],
) -> tuple[HandwritingInput, list[RecognitionResult | None]]:
    """Render an image of the first model's dataset, and classify it with each of `models`."""
    image, pages = dataset_source.render_example_picker(models)
    return image, run_task(
        "readings",
        (image.identity, models),
        partial(recognise_pages, pages, models, 0, is_drawn=False),
        "Classifying it",
        max(map(estimate_analysis_bytes, models)),
    )


def _recognise_photo(
    is_camera: bool, settings: RecognitionSettings, digit_number: int
) -> tuple[HandwritingInput | None, list[RecognitionResult | None]]:
    """Render the uploader or the camera, and recognise its photo or render the error."""
    models, photo = settings.models, render_photo_input("handwriting", is_camera, WORKING_SIDE)
    with st.container(key="photo-status"), catch_and_render_errors():
        if photo:
            writing = HandwritingInput(photo.id, photo.pixels, is_drawn=False)
            targets = [
                (get_segmentation_style(x, settings.prepare), x.card.preparation) for x in models
            ]
            pages = run_task(
                "pages",
                (photo.id, targets),
                partial(segment_input, writing, models, settings.prepare),
                "Finding the writing",
                estimate_processing_bytes(math.prod(photo.pixels.shape[:2])),
            )
            return writing, run_task(
                "readings",
                (photo.id, targets, models, digit_number),
                partial(recognise_pages, pages, models, digit_number, is_drawn=False),
                "Reading it",
                max(map(estimate_analysis_bytes, models)),
            )
    return None, [None] * len(settings.models)


def _get_placeholder(metadata: ModelMetadata, writing: HandwritingInput | None) -> str:
    """Return the placeholder HTML that is displayed when there is no prediction."""
    if writing:
        return "No writing was found here."
    if metadata.preparation != "digit":
        names = ", ".join(metadata.classes[:MAX_LISTED_CLASSES])
        omitted_count = len(metadata.classes) - MAX_LISTED_CLASSES
        ending = f" and {omitted_count:,} more" * (omitted_count > 0)
        return f"<small>It knows: {escape(names)}{ending}.</small>"
    return "<small>Your answer will appear here.</small>"


def _render_digit_selection(
    source: str, writing: HandwritingInput | None, result: RecognitionResult | None
) -> None:
    """Render a photo with a box around each digit, and the input that selects a digit."""
    predictions = (
        result.reading.predictions if result and result.page.style != "whole_image" else []
    )
    if writing and not writing.is_drawn:
        thumbnail = memoize_in_session(
            "shown", writing.identity, lambda: shrink_array(writing.pixels, MAX_DISPLAY_SIDE)
        )
        scale = len(thumbnail) / len(writing.pixels)
        boxes = [_create_prediction_box(prediction, scale) for prediction in predictions]
        boxes += [
            _create_component_box(component, scale, OTHER)
            for component in (result.reading.unread if result else ())
        ]
        alt = "Your writing, with a box round each digit" if boxes else "Your photo"
        is_whole = result is not None and result.page.style == "whole_image"
        render_image("boxes", thumbnail, alt, "min(26rem, 30vh)" if is_whole else 26, boxes=boxes)
        register_figure(["boxes", "answers"], "An image and its prediction")
    if (source == "Numbers" or len(predictions) > 1) and not is_embedded():
        st.number_input(
            "Look at digit number",
            1,
            value=None,
            key=f"which-{source}",
            placeholder="The last" if source == "Numbers" else "The first",
            help="In reading order.",
        )


def _create_prediction_box(prediction: CharacterPrediction, scale: float) -> BoundingBox:
    """Create a labelled box for `prediction`, with a question mark if it is uncertain."""
    label = (
        prediction.label
        if prediction.is_confident or prediction.label == OTHER
        else f"{prediction.label}?"
    )
    return _create_component_box(
        prediction.component, scale, label, is_doubtful=not prediction.is_confident
    )


def _create_component_box(
    component: ConnectedComponent, scale: float, label: str, *, is_doubtful: bool = True
) -> BoundingBox:
    """Create a box around `component`, with its coordinates multiplied by `scale`."""
    top, left, height, width = (
        scale * n for n in (component.top, component.left, component.height, component.width)
    )
    return BoundingBox(top, left, height, width, label, is_doubtful)


def _render_selected_view(
    view_name: str,
    views: dict[str, Model],
    updates: Updates,
    writing: HandwritingInput | None,
    result: RecognitionResult | None,
) -> None:
    """Render the network views, or else the analysis panel `view_name`."""
    if views:
        for key, model in views.items():
            if len(views) > 1:
                st.markdown(f"**{escape_markdown(model.card.name)}**")
            mount_model_view(key, updates[key], model, is_compared=key != VIEW_KEYS[0])
            register_model_figures(key, model)
    elif writing and result:
        if view_name != "Preparation":
            analysis_panels.render_disagreement_note(result)
        PANELS[view_name](writing, result)
    else:
        st.info("Write something or add an image first, and it will appear here.")
