"""A lesson that is being built on the page, and its conversion to a lesson file."""

from decimal import Decimal
from itertools import count
from typing import Any, Literal

import tomli_w
from pydantic import BaseModel, Field

from ...common.errors import LabError
from .catalogue import get_catalogue
from .lesson_file import parse_number
from .loader import build_step
from .step import PageAccess, Step

DRAFT_FILE = "lesson-draft.json"

type StepKind = Literal["choice", "number", "text", "task", "reading"]


class StepDraft(BaseModel):
    """The builder's fields as they were typed. Those that `kind` does not use are ignored."""

    url: str = ""
    kind: StepKind = "choice"
    text: str = ""
    choices: str = ""  # One to a line.
    correct_choice: str = ""
    number: str = ""
    tolerance: str = ""
    until_answered: PageAccess = "hidden"
    task: str = ""
    conditions: str = ""  # One to a line.
    solution_url: str = ""
    explanation: str = ""

    def list_choices(self) -> list[str]:
        return _split_lines(self.choices)

    def to_table(self) -> dict[str, Any]:
        """Return the step's [[steps]] table. Empty optional fields are omitted."""
        fields: dict[str, Any] = {}
        match self.kind:
            case "choice":
                fields = {"choices": self.list_choices()}
                if self.correct_choice in self.list_choices():
                    fields["answer"] = self.correct_choice
            case "number":
                fields = {"answer": _convert_number(self.number)}
                if self.tolerance.strip():
                    fields["tolerance"] = _convert_number(self.tolerance)
            case "text":
                fields = {"free_text": True}
            case "task":
                # A task with neither field would be valid, as a step for reading.
                fields = {"task": self.task, "conditions": _split_lines(self.conditions) or [""]}
                if self.solution_url.strip():
                    fields["solution_url"] = self.solution_url.strip()
        if "answer" in fields and self.until_answered != "hidden":
            fields["until_answered"] = self.until_answered
        if self.explanation.strip():
            fields["explanation"] = self.explanation
        return {"url": self.url, "text": self.text} | fields


def _find_unused_name() -> str:
    names = (f"lesson{number}" for number in count(1))
    return next(name for name in names if name not in get_catalogue().all_lessons)


class LessonDraft(BaseModel):
    name: str = Field(default_factory=_find_unused_name)
    title: str = "My lesson"
    steps: list[StepDraft] = []
    form: StepDraft = StepDraft()  # The step that is being written.
    edited_index: int | None = None  # Of the step that `form` replaces. None appends it.

    @property
    def file_name(self) -> str:
        return f"{self.name}.toml"

    @property
    def form_number(self) -> int:
        return 1 + (len(self.steps) if self.edited_index is None else self.edited_index)

    def build_form_step(self, current_url: str) -> Step:
        """Validate `form`, whose URL defaults to `current_url`. Raise LabError if it is faulty."""
        table = self.form.to_table() | {"url": self.form.url.strip() or current_url}
        return build_step(table, self.name, self.form_number, f"Step {self.form_number}")

    def save_form(self, current_url: str) -> None:
        """Validate `form`, move it into `steps` and clear it."""
        step, index = self.build_form_step(current_url), self.form_number - 1
        # A pasted URL may have a host, and the presenter's key.
        self.form.url = f"/{step.view.to_url()}"
        self.form.solution_url = f"/{step.solution.to_url()}" if step.solution else ""
        self.steps[index : index + 1] = [self.form]
        self.clear_form()

    def clear_form(self) -> None:
        self.form, self.edited_index = StepDraft(kind=self.form.kind), None

    def edit_step(self, index: int) -> None:
        self.form, self.edited_index = self.steps[index].model_copy(), index

    def to_toml(self) -> bytes:
        # Given a list, the library would write short steps as inline tables.
        tables = [
            tomli_w.dumps({"name": self.name, "title": self.title}),
            *(
                f"[[steps]]\n{tomli_w.dumps(x.to_table(), multiline_strings=True)}"
                for x in self.steps
            ),
        ]
        return "\n".join(tables).encode()


def _split_lines(text: str) -> list[str]:
    return [line.strip() for line in text.splitlines() if line.strip()]


def _convert_number(text: str) -> int | Decimal | str:
    """Return `text` as a number, or unchanged if it is none, so that the loader reports it."""
    try:
        number = parse_number(text)
    except LabError:
        return text
    return int(number) if number == int(number) else number
