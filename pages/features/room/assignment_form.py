"""The presenter's form for a new or an existing assignment."""

import time
from datetime import datetime
from typing import NamedTuple

import streamlit as st

from core.common.errors import LabError
from core.common.limits import limits
from core.workshop.homework import assignments, deadlines, editing
from core.workshop.homework.assignments import Assignment

from ...components.controls import build_unique_labels
from ...session import room_role
from ...session.context import generate_id
from ...session.text import capture_errors, render_captured_error

FORM_KEY = "assignment-form"
DEFAULT_DURATION_SECONDS = 7 * 86_400


class OpenForm(NamedTuple):
    id: str  # In each widget's key, so that a form never shows an earlier one's input.
    assignment_id: str | None

    def get_key(self, field: str) -> str:
        return f"assignment-{field}-{self.id}"


def open_form(assignment_id: str | None = None) -> None:
    st.session_state[FORM_KEY] = OpenForm(generate_id(), assignment_id)


def get_default_time_zone() -> str:
    """Return the browser's time zone, or UTC if it is unknown."""
    time_zone = st.context.timezone
    return time_zone if time_zone and time_zone in deadlines.list_time_zones() else "UTC"


def render_form() -> bool:
    """Render the form if one is open, and return whether it is."""
    form: OpenForm | None = st.session_state.get(FORM_KEY)
    if not form:
        return False
    assignment = assignments.load_class().assignments.get(form.assignment_id or "")
    with st.form(form.get_key("form"), enter_to_submit=False):
        _render_fields(form, assignment)
        render_captured_error("assignment")
        with st.container(horizontal=True, gap="xsmall"):
            st.form_submit_button(
                "Save", key="save-assignment", type="primary", on_click=_save_form, args=(form,)
            )
            st.form_submit_button("Cancel", key="cancel-assignment", on_click=_close_form)
    return True


def _render_fields(form: OpenForm, assignment: Assignment | None) -> None:
    st.text_input(
        "Title",
        assignment.title if assignment else f"Week {len(assignments.list_assignments()) + 1}",
        key=form.get_key("title"),
        max_chars=limits.name_characters,
    )
    for field, titles in (
        ("lessons", editing.list_lesson_titles(assignment)),
        ("challenges", editing.list_challenge_titles(assignment)),
    ):
        st.multiselect(
            field.capitalize(),
            list(titles),
            list(getattr(assignment, field, ())),
            format_func=build_unique_labels(titles).__getitem__,
            key=form.get_key(field),
        )
    time_zone = assignment.time_zone if assignment else get_default_time_zone()
    deadline = (
        deadlines.to_local_time(assignment.deadline, time_zone)
        if assignment
        else deadlines.to_local_time(time.time() + DEFAULT_DURATION_SECONDS, time_zone).replace(
            hour=23, minute=59
        )
    )
    date_column, time_column, zone_column = st.columns([2, 2, 3])
    date_column.date_input(
        "Deadline", deadline.date(), key=form.get_key("date"), format="YYYY-MM-DD"
    )
    time_column.time_input(
        "Time", deadline.time().replace(second=0, microsecond=0), key=form.get_key("time"), step=60
    )
    time_zones = deadlines.list_time_zones()
    zone_column.selectbox(
        "Time zone", time_zones, time_zones.index(time_zone), key=form.get_key("zone")
    )
    st.checkbox(
        "Hide the right answers until the deadline",
        assignment.hides_answers if assignment else True,
        key=form.get_key("hides-answers"),
        help="Also explanations, marks, Show me, and a challenge's test scores and baseline.",
    )


def _close_form() -> None:
    st.session_state.pop(FORM_KEY, None)


@capture_errors("assignment")
def _save_form(form: OpenForm) -> None:
    if st.session_state.get(FORM_KEY) != form:  # The second half of a double click.
        return
    title, date, local_time, time_zone, lessons, challenges, hides_answers = (
        st.session_state[form.get_key(field)]
        for field in ("title", "date", "time", "zone", "lessons", "challenges", "hides-answers")
    )
    if date is None or local_time is None:
        raise LabError("The deadline needs a date and a time. Fill in both.")
    values = editing.AssignmentForm(
        title, datetime.combine(date, local_time), time_zone, lessons, challenges, hides_answers
    )
    room_role.get_presenter().save_assignment(values, form.assignment_id)
    _close_form()
