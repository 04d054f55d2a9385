"""Why this answer: Grad-CAM, saliency and occlusion sensitivity, side by side."""

from collections.abc import Iterator
from functools import partial
from html import escape
from typing import NamedTuple

import streamlit as st

from core.common.arrays import Array
from core.images.display import NEGATIVE, POSITIVE, ZERO
from core.models.explain import compute_occlusion_sensitivity, randomise_weights
from core.models.interpretability import attribution
from core.models.interpretability.layers import get_layer_plan
from core.models.memory import estimate_explanation_bytes
from core.models.model import Model
from core.nn.layer import format_shape
from core.visualization.heatmaps import overlay_heatmap

from ...components.controls import render_selectbox
from ...components.figure_export import register_figure
from ...components.figures import format_preview_tag
from ...components.markup_stream import render_markup_stream
from ...components.recognition import HandwritingInput, RecognitionResult
from ...server.assets import PAGES_DIRECTORY
from ...session.embedding import is_embedded
from ...session.tasks import PROGRESS_DELAY_SECONDS
from .state import DrawState

DEFAULT = ""  # The first option of both lists.
PLACEHOLDER = '<div class="blank">Computing…</div>'
NO_FEATURE_MAPS = '<div class="blank">Grad-CAM needs feature maps, and this network has none.</div>'


class Method(NamedTuple):
    title: str
    description: str
    legend: tuple[str, str] = ("None", "Most")
    colours: tuple[tuple[int, ...], ...] = (ZERO, POSITIVE)


METHODS = (
    Method("Grad-CAM", "Where the layer's feature maps raise the class's logit."),
    Method("Saliency", "Where a small change would move that logit most, up or down."),
    Method(
        "Occlusion",
        "Covering an orange part makes the class less likely, and a blue part more.",
        ("Against", "For"),
        (NEGATIVE, ZERO, POSITIVE),
    ),
)


def render_panel(writing: HandwritingInput, result: RecognitionResult) -> None:
    """Render the controls and the three maps, and on request the same for random weights."""
    model, image = result.model, result.selected_prediction.input
    st.html(PAGES_DIRECTORY / "features/draw/attribution.css")
    selected_class, layer = _render_controls(model)
    class_name, has_random = selected_class or result.predicted_class, DrawState.get().has_random
    class_index = model.classes.index(class_name)
    with st.container(key="attribution", gap=None):
        st.html(_format_headings(model, class_name, layer, has_random))
        for is_random in (False, True)[: 1 + has_random]:
            render_markup_stream(
                "random-maps" if is_random else "trained-maps",
                (model.network, image.tobytes(), class_index, layer),
                partial(_iter_row_markup, model, image, class_index, layer, is_random),
                _format_row([], is_random),
                estimate_explanation_bytes(model),
                wait_seconds=PROGRESS_DELAY_SECONDS,
            )
        st.html(_format_legends(has_descriptions=not is_embedded()))
    register_figure("attribution", f"Why {model.card.name} would answer “{class_name}”")


def _render_controls(model: Model) -> tuple[str | None, str | None]:
    """Render the controls. Return the class name and the layer number, or None for a default."""
    layers = {DEFAULT: "Default"}
    for path in attribution.list_spatial_layers(model.network):
        plan = get_layer_plan(model.network, path)
        layers[str(path)] = f"{path} {plan.layer.title}, {format_shape(plan.output_shape)}"
    with st.container(key="attribution-controls", horizontal=True, vertical_alignment="bottom"):
        class_name = render_selectbox(
            "Class",
            {DEFAULT: "The answer"} | {name: name for name in model.classes},
            "explain-class",
        )
        layer = render_selectbox(
            "Layer",
            layers,
            "explain-layer",
            help="By default, Grad-CAM uses the last feature maps, and saliency the input.",
            disabled=len(layers) == 1,
        )
        st.toggle(
            "Random weights",
            help="The same layers, untrained. A map that hardly changes shows only the image.",
            **DrawState.bind("has_random"),
        )
    return class_name or None, layer or None


def _iter_row_markup(
    model: Model, image: Array, class_index: int, layer: str | None, is_random: bool
) -> Iterator[str]:
    """Yield a row of maps after each one is computed. Occlusion, which is slow, is the last."""
    model = randomise_weights(model) if is_random else model
    arguments = model.network, image, class_index, layer
    has_feature_maps = attribution.find_last_spatial_layer(model.network) is not None
    tiles = [
        _format_map(image, attribution.compute_grad_cam(*arguments), "Grad-CAM")
        if has_feature_maps
        else NO_FEATURE_MAPS
    ]
    yield _format_row(tiles, is_random)
    tiles.append(_format_map(image, attribution.compute_saliency(*arguments), "Saliency"))
    yield _format_row(tiles, is_random)
    drops = compute_occlusion_sensitivity(model, image, class_index)
    yield _format_row([*tiles, _format_map(image, drops, "Occlusion sensitivity")], is_random)


def _format_map(image: Array, values: Array, title: str) -> str:
    note = "" if values.any() else "<small>Zero everywhere</small>"
    return format_preview_tag(overlay_heatmap(image, values), title) + note


def _format_row(tiles: list[str], is_random: bool) -> str:
    """Return the HTML of a row of `tiles`, with placeholders for those still to come."""
    tiles = tiles + [PLACEHOLDER] * (len(METHODS) - len(tiles))
    cells = "".join(f"<div>{tile}</div>" for tile in tiles)
    label = "Random weights" if is_random else "Trained"
    return f'<div class="attribution-row maps"><b>{label}</b>{cells}</div>'


def _format_headings(model: Model, class_name: str, layer: str | None, has_random: bool) -> str:
    """Return the HTML of the question, and of each method's name and the layer that it uses."""
    grad_cam_layer = layer or attribution.find_last_spatial_layer(model.network)
    sources = [f"layer {x}" if x else "input" for x in (grad_cam_layer, layer, None)]
    sources[0] *= grad_cam_layer is not None
    cells = "".join(
        f"<div><b>{method.title}</b> <small>{source}</small></div>"
        for method, source in zip(METHODS, sources, strict=True)
    )
    return (
        f'<p class="attribution-question">What counts for “<b>{escape(class_name)}</b>”?</p>'
        f'<div class="attribution-row{" has-random" * has_random}"><i></i>{cells}</div>'
    )


def _format_legends(*, has_descriptions: bool) -> str:
    cells = ""
    for _, description, (low, high), colours in METHODS:
        ramp = ", ".join(f"rgb{colour}" for colour in colours)
        bar = f'<i style="background: linear-gradient(to right, {ramp})"></i>'
        cells += f'<div><span class="ramp">{low}{bar}{high}</span>'
        cells += f"<small>{description}</small>" * has_descriptions + "</div>"
    return f'<div class="attribution-row legends"><i></i>{cells}</div>'
