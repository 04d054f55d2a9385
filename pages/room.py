"""A workshop's room: a screen for the projector, and one for each learner's phone."""

from collections.abc import Callable
from functools import partial

import streamlit as st

from core.common.limits import limits
from core.workshop import learners
from core.workshop.homework import assignments
from pages.components.controls import get_text_for_selection, render_lazy_tabs
from pages.features.room import (
    attendance,
    challenge_view,
    homework_admin,
    homework_view,
    invitation,
    learner_profile,
    manage,
    polls,
    submission,
    wall_view,
)
from pages.features.train.challenges import start_challenge
from pages.server.assets import PAGES_DIRECTORY
from pages.session import room_role, visitor
from pages.session.embedding import is_embedded
from pages.session.text import render_error
from pages.shell.header import render_page_header
from pages.shell.page_table import PAGE_TITLES

TRY_THIS = {
    "Everyone": "choose a nickname, and then send a digit to the Wall.",
    "Poll": "commit to a prediction before you see anyone else's.",
    "Wall": "write each digit as you always do, and see which ones the network misreads.",
    "Challenge": "change one thing at a time, and see what it does to your score.",
    "Homework": "give your name, save your recovery link, and open an assignment.",
}
PRESENTER_TIP = "open any page or lesson, and press Bring everyone here."

render_page_header(
    "Here the whole workshop votes, draws and competes together.",
    PRESENTER_TIP if room_role.is_presenter() else get_text_for_selection("show", TRY_THIS),
)
st.html(PAGES_DIRECTORY / "features/room/style.css")

if is_embedded():
    invitation.render_invitation()
elif room_role.is_presenter():
    with st.container(key="projector"):
        panels: dict[str, Callable[[], None]] = {
            "Everyone": partial(attendance.render_attendance, PAGE_TITLES),
            "Poll": polls.render_for_presenter,
            "Wall": wall_view.render_for_presenter,
            "Challenge": challenge_view.render_for_presenter,
            "Homework": homework_admin.render_panel,
            "Queue": attendance.render_job_queue,
            "Manage": manage.render_panel,
        }
        render_lazy_tabs("show", panels)
elif learners.join_room(visitor.get_store()):
    with st.container(key="learner-view"):
        panels = {
            "You": learner_profile.render_panel,
            "Poll": polls.render_for_learner,
            "Wall": submission.render_panel,
            "Challenge": partial(challenge_view.render_for_learner, start_challenge),
        }
        if assignments.list_assignments():
            panels["Homework"] = homework_view.render_panel
        render_lazy_tabs("show", panels)
else:
    with st.container(key="learner-view"):
        render_error(
            f"The room is full, at {limits.room_learners}. All the other pages still work."
        )
        homework_view.render_panel()
