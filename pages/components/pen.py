"""The drawing canvas, and the handling of its pen input.

The browser keeps the strokes and posts their points, so no pixel is ever read back from a canvas.
"""

from collections.abc import Callable
from typing import NamedTuple

import streamlit as st
from pydantic import BaseModel, Field
from streamlit.delta_generator import DeltaGenerator

from core.common.arrays import Array
from core.common.errors import LabError
from core.common.limits import limits
from core.images.strokes import parse_strokes, rasterise_strokes

from ..server.tabs import RERUN, Json, Updates
from ..session import live
from ..session.modules import mount_module

PEN_WIDTH = 16
PIXEL_RATIO = 2  # Canvas pixels per rasterised pixel, so that an enlarged canvas stays crisp.
# Twice what JSON needs, so that a drawing just past `pen_points` gets the message for that limit.
BYTES_PER_POINT = 40


class InkMessage(BaseModel):
    stamp: str = Field(default="", max_length=32)  # It changes whenever the strokes do.
    strokes: list[object] = []
    down: bool = False


class Ink(NamedTuple):
    stamp: str
    pixels: Array  # (H, W), from 0 to 1.
    is_lifted: bool


class PenResponse[Result](NamedTuple):
    """A page's result and component updates for the current ink."""

    result: Result  # For the rerun's own use.
    updates: Updates
    announcement: str = ""  # For a screen reader.
    needs_rerun: bool = False


class Canvas(NamedTuple):
    name: str
    height: int
    width: int

    def render_surface(self) -> DeltaGenerator:
        """Render the canvas and return its container. Elements added to that overlay the canvas."""
        from streamlit_drawable_canvas import st_canvas  # It can be imported only in a running app.

        container = st.container(key=f"paper-{self.name}")
        with container:
            st_canvas(
                stroke_width=PIXEL_RATIO * PEN_WIDTH,
                width=PIXEL_RATIO * self.width,
                height=PIXEL_RATIO * self.height,
                update_streamlit=False,
                key=f"canvas-{self.name}",
            )
        return container

    def rasterise(self, message: InkMessage) -> Ink | None:
        """Rasterise the strokes in `message`. Return None if there are none."""
        if not (strokes := parse_strokes(message.strokes)):
            return None
        pixels = rasterise_strokes(strokes, PEN_WIDTH, (self.height, self.width))
        return Ink(message.stamp, pixels, not message.down)

    def track_pen[Result](
        self,
        respond_to_ink: Callable[[Ink | None], PenResponse[Result]],
        *,
        follows_moves: bool = True,
        demo_animation: Json | None = None,
    ) -> PenResponse[Result]:
        """Render Undo and Clear, and call `respond_to_ink` now and after each later stroke.

        It must not use Streamlit, and must update the same components every time. Unless
        `follows_moves`, the browser posts its strokes only when the pen lifts.
        """
        state, key = live.get_tab().state, f"pen-{self.name}"
        settings = self._settings | {"followsMoves": follows_moves, "rehearsal": demo_animation}

        def build_response(message: InkMessage) -> PenResponse[Result]:
            try:
                response, error_message = respond_to_ink(self.rasterise(message)), ""
            except LabError as error:
                response, error_message = respond_to_ink(None), str(error)
            data = {
                "answered": message.stamp,
                "says": response.announcement,
                "problem": error_message,
            }
            return response._replace(updates=response.updates | {key: settings | data})

        def handle_message(message: InkMessage) -> Json:
            state[key] = message
            response = build_response(message)
            return {"updates": response.updates | ({RERUN: True} if response.needs_rerun else {})}

        live.register_call(key, InkMessage, handle_message, get_max_ink_bytes())
        response = build_response(state.get(key, InkMessage()))
        mount_module("components/canvas", live.register_live_components(response.updates)[key], key)
        return response

    def render_send_button(self, send: Callable[[Ink | None], Updates]) -> None:
        """Render the Undo, Clear and Send buttons.

        Send passes the ink to `send`, applies the returned updates, and clears the canvas.
        """
        key = f"pen-{self.name}"

        def handle_message(message: InkMessage) -> Json:
            return {"updates": send(self.rasterise(message))}

        live.register_call(key, InkMessage, handle_message, get_max_ink_bytes())
        mount_module("components/canvas", self._settings | {"hasSendButton": True}, key)

    @property
    def _settings(self) -> Json:
        return {"name": self.name, "sharpness": PIXEL_RATIO}


def get_max_ink_bytes() -> int:
    return 1000 + BYTES_PER_POINT * limits.pen_points


DIGIT, NUMBERS = Canvas("digit", 320, 320), Canvas("numbers", 300, 700)
