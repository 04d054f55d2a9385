"""The Filters page's controls."""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import streamlit as st

from core.common.arrays import Array
from core.data.mnist import load_mnist
from core.images.colour_maps import VIEWS, select_default_view
from core.images.filtering import Pipeline
from core.images.image_files import read_image
from core.images.kernels import (
    FILTERS,
    SOBEL,
    Filter,
    find_first_conv_index,
    find_most_similar_filter,
    get_learned_filters,
)
from core.images.memory import estimate_photo_bytes
from core.images.resize import convert_to_grey, shrink_array
from core.images.samples import load_sample_image

from ...components.controls import render_number_input, render_segmented_control
from ...components.downloads import ensure_resource_downloaded
from ...components.model_picker import render_model_picker
from ...components.uploads import render_photo_input
from ...session import lesson, visitor
from ...session.binding import bind_widget
from ...session.embedding import is_embedded
from ...session.tasks import DEFAULT_MEMORY_BYTES
from ...session.text import escape_markdown
from .kernel_editor import render_kernel_editor
from .kernel_gallery import SOBEL_NAMES
from .state import (
    CAMERA,
    CUSTOM,
    FILTER_NAMES,
    IMAGE_SOURCES,
    LEARNED,
    POOLS,
    SAMPLES,
    SIZES,
    UPLOAD,
    FiltersState,
)

MAX_LEARNED_FILTERS = 32
COMPARISON_MODEL = "resnet-18"  # Its 7×7 kernels show edges more clearly than 3×3 ones.
COLOUR_SAMPLE = "Astronaut"
SIZE_HELP = "The longest side, in pixels. On a huge image a 3×3 kernel does little."
FILTERING_FACTOR = 2  # Filtering and shading take about as much memory again as decoding.


class SourceImage(NamedTuple):
    name: str
    pixels: Array
    load_full_size: Callable[[], Array]
    content: bytes = b""  # Of an uploaded file.

    def estimate_memory(self) -> int:
        """Return the peak memory, in bytes, needed to filter the image at full size."""
        return DEFAULT_MEMORY_BYTES + FILTERING_FACTOR * estimate_photo_bytes(self.content)


def render_image_picker() -> SourceImage | None:
    """Render the image controls and return the image, or None if an upload is still missing."""
    with st.container(horizontal=True, vertical_alignment="bottom", wrap=False, gap="xsmall"):
        name = st.selectbox("Image", IMAGE_SOURCES, **FiltersState.bind("image"))
        if not is_embedded():
            st.toggle("In colour", **FiltersState.bind("in_colour"))
    in_colour, size = FiltersState.get().in_colour, FiltersState.get().size

    def select_upload() -> None:
        FiltersState.update(image=CAMERA if name == CAMERA else UPLOAD)

    def apply_colour_mode(pixels: Array) -> Array:
        return pixels if in_colour else convert_to_grey(pixels)

    upload = None
    if name not in SAMPLES or not is_embedded():
        with st.container(gap=None):
            upload = render_photo_input("photo", name == CAMERA, size, select_upload)
    if name in SAMPLES:
        is_digit = name == "MNIST digit"
        full_image = (
            load_mnist().test.images[0, ..., 0]
            if is_digit
            else apply_colour_mode(load_sample_image(name))
        )
        return SourceImage(name, shrink_array(full_image, size), lambda: full_image)
    if not upload:
        return None
    return SourceImage(
        upload.name,
        apply_colour_mode(upload.pixels),
        lambda: apply_colour_mode(read_image(upload.content)),
        upload.content,
    )


def render_filter_picker() -> list[Filter]:
    """Render the filter picker, and return the selected filters."""

    def set_filters(names: list[str]) -> None:
        FiltersState.update(filters=names, inspected_filter=None)

    names = st.multiselect(
        "Filters",
        FILTER_NAMES,
        select_all=False,
        wrap=True,
        help="Each filter makes one channel of the result.",
        **FiltersState.bind("filters", set_filters),
    )
    if LEARNED not in names and not (lesson.get_current_step() or is_embedded()):
        st.button(
            "Compare with learned filters",
            "compare-learned",
            type="tertiary",
            icon=":material/neurology:",
            on_click=_add_learned_filters_to_selection,
        )
    filters = []
    for name in names:
        if name == CUSTOM:
            filters.append(Filter(CUSTOM, (render_kernel_editor().weights,)))
        else:
            filters += _select_learned_filters() if name == LEARNED else [FILTERS[name]]
    return filters


