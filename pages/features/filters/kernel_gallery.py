"""A network's learned kernels beside Sobel's. Clicking one applies it to the image."""

from html import escape

import numpy as np

from core.common.arrays import Array
from core.images.display import apply_diverging_palette, encode_data_url, scale_to_rgb
from core.images.kernels import FILTERS, Filter, find_most_similar_filter

from ...components.figure_export import register_figure
from ...session.modules import MARKUP_SCRIPT, mount_module
from .state import CUSTOM, FiltersState

SOBEL_NAMES = "Sobel vertical", "Sobel horizontal"


def render_kernels(filters: list[Filter], inspected_filter: Filter) -> None:
    """Render any learned kernels among `filters`, together with the Sobel kernels."""
    learned = [x for x in filters if x.name not in FILTERS and x.name != CUSTOM]
    if not learned:
        return
    in_colour = learned[0].kernels[0].shape[2] == 3
    groups = {"Sobel": [FILTERS[name] for name in SOBEL_NAMES], "Learned from data": learned}
    markup = ""
    for title, members in groups.items():
        buttons = "".join(_format_filter_button(x, inspected_filter, in_colour) for x in members)
        markup += f"<div><h6>{title}</h6>{buttons}</div>"
    matches = " ".join(_describe_best_match(learned, name) for name in SOBEL_NAMES)
    mount_module(
        MARKUP_SCRIPT,
        {"markup": f'<div class="kernels">{markup}</div><p>Click one to apply it. {matches}</p>'},
        "kernels",
        is_isolated=False,
        click=_inspect_filter,
    )
    legend = (
        "Drawn as RGB, with grey for zero."
        if in_colour
        else "Orange is positive, and blue is negative."
    )
    register_figure("kernels", "Designed and learned kernels", legend, selector=".kernels")


def _format_filter_button(image_filter: Filter, inspected_filter: Filter, in_colour: bool) -> str:
    name, is_pressed = escape(image_filter.name), image_filter.name == inspected_filter.name
    url = encode_data_url(_render_kernel(np.atleast_3d(image_filter.kernels[0]), in_colour))
    return (
        f'<button data-action="inspect" data-id="{name}" title="{name}" '
        f'aria-pressed="{str(is_pressed).lower()}"><img alt="{name}" src="{url}"></button>'
    )


def _render_kernel(kernel: Array, in_colour: bool) -> Array:
    """Convert a (kh, kw, C) `kernel` to an image: RGB if `in_colour`, or else coloured by sign."""
    return scale_to_rgb(kernel) if in_colour else apply_diverging_palette(kernel[..., 0])


def _describe_best_match(learned: list[Filter], reference_name: str) -> str:
    similarity, name = find_most_similar_filter(learned, FILTERS[reference_name].kernels[0])
    if not similarity:
        return ""
    return f"Nearest to {reference_name}: <b>{name}</b> (cosine similarity {similarity:.2f})."


def _inspect_filter(event: dict[str, str]) -> None:
    """Set the inspected filter from `event`, adding a Sobel filter to the selection first."""
    name, names = str(event["id"]), FiltersState.get().filters
    is_missing = name in SOBEL_NAMES and name not in names
    FiltersState.update(filters=[name] * is_missing + names, inspected_filter=name)
