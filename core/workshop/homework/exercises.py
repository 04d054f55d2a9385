"""The parts of a lesson that a learner responds to: each step's question and task."""

from typing import Literal

from pydantic import BaseModel

from ...teaching.course import Step

type ExerciseKind = Literal["question", "free text", "task"]


class Exercise(BaseModel, frozen=True):
    step_key: str  # The step's fingerprint, so an edited step has new exercises.
    step_id: str
    lesson: str
    kind: ExerciseKind
    text: str

    @property
    def key(self) -> str:
        return f"{self.step_key} {self.kind}"

    @property
    def max_marks(self) -> int:
        return int(self.kind != "free text")


def list_exercises(step: Step) -> list[Exercise]:
    """Return the exercises of `step`: its question, and then its task."""

    def create_exercise(kind: ExerciseKind, text: str) -> Exercise:
        return Exercise(
            step_key=step.key, step_id=step.id, lesson=step.lesson, kind=kind, text=text
        )

    exercises = []
    if step.question:
        is_free_text = step.question.kind == "text"
        exercises.append(create_exercise("free text" if is_free_text else "question", step.text))
    if step.task:
        exercises.append(create_exercise("task", step.task.text))
    return exercises