def render_inspected_filter_picker(filters: list[Filter]) -> int:
    """Render the picker of the filter to inspect, and return its index in `filters`.

    The default is the last filter or, for a colour network, the most similar to a Sobel kernel.
    """
    names = [image_filter.name for image_filter in filters]
    inspected = FiltersState.get().inspected_filter
    colour_filters = [x for x in filters if x.kernels[0].shape[2:] == (3,)]
    has_colour_last = bool(colour_filters) and colour_filters[-1] is filters[-1]
    default_name = (
        find_most_similar_filter(colour_filters, SOBEL)[1] if has_colour_last else names[-1]
    )
    selected_name = inspected if inspected in names else default_name
    if len(names) > 1:
        select = partial(FiltersState.set_field, "inspected_filter")
        st.selectbox("Look at", names, **bind_widget("show", selected_name, select))
    return names.index(selected_name)


def render_pipeline_controls() -> None:
    """Render the padding, stride, pooling and ReLU controls."""
    with st.container(horizontal=True, wrap=False, gap="xsmall"):
        help_text = "Rings of zeros round the image. Zero is black, so edge filters find a frame."
        render_number_input("Padding", help=help_text, **FiltersState.bind("padding"))
        help_text = "How many pixels the kernel moves at a time."
        render_number_input("Stride", help=help_text, **FiltersState.bind("stride"))
    with st.container(horizontal=True, vertical_alignment="bottom", gap="xsmall"):
        render_segmented_control("Pooling", POOLS, "pool", "Keeps one number from every 2×2 block.")
        help_text = "Turns negative results into zero."
        st.toggle("ReLU", help=help_text, **FiltersState.bind("relu"))


def build_pipelines(filters: list[Filter]) -> list[Pipeline]:
    """Return a pipeline for each of `filters`, with the page's padding, stride, ReLU and pool."""
    state = FiltersState.get()
    return [
        Pipeline(image_filter, state.padding, state.stride, state.relu, POOLS[state.pool])
        for image_filter in filters
    ]


def render_display_controls(inspected_filter: Filter) -> str:
    """Render the working size and shading controls, and return the selected shading's name."""
    help_text = (
        "**Signed**: blue below zero and orange above. "
        "**Scaled**: the lowest result is black and the highest white. "
        "**Clipped**: its size without the sign, cut off at 255."
    )
    view = FiltersState.get().shading or select_default_view(inspected_filter.kernels[0])
    if is_embedded():
        return view
    widget = bind_widget("view", view, partial(FiltersState.set_field, "shading"))
    with st.expander("Size and shading"):
        st.select_slider("Working size", SIZES, help=SIZE_HELP, **FiltersState.bind("size"))
        st.segmented_control(
            "Shading", VIEWS, required=True, help=help_text, width="stretch", **widget
        )
    return view


def _select_learned_filters() -> list[Filter]:
    """Render a picker of convolutional models, and return the selected one's first filters."""
    metadata_by_id = {
        run: c
        for run, c in visitor.list_models().items()
        if find_first_conv_index(c.last_phase.recipe.layers) is not None
    }
    help_text = f"Its first layer's filters are used, or the {MAX_LEARNED_FILTERS} largest."
    run = render_model_picker(
        "Network",
        "learned-by",
        FiltersState,
        "model_id",
        metadata_by_id,
        "cnn-20-50",
        include_hub_models=True,
        help=help_text,
    )
    if not ensure_resource_downloaded(run, fallback_note="The other networks work without it."):
        return []
    model = visitor.get_store().runs.load_run(run)
    if model.credit:
        st.caption(escape_markdown(model.credit))
    return get_learned_filters(model.network, MAX_LEARNED_FILTERS)


def _add_learned_filters_to_selection() -> None:
    """Add the Sobel filters and a pretrained network's filters to the selection, in colour mode."""
    state = FiltersState.get()
    names = [name for name in state.filters if name not in SOBEL_NAMES]
    FiltersState.update(
        filters=[*names, *SOBEL_NAMES, LEARNED],
        model_id=state.model_id or COMPARISON_MODEL,
        image=COLOUR_SAMPLE if state.image == SAMPLES[0] else state.image,
        in_colour=True,
        inspected_filter=None,
    )
