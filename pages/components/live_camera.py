"""A camera whose frames are classified continuously, without reruns."""

import time
from collections.abc import Callable, Sequence
from typing import NamedTuple

import streamlit as st
from pydantic import Base64Bytes, BaseModel

from core.common.arrays import Array
from core.images.image_files import read_image

from ..server.tabs import Json, Updates
from ..session import live
from ..session.context import get_context
from ..session.modules import BROWSER_DIRECTORY, mount_module
from ..session.tasks import wait_for_task

BYTES_PER_PIXEL = 4  # An upper bound for a JPEG in base64.
# A deep network's view costs more than its prediction, so the view skips frames.
VIEW_DUTY_CYCLE = 0.25
ERROR_MESSAGES = {
    "insecure": "Browsers allow a camera only over HTTPS or on localhost, and this is neither.",
    "NotAllowedError": "The camera is blocked for this page. Allow it in the address bar.",
    "NotFoundError": "The browser finds no camera on this device.",
    "NotReadableError": "The camera would not start. Another program may be using it.",
    "ended": "The camera was unplugged or switched off.",
}
ERROR_KEY = "camera-error"


class FrameMessage(BaseModel):
    image: Base64Bytes
    is_still: bool  # Whether the visitor is pointing at a network view, which pauses the camera.


class CameraFrame(NamedTuple):
    pixels: Array
    is_still: bool
    needs_view: bool = True  # Otherwise only the prediction is updated.


class ViewThrottle:
    """Limits the updates of the network view to VIEW_DUTY_CYCLE of the time."""

    def __init__(self) -> None:
        self._due_at = 0.0

    def respond_to_frame(
        self, respond: Callable[[CameraFrame], Updates], pixels: Array, is_still: bool
    ) -> Updates:
        """Return `respond`'s updates for a frame, limiting view renders to VIEW_DUTY_CYCLE."""
        started_at, thread_started_at = time.monotonic(), time.thread_time()
        needs_view = is_still or started_at >= self._due_at
        updates = respond(CameraFrame(pixels, is_still, needs_view))
        if needs_view:
            self._due_at = started_at + (time.thread_time() - thread_started_at) / VIEW_DUTY_CYCLE
        return updates


def track_camera(
    respond: Callable[[CameraFrame | None], Updates],
    side: int,
    view_keys: Sequence[str],
    *,
    is_slowed: bool = False,
    prefers_rear: bool = False,
) -> Updates:
    """Render the camera, and call `respond` in the fair queue, now and for each later frame.

    Args:
        respond: Takes None until there is a frame. It must not use Streamlit.
        side: Of the square frames that the browser sends, in pixels.
        view_keys: The network views. Pointing at one holds the frame still.
        is_slowed: Whether to send one frame a second, which leaves the processor to training.
        prefers_rear: Whether a phone starts its rear camera.
    """
    tab, state_key, throttle = live.get_tab(), _get_frame_key(), ViewThrottle()

    def run_queued_task(function: Callable[[], Updates]) -> Updates:
        # The route handles two calls at a time, which bounds their memory without a charge.
        return wait_for_task(tab, f"camera-{id(function)}", function, memory_bytes=0)

    def handle_frame(message: FrameMessage) -> Json:
        def process_camera_frame() -> Updates:
            pixels = read_image(message.image, side)
            tab.state[state_key] = CameraFrame(pixels, message.is_still)
            return throttle.respond_to_frame(respond, pixels, message.is_still)

        return {"updates": run_queued_task(process_camera_frame)}

    live.register_call("camera", FrameMessage, handle_frame, BYTES_PER_PIXEL * side**2)
    mount_module(
        BROWSER_DIRECTORY / "live_camera.js",
        {"side": side, "viewKeys": view_keys, "isSlowed": is_slowed, "prefersRear": prefers_rear},
        "camera",
        styles="components/browser/live_camera.css",
        error=lambda name: st.session_state.update({ERROR_KEY: str(name)}),
    )
    return live.register_live_components(run_queued_task(lambda: respond(tab.state.get(state_key))))


def render_camera_error() -> bool:
    """Render the camera's startup error, if any, and return whether there is one."""
    if name := st.session_state.get(ERROR_KEY):
        reason = ERROR_MESSAGES.get(name, "The browser would not start the camera.")
        st.warning(f"{reason} Or upload images: a phone offers its camera there too.")
        st.button("Try the camera again", on_click=reset_camera)
    return bool(name)


def reset_camera() -> None:
    """Clear the camera's error and its last frame."""
    st.session_state.pop(ERROR_KEY, None)
    live.get_tab().state.pop(_get_frame_key(), None)


def _get_frame_key() -> str:
    return f"camera-frame-{get_context().page}"
