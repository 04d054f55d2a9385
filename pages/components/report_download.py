"""The download controls for a visitor's HTML report."""

from functools import partial

import streamlit as st

from core.workshop import report

from ..session import room_role, visitor
from ..session.text import make_file_name
from .files import render_download_button
from .text_drafts import bind_browser_text


def render_popover() -> None:
    """Render a popover with the report's download controls."""
    container = st.popover("Report", key="report-popover", on_change="rerun")
    if container.open:
        with container:
            render_download()


def render_download(nickname: str = "") -> None:
    """Render the name field and the download button. The name defaults to `nickname`."""
    st.caption("One file with your answers, notes and runs, and a link that repeats each run.")
    typed_name = st.text_input(
        "Your name, for the report only",
        max_chars=report.MAX_NAME_LENGTH,
        placeholder=nickname,
        **bind_browser_text("report-name"),
    )
    name = typed_name.strip() or nickname
    create_report = partial(
        report.render_report, visitor.get_store(), name, room_role.get_app_url()
    )
    report_name = make_file_name(f"digit-lab {name}", ".html")
    render_download_button("Download my report", create_report, report_name, "download-report")
