"""The part of the Teach page that follows the pen or the camera."""

import math
from collections.abc import Callable
from functools import partial
from html import escape
from typing import NamedTuple

import numpy as np
import streamlit as st
from streamlit.delta_generator import DeltaGenerator

from core.common.arrays import Array, Shape
from core.data.collection import DRAWING_SHAPE, PHOTO_SHAPE
from core.images.resize import resize_images
from core.jobs import class_card_runs
from core.models.evaluation import predict_probabilities
from core.models.model import Model
from core.nn.losses import LOSSES
from core.nn.network import Network
from core.teaching import teachable
from core.visualization.diagram.frames import Diagram

from ...components.controls import render_segmented_control
from ...components.figure_export import register_architecture, register_figure
from ...components.figures import format_probability_bars, render_image
from ...components.inference import run_inference
from ...components.live_camera import CameraFrame, render_camera_error, reset_camera, track_camera
from ...components.network_view import SAMPLE_COUNT, describe_view, get_opened_steps, mount_view
from ...components.pen import Canvas, Ink, PenResponse
from ...components.uploads import render_photo_input
from ...server.tabs import Tab, Updates
from ...session import live, visitor
from ...session.modules import mount_markup
from ...session.tasks import memoize_in_session, run_task

CANVAS = Canvas("doodle", 320, 320)
VIEW = "pupil"
SOURCES = ["Doodle", "Camera", "Upload"]

type Preprocess = Callable[[Shape], Array | None]  # Returns the network input of a given shape.


class DisplayedModel(NamedTuple):
    """The network to display: the latest trained one, or else an untrained one."""

    network: Network
    classes: tuple[str, ...]
    diagram: Diagram
    # Empty if it is untrained. A second model has learned the same examples from scratch.
    trained_models: list[Model]


def render_source_picker() -> str:
    """Render the input source picker and return the source, or "Upload" if the camera failed."""
    source = render_segmented_control(
        "Show it",
        SOURCES,
        "by",
        is_essential=False,
        label_visibility="collapsed",
        on_change=reset_camera,
    )
    with st.container(key="refusal"):
        return "Upload" if source == "Camera" and render_camera_error() else source


def render_live_prediction(source: str, view_container: DeltaGenerator) -> None:
    """Render the input for `source` and its prediction, with the network in `view_container`."""
    model, tab = _get_displayed_model(source), live.get_tab()

    def run_queued_prediction(
        preprocess: Preprocess | None, is_still: bool = True
    ) -> PenResponse[None]:
        respond = partial(build_response, model, tab, preprocess, is_still)
        return run_inference(tab, [model.network], respond)

    def respond_to_ink(ink: Ink | None) -> PenResponse[None]:
        if not ink:
            return run_queued_prediction(None)
        return run_queued_prediction(partial(teachable.preprocess_ink, ink.pixels), ink.is_lifted)

    if source == "Doodle":
        CANVAS.render_surface()
        updates = CANVAS.track_pen(respond_to_ink).updates
    elif source == "Camera":
        is_training = visitor.get_scheduler().has_active_job(visitor.get_store())
        respond = partial(respond_to_frame, model, tab)
        updates = track_camera(respond, PHOTO_SHAPE[0], [VIEW], is_slowed=is_training)
    else:
        shapes = {model.network.input_shape, *(x.card.input_shape for x in model.trained_models)}
        updates = run_queued_prediction(_render_upload_input(shapes)).updates
    mount_markup("verdict", updates["verdict"])
    get_model = (lambda: model.trained_models[0]) if model.trained_models else None
    with view_container:
        mount_view(VIEW, updates[VIEW], lambda: model.diagram, get_model)
    register_figure("verdict", "Probability of each class")
    register_architecture("", model.network.layers, model.network.input_shape)


def respond_to_frame(model: DisplayedModel, tab: Tab, frame: CameraFrame | None) -> Updates:
    if not frame:
        return build_response(model, tab, None).updates
    preprocess = partial(teachable.preprocess_image, frame.pixels)
    return build_response(model, tab, preprocess, frame.is_still, frame.needs_view).updates


