"""The server's side of Save figure. The browser asks for nothing until its dialog opens."""

from collections.abc import Callable, Sequence
from functools import cache, partial
from types import NoneType
from typing import NamedTuple

import streamlit as st
from pydantic import BaseModel

from core.common.arrays import Shape
from core.common.errors import LabError
from core.common.limits import limits
from core.images.animation import encode_gif, estimate_gif_bytes
from core.nn.layer import Layer
from core.visualization.architecture import format_architecture_svg, format_architecture_title

from ..server.tabs import Json, Tab, UploadHandler
from ..server.uploaded_files import UploadedFile
from ..session import live
from ..session.tasks import wait_for_task

MAX_FRAME_MB = 8  # More than an uncompressed frame.
THEME_COLOURS = "primary", "secondary-background", "text", "border", "blue", "orange", "green"
# The slide's background, and the colours that the theme leaves at Streamlit's defaults.
FIXED_COLOURS = {
    "background-color": "#FFFFFF",
    "gray-color": "#6B7080",
    "red-color": "#B2182B",
    "red-text-color": "#B2182B",
}


class Figure(NamedTuple):
    selectors: list[str]  # Of its elements. It is offered only while all are on the page.
    title: str
    caption: str = ""
    create_svg: Callable[[str], str] | None = None  # Takes the title. None copies the elements.
    is_default: bool = False


class SvgRequest(BaseModel):
    id: str
    title: str


def register_figure(
    key: str | Sequence[str],
    title: str,
    caption: str = "",
    *,
    selector: str = "",
    is_default: bool = False,
) -> None:
    """Offer the component or container `key` under Save figure, replacing any earlier offer.

    Args:
        key: Several keys make one figure, with their elements side by side.
        title: Plain text, like `caption`. It also names the file.
        selector: A CSS selector for the part of the element to save. The default is all of it.
        is_default: List it first, so that the dialog opens on it.
    """
    selectors = [f".st-key-{x} {selector}" for x in ([key] if isinstance(key, str) else key)]
    figure = Figure(selectors, title, caption, is_default=is_default)
    _get_registered_figures()["".join(selectors)] = figure


def register_architecture(name: str, layers: Sequence[Layer], input_shape: Shape) -> None:
    """Offer the architecture of the network `name`, which may be empty, under Save figure."""
    title = format_architecture_title(name)
    create_svg = partial(format_architecture_svg, layers, input_shape)
    _get_registered_figures()[title] = Figure([], title, create_svg=create_svg)


def publish_figures() -> None:
    """Register the handlers for this rerun's figures. Call it at the end of each rerun."""
    tab, figures = live.get_tab(), _get_registered_figures()
    colours = _get_light_colours()

    def list_figures(_: None) -> Json:
        entries = [
            {"id": figure_id, "selectors": x.selectors, "title": x.title, "caption": x.caption}
            | {"isServerSvg": bool(x.create_svg)}
            for figure_id, x in sorted(figures.items(), key=lambda item: not item[1].is_default)
        ]
        return {"figures": entries, "colours": colours, "maxFrameCount": limits.animation_frames}

    def create_svg(request: SvgRequest) -> Json:
        if not ((figure := figures.get(request.id)) and figure.create_svg):
            raise LabError("This figure has left the page. Open Save figure again.")
        return {"svg": figure.create_svg(request.title)}

    live.register_call("figures", NoneType, list_figures)
    live.register_call("figure-svg", SvgRequest, create_svg)
    tab.uploaders["animation"] = UploadHandler(
        partial(_encode_animation, tab), MAX_FRAME_MB, is_multiple=True, is_private=True
    )


def _get_registered_figures() -> dict[str, Figure]:
    """Return the figures of the current rerun, by ID."""
    revision = live.get_tab().revision
    if st.session_state.get("figures-revision") != revision:
        st.session_state.update({"figures-revision": revision, "figures": {}})
    figures: dict[str, Figure] = st.session_state["figures"]
    return figures


@cache
def _get_light_colours() -> dict[str, str]:
    """Return the light theme on plain white, by the names of its --st-* CSS variables."""
    colours = {
        f"{name}-color": st.get_option(f"theme.light.{name.replace('-b', 'B')}Color")
        for name in THEME_COLOURS
    }
    palette = ",".join(st.get_option("theme.light.chartCategoricalColors"))
    return colours | FIXED_COLOURS | {"chart-categorical-colors": palette}


def _encode_animation(tab: Tab, frames: list[UploadedFile]) -> bytes:
    """Encode PNG `frames` as a GIF, in the fair queue. Each one's name is its duration in ms."""
    memory_bytes = estimate_gif_bytes(len(frames))
    try:
        durations_ms = [int(frame.name) for frame in frames]
    except ValueError:
        raise LabError("Each frame's name must be its duration in ms. Reload the page.") from None
    return wait_for_task(
        tab, "animation", lambda: encode_gif([x.read() for x in frames], durations_ms), memory_bytes
    )
