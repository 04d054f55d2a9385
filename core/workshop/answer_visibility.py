"""Whether a visitor may see a step's right answer. Everything that shows one asks here."""

from ..storage.store import Store
from ..teaching.course import Step, get_catalogue
from ..teaching.progress import CourseProgress
from . import presenters
from .homework import assignments


def is_answer_visible(store: Store, step: Step) -> bool:
    """Return whether the owner of `store` may see the answer to `step`, once they have answered.

    That covers the right answer, the grade, replies, the explanation and the solution's URL.
    An assignment can hide them from all but presenters, until its deadline.
    """
    return not assignments.is_lesson_hidden(step.lesson) or presenters.is_store_authorised(store)


def compute_visible_score(store: Store, progress: CourseProgress) -> tuple[int, int]:
    """Return the (correct, graded) answer counts over the steps whose answers are visible."""
    lessons = get_catalogue().all_lessons.values()
    answered = (step for lesson in lessons for step in lesson.steps if progress.get_answer(step))
    return progress.compute_score(step for step in answered if is_answer_visible(store, step))
