"""A visitor's progress in the course, stored as a file in their directory."""

import time
from collections.abc import Callable, Container, Iterable
from contextlib import AbstractContextManager
from pathlib import Path
from typing import Literal

from pydantic import BaseModel

from ..common import documents
from ..common.errors import LabError
from ..common.limits import limits
from .course import Lesson, Step, get_catalogue
from .course.step_keys import get_lesson_name

PROGRESS_FILE = "course.json"
type StepPhase = Literal["question", "task", "explanation"]


class CourseProgress(BaseModel):
    """Steps are named by `Step.key`. An edited step's entries stay, in case it is reverted."""

    at: str | None = None  # The id of the step that was open last.
    has_left: bool = False
    notes: dict[str, str] = {}  # By the lesson's name.

    # The current attempt.
    seen: set[str] = set()
    answers: dict[str, str] = {}
    solved: set[str] = set()

    # These outlast `reset_attempt`. Times are in seconds since the epoch. Version 0.2 stored none.
    first_answers: dict[str, str] = {}  # Those that `reset_attempt` removed from `answers`.
    answered_at: dict[str, float] = {}  # Of the first answer.
    solved_at: dict[str, float] = {}  # Of the task's first completion.
    revealed: set[str] = set()  # Tasks whose first completion was by "Show me" or "Tell me".

    @classmethod
    def load(cls, directory: Path) -> CourseProgress:
        return documents.read_document(cls, directory / PROGRESS_FILE)

    @classmethod
    def edit_file(cls, directory: Path) -> AbstractContextManager[CourseProgress]:
        """Return a context manager that yields the stored progress, and saves it on exit."""
        return documents.edit_document(cls, directory / PROGRESS_FILE)

    def open_step(self, step: Step) -> None:
        self.at, self.has_left = step.id, False
        self.seen.add(step.key)

    def record_answer(self, step: Step, answer: str) -> None:
        """Record `answer` unless `step` has one. Raise LabError if it is of the wrong form."""
        if step.question and not self.get_answer(step):
            step.question.validate_answer(answer := answer.strip())
            self.answers[step.key] = answer
            if step.key not in self.first_answers:
                self.answered_at[step.key] = time.time()

    def record_solution(self, step: Step, *, is_revealed: bool = False) -> None:
        """Record that the task of `step` is complete: solved, or else `is_revealed`."""
        if step.key not in self.solved and step.key not in self.solved_at:
            self.solved_at[step.key] = time.time()
            if is_revealed:
                self.revealed.add(step.key)
        self.solved.add(step.key)

    def write_note(self, lesson: str, text: str) -> None:
        if len(text) > limits.note_characters:
            raise LabError(f"A note can have {limits.note_characters:,} characters. Shorten it.")
        self.notes[lesson] = text

    def reset_attempt(self, keep_lessons: Container[str] = ()) -> None:
        """Reset the answers and completed steps, except in `keep_lessons`. Notes are preserved."""
        self.at, self.first_answers = None, self.answers | self.first_answers
        self._filter_keys(["seen", "answers", "solved"], lambda lesson: lesson in keep_lessons)

    def restore_first_attempt(self, lessons: Container[str]) -> None:
        """Undo every `reset_attempt` in `lessons`, replacing any later answers there."""
        answers = {k: x for k, x in self.first_answers.items() if get_lesson_name(k) in lessons}
        solved = {key for key in self.solved_at if get_lesson_name(key) in lessons}
        self.answers |= answers
        self.solved |= solved
        self.seen |= answers.keys() | solved

    def erase_lesson(self, name: str) -> None:
        """Delete all progress in the lesson `name`, first answers included, but not its note."""
        fields = type(self).model_fields.keys() - {"at", "has_left", "notes"}
        self._filter_keys(fields, lambda lesson: lesson != name)

    def restore_attempt(self, previous: CourseProgress) -> None:
        """Undo `reset_attempt` by merging in `previous`, which has precedence on conflict."""
        self.at = previous.at
        self.seen |= previous.seen
        self.answers |= previous.answers
        self.solved |= previous.solved

    def merge_first_answers(self) -> CourseProgress:
        """Return this progress with `answers` set to each step's earliest recorded answer."""
        if not self.first_answers:
            return self
        return self.model_copy(update={"answers": self.answers | self.first_answers})

    def get_answer(self, step: Step) -> str | None:
        """Return the answer to `step` in the current attempt, or None."""
        return _get_valid_answer(step, self.answers.get(step.key))

    def get_first_answer(self, step: Step) -> str | None:
        """Return the earliest answer to `step` in any attempt, or None."""
        return _get_valid_answer(step, self.first_answers.get(step.key)) or self.get_answer(step)

    def get_step_phase(self, step: Step) -> StepPhase:
        """Return the current phase of `step`: its question, task or explanation."""
        if step.question and not self.get_answer(step):
            return "question"
        return "task" if step.task and step.key not in self.solved else "explanation"

    def is_step_complete(self, step: Step) -> bool:
        return step.key in self.seen and self.get_step_phase(step) == "explanation"

    def is_lesson_complete(self, lesson: Lesson) -> bool:
        return all(map(self.is_step_complete, lesson.steps))

    def compute_score(self, steps: Iterable[Step]) -> tuple[int, int]:
        """Return the (correct, graded) answer counts among `steps`. Free text is not graded."""
        grades = [
            step.question.is_correct(answer)
            for step in steps
            if step.question and (answer := self.get_answer(step))
        ]
        return grades.count(True), len(grades) - grades.count(None)

    @property
    def step(self) -> Step | None:
        return get_catalogue().steps.get(self.at or "")

    @property
    def lessons_finished(self) -> int:
        return sum(map(self.is_lesson_complete, get_catalogue().lessons.values()))

    def _filter_keys(self, fields: Iterable[str], keeps_lesson: Callable[[str], bool]) -> None:
        """Keep, in each of `fields`, only the steps whose lesson satisfies `keeps_lesson`."""
        for field in fields:
            entries = getattr(self, field)
            keys = [key for key in entries if keeps_lesson(get_lesson_name(key))]
            is_set = isinstance(entries, set)
            setattr(self, field, set(keys) if is_set else {key: entries[key] for key in keys})


def _get_valid_answer(step: Step, answer: str | None) -> str | None:
    if not step.question or (step.question.choices and answer not in step.question.choices):
        return None
    return answer
