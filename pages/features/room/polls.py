"""Where polls appear: on the Room page, in the presenter's lesson bar, and over any other page."""

from functools import partial

import streamlit as st

from core.teaching.course import Step
from core.teaching.progress import CourseProgress
from core.workshop import poll_export, polls
from core.workshop.polls import Poll

from ...components import links
from ...components.controls import build_unique_labels
from ...components.figure_export import register_figure
from ...components.files import render_download_button
from ...server.services import get_services
from ...session import lesson, live, room_role
from ...session.binding import bind_widget
from ...session.text import capture_errors, catch_and_render_errors, render_captured_error
from ...session.undo import render_confirmation
from . import attendance, poll_view
from .state import RoomState

MAX_TITLE_CHARACTERS = 70


def render_for_presenter() -> None:
    """Render the picker of earlier polls and lessons' questions, and the selected poll."""
    room, presenter = get_services().room, room_role.get_presenter()
    live.rerun_on_change("selected-poll", lambda: room.snapshot.selected_poll)
    poll, custom_polls = polls.get_selected_poll(), polls.list_custom_polls()
    titles = {x.key: _format_title(x) for x in (*custom_polls[::-1], *polls.list_lesson_polls())}
    with st.container(horizontal=True, vertical_alignment="center"):
        st.selectbox(
            "Question",
            titles,
            None,
            format_func=build_unique_labels(titles).__getitem__,
            placeholder="Choose an earlier poll or a lesson's question",
            label_visibility="collapsed",
            width=480,
            **bind_widget("poll", poll.key if poll and poll.key in titles else None, _select_poll),
        )
        if custom_polls:
            export = presenter.export_polls_csv
            render_download_button(
                "Download polls as CSV", export, poll_export.FILE_NAME, "download-polls"
            )
        if poll and poll.step:
            links.render_link("Open its step", poll.step.url)
        elif poll:
            delete = partial(capture_errors("room")(presenter.delete_poll), poll)
            warning = "This deletes the poll and its votes."
            render_confirmation("Delete", warning, "Yes, delete it", "delete-poll", delete)
    render_captured_error("room")
    poll_view.render_poll("votes", "whole", polls.get_selected_poll)
    if poll:
        register_figure("votes", "Poll")


def render_for_learner() -> None:
    """Render the poll that is on every page, or else the one that the presenter has selected."""
    poll_view.render_poll(
        "votes", "whole", lambda: polls.get_broadcast_poll() or polls.get_selected_poll()
    )


def render_compact_poll(step: Step, progress: CourseProgress) -> None:
    """Render the compact poll for `step`, if it has one and the visitor is the presenter."""
    if room_role.is_presenter() and (poll := Poll.from_step(step)):
        with st.container(key="strip-poll"), catch_and_render_errors():
            poll_view.render_poll("votes", "slim", lambda: poll)


def render_overlay(page: str) -> None:
    """Render the broadcast poll over `page`, unless the page or its lesson bar already has it."""
    step = lesson.get_current_step()
    is_poll_tab = page == "room" and RoomState.get().tab == "Poll"

    def get_poll() -> Poll | None:
        poll = None if is_poll_tab else polls.get_broadcast_poll()
        return None if poll and step and poll.key == step.key else poll

    poll_view.render_poll("poll-overlay", "overlay", get_poll)
    if room_role.is_presenter():  # Asking does not rerun the page, so poll.js sets the attribute.
        register_figure("poll-overlay", "Poll", selector="[data-has-overlay]")


def _format_title(poll: Poll) -> str:
    if poll.step:
        return attendance.format_step_title(poll.step.id)
    ellipsis = "…" * (len(poll.text) > MAX_TITLE_CHARACTERS)
    return f"Poll {poll.row_id}: {poll.text[:MAX_TITLE_CHARACTERS]}{ellipsis}"


@capture_errors("room")
def _select_poll(key: str | None) -> None:
    room_role.get_presenter().select_poll(polls.find_poll(key or ""))
