"""Create, edit and delete assignments. Only `presenter.Presenter` calls these functions."""

import time
from collections.abc import Mapping, Sequence
from datetime import datetime
from typing import NamedTuple

from ...common.errors import LabError
from ...common.limits import limits
from ...storage.identifiers import generate_id
from ...storage.store import Store
from ...teaching.course import get_catalogue
from .. import challenge_catalogue, nicknames
from . import assignments, deadlines, submissions
from .assignments import Assignment


class AssignmentForm(NamedTuple):
    """The presenter's input, before validation."""

    title: str
    local_deadline: datetime  # Naive, in `time_zone`.
    time_zone: str
    lessons: Sequence[str] = ()
    challenges: Sequence[str] = ()
    hides_answers: bool = True


def list_lesson_titles(assignment: Assignment | None = None) -> dict[str, str]:
    """Return the titles by name of the offered lessons, and of those that `assignment` has."""
    titles = {name: lesson.title for name, lesson in get_catalogue().lessons.items()}
    return _append_missing(titles, assignment.lessons if assignment else {})


def list_challenge_titles(assignment: Assignment | None = None) -> dict[str, str]:
    """Return the titles by name of all challenges, and of those that `assignment` has."""
    titles = {name: x.title for name, x in challenge_catalogue.list_challenges().items()}
    return _append_missing(titles, assignment.challenges if assignment else {})


def save_assignment(form: AssignmentForm, assignment_id: str | None = None) -> Assignment:
    """Create an assignment from `form`, or replace the one with `assignment_id`."""
    with assignments.lock_class(), assignments.edit_class() as record:
        previous = record.assignments.get(assignment_id or "")
        if assignment_id and not previous:
            raise LabError("This assignment has been deleted or archived. Set it as a new one.")
        others = [x for x in record.assignments.values() if x is not previous]
        if len(others) >= limits.assignments:
            raise LabError(
                f"A class can have {limits.assignments} assignments. Delete one, or archive the "
                "class."
            )
        assignment = _build_assignment(form, previous)
        _check_conflicts(assignment, others)
        record.assignments[assignment.id] = assignment
    submissions.record_all_work()
    return assignment


def delete_assignment(assignment_id: str) -> None:
    """Delete the assignment, and erase all recorded work that no other assignment has.

    That includes work in lessons and challenges that an edit removed from an assignment.
    """
    with assignments.lock_class(), assignments.edit_class() as record:
        record.assignments.pop(assignment_id, None)
        lessons = {name for x in record.assignments.values() for name in x.lessons}
        challenges = {name for x in record.assignments.values() for name in x.challenges}
        for store, submission in submissions.list_submissions().items():
            submissions.erase_work(
                store,
                {x.exercise.lesson for x in submission.responses.values()} - lessons,
                submission.runs.keys() - challenges,
            )


def remove_learner(store: Store) -> None:
    with assignments.lock_class(), assignments.edit_class() as record:
        submissions.erase_learner(store)
        record.removed_at[store.directory.name] = time.time()


def _append_missing(titles: dict[str, str], stored_titles: Mapping[str, str]) -> dict[str, str]:
    return titles | {name: x for name, x in stored_titles.items() if name not in titles}


def _build_assignment(form: AssignmentForm, previous: Assignment | None) -> Assignment:
    title = nicknames.sanitise_name(form.title, "title", limits.name_characters)
    if not (form.lessons or form.challenges):
        raise LabError("An assignment needs a lesson or a challenge. Choose at least one.")
    return Assignment(
        id=previous.id if previous else generate_id(),
        title=title,
        deadline=deadlines.resolve_deadline(form.local_deadline, form.time_zone),
        time_zone=form.time_zone,
        hides_answers=form.hides_answers,
        lessons=_select_titles("lesson", form.lessons, list_lesson_titles(previous)),
        challenges=_select_titles("challenge", form.challenges, list_challenge_titles(previous)),
        last_known_exercises=previous.last_known_exercises if previous else (),
    ).copy_with_current_exercises()


def _select_titles(kind: str, names: Sequence[str], titles: Mapping[str, str]) -> dict[str, str]:
    if unknown_names := [name for name in names if name not in titles]:
        raise LabError(f"The {kind} {unknown_names[0]!r} is not offered. Choose another.")
    return {name: titles[name] for name in names}


def _check_conflicts(assignment: Assignment, others: list[Assignment]) -> None:
    """Raise LabError if one of `others` has the title, a lesson or a challenge of `assignment`."""
    for other in others:
        if other.title.casefold() == assignment.title.casefold():
            raise LabError(f"Another assignment has the title “{other.title}”. Choose another.")
        shared_titles = [x for name, x in other.lessons.items() if name in assignment.lessons]
        shared_titles += [
            x for name, x in other.challenges.items() if name in assignment.challenges
        ]
        if shared_titles:
            raise LabError(
                f"“{shared_titles[0]}” is already in “{other.title}”, and work counts only once. "
                "Remove it from one of the two."
            )
