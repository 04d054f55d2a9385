"""Images, galleries and bar charts, as markup that follows the theme and keeps pixels crisp."""

import zlib
from base64 import b64decode
from collections.abc import Callable, Iterable, Sequence
from html import escape
from io import BytesIO
from typing import NamedTuple

import numpy as np
import streamlit as st
from PIL import Image

from core.common.arrays import Array
from core.data.dataset import MAX_SIDE
from core.images.display import encode_data_url

from ..session.inline_components import mount_inline_component
from ..session.text import format_number
from .figure_export import register_figure

PIXELS_PER_REM = 32  # On a high-density screen.


class BoundingBox(NamedTuple):
    """A rectangle to draw over an image, in the image's pixels."""

    top: float
    left: float
    height: float
    width: float
    label: str = ""
    is_doubtful: bool = False


class CellPicker(NamedTuple):
    """Divides a figure's image into a grid of selectable cells."""

    grid_shape: tuple[int, ...]
    selected_cell: Sequence[int]
    on_select: Callable[[list[int]], None]


def render_figure(markup: str, key: str, picker: CellPicker | None = None) -> None:
    """Render SVG `markup`, which st.html would strip. `key` lets it update without flicker."""
    data = {
        "markup": markup,
        "cells": picker and picker.grid_shape[:2],
        "picked": picker and picker.selected_cell,
    }
    mount_inline_component(
        "components/figure", data, key, click=picker.on_select if picker else None
    )


def format_svg(
    body: str, width: float, height: float, alt: str, max_height: float | str, align: str = "Mid"
) -> str:
    """Wrap `body` in a full-width SVG element. `max_height` is in rem, or a CSS length."""
    css_height = (  # An embedded page sets the variable.
        max_height if isinstance(max_height, str) else f"var(--svg-height, {max_height}rem)"
    )
    return (
        f'<svg viewBox="0 0 {width} {height}" role="img" aria-label="{escape(alt)}" '
        f'preserveAspectRatio="x{align}YMin" style="max-height:{css_height}">{body}</svg>'
    )


def format_svg_text(x: float, y: float, text: str, font_size: float, style: str = "") -> str:
    """Return an SVG text element at (`x`, `y`), with `text` escaped."""
    return (
        f'<text x="{x:g}" y="{y:g}" font-size="{font_size:g}" class="{style}">{escape(text)}</text>'
    )


def render_image(
    key: str,
    pixels: Array,
    alt: str,
    max_height: float | str = 24,
    *,
    frame: Sequence[int] | None = None,
    values: Array | None = None,
    boxes: Iterable[BoundingBox] = (),
    picker: CellPicker | None = None,
) -> None:
    """Render `pixels`, with optional `boxes` and with `values` written on the pixels.

    Images with the same `frame` share one scale.
    """
    height, width = pixels.shape[:2]
    rows, columns = np.maximum(frame[:2] if frame else 0, (height, width))
    crisp = "crisp" if max(rows, columns) <= 400 else ""
    body = (
        f'<image href="{encode_data_url(pixels)}" width="{width}" height="{height}" '
        f'class="{crisp}"/>'
    )
    body += f'<rect class="edge" width="{width}" height="{height}"/>'
    if values is not None:
        light = np.atleast_3d(pixels).mean(axis=2) > 130
        for is_light, colour in (True, "#000"), (False, "#fff"):
            cells = np.argwhere(light == is_light)
            size = 0.5 if columns > 20 else 0.34
            texts = (
                format_svg_text(c + 0.5, r + 0.5, format_number(values[r, c]), size)
                for r, c in cells
            )
            body += f'<g color="{colour}">{"".join(texts)}</g>'
    body += format_boxes(list(boxes), int(max(rows, columns)))
    render_figure(format_svg(body, columns, rows, alt, max_height, "Min"), key, picker)


def format_boxes(boxes: Sequence[BoundingBox], image_side: float) -> str:
    """Return SVG for `boxes`, with thinner outlines for small ones. No label overlaps a box."""
    heights = [box.height for box in boxes if box.label] or [image_side]
    typical_height = float(np.median(heights))
    font_size = min(typical_height, image_side / 28)
    is_legible = font_size >= image_side / 40
    is_small, markup = typical_height < image_side / 20, ""
    extents = np.array([box[:4] for box in boxes])
    for box in boxes:
        geometry = f'x="{box.left}" y="{box.top}" width="{box.width}" height="{box.height}"'
        markup += f'<g class="marker{" doubtful" * box.is_doubtful}{" thin" * is_small}">'
        markup += f'<rect class="shadow" {geometry}/><rect class="box" {geometry}/>'
        if box.label and is_legible and (position := _find_label_position(box, font_size, extents)):
            markup += format_svg_text(*position, box.label, font_size, "strong")
        markup += "</g>"
    return markup


