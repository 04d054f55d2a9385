"""The presenter's moderation tab: hidden content, the CSV export and clearing the room."""

from collections import Counter

import streamlit as st

from core.storage.retention import describe_retention
from core.workshop import derived, learners, wall
from core.workshop.learners import Learner

from ...session import room_role, visitor
from ...session.text import capture_errors, escape_markdown, render_captured_error
from ...session.undo import render_confirmation
from . import homework_admin


def render_panel() -> None:
    """Render the hidden names and drawings, and the export and clear buttons."""
    render_captured_error("room")
    hidden_column, room_column = st.columns([3, 2], gap="large")
    with hidden_column:
        st.subheader("Hidden", anchor=False)
        st.caption("Click a drawing, or a name that a learner typed, to hide it at once.")
        counts = Counter(drawing.learner for drawing in wall.list_drawings(hidden=True))
        for learner in learners.list_learners():
            if learner.is_name_hidden or learner.are_drawings_hidden or counts[learner.number]:
                _render_moderation_row(learner, counts[learner.number])
    with room_column:
        st.subheader("The whole room", anchor=False)
        st.caption(describe_retention("the room's records outside homework", expires=True))
        homework_admin.render_csv_button()
        run_count = len(derived.find_runs(visitor.get_store()))
        render_confirmation(
            "Clear the room",
            "This deletes all nicknames, drawings, leaderboards, and typed polls with their votes, "
            f"and the datasets and models ({run_count} of yours) that were made from the drawings. "
            "Learners keep their runs, answers and notes, and homework is not affected.",
            "Yes, clear it",
            "clear-room",
            capture_errors("room")(room_role.get_presenter().clear_room),
        )


def _render_moderation_row(learner: Learner, drawing_count: int) -> None:
    """Render the moderation buttons for `learner`.

    The moderated content is omitted, because the page may be displayed on a projector.
    """
    learner_number, presenter = learner.number, room_role.get_presenter()
    capture_room_errors = capture_errors("room")
    with st.container(horizontal=True, vertical_alignment="center", border=True):
        st.markdown(f"**{escape_markdown(learner.nickname)}**", width="stretch")
        if learner.is_name_hidden:
            unhide = capture_room_errors(presenter.set_nickname_hidden)
            st.button(
                "Show their name",
                f"name-{learner_number}",
                on_click=unhide,
                args=(learner_number, False),
            )
        if drawing_count or learner.are_drawings_hidden:
            label = f"Show their drawings ({drawing_count})"
            st.button(
                label,
                f"show-{learner_number}",
                on_click=capture_room_errors(presenter.unhide_learner_drawings),
                args=(learner_number,),
            )
        if not learner.are_drawings_hidden:
            hide = capture_room_errors(presenter.hide_learner_drawings)
            st.button(
                "Hide all that they draw",
                f"writer-{learner_number}",
                on_click=hide,
                args=(learner_number,),
            )
