"""The Filters page's results: the input, the output and one pixel's calculation."""

import math
from base64 import b64encode
from collections.abc import Callable

import numpy as np
import streamlit as st

from core.common.arrays import Array, Shape
from core.common.tasks import report_progress
from core.images.colour_maps import VIEWS, ColourMap
from core.images.display import encode_data_url
from core.images.filtering import Pipeline, PixelTrace
from core.images.resize import shrink_array
from core.nn.layer import format_shape
from core.teaching.course.page_values import FeatureMapValues, SelectedCellValues

from ...components.controls import create_sticky_container
from ...components.figure_export import register_figure
from ...components.figures import BoundingBox, CellPicker, render_gallery, render_image
from ...components.files import render_download_button
from ...session import lesson
from ...session.embedding import is_embedded
from ...session.tasks import DEFAULT_MEMORY_BYTES, run_task
from ...session.text import format_number, make_file_name
from . import kernel_gallery, pixel_calculation
from .controls import SourceImage
from .state import FiltersState

MAX_ANNOTATED_SIDE = 16
THUMBNAIL_SIDE = 200
MAX_REDUCTION = 2  # A result is drawn at the input's scale, down to 1/2 of the input's size.
SHADING_CAPTIONS = {
    "Signed": "Zero is dark, negative is blue, and positive is orange.",
    "Scaled": "The lowest result is black, and the highest is white.",
    "Clipped": "The magnitude, from 0 (black) to 255 (white).",
}
HEIGHT = "var(--picture)"


def render_results(
    source: SourceImage, pipelines: list[Pipeline], inspected_pipeline: Pipeline, view: str
) -> None:
    """Apply `pipelines` to `source`, and render the inspected result and all thumbnails."""
    result = inspected_pipeline.apply(source.pixels)
    if lesson.get_current_step():
        lesson.report_values(_summarise_results(source.pixels, pipelines))
    kernel_gallery.render_kernels([x.filter for x in pipelines], inspected_pipeline.filter)
    with create_sticky_container():
        pixel_calculation.render_calculation(
            _render_input_and_output(
                source.pixels, inspected_pipeline, result, VIEWS[view](result)
            ),
            inspected_pipeline,
        )
    name = inspected_pipeline.filter.name
    register_figure("pinned", f"Filter: {name}", selector=".stHorizontalBlock")
    register_figure("pinned", f"One output pixel of {name}", selector=".sums")
    if is_embedded():
        return
    if len(pipelines) > 1:
        _render_thumbnails(source.pixels, pipelines, view)
    if source.pixels.ndim == 3:
        _render_channel_results(source.pixels, inspected_pipeline, view)


def render_result_download(source: SourceImage, pipeline: Pipeline, view: str) -> None:
    """Render the button that downloads the full-size result as a PNG."""

    def encode_full_result() -> bytes:
        result = pipeline.apply(source.load_full_size())
        return VIEWS[view](result).encode_png(result)

    settings = {
        f"padding {pipeline.padding}": pipeline.padding,
        f"stride {pipeline.stride}": pipeline.stride > 1,
        "relu": pipeline.relu,
        pipeline.pool.title if pipeline.pool else "": pipeline.pool,
    }
    name_parts = [source.name, pipeline.filter.name, *filter(settings.get, settings)]
    render_download_button(
        "Download at full size",
        encode_full_result,
        make_file_name(" ".join(name_parts).lower(), ".png"),
        "download",
        source.estimate_memory(),
        width="stretch",
    )


def _run_filtering_task[Value](
    name: str, pixels: Array, pipelines: list[Pipeline], function: Callable[[], Value]
) -> Value:
    """Return `function()` from the queue, cached until `pixels` or `pipelines` change."""
    settings = [
        (x.filter.name, np.array(x.filter.kernels).tolist(), x.padding, x.stride, x.relu, x.pool)
        for x in pipelines
    ]
    inputs = pixels.shape, hash(pixels.tobytes()), settings
    memory_bytes = DEFAULT_MEMORY_BYTES + len(pipelines) * 4 * math.prod(pixels.shape[:2])
    return run_task(name, inputs, function, "Filtering", memory_bytes)


def _summarise_results(pixels: Array, pipelines: list[Pipeline]) -> FeatureMapValues:
    """Return the values that a lesson's task checks, for the results of all `pipelines`."""

    def compute_values() -> FeatureMapValues:
        return FeatureMapValues.from_results([x.apply(pixels) for x in pipelines])

    return _run_filtering_task("feature-map-values", pixels, pipelines, compute_values)


