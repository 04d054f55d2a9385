"""The wall on the projector: the room's digits, a model's score on them, and training on them."""

import math
from functools import lru_cache

import streamlit as st

from core.images.display import encode_data_url
from core.jobs.status import JobStatus
from core.models.metadata import ModelMetadata
from core.models.model import Model
from core.workshop import wall
from core.workshop.wall import Drawing

from ...components import model_picker, status
from ...components.figure_export import register_figure
from ...server.services import get_services
from ...session import live, room_role, visitor
from ...session.text import capture_errors, render_captured_error, render_error
from . import screen
from .state import RoomState

DEFAULT_MODEL = "mlp-128-64"  # Trained only on MNIST, so the room's drawings can improve it.
TILES_PER_COLUMN = 6  # About how many fit under a digit, when each is as wide as its column.
MAX_TILES_ACROSS = 4


def render_for_presenter() -> None:
    """Render the room's drawings, a model's score on them, and the training controls."""
    status.rerun_on_job_change()
    job = visitor.get_scheduler().get_status(visitor.get_store())
    _select_new_model(job)
    tiles, side = st.columns([3, 1], gap="medium")
    with side:
        run = _render_model_picker()
        model = visitor.get_store().runs.load_run(run)
        only_misread = st.toggle("Only the misread", key="only-misread")
        _render_score(model)
        st.button(
            "Train on the room",
            "train-on-the-room",
            type="primary",
            icon=":material/play_arrow:",
            width="stretch",
            on_click=_start_training,
            args=(run,),
            disabled=bool(job and job.active),
        )
        if "problem-train-on-the-room" in st.session_state:  # More drawings may resolve it.
            room = get_services().room
            live.rerun_on_change("drawing-count", lambda: room.snapshot.drawing_count)
        render_captured_error("train-on-the-room", outlasts_events=False)
        _render_training_status(job)
    with tiles:
        _render_drawing_grid(model, only_misread)


def _render_model_picker() -> str:
    """Render a picker of the models that classify digits, and return the selected ID."""
    metadata_by_id = {
        run: metadata
        for run, metadata in visitor.list_models().items()
        if wall.has_digit_classes(metadata)
    }
    return model_picker.render_model_picker(
        "Read by", "wall-model", RoomState, "wall_model_id", metadata_by_id, DEFAULT_MODEL
    )


def _render_drawing_grid(model: Model, only_misread: bool) -> None:
    """Render the live grid of drawings, with a column for each digit."""

    def get_template_values() -> dict[str, object]:
        drawings = wall.list_drawings()[::-1]
        pairs = zip(drawings, wall.classify_drawings(model, drawings), strict=True)
        visible_pairs = [
            (x, prediction)
            for x, prediction in pairs
            if not (only_misread and prediction.is_correct)
        ]
        columns = [
            [pair for pair in visible_pairs if pair[0].digit == digit] for digit in range(10)
        ]
        tiles_across = math.ceil(math.sqrt(max(1, *map(len, columns)) / TILES_PER_COLUMN))
        return {
            "columns": columns,
            "tiles_across": min(tiles_across, MAX_TILES_ACROSS),
            "encode_drawing": _encode_drawing,
        }

    def hide_drawing(drawing: str) -> None:
        room_role.get_presenter().hide_drawing(int(drawing))

    render_captured_error("room")
    screen.render_live_template("wall", "wall", get_template_values, {"hide-drawing": hide_drawing})
    register_figure(
        "wall", "The room's digits", "Orange ones are misread, as the digit in their corner."
    )


def _render_score(model: Model) -> None:
    def get_template_values() -> dict[str, object]:
        predictions = wall.classify_drawings(model, wall.list_drawings())
        correct_count, unseen_count = wall.count_correct_predictions(predictions)
        return {
            "correct_count": correct_count,
            "unseen_count": unseen_count,
            "count": len(predictions),
        }

    screen.render_live_template("score", "wall-score", get_template_values)


def _find_trained_run() -> tuple[str, ModelMetadata] | None:
    """Return the presenter's newest run on the room's drawings."""
    runs = visitor.get_store().runs.list_runs().items()
    return next(
        (
            (x, metadata)
            for x, metadata in runs
            if metadata and metadata.last_phase.data.startswith(wall.DATASET_NAME)
        ),
        None,
    )


def _select_new_model(job: JobStatus | None) -> None:
    """Select the model of the wall's training `job`, once that has ended."""
    if job and not job.active and st.session_state.pop("wall-job", None) == job.id:
        RoomState.update(wall_model_id=job.runs[0].id)


def _render_training_status(job: JobStatus | None) -> None:
    """Render the job's progress or error, or else the last run's change in test accuracy."""
    if job and job.active:
        status.render_progress(job)
    elif job and job.runs[0].error:
        render_error(job.runs[0].error)
    elif (
        (trained := _find_trained_run())
        and (phase := trained[1].last_phase).test
        and phase.test_before
    ):
        data = screen.build_screen_data("improvement", run=trained[0], phase=phase)
        screen.mount_screen("improvement", data)
        register_figure("improvement", "Accuracy before and after training on the room's digits")


@lru_cache(maxsize=8192)
def _encode_drawing(drawing: Drawing) -> str:
    return encode_data_url(drawing.image)


@capture_errors("train-on-the-room")
def _start_training(run: str) -> None:
    """Start fine-tuning `run` on the room's drawings, unless a job is active."""
    if not visitor.get_scheduler().has_active_job(visitor.get_store()):
        room_role.get_presenter().fine_tune_on_drawings(visitor.get_scheduler(), run)
        job = visitor.get_scheduler().get_status(visitor.get_store())
        st.session_state["wall-job"] = job and job.id
