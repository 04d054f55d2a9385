"""The course's lessons with the visitor's progress, and their report."""

import streamlit as st

from core.storage.retention import describe_retention
from pages.components import course_links, homework_notices, report_download
from pages.features.course import manager
from pages.session import lesson, lesson_editing, visitor
from pages.session.embedding import is_embedded
from pages.session.text import render_captured_error
from pages.shell.header import render_page_header

render_page_header(
    "Short lessons lead from an image's pixels to a convolutional network, and on to deep ones. "
    "Each step asks for your prediction, and then you test it on a real network.",
    "take the lessons in order, or open the one that you need.",
)

progress = lesson.load_progress()
syllabus = st.container(key="syllabus")
lessons, *report = syllabus.columns(1 if is_embedded() else [5, 2], gap="large")
with lessons:
    course_links.render_start_link(progress)
    if not is_embedded():
        homework_notices.render_homework_link()
        if lesson_editing.can_edit_lessons():  # Above the list, whose height its edits change.
            manager.render_manager()
    course_links.render_lesson_list(progress)
    render_captured_error("lesson")
if report:
    with report[0], st.container(key="course-report", border=True):
        st.subheader("Your report", anchor=False)
        report_download.render_download()
        store = visitor.get_store()
        if retention_note := describe_retention(
            "your answers and notes",
            expires=store.is_temporary and not store.is_progress_retained,
            since="your last change",
        ):
            st.caption(retention_note)
