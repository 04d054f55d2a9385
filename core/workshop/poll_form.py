"""Validate a poll as the presenter typed it."""

import re
from decimal import Decimal
from string import ascii_uppercase

from pydantic import BaseModel

from ..common.errors import LabError
from ..common.limits import limits
from ..teaching.course import Question
from ..teaching.course.numbers import list_number_readings


class PollForm(BaseModel):
    """The fields of the presenter's form, as typed."""

    text: str
    choices: str = ""  # One on each line. Without any, the poll asks for a number.
    answer: str = ""  # A number, or a choice's text or letter.
    tolerance: str = ""
    hide_votes: bool = False


def parse_poll_form(form: PollForm) -> tuple[str, Question]:
    """Return the question's text and its definition. Raise LabError that names an invalid field."""
    text, answer = " ".join(form.text.split()), " ".join(form.answer.split())
    if not 0 < len(text) <= limits.poll_characters:
        raise LabError(
            f"Question must have 1 to {limits.poll_characters:,} characters, got {len(text):,}."
        )
    if choices := tuple(" ".join(x.split()) for x in form.choices.splitlines() if x.strip()):
        _validate_choices(choices)
        return text, Question("choice", answer and _find_choice(choices, answer), choices)
    if not answer:
        return text, Question("number")
    tolerance = abs(_parse_number("Tolerance", form.tolerance.strip() or "0"))
    return text, Question("number", str(_parse_number("Right answer", answer)), (), tolerance)


def _validate_choices(choices: tuple[str, ...]) -> None:
    if not 2 <= len(choices) <= limits.poll_choices:
        raise LabError(
            f"Choices must have 2 to {limits.poll_choices} lines, got {len(choices)}. "
            "Leave it empty to ask for a number."
        )
    for choice in choices:
        if len(choice) > limits.poll_choice_characters:
            raise LabError(
                f"A choice can have {limits.poll_choice_characters} characters, got {len(choice)}."
            )
        if choices.count(choice) > 1:
            raise LabError(f"Choices has “{choice}” twice. Remove one.")


def _find_choice(choices: tuple[str, ...], answer: str) -> str:
    """Return the choice with the text `answer`, or else the one with that letter."""
    by_letter = dict(zip(ascii_uppercase, choices, strict=False))
    by_name = by_letter | {x.upper(): x for x in choices} | {x: x for x in choices}
    if choice := by_name.get(answer if answer in choices else answer.upper()):
        return choice
    raise LabError(f"Right answer must be a choice, or its letter from A to {max(by_letter)}.")


def _parse_number(field_name: str, text: str) -> Decimal:
    """Parse `text`. The error does not quote it, since the form may be on a projector."""
    readings = list_number_readings(text)
    if not readings:
        raise LabError(f"{field_name} must be a number, such as 12, 0.5 or 0,5.")
    if len(readings) > 1 and re.search("[,%]", text):
        raise LabError(
            f"{field_name} is ambiguous. Write it without a percent sign or thousands separator, "
            "and with a decimal point."
        )
    return readings[0]
