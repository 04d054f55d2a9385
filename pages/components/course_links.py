"""The links into the course: the visitor's current step, and the list of lessons."""

from html import escape

import streamlit as st

from core.teaching.course import Lesson, get_catalogue
from core.teaching.progress import CourseProgress

from ..session.embedding import is_embedded
from ..session.lesson import compute_score, get_step_url, restart_course
from ..session.undo import render_undo_button
from . import links


def render_start_link(progress: CourseProgress) -> None:
    """Render the link that starts, continues or revisits the course, if it has any lessons."""
    catalogue = get_catalogue()
    if not (first := catalogue.first_step):
        return
    verb, step = ("Continue", progress.step) if progress.step else ("Start", first)
    if progress.lessons_finished == len(catalogue.lessons):
        verb, step = "Revisit", first
    links.render_link(f"{verb} the course →", get_step_url(step, progress), "button primary")


def render_lesson_list(progress: CourseProgress) -> None:
    """Render a link to each lesson's first unfinished step, the score and the restart button."""
    parts, markup, number = get_catalogue().list_parts(), "", 1
    for part, lessons in parts:
        heading = f'<p class="part" dir="auto">{escape(part or "More lessons")}</p>'
        rows = "".join(_format_lesson_row(lesson, progress) for lesson in lessons)
        lesson_list = f'<ol class="contents" start="{number}">{rows}</ol>'
        markup += f"<section>{heading if len(parts) > 1 else ''}{lesson_list}</section>"
        number += len(lessons)
    st.html(f'<div class="parts">{markup or "No lessons are offered at the moment."}</div>')
    if progress.answers and not is_embedded():
        st.caption("Right predictions: {} of {}".format(*compute_score(progress)))
        st.button("Forget my answers and start again", on_click=restart_course)
    render_undo_button("lesson")


def _format_lesson_row(lesson: Lesson, progress: CourseProgress) -> str:
    unfinished = [step for step in lesson.steps if not progress.is_step_complete(step)]
    done_count = len(lesson.steps) - len(unfinished)
    status_text = f"{done_count} of {len(lesson.steps)}" if unfinished else "✓"
    link = links.format_link(lesson.title, get_step_url((unfinished or lesson.steps)[0], progress))
    return f"<li>{link}<small>{status_text if done_count else ''}</small>"
