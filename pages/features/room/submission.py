"""The learner's Wall tab: drawing the requested digit and submitting it."""

from functools import partial

import streamlit as st

from core.common.errors import LabError
from core.images.ink.digit import prepare_digit
from core.models.model import load_model
from core.workshop import wall
from core.workshop.learners import Learner

from ...components.figures import format_gallery
from ...components.pen import Canvas, Ink
from ...server.assets import PAGES_DIRECTORY
from ...server.tabs import Updates
from ...session import live, room_role
from ...session.modules import MARKUP_SCRIPT, mount_markup, mount_module
from ...session.text import capture_errors, render_captured_error
from ...session.undo import push_undo, render_undo_button
from . import wall_view

CANVAS = Canvas("wall", 320, 320)


def render_panel() -> None:
    """Render the requested digit, the canvas and the learner's submitted drawings."""
    st.html(PAGES_DIRECTORY / "features/draw/style.css")
    if not (learner := room_role.get_learner()):
        return
    digit = wall.get_requested_digit(learner)

    def build_updates() -> Updates:
        return {
            "wall-prompt": {"markup": f'<p class="ask">Write <b>{digit}</b> as you always do</p>'},
            "wall-submissions": {"markup": _format_submissions(learner)},
        }

    def submit_ink(ink: Ink | None) -> Updates:
        nonlocal digit
        _submit_drawing(learner, digit, ink)
        digit = wall.get_requested_digit(learner)
        return build_updates()

    updates = live.register_live_components(build_updates())
    mount_markup("wall-prompt", updates["wall-prompt"])
    CANVAS.render_surface()
    CANVAS.render_send_button(submit_ink)
    render_captured_error("sending")
    with st.container():
        key, withdraw = "wall-submissions", partial(_withdraw_drawing, learner)
        mount_module(MARKUP_SCRIPT, updates[key], key, is_isolated=False, click=withdraw)
        render_undo_button("sending", type="tertiary")


def _format_submissions(learner: Learner) -> str:
    """Return the learner's visible drawings with their predictions as HTML, newest first."""
    drawings = [x for x in reversed(wall.list_learner_drawings(learner)) if not x.is_hidden]
    if not drawings:
        return '<p class="sent">What you send appears on the projector.</p>'
    predictions = wall.classify_drawings(load_model(wall_view.DEFAULT_MODEL), drawings)
    captions = (
        f"{prediction.label} ✓" if prediction.is_correct else f"{prediction.label} ✗\nnot {x.digit}"
        for prediction, x in zip(predictions, drawings, strict=True)
    )
    return (
        f'<p class="sent">You have sent {len(drawings)}. A simple network reads: '
        f'<button data-action="withdraw" data-id="{drawings[0].id}"><span>Take one back</span>'
        "</button></p>"
    ) + format_gallery(zip((x.image for x in drawings), captions, strict=True), 2.6)


def _submit_drawing(learner: Learner, digit: int, ink: Ink | None) -> None:
    """Preprocess `ink` and add it to the wall as `digit`. Raise LabError if it is empty."""
    if not ink:
        raise LabError("Write the digit first, and then send it.")
    if not ink.pixels.any():
        raise LabError("The writing is off the canvas. Clear it, and write again.")
    wall.submit_drawing(learner, digit, prepare_digit(ink.pixels).centred)


@capture_errors("sending")
def _withdraw_drawing(learner: Learner, click: dict[str, object]) -> None:
    """Remove the clicked drawing from the wall, and record an undo entry."""
    for drawing in wall.list_learner_drawings(learner):
        if str(drawing.id) == click.get("id"):
            wall.delete_drawing(learner, drawing.id)
            resend = partial(wall.submit_drawing, learner, drawing.digit, drawing.image)
            push_undo("sending", f"Put back my {drawing.digit}", resend)
