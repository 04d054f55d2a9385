"""Every page's header: its title, introduction and tip."""

import streamlit as st

from ..session import lesson
from ..session.context import get_context
from ..session.embedding import is_embedded
from . import lesson_bar, lesson_builder
from .page_table import get_heading


def render_page_header(introduction: str, try_this: str) -> None:
    """Render the title and tip, or the lesson bar during a lesson. Each page calls it first."""
    if is_embedded():
        return
    title = get_heading(get_context().page)
    if step := lesson.get_current_step():
        lesson_bar.render_lesson_bar(step, title)
        return
    with st.container(key="lead", horizontal=True, vertical_alignment="center", wrap=False):
        st.title(title, anchor=False, width="content")
        with st.container(gap=None):
            st.container(key="explanation").markdown(introduction)
            st.markdown(f":primary[**Try this:**] {try_this}")
        lesson_bar.render_return_link()
        lesson_builder.render_builder()
        # A phone has no room for the explanation, so there it opens from the title bar.
        about = st.popover("About", key="about", type="tertiary", icon=":material/info:")
        about.markdown(introduction)
