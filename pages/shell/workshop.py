"""The bar that a workshop adds to every page, which synchronises a visitor with the room."""

import time
from typing import NamedTuple

import streamlit as st

from core import workshop
from core.teaching.course import Step
from core.workshop import learners, presenter_store, room_state
from core.workshop.learners import Learner
from core.workshop.monitor import RoomSnapshot
from core.workshop.progress_summary import ProgressSummary
from core.workshop.room_state import NavigationCommand

from ..components import homework_notices, links
from ..features.room import poll_view, polls, recovery_view, screen
from ..features.room.state import RoomState
from ..features.train.state import TrainState
from ..server.assets import PAGES_DIRECTORY
from ..server.services import get_services
from ..server.tabs import RERUN, Json, Updates
from ..session import lesson, live, room_role, visitor
from ..session.modules import BROWSER_DIRECTORY, mount_markup, mount_module
from ..session.navigation import get_current_query, get_current_state
from ..session.text import (
    capture_errors,
    catch_and_render_errors,
    escape_markdown,
    render_captured_error,
)

NAVIGATION_EXPIRY_SECONDS = 300  # An older command is offered as a link, and not followed.

lesson.FOOTER_RENDERERS.extend([polls.render_compact_poll, homework_notices.render_lesson_notice])


class _LearnerLayout(NamedTuple):
    """What the presenter controls on a learner's page. A change calls for a rerun."""

    command: NavigationCommand | None
    moderation: object
    page_content: object


def render_workshop_bar(page: str) -> None:
    """Render the presenter's or learner's bar. Call it once per rerun, before the page."""
    if not workshop.is_room_enabled():
        return
    if not (
        get_current_state().admits_to_room or room_role.is_presenter() or room_role.get_learner()
    ):
        return
    st.html(PAGES_DIRECTORY / "shell/workshop.css")
    with st.empty():
        _render_welcome_notice(page)
        recovery_view.render_pending_sign_in()
    with st.container(key="room-bar"):
        if room_role.is_presenter():
            _set_up_presenter_store()
            _render_presenter_bar(page)
        else:
            _render_learner_bar(page)
        with catch_and_render_errors():
            polls.render_overlay(page)


def _set_up_presenter_store() -> None:
    """Import the local store, once per session, if the presenter is on localhost."""
    if st.session_state.get("is-presenter-store-set-up"):
        return
    st.session_state["is-presenter-store-set-up"] = True
    with catch_and_render_errors():
        if st.context.ip_address is None:  # Streamlit reports a loopback client as None.
            presenter_store.import_local_store(visitor.get_store())


def _render_welcome_notice(page: str) -> None:
    """Render the nickname and privacy notice while a new learner is on their first page or step."""
    state, learner = st.session_state, room_role.get_learner()
    location = page, lesson.get_current_step()
    is_new = learner and (not learner.page or state.get("welcomed-on") == location)
    state["welcomed-on"] = location if is_new else None
    if learner and is_new:
        st.caption(
            f"You are **{escape_markdown(learner.nickname)}** here. {room_role.PRIVACY_NOTICE} "
            + homework_notices.describe_homework()
        )


def _render_presenter_bar(page: str) -> None:
    """Render the live learner count, New poll, and the button that navigates learners to `page`."""
    step = lesson.get_current_step()
    # The Room page's first tab already shows the counts.
    is_counted = page == "room" and RoomState.get().tab is None

    def build_updates(_: object) -> Updates:
        return {"head-count": {"markup": "" if is_counted else _format_learner_count(page, step)}}

    with (
        st.container(horizontal=True, vertical_alignment="center", wrap=False),
        catch_and_render_errors(),
    ):
        if learners.find_learner(visitor.get_store()):  # They joined before becoming a presenter.
            learners.delete_learner(visitor.get_store())
        live.get_tab().heartbeats.pop("room", None)
        updates = live.register_watcher("head-count", screen.create_room_source(), build_updates)
        mount_markup("head-count", updates["head-count"])
        poll_view.render_form()
        st.button(
            "Bring everyone here",
            "bring",
            type="primary",
            on_click=_broadcast_navigation,
            args=(page,),
        )
        render_captured_error("bring")


