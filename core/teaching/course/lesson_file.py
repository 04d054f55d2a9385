"""The schema of a lesson's TOML file. docs/lessons.md describes each field."""

import re
from decimal import Decimal
from difflib import get_close_matches
from typing import Annotated, Any

from pydantic import AfterValidator, BaseModel, BeforeValidator, ConfigDict, Field, field_validator

from ...common.errors import LabError
from ...common.limits import limits
from ...data.named_datasets import NAMED_DATASETS
from ...models.pretrained import HUB_MODELS
from .markdown import check_links
from .numbers import list_number_readings
from .step import PageAccess

MAX_CHOICES, MAX_CONDITIONS, MAX_TITLE_CHARACTERS = 8, 12, 100
# What TOML makes of \beta, \frac, \rho, \eta, \times and \nabla between double quotes.
_UNESCAPED_LATEX = re.compile(r"[\b\f\r\x1b]|\$[^$\n]*(\t[a-z]|\n(abla|eq?|u)(?![a-z]))[^$\n]*\$")
BACKSLASH_HINT = "Put text that has a backslash between single quotes, as in '$3 \\times 3$'."


def _validate_markdown(text: str) -> str:
    if len(text) > limits.lesson_text_characters:
        raise LabError(
            f"It can have {limits.lesson_text_characters:,} characters, got {len(text):,}."
        )
    if _UNESCAPED_LATEX.search(text):
        raise LabError(f"A backslash was read as a control character. {BACKSLASH_HINT}")
    check_links(text)
    return text.strip()


def _format_scalar(value: object) -> object:
    """Convert a number or a bool to its TOML spelling, since a choice may be written as one."""
    return str(value).lower() if isinstance(value, int | Decimal) else value


def parse_number(value: object) -> Decimal:
    """Convert a TOML number, or text such as "0,5". Raise LabError unless it has one reading."""
    readings = list_number_readings(str(value))
    if len(readings) > 1 and isinstance(value, str):
        raise LabError(
            f"{value!r} can mean {readings[0].normalize():f} or {readings[1]:f}. "
            f"Write {readings[0]:f}0 or {readings[1]:f}."
        )
    if not readings:
        raise LabError(f"It must be a number, got {str(value)[:60]!r}.")
    return readings[0]


Markdown = Annotated[str, AfterValidator(_validate_markdown)]
Choice = Annotated[Markdown, BeforeValidator(_format_scalar)]
Title = Annotated[str, Field(max_length=MAX_TITLE_CHARACTERS)]


class _Table(BaseModel):
    model_config = ConfigDict(extra="forbid", defer_build=True)


class StepTable(_Table):
    url: str
    text: Markdown
    choices: list[Choice] = Field(default=[], min_length=2, max_length=MAX_CHOICES)
    answer: Any = None  # Its type depends on `choices`.
    tolerance: Annotated[Decimal, BeforeValidator(parse_number), Field(ge=0)] = Decimal(0)
    free_text: bool = False
    replies: dict[Choice, Markdown] = {}
    until_answered: PageAccess | None = None
    task: Markdown = ""
    conditions: Annotated[
        list[str],
        BeforeValidator(lambda value: [value] if isinstance(value, str) else value),
        Field(max_length=MAX_CONDITIONS),
    ] = []
    solution_url: str = ""
    explanation: Markdown = ""
    scroll_to: str = Field(default="", pattern="^[a-z0-9-]*$")

    def find_choice(self, value: object) -> str:
        """Return the choice that equals `value`. Raise LabError, with the nearest, if none does."""
        text = _validate_markdown(str(_format_scalar(value)))
        if text not in self.choices:
            (nearest,) = get_close_matches(text, self.choices, 1, 0)
            raise LabError(f'"{text[:60]}" is not one of the choices. Did you mean "{nearest}"?')
        return text


class LessonTable(_Table):
    name: str
    title: Annotated[Title, Field(min_length=1)]
    part: Title = ""
    downloads: list[str] = []
    steps: list[dict[str, Any]] = Field(min_length=1)  # Validated one by one, as `StepTable`.

    @field_validator("name")
    @classmethod
    def _validate_name(cls, name: str) -> str:
        # A final "-2" would be ambiguous with a step's id.
        if not re.fullmatch(r"[a-z][a-z0-9_-]{0,39}", name) or re.search(r"-\d*$", name):
            raise LabError(
                "It goes in links, so use up to 40 of a-z, 0-9, - and _, start with a letter, and "
                f'do not end in a hyphen and a number: "week2", for example. Got {name[:60]!r}.'
            )
        return name

    @field_validator("downloads")
    @classmethod
    def _validate_downloads(cls, names: list[str]) -> list[str]:
        valid_names = [*HUB_MODELS, *NAMED_DATASETS]
        if unknown := [name for name in names if name not in valid_names]:
            raise LabError(f"They must be among {', '.join(valid_names)}, got {unknown[0][:60]!r}.")
        return list(dict.fromkeys(names))

    @field_validator("steps")
    @classmethod
    def _validate_step_count(cls, steps: list[dict[str, Any]]) -> list[dict[str, Any]]:
        if len(steps) > limits.lesson_steps:
            raise LabError(f"A lesson can have {limits.lesson_steps} steps, got {len(steps)}.")
        return steps
