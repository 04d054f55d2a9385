"""A learner's profile tab: their nickname, progress and report."""

import streamlit as st

from core.common.limits import limits
from core.teaching.course import get_catalogue
from core.workshop import learners

from ...components import report_download
from ...components.text_drafts import bind_text
from ...session import lesson, room_role
from ...session.text import render_captured_error
from . import recovery_view


def render_panel() -> None:
    """Render the nickname field, the progress metrics and the report download."""
    if not (learner := room_role.get_learner()):
        return
    st.text_input(
        "Your nickname",
        max_chars=limits.nickname_characters,
        disabled=bool(learner.is_name_hidden),
        **bind_text("nickname", learner.nickname, _rename_learner, "nickname"),
    )
    render_captured_error("nickname")
    if learner.is_name_hidden:
        st.warning("The presenter has hidden the nickname that you typed.")
    st.caption(room_role.PRIVACY_NOTICE)
    progress = lesson.load_progress()
    with st.container(horizontal=True):
        st.metric("Lessons", f"{progress.lessons_finished} of {len(get_catalogue().lessons)}")
        st.metric("Predictions right", "{} of {}".format(*lesson.compute_score(progress)))
    recovery_view.render_panel()
    with st.container(border=True):
        report_download.render_download(learner.nickname)


def _rename_learner(nickname: str) -> None:
    if learner := room_role.get_learner():
        learners.set_nickname(learner, nickname)
