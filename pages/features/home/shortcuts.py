"""Home's links to the course and to the pages that a new visitor needs first."""

import streamlit as st

from ...components import course_links, links
from ...session import lesson

SHORTCUT_URLS = {
    "Filter an image": "filters",
    "See layer shapes": "shapes",
    "Train a network": "train",
    "Draw digits": "draw",
}


def render_shortcuts() -> None:
    """Render a link to the course, and a link for each of `SHORTCUT_URLS`."""
    anchors = (links.format_link(label, url, "button") for label, url in SHORTCUT_URLS.items())
    with st.container(key="course", gap="xsmall"):
        course_links.render_start_link(lesson.load_progress())
        st.html(f'<nav class="shortcuts" aria-label="Shortcuts">{"".join(anchors)}</nav>')