def _format_learner_count(page: str, step: Step | None) -> str:
    """Return HTML that counts the learners who finished `step`, are on `page`, or are present."""
    summary, command = ProgressSummary.load_recent(), room_state.get_navigation_command()
    if step:
        return "<b>{} of {}</b> finished".format(*summary.count_completions(step))
    if command and command.page == page and not command.step:
        follower_count = summary.count_learners_at_target(command)
        return f"<b>{follower_count} of {len(summary.present_learners)}</b> with you"
    return f"<b>{len(summary.present_learners)}</b> in the room"


@capture_errors("bring")
def _broadcast_navigation(page: str) -> None:
    """Navigate all learners to `page`, with the active step's or the presenter's query."""
    settings = dict(get_current_query())
    if step := lesson.get_current_step():  # From its start: the presenter may have solved it.
        settings = NavigationCommand(step.url, 0).query_params
    room_role.get_presenter().broadcast_navigation(page, settings)


def _render_learner_bar(page: str) -> None:
    """Report the learner's location, apply navigation commands and render any notice."""
    if not (learner := room_role.get_learner()):
        return
    tab, monitor, store = live.get_tab(), get_services().room, visitor.get_store()
    step = current.id if (current := lesson.get_current_step()) else ""
    tab.state.setdefault("followed", learner.followed)  # The last followed command's time.

    def send_heartbeat() -> None:
        if latest := learners.join_room(store):  # The presenter may have cleared the room.
            learners.record_presence(latest, page, step, tab.state["followed"])

    def acknowledge_navigation(command_time: float) -> Json:
        tab.state["followed"] = max(tab.state["followed"], min(command_time, time.time()))
        return {}

    def get_layout() -> _LearnerLayout:
        return _select_layout(monitor.snapshot, page, learner)

    def build_updates(layout: _LearnerLayout) -> Updates:
        """Return a pending navigation command, or else request a rerun if the layout changed."""
        if (
            (command := layout.command)
            and command.at > tab.state["followed"]
            and time.time() - command.at < NAVIGATION_EXPIRY_SECONDS
        ):
            return {"call": command._asdict()}
        return {"call": None} | ({} if layout == initial_layout else {RERUN: True})

    tab.heartbeats["room"] = send_heartbeat
    live.register_call("followed", float, acknowledge_navigation)
    with catch_and_render_errors():
        monitor.refresh_snapshot()
        initial_layout = get_layout()
        pending_command = live.register_watcher(
            "call", get_layout, build_updates, is_in_memory=True
        )["call"]
        mount_module(BROWSER_DIRECTORY / "follow.js", pending_command, "call")
        command = initial_layout.command
        if command and not (
            pending_command or command.matches_location(page, step) or _has_selected_challenge(page)
        ):
            links.render_link("Rejoin the others →", command.address, "button primary")
        send_heartbeat()
        if learner.notice:
            st.warning(learner.notice, icon=":material/pan_tool:")
            st.button("OK", "dismiss", on_click=_dismiss_notice, args=(learner,))


def _select_layout(snapshot: RoomSnapshot, page: str, learner: Learner) -> _LearnerLayout:
    statuses = snapshot.challenge_statuses
    page_content = {"room": (statuses, snapshot.current_challenge), "train": statuses}
    return _LearnerLayout(
        snapshot.command, snapshot.learners.get(learner.id), page_content.get(page)
    )


def _has_selected_challenge(page: str) -> bool:
    """Return whether the learner is on the Train page with a challenge selected."""
    return page == "train" and bool(TrainState.get().challenge)


@capture_errors("room")
def _dismiss_notice(learner: Learner) -> None:
    learners.dismiss_notice(learner)
