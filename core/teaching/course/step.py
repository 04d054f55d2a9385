"""The data types of a lesson. Texts and choices are untrusted Markdown; titles are plain text."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from decimal import Decimal
from typing import Literal, NamedTuple

from ...common.errors import LabError
from ...common.limits import limits
from .conditions import Condition
from .numbers import list_number_readings
from .page_values import PageValues
from .views import View

type PageAccess = Literal["locked", "hidden", "usable"]


@dataclass(frozen=True)
class Question:
    kind: Literal["choice", "number", "text"]
    correct_answer: str = ""  # One of `choices`, or a plain decimal number. Free text has none.
    choices: tuple[str, ...] = ()
    tolerance: Decimal = Decimal(0)
    replies: Mapping[str, str] = field(default_factory=dict)  # Feedback, by choice.

    def validate_answer(self, answer: str) -> None:
        """Raise LabError if `answer` is not of the form that the question asks for."""
        if self.kind == "choice" and answer not in self.choices:
            raise LabError(f"{answer[:60]!r} is not one of the choices.")
        if self.kind == "number" and not list_number_readings(answer):
            raise LabError(f"Type a number, such as 12, 0.5 or 0,5. Got {answer[:60]!r}.")
        if not answer.strip():
            raise LabError("Type an answer first.")
        if self.kind == "text" and len(answer) > limits.note_characters:
            raise LabError(f"An answer can have {limits.note_characters:,} characters. Shorten it.")

    def is_correct(self, answer: str) -> bool | None:
        """Grade `answer`, in any of its readings if it is a number. Return None for free text."""
        if self.kind == "number":
            expected = Decimal(self.correct_answer)
            return any(abs(x - expected) <= self.tolerance for x in list_number_readings(answer))
        return answer == self.correct_answer if self.kind == "choice" else None

    def format_correct_answer(self) -> str:
        return self.correct_answer + (f" ± {self.tolerance:f}" if self.tolerance else "")


class Task(NamedTuple):
    """An exercise, which is solved when the page reports values that meet all `conditions`."""

    text: str
    conditions: tuple[Condition, ...]

    def is_met(self, values: PageValues) -> bool:
        return all(condition.is_met(values) for condition in self.conditions)


@dataclass(frozen=True)
class Step:
    """One step of a lesson: a text, an optional question and task, and an explanation."""

    lesson: str
    number: int
    key: str  # Identifies what is asked, wherever the step is. Progress is stored under it.
    view: View
    text: str
    question: Question | None = None
    task: Task | None = None
    explanation: str = ""
    solution: View | None = None  # It solves the task or, without one, follows the question.
    until_answered: PageAccess = "hidden"
    scroll_to: str = ""  # The key of the element that shows the answer, for a phone.

    @property
    def id(self) -> str:
        """The step's name in URLs. It changes when the step moves."""
        return f"{self.lesson}-{self.number}"

    @property
    def url(self) -> str:
        return self.view.to_url(lesson=self.id)

    @property
    def answer_url(self) -> str:
        return (self.solution or self.view).to_url(lesson=self.id)


class Lesson(NamedTuple):
    name: str  # Used in URLs.
    title: str
    steps: tuple[Step, ...]
    part: str = ""  # The heading under which the course lists it.
    downloads: tuple[str, ...] = ()  # Names of the models and datasets that its pages fetch.