def _render_thumbnails(pixels: Array, pipelines: list[Pipeline], view: str) -> None:
    """Apply all `pipelines` in the queue, one at a time, and render their small results."""

    def compute_thumbnails() -> tuple[list[Shape], list[tuple[str, str]]]:
        shapes, thumbnails = [], []
        for index, pipeline in enumerate(pipelines):
            report_progress(index / len(pipelines))
            result = pipeline.apply(pixels)
            shapes.append(result.shape)
            thumbnails.append((_encode_thumbnail(result, view), pipeline.filter.name))
        return shapes, thumbnails

    shapes, thumbnails = _run_filtering_task(
        f"thumbnails-{view}", pixels, pipelines, compute_thumbnails
    )
    st.markdown(_describe_stack_shape(shapes))
    render_gallery(thumbnails, 9, "One feature map for each filter", SHADING_CAPTIONS[view])


def _encode_thumbnail(result: Array, view: str) -> str:
    """Return `result` as a small data URL, since each visitor may receive 32 of them."""
    step = math.ceil(max(result.shape) / THUMBNAIL_SIDE)
    thumbnail = result[::step, ::step]
    return (
        f"data:image/png;base64,{b64encode(VIEWS[view](thumbnail).encode_png(thumbnail)).decode()}"
    )


def _describe_stack_shape(shapes: list[Shape]) -> str:
    """Return Markdown with the shape of the stacked results, or why they cannot be stacked."""
    if len(set(shapes)) > 1:
        return "Kernels of different sizes give results of different sizes, which do not stack."
    stack = format_shape((*shapes[0], len(shapes)))
    return f"One channel for each filter: the stack is **{stack}**"


def _render_input_and_output(
    pixels: Array, pipeline: Pipeline, result: Array, shading: ColourMap
) -> PixelTrace:
    """Render the input beside `result`, and return the explanation of the selected pixel."""
    position = np.array(FiltersState.get().inspected_pixel)
    row, column = (position * result.shape).astype(int).tolist()
    explanation, padded = pipeline.trace_pixel(pixels, row, column), pipeline.pad_image(pixels)
    lesson.report_values(SelectedCellValues(float(result[row, column])))
    result_frame = np.minimum(padded.shape[:2], MAX_REDUCTION * np.array(result.shape)).tolist()
    is_annotated = max(padded.shape[:2]) <= MAX_ANNOTATED_SIDE

    def select_pixel(cell: list[int]) -> None:
        fractions = ((np.array(cell) + 0.5) / result.shape).clip(0, 0.9999)
        FiltersState.update(inspected_pixel=fractions.tolist())

    def create_marker_boxes(
        top: int, left: int, height: int, width: int, frame_side: int
    ) -> list[BoundingBox]:
        """Return the window's bounding box, and an enclosing box if the window is very small."""
        margin = frame_side / 40
        outer = BoundingBox(top - margin, left - margin, height + 2 * margin, width + 2 * margin)
        return [BoundingBox(top, left, height, width), *([outer] if margin > 4 else [])]

    window_rows, window_columns = explanation.window.shape[:2]
    left, right = st.columns(2)
    with left:
        extra = f", padded to {format_shape(padded.shape)}" if pipeline.padding else ""
        _render_heading("Input", format_shape(pixels.shape) + extra)
        render_image(
            "input",
            padded,
            "The input, with the window marked",
            HEIGHT,
            values=padded if is_annotated and padded.ndim == 2 else None,
            boxes=create_marker_boxes(
                explanation.top, explanation.left, window_rows, window_columns, max(padded.shape)
            ),
        )
    with right:
        span = f"from {format_number(result.min())} to {format_number(result.max())}"
        _render_heading("Result", f"{format_shape(result.shape)}, {span}", _format_legend(shading))
        render_image(
            "result",
            shading.map_to_rgb(result),
            f"The result of the filter {pipeline.filter.name}",
            HEIGHT,
            frame=result_frame,
            values=result if is_annotated else None,
            boxes=create_marker_boxes(row, column, 1, 1, max(result_frame)),
            picker=CellPicker(result.shape, (row, column), select_pixel),
        )
    return explanation


def _render_heading(title: str, detail: str, legend: str = "") -> None:
    st.html(f'<div class="legend"><span><b>{title}</b> {detail}</span>{legend}</div>')


def _format_legend(shading: ColourMap) -> str:
    """Return the HTML of the colour scale of `shading`, with its limits."""
    ramp = f'<img alt="shaded up to" src="{encode_data_url(shading.palette[None])}">'
    return f"<small>{format_number(shading.low)}{ramp}{format_number(shading.high)}</small>"


def _render_channel_results(pixels: Array, pipeline: Pipeline, view: str) -> None:
    """Render each colour channel's result and their sum."""

    def encode_results() -> list[str]:
        results = pipeline.convolve_channels(pixels)
        results.append(np.sum(results, axis=0))
        shading = VIEWS[view](np.vstack(results))  # All four share a scale.
        return [encode_data_url(shrink_array(shading.map_to_rgb(x), 256)) for x in results]

    data_urls = _run_filtering_task(f"channels-{view}", pixels, [pipeline], encode_results)
    render_gallery(
        zip(data_urls, ("Red", "+ Green", "+ Blue", "= Sum"), strict=True),
        13,
        "Each colour channel is filtered, and the results are added",
        SHADING_CAPTIONS[view],
    )
