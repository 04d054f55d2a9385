"""What a selected feature map looks for: an optimised image, and the patches that excite it."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from functools import partial
from html import escape
from typing import Any

import streamlit as st
from pydantic import BaseModel, Field, ValidationError

from core.common.arrays import Array
from core.common.errors import LabError
from core.data.dataset import Dataset
from core.models.interpretability.feature_visualisation import iter_feature_images
from core.models.interpretability.features import Feature, find_feature
from core.models.interpretability.layers import find_layer_path, get_layer_plan
from core.models.interpretability.patches import find_top_patches
from core.models.memory import estimate_explanation_bytes
from core.models.model import Model
from core.models.patch_sources import MAX_IMAGE_BYTES, select_patch_images
from core.nn.layer import format_shape

from ..server.assets import PAGES_DIRECTORY
from ..server.tabs import Json
from ..session import live
from ..session.feature_state import FeatureSelectionState
from ..session.navigation import get_current_state
from ..session.text import catch_and_render_errors, escape_markdown, format_number
from .controls import render_number_input
from .figure_export import register_figure
from .figures import format_preview_tag
from .markup_stream import render_markup_stream
from .model_dataset import find_model_dataset
from .uploads import Photo

IMAGE_KEY, PATCHES_KEY = "feature-image", "feature-patches"


class FeatureSelection(BaseModel):
    layer: str | None = Field(max_length=100)
    number: int = Field(default=1, ge=1, le=10**6)


def resolve_selection(diagram_id: str | None, *, is_compared: bool) -> Json:
    """Return the selection for the main or the compared view. Its layer is None if it has none.

    Clear a selection that was made in a diagram other than `diagram_id`, which is another model's.
    """
    state = _get_state()
    layer = state.feature_layer if state.is_feature_compared == is_compared else None
    if layer and state.feature_diagram_id not in {None, diagram_id}:
        select_feature({"layer": None})
        layer = None
    elif layer:
        state.update(feature_diagram_id=diagram_id)
    return {"layer": layer, "number": state.feature_number}


def select_feature(message: object, *, is_compared: bool = False) -> None:
    """Apply the browser's `message`, which has the fields of FeatureSelection."""
    with suppress(ValidationError):
        selection = FeatureSelection.model_validate(message)
        _get_state().update(
            feature_layer=selection.layer,
            feature_number=selection.number,
            is_feature_compared=is_compared and selection.layer is not None,
            feature_diagram_id=None,
        )


def render_feature_panel(model: Model, layer: str) -> None:
    """Render the panel for the selected feature map of `layer`, at the side of the screen."""
    with st.container(key="feature-panel", gap="xsmall"):
        st.html(PAGES_DIRECTORY / "components/feature_panel.css")
        header = st.container(
            key="feature-header", horizontal=True, wrap=False, vertical_alignment="center"
        )
        controls = header.container(horizontal=True, wrap=False, vertical_alignment="center")
        header.button(
            "Close",
            "close-feature",
            type="tertiary",
            icon=":material/close:",
            on_click=select_feature,
            args=({"layer": None},),
        )
        with catch_and_render_errors():
            with controls:
                feature, title = _render_feature_picker(model, layer)
            with st.container(key="feature-views"):
                _render_views(model, feature)
            title = f"What {title} of {model.card.name} looks for"
            register_figure([IMAGE_KEY, PATCHES_KEY], title, is_default=True)


def _get_state() -> FeatureSelectionState:
    state = get_current_state()
    assert isinstance(state, FeatureSelectionState)
    return state


def _render_feature_picker(model: Model, layer: str) -> tuple[Feature, str]:
    """Render the layer's name and its map's number. Return the feature and its title."""
    try:
        path = find_layer_path(model.network, layer)
    except LabError:
        raise LabError(
            f"{model.card.name} has no layer {layer[:20]}. Click a feature map."
        ) from None
    plan, state_type = get_layer_plan(model.network, path), type(_get_state())
    count, noun = plan.output_shape[-1], "map" if len(plan.output_shape) == 3 else "unit"
    state_type.clamp_field("feature_number", 1, count)
    feature = find_feature(model.network, layer, _get_state().feature_number - 1)
    st.markdown(f"**Layer {path}**, {noun}", help=escape_markdown(str(plan.layer)))
    binding: dict[str, Any] = state_type.bind("feature_number") | {"max_value": count}
    render_number_input(f"Number of the {noun}", label_visibility="collapsed", **binding)
    return feature, f"{noun} {feature.channel + 1} in layer {path}"


def _render_views(model: Model, feature: Feature) -> None:
    memory_bytes = estimate_explanation_bytes(model)
    with st.container(gap=None), catch_and_render_errors():
        iter_markup, placeholder = partial(_iter_image_markup, feature), _format_image("")
        render_markup_stream(IMAGE_KEY, feature, iter_markup, placeholder, memory_bytes)
    with st.container(gap=None), catch_and_render_errors():
        allows_private = _get_state().allows_private_datasets
        data = find_model_dataset(model, "feature-download", allows_private=allows_private)
        photos = [x for x in live.get_tab().state.copy().values() if isinstance(x, Photo)]
        pixels = [] if data else [photo.pixels for photo in photos]
        render_markup_stream(
            PATCHES_KEY,
            (feature, data.fingerprint if data else [photo.id for photo in photos]),
            partial(_iter_patches_markup, model, feature, data, pixels),
            _format_patches("", "Searching…"),
            memory_bytes + MAX_IMAGE_BYTES,
        )


def _iter_image_markup(feature: Feature) -> Iterator[str]:
    for image in iter_feature_images(feature):
        yield _format_image(format_preview_tag(image, "The image that gradient ascent made"))


def _iter_patches_markup(
    model: Model, feature: Feature, data: Dataset | None, photos: Sequence[Array]
) -> Iterator[str]:
    images, description = select_patch_images(model, feature, data, photos)
    patches = find_top_patches(feature, images)
    tiles = "".join(
        f"<span>{format_preview_tag(x.pixels)}<small>{format_number(x.activation)}</small></span>"
        for x in patches
    )
    caption = "Its activations are not finite."
    if len({patch.activation for patch in patches}) == 1 and not patches[0].activation:
        tiles, caption = "", f"It stays at zero for all {description}."
    elif patches:
        field = format_shape(patches[0].pixels.shape[:2])
        caption = f"Its highest activations, at {field} pixels, in {description}."
    yield _format_patches(tiles, caption)


def _format_image(content: str) -> str:
    return _format_view("Feature visualisation", content, "Grown from noise by gradient ascent.")


def _format_patches(content: str, caption: str) -> str:
    return _format_view("Top patches", content, caption)


def _format_view(title: str, content: str, caption: str) -> str:
    return (
        f'<figure class="feature-view"><b>{title}</b><div>{content}</div>'
        f"<figcaption>{escape(caption)}</figcaption></figure>"
    )
