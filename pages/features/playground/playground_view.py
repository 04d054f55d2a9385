"""Serve the browser's requests for frames, and store the setup that it reports."""

import threading
import time

from core.teaching.course.page_values import PlaygroundValues
from core.teaching.playground.pacing import Pacer
from core.teaching.playground.playback import ChunkRequest, build_catalogue, compute_chunk

from ...components.figure_export import register_figure
from ...server.tabs import RERUN, Json
from ...session import lesson, live
from ...session.context import get_context
from ...session.embedding import is_embedded
from ...session.modules import mount_module
from ...session.text import capture_errors, render_captured_error
from .state import PlaygroundState

MAX_REQUEST_BYTES = 32_000
# Threads that make many tiny NumPy calls at once spend much of their time handing over the GIL.
_training_lock = threading.Lock()
_pacer = Pacer()


def render_playground() -> None:
    """Mount the playground component with the page's setup."""
    step = lesson.get_current_step()
    render_captured_error("playground")
    _register_training_call()
    data = {
        "catalogue": build_catalogue(),
        "setup": PlaygroundState.get().setup.model_dump(),
        "isEmbedded": is_embedded(),
        "link": get_context().entry_id,
        "step": step and step.key,
        "waits": lesson.is_answer_pending(),
    }
    mount_module("features/playground/browser", data, "playground", setup=_store_setup)
    register_figure("playground", "A network learns from points in a plane")


def _register_training_call() -> None:
    """Register the handler that trains a chunk. It triggers a rerun if a lesson task is solved."""
    tab = live.get_tab()
    state, meets_task = tab.state, lesson.get_task_check()
    if played := state.pop("played", None):
        lesson.report_values(played)

    def train_chunk(request: ChunkRequest) -> Json:
        frames = _compute_throttled_chunk(request, tab.id)
        # The browser asks for more when it has nearly played up to this frame.
        frame = frames["frames"][0]
        if frame["training"]:
            played = PlaygroundValues.from_playback(
                request.setup, request.epoch, frame["training"], frame["validation"]
            )
            if meets_task(played):
                state["played"] = played
                return {"chunk": frames, "updates": {RERUN: True}}
        return {"chunk": frames}

    live.register_call("playground", ChunkRequest, train_chunk, MAX_REQUEST_BYTES)


def _compute_throttled_chunk(request: ChunkRequest, tab_id: str) -> Json:
    """Train a chunk, and increase its frame duration if the server's CPU is overloaded."""
    with _training_lock:
        started_at = time.thread_time()
        result = compute_chunk(request)
        cpu_seconds, frames = time.thread_time() - started_at, result["frames"]
        play_seconds = sum(frame["seconds"] for frame in frames[1:])
        slowdown = _pacer.compute_slowdown(tab_id, cpu_seconds, play_seconds)
    return result | {"frames": [x | {"seconds": x["seconds"] * slowdown} for x in frames]}


@capture_errors("playground")
def _store_setup(message: dict[str, object]) -> None:
    """Store the setup in `message`, unless a navigation has replaced it since it was sent."""
    context = get_context()
    if context.page != PlaygroundState.page or message["link"] == context.entry_id:
        PlaygroundState.update(setup=ChunkRequest.from_message({"setup": message["setup"]}).setup)