def build_response(
    model: DisplayedModel,
    tab: Tab,
    preprocess: Preprocess | None,
    is_still: bool = True,
    needs_view: bool = True,
) -> PenResponse[None]:
    """Classify the image that `preprocess` returns, and build the result's component updates."""

    def compute_class_probabilities(trained: Model) -> Array | None:
        pixels = preprocess(trained.card.input_shape) if preprocess else None
        return None if pixels is None else predict_probabilities(trained, pixels[None])[0]

    updates: Updates = {}
    if needs_view or not model.trained_models:
        frame, opened = None, get_opened_steps(tab, VIEW)
        if preprocess and (image := preprocess(model.network.input_shape)) is not None:
            frame = model.diagram.compute_frame(model.network, image, sums=is_still, opened=opened)
        updates[VIEW] = describe_view(VIEW, model.diagram, [frame.packed] if frame else [])
        probabilities = frame.probabilities if frame else None
    else:
        probabilities = compute_class_probabilities(model.trained_models[0])
    heading, announcement = "<small>Untrained, it can only guess</small>", ""
    if model.trained_models and probabilities is None:
        heading = "<small>Show it something new</small>"
    elif model.trained_models and probabilities is not None:
        label = model.classes[probabilities.argmax()]
        heading = f'<b class="st-key-prediction">{escape(label)}</b>'
        announcement = f"It sees {label}."
    markup = heading + _format_probabilities(model.classes, probabilities)
    for scratch in model.trained_models[1:]:
        markup += "<small>The same examples, learned from scratch</small>"
        markup += _format_probabilities(scratch.classes, compute_class_probabilities(scratch))
    return PenResponse(None, {"verdict": {"markup": markup}} | updates, announcement)


def _get_displayed_model(source: str) -> DisplayedModel:
    """Return the latest trained model, or else an untrained one, memoized in the session."""
    store, tab = visitor.get_store(), live.get_tab()
    collection, runs = store.documents.load_collection(), class_card_runs.list_current_runs(store)
    shape: Shape
    if runs:
        shape, classes = runs[0].card.input_shape, runs[0].card.classes
    else:
        has_photos = collection.has_photos if collection else source != "Doodle"
        shape = teachable.SCRATCH_PHOTO_SHAPE if has_photos else DRAWING_SHAPE
        classes = tuple(collection.names.values())
        classes += ("?",) * (2 - len(classes))

    def create_model() -> DisplayedModel:
        models = [store.runs.load_run(run.id) for run in runs]
        network = (
            models[0].network if models else teachable.build_untrained_network(shape, len(classes))
        )
        samples = np.zeros((1, *shape), np.uint8)
        if collection and collection.shape[2] == shape[2]:
            step = math.ceil(len(collection) / SAMPLE_COUNT)
            samples = resize_images(collection.images[::step], shape)
        create_diagram = partial(Diagram, network, classes, LOSSES[teachable.RECIPE.loss], samples)
        diagram = run_inference(tab, [network], create_diagram)
        return DisplayedModel(network, classes, diagram, models)

    return memoize_in_session("pupil", ([run.id for run in runs], classes, shape), create_model)


def _format_probabilities(classes: tuple[str, ...], probabilities: Array | None) -> str:
    """Return an HTML bar chart of `probabilities`, with a fixed height to prevent layout shift."""
    if probabilities is None:
        bars = format_probability_bars(classes, np.zeros(len(classes)))
        return f'<div class="no-chances">{bars}</div>'
    return f'<div class="chances">{format_probability_bars(classes, probabilities)}</div>'


def _render_upload_input(shapes: set[Shape]) -> Preprocess | None:
    """Render an uploader, and return the preprocessing of its image, if it has one."""
    photo = render_photo_input("try", False, teachable.MAX_DECODE_SIZE, label="Try an image")
    if not photo:
        return None
    render_image("tried", photo.pixels, "The image that it is shown", "min(16rem, 24vh)")
    pixels, photo_id = photo.pixels, photo.id
    # For a network of drawings this finds the ink, which is heavy.
    inputs = run_task(
        "tried",
        (photo_id, shapes),
        lambda: {shape: teachable.preprocess_image(pixels, shape) for shape in shapes},
        "Preparing it",
    )
    return inputs.get
