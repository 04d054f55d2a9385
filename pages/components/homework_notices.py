"""What learners are told about homework, on any page: that it exists, its rules, what is kept."""

from html import escape

import streamlit as st

from core.storage import retention
from core.teaching.course import Step
from core.teaching.progress import CourseProgress
from core.workshop.homework import assignments, deadlines, submissions
from core.workshop.homework.assignments import HOMEWORK_URL, Assignment

from ..session import room_role, visitor
from . import links


def describe_retention() -> str:
    """Return how long names and homework are kept on this host."""
    return (
        retention.describe_retention("names and homework", expires=False)
        or "Names and homework are kept until the presenter deletes them."
    )


def describe_rules(assignment: Assignment) -> str:
    rules = []
    if assignment.lessons:
        rules.append("Your first answer counts.")
    if assignment.challenges:
        rules.append("Your best run counts.")
    if assignment.is_hidden:
        rules.append("Right answers and marks are shown after the deadline.")
    return " ".join([*rules, "Late work is accepted, and flagged."])


def describe_homework() -> str:
    """Return a sentence for a learner who arrives, or "" if no homework is set."""
    if not assignments.list_assignments():
        return ""
    return f"There is homework, under Room. {describe_retention()}"


def render_homework_link() -> None:
    """Render a link to the Homework tab, if there is an assignment."""
    if assignment_count := len(assignments.list_assignments()):
        links.render_link(f"Homework ({assignment_count}) →", HOMEWORK_URL)


def render_lesson_notice(step: Step, _progress: CourseProgress) -> None:
    """Render the deadline in the lesson bar, if `step` is homework for this visitor."""
    assignment = assignments.find_lesson_assignment(step.lesson)
    if not assignment or room_role.is_presenter():
        return
    deadline = deadlines.format_time(assignment.deadline, assignment.time_zone)
    has_name = bool(submissions.load_submission(visitor.get_store()).name)
    link = links.format_link("My homework →" if has_name else "Give your name →", HOMEWORK_URL)
    st.html(
        f"<small>Due {escape(deadline)}. The presenter sees your answers. <b>{link}</b></small>"
    )
