"""The open step of the course, which the URL selects, as in ?lesson=filters-2."""

from collections.abc import Callable
from contextlib import AbstractContextManager
from functools import partial
from urllib.parse import parse_qs, urlsplit

import streamlit as st

from core.common import rate_limit
from core.common.limits import limits
from core.teaching.course import Step, get_catalogue
from core.teaching.course.page_values import PageValues
from core.teaching.progress import CourseProgress
from core.workshop import answer_visibility, progress_edits
from core.workshop.homework import assignments

from . import visitor
from .context import get_context
from .navigation import get_current_state, navigate_to
from .notices import queue_toast
from .text import capture_errors
from .undo import push_undo

# Each is called at the bottom of the lesson bar.
FOOTER_RENDERERS: list[Callable[[Step, CourseProgress], None]] = []


def get_current_step() -> Step | None:
    """Return the open step of the course, or None outside a lesson."""
    return get_context().open_step


def load_progress() -> CourseProgress:
    """Load the visitor's course progress."""
    return CourseProgress.load(visitor.get_store().directory)


def edit_progress() -> AbstractContextManager[CourseProgress]:
    """Return a context manager that yields the visitor's progress, and saves it on exit."""
    return progress_edits.edit_progress(visitor.get_store())


def is_answer_visible(step: Step) -> bool:
    return answer_visibility.is_answer_visible(visitor.get_store(), step)


def compute_score(progress: CourseProgress) -> tuple[int, int]:
    return answer_visibility.compute_visible_score(visitor.get_store(), progress)


def get_step_url(step: Step, progress: CourseProgress) -> str:
    """Return the URL of the solution if `step` is complete and it may be shown, or of its start."""
    shows_solution = step.solution and progress.is_step_complete(step) and is_answer_visible(step)
    return step.answer_url if shows_solution else step.url


def open_step() -> bool:
    """Open the lesson step specified in the URL. Return False if that causes a redirect."""
    context = get_context()
    name = context.lesson
    step = get_catalogue().find_step(name) if name else None
    if name and not step and name.islower():  # Backprop's links of version 0.1 have capitals.
        queue_toast("That link names no step of the course. The lessons are under Course.")
    previous = get_current_step()
    is_new = step and not (previous and (previous.id, previous.key) == (step.id, step.key))
    is_edited = is_new and step and previous and previous.id == step.id
    if step and (step.view.page != context.page or is_edited or (is_new and _lacks_settings(step))):
        context.open_step = None
        navigate_to(get_step_url(step, load_progress()), replace=True)
        return False
    if step and is_new:
        _record_opened_step(step)
    context.lesson, context.open_step = step.id if step else None, step
    return True


def _lacks_settings(step: Step) -> bool:
    """Return whether the opened link sets nothing on the page, while the URL of `step` does."""
    link_query, state = get_context().link_query, get_current_state()
    if not (step.view.settings and link_query) or state.has_parameters_in(link_query):
        return False
    # A redirect to a URL with no known parameter would repeat forever.
    query = urlsplit(get_step_url(step, load_progress())).query
    return state.has_parameters_in(parse_qs(query, keep_blank_values=True))


def report_values(values: PageValues) -> None:
    """Mark the open task as solved if `values` meet its conditions."""
    if (step := get_current_step()) and get_task_check()(values):
        mark_step_solved(step)
        if load_progress().is_step_complete(step):  # False if the disk is full.
            st.rerun()  # The lesson bar has already been rendered.


def get_task_check() -> Callable[[PageValues], bool]:
    """Return a predicate, usable outside a rerun, for the values that solve the open task."""
    step = get_current_step()
    if step and step.task and load_progress().get_step_phase(step) == "task":
        return step.task.is_met
    return lambda _: False


def report_values_if_changed(values: PageValues, identity: object) -> None:
    """Call `report_values` only if `identity` has changed, for input that persists across steps."""
    key = f"reported-{type(values).__name__}"
    if st.session_state.get(key) != identity:
        st.session_state[key] = identity
        report_values(values)


def is_page_hidden(step: Step) -> bool:
    """Return whether the page of `step` is withheld, since it could show the question's answer."""
    if not (step.question and step.until_answered == "hidden"):
        return False
    return not (load_progress().get_answer(step) and (step.task or is_answer_visible(step)))


def is_answer_pending() -> bool:
    """Return whether a prediction or task is pending, in which case autoplay is disabled."""
    step = get_current_step()
    return step is not None and load_progress().get_step_phase(step) != "explanation"


@capture_errors("lesson")
def submit_answer(step: Step, answer: str) -> None:
    """Save `answer` to `step`, and open its solution if it has no task."""
    with edit_progress() as stored:
        stored.record_answer(step, answer)
    if step.solution and not step.task and is_answer_visible(step):
        navigate_to(step.answer_url)


@capture_errors("lesson")
def mark_step_solved(step: Step, *, is_revealed: bool = False) -> None:
    """Record that the task of `step` is complete."""
    with edit_progress() as stored:
        stored.open_step(step)
        stored.record_solution(step, is_revealed=is_revealed)


def reveal_answer(step: Step) -> None:
    """End the task of `step` and open its solution, if its answer may be shown."""
    if is_answer_visible(step):
        mark_step_solved(step, is_revealed=True)
        if step.solution:
            navigate_to(step.answer_url)


def save_note(lesson: str, text: str) -> None:
    """Save `text` as the visitor's note on `lesson`, subject to a rate limit."""
    rate_limit.check_rate_limit(
        visitor.get_token(), "changes to your notes", limits.notes_per_minute
    )
    with edit_progress() as stored:
        stored.write_note(lesson, text)


@capture_errors("lesson")
def leave_course() -> None:
    """Close the lesson bar, and record that the visitor has left the course."""
    get_context().lesson = None
    with edit_progress() as stored:
        stored.has_left = True


@capture_errors("lesson")
def restart_course() -> None:
    """Clear the visitor's answers outside homework, with an undo entry, and open the first step."""
    with edit_progress() as stored:
        previous = stored.model_copy(deep=True)
        stored.reset_attempt(keep_lessons=assignments.list_assigned_lessons())
    if stored.answers:
        queue_toast("Your answers to homework stay as they are.")
    if previous.answers != stored.answers:  # Equal on the second half of a double click.
        push_undo("lesson", "Restore my answers", partial(_restore_attempt, previous))
    get_context().open_step = None
    if first_step := get_catalogue().first_step:
        navigate_to(first_step.url)


def _restore_attempt(previous: CourseProgress) -> None:
    with edit_progress() as stored:
        stored.restore_attempt(previous)
    if stored.step:
        navigate_to(get_step_url(stored.step, stored))


@capture_errors("lesson")
def _record_opened_step(step: Step) -> None:
    with edit_progress() as stored:
        stored.open_step(step)