def _find_label_position(
    box: BoundingBox, font_size: float, extents: Array
) -> tuple[float, float] | None:
    """Return a label centre above or below `box` that overlaps no (N, 4) `extents`, or None."""
    tops, lefts, heights, widths = extents.T
    x, label_width = box.left + box.width / 2, 0.6 * font_size * len(box.label)
    is_in_column = abs(lefts + widths / 2 - x) < (widths + label_width) / 2
    for y in box.top - 0.6 * font_size, box.top + box.height + 0.6 * font_size:
        is_in_row = abs(tops + heights / 2 - y) < (heights + font_size) / 2
        if y >= font_size / 2 and not (is_in_column & is_in_row).any():
            return x, y
    return None


def render_gallery(
    items: Iterable[tuple[Array | str, str]],
    width_rems: float = 3.5,
    title: str = "",
    caption: str = "",
) -> None:
    """Render (image, caption) pairs. With a `title`, Save figure offers them, with `caption`."""
    _render_html(format_gallery(items, width_rems), title, caption)


def _render_html(markup: str, title: str, caption: str = "") -> None:
    """Render `markup`. If it has a `title`, offer it under Save figure."""
    if title:
        key = f"figure-{zlib.crc32(title.encode())}"  # st.html takes no key.
        markup = f'<div class="st-key-{key}">{markup}</div>'
        register_figure(key, title, caption)
    st.html(markup)


def format_gallery(items: Iterable[tuple[Array | str, str]], width_rems: float) -> str:
    """Return HTML thumbnails of (image, caption) pairs. An image is an array or a data URL."""
    figures = ""
    for image, caption in items:
        if isinstance(image, str):
            tag = _format_image_tag(image)
        else:  # A photo that is displayed far below its size shows no JPEG artefacts.
            is_reduced = image.shape[2:] == (3,) and image.shape[1] > PIXELS_PER_REM * width_rems
            tag = _format_image_tag(encode_data_url(image, "jpeg" if is_reduced else ""))
        figures += f'<figure style="width:{width_rems}rem">{tag}{escape(caption)}</figure>'
    return f'<div class="gallery">{figures}</div>'


def format_preview_tag(pixels: Array, alt: str = "") -> str:
    """Return an img tag: a PNG of a small image, or a JPEG of a photo, to save bandwidth."""
    file_format = "jpeg" if max(pixels.shape[:2]) > MAX_SIDE else "png"
    return _format_image_tag(encode_data_url(pixels, file_format), alt)


def _format_image_tag(data_url: str, alt: str = "") -> str:
    """Return an img tag with its size, without which Firefox reserves no space until decoding."""
    width, height = Image.open(BytesIO(b64decode(data_url.partition(",")[2]))).size
    return f'<img alt="{escape(alt)}" width="{width}" height="{height}" src="{data_url}">'


def render_probability_bars(classes: Sequence[str], probabilities: Array) -> None:
    """Render a bar for each class's probability."""
    st.html(format_probability_bars(classes, probabilities))


def format_probability_bars(classes: Sequence[str], probabilities: Array) -> str:
    """Return HTML bars for the ten most probable classes, in class order."""
    rows = ""
    for index in sorted(np.argsort(-probabilities, kind="stable")[:10]):
        probability = probabilities[index]
        style = "strong" if index == probabilities.argmax() else ""
        rows += (
            f'<span class="{style}">{escape(classes[index])}</span>'
            f'<div class="track"><div style="width:{probability:.1%}"></div></div>'
            f'<span class="{style}">{probability:.1%}</span>'
        )
    return f'<div class="bars">{rows}</div>'


def render_table(
    rows: Sequence[dict[str, str]], max_height_rems: float = 1000, title: str = ""
) -> None:
    """Render an HTML table, which scrolls if it is higher than `max_height_rems`.

    Unlike st.table, it needs no pandas and does not interpret Markdown. With a `title`, Save
    figure offers it.
    """

    def format_row(cells: Iterable[str], tag: str) -> str:
        return f"<tr>{''.join(f'<{tag}>{escape(cell)}</{tag}>' for cell in cells)}</tr>"

    body = format_row(rows[0], "th") + "".join(format_row(values.values(), "td") for values in rows)
    style = f"overflow:auto;max-height:{max_height_rems}rem"
    _render_html(
        f'<div tabindex="0" style="{style}"><table class="listing">{body}</table></div>', title
    )
