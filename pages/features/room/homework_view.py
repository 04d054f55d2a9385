"""A learner's Homework tab: their name, their assignments and their recovery link."""

import time
from functools import partial
from html import escape

import streamlit as st

from core.common.limits import limits
from core.teaching.course import get_catalogue
from core.workshop import challenge_catalogue
from core.workshop.homework import assignments, deadlines, grades, submissions
from core.workshop.homework.assignments import Assignment
from core.workshop.homework.submissions import Submission

from ...components import homework_notices, links
from ...components.text_drafts import bind_text
from ...session import room_role, visitor
from ...session.text import catch_and_render_errors, escape_markdown, render_captured_error
from ..train.state import build_challenge_url
from . import recovery_view

SECONDS_PER_UNIT = {"day": 86_400, "hour": 3600, "minute": 60}


def render_panel() -> None:
    """Render the name field, each assignment's progress, and the recovery controls."""
    store, all_assignments = visitor.get_store(), assignments.list_assignments()
    with catch_and_render_errors():
        submissions.record_work(store)  # In case an earlier attempt met a full disk or class.
    submission = submissions.load_submission(store)
    if all_assignments:
        st.text_input(
            "Your name or student number",
            max_chars=limits.name_characters,
            **bind_text(
                "student-name", submission.name, partial(submissions.set_name, store), "name"
            ),
        )
        render_captured_error("name")
        st.caption(
            "Only the presenter sees it, with your answers, their times and your challenge scores. "
            + homework_notices.describe_retention()
        )
    for assignment in all_assignments:
        with st.container(key=f"assignment-{assignment.id}", border=True, gap="xsmall"):
            _render_assignment(assignment, submission)
    recovery_view.render_panel()


def format_deadline(assignment: Assignment) -> str:
    """Return Markdown with the deadline, and the time that remains."""
    deadline = escape_markdown(deadlines.format_time(assignment.deadline, assignment.time_zone))
    seconds = assignment.deadline - time.time()
    if seconds < 0:
        return f"Was due {deadline}"
    for unit, unit_seconds in SECONDS_PER_UNIT.items():
        if (count := int(seconds // unit_seconds)) >= 2:
            return f"Due {deadline}, in {count} {unit}s"
    return f"Due {deadline}, in under 2 minutes"


def _render_assignment(assignment: Assignment, submission: Submission) -> None:
    exercises = assignment.list_exercises()
    grade = grades.compute_grade(assignment, exercises, submission)
    st.markdown(f"**{escape_markdown(assignment.title)}**  \n{format_deadline(assignment)}")
    status = f"{grade.done_count} of {grade.item_count} done"
    if grade.late_count:
        status += f", {grade.late_count} late"
    if not assignment.is_hidden:
        status += f". Marks: {grade.on_time_marks} of {grade.max_marks}"
        status += f", and {grade.late_marks} late" if grade.late_marks else ""
    st.progress(grade.done_count / max(grade.item_count, 1), status)
    rows = [
        _format_lesson_row(name, title, assignment, submission)
        for name, title in assignment.lessons.items()
    ]
    rows += [
        _format_challenge_row(name, title, submission)
        for name, title in assignment.challenges.items()
    ]
    st.html(f'<ol class="contents">{"".join(rows)}</ol>')
    st.caption(homework_notices.describe_rules(assignment))


def _format_lesson_row(
    name: str, title: str, assignment: Assignment, submission: Submission
) -> str:
    """Return an HTML link to the lesson's first step with an open exercise, and the count done."""
    exercises = [x for x in assignment.list_exercises() if x.lesson == name]
    pending = [x for x in exercises if x.key not in submission.responses]
    status = f"{len(exercises) - len(pending)} of {len(exercises)}" if pending else "Done"
    is_started = 0 < len(pending) < len(exercises)
    step = get_catalogue().find_step(pending[0].step_id if is_started else name)
    return _format_row(title, step.url if step else None, status)


def _format_challenge_row(name: str, title: str, submission: Submission) -> str:
    challenge, status = challenge_catalogue.find_challenge(name), "No run yet"
    if runs := submission.runs.get(name):
        best = runs[-1].result
        status = f"{best.validation:.2%} with {best.parameters:,} parameters"
    url = build_challenge_url(challenge, room_role.get_seed()) if challenge else None
    return _format_row(title, url, status)


def _format_row(title: str, url: str | None, status: str) -> str:
    label = links.format_link(title, url) if url else f"{escape(title)} (not offered now)"
    return f"<li>{label}<small>{status}</small>"
