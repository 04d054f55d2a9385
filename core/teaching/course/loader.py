"""Load a lesson from TOML. Each mistake is reported with its file, step and field."""

import re
import tomllib
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from decimal import Decimal
from difflib import get_close_matches
from typing import Any

from pydantic import BaseModel, ValidationError

from ...common.errors import LabError
from ...common.limits import limits
from ...common.validation import describe_invalid_value
from .conditions import parse_conditions
from .lesson_file import BACKSLASH_HINT, LessonTable, StepTable, parse_number
from .step import Lesson, Question, Step, Task
from .step_keys import assign_key
from .views import View

# Patterns in a line that is not valid TOML, and the likely fix.
SYNTAX_HINTS = {
    r"\r.": "Save the file with Unix or Windows line endings.",
    r"^```": "Delete the lines of backticks round the lesson.",
    r"^[^\"']*\xa0": "Replace the no-break spaces outside quotes with ordinary ones.",
    r"[=\[,]\s*[“”„‘’‚«»]|^\s*[“„‘]|= [\"'][^\"']*[”“’]\s*$": (
        "Replace the curly quotes round the text with straight ones: \" or '."
    ),
    r'"[^"]*\\': BACKSLASH_HINT,
    r"=\s*-?\d+,\d+": 'Write a decimal point, or put the number in quotes: 0.5 or "0,5".',
    r"=\s*'[^']*'\w": "Put text that has an apostrophe between three quotes: '''It's here.'''",
    r"=\s*(True|False)\b": "Write true or false in lower case.",
    r"=\s*[^\s\d\"'\[{]": "Put text between quotes.",
    r"^\s*\[steps\]": "Start each step with [[steps]], in double brackets.",
}


class LessonError(LabError):
    """The mistakes in one lesson file, one to a line."""


def parse_lesson(content: bytes, file_name: str) -> Lesson:
    """Parse the `content` of a lesson file. Raise LessonError, naming each faulty step."""
    return build_lesson(parse_toml(content, file_name), file_name)


def parse_toml(content: bytes, file_name: str) -> dict[str, Any]:
    """Decode `content`, with floats as `Decimal`. Raise LessonError if it is not TOML."""
    if len(content) > limits.lesson_kb * 1024:
        raise LessonError(f"{file_name}: A lesson can have {limits.lesson_kb} KB. Split it.")
    try:
        return tomllib.loads(content.decode("utf-8-sig"), parse_float=Decimal)
    except UnicodeDecodeError:
        raise LessonError(f"{file_name}: It is not UTF-8 text. Save it as UTF-8.") from None
    except tomllib.TOMLDecodeError as error:
        raise LessonError(_describe_syntax_error(error, file_name)) from None
    except RecursionError, ValueError, ArithmeticError:
        raise LessonError(f"{file_name}: A value is too long, or nested too deeply.") from None


def build_lesson(document: Mapping[str, Any], file_name: str) -> Lesson:
    """Validate a decoded lesson file. Raise LessonError, naming each faulty field and step."""
    errors, table = [], None
    try:
        table = _validate_table(LessonTable, document, file_name)
    except LessonError as error:
        errors.append(str(error))
    step_tables = document["steps"] if isinstance(document.get("steps"), list) else []
    steps: dict[str, Step] = {}
    for number, fields in enumerate(step_tables[: limits.lesson_steps], 1):
        if not isinstance(fields, dict):  # `LessonTable` has reported it.
            continue
        location = f"{file_name}, step {number}"
        try:
            step = assign_key(
                build_step(fields, table.name if table else "", number, location), steps
            )
            steps[step.key] = step
        except LessonError as error:
            errors.append(str(error))
    if errors or not table:
        raise LessonError("\n".join(errors))
    return Lesson(
        table.name, table.title, tuple(steps.values()), table.part, tuple(table.downloads)
    )


def build_step(fields: Mapping[str, Any], lesson: str, number: int, location: str) -> Step:
    """Validate one [[steps]] table, and return it without a key. `location` prefixes an error."""
    table = _validate_table(StepTable, fields, location)
    with _locate_error(location, "url"):
        view = View.from_url(table.url)
    with _locate_error(location, "text"):
        _require_condition(table.text, "It is empty.")
    question, task = _build_question(table, location), _build_task(table, view, location)
    with _locate_error(location, "solution_url"):
        solution = View.from_url(table.solution_url) if table.solution_url else None
        _require_condition(
            not solution or solution.page == view.page, f"It must be on the page {view.page}."
        )
        _require_condition(not solution or question or task, "It needs a question or a task.")
    return Step(
        lesson=lesson,
        number=number,
        key="",
        view=view,
        text=table.text,
        question=question,
        task=task,
        explanation=table.explanation,
        solution=solution,
        until_answered=table.until_answered or ("usable" if table.free_text else "hidden"),
        scroll_to=table.scroll_to,
    )


def _build_question(table: StepTable, location: str) -> Question | None:
    has_answer = table.answer is not None
    with _locate_error(location, "free_text"):
        is_graded = has_answer or table.choices
        _require_condition(
            not (table.free_text and is_graded), "Free text has no choices and no answer."
        )
    with _locate_error(location, "tolerance"):
        is_number = has_answer and not table.choices
        _require_condition(
            is_number or not table.tolerance, "It needs a number as answer, and no choices."
        )
    with _locate_error(location, "choices"):
        _require_condition(all(table.choices), "One is empty.")
        _require_condition(len(set(table.choices)) == len(table.choices), "Two are the same.")
    with _locate_error(location, "replies"):
        _require_condition(table.choices or not table.replies, "They need choices.")
        for name in table.replies.keys() & StepTable.model_fields.keys() - set(table.choices):
            raise LabError(f"Move {name} above the line [steps.replies].")
        replies = {table.find_choice(choice): reply for choice, reply in table.replies.items()}
    with _locate_error(location, "answer"):
        if table.choices:
            _require_condition(has_answer, "It is missing. Repeat the right choice.")
            return Question(
                "choice", table.find_choice(table.answer), tuple(table.choices), replies=replies
            )
        if has_answer:
            return Question("number", f"{parse_number(table.answer):f}", tolerance=table.tolerance)
    return Question("text") if table.free_text else None


def _build_task(table: StepTable, view: View, location: str) -> Task | None:
    if not (table.task or table.conditions):
        return None
    with _locate_error(location, "task"):
        _require_condition(table.task, "It is missing. Say what to do to meet the conditions.")
    with _locate_error(location, "conditions"):
        _require_condition(table.conditions, 'A task needs some, such as ["epoch >= 30"].')
        return Task(table.task, parse_conditions(table.conditions, view.page))


def _require_condition(condition: object, message: str) -> None:
    if not condition:
        raise LabError(message)


@contextmanager
def _locate_error(location: str, field: str) -> Iterator[None]:
    try:
        yield
    except LabError as error:
        raise LessonError(f"{location}, {field}: {error}") from None


def _validate_table[Table: BaseModel](
    table_type: type[Table], fields: Mapping[str, Any], location: str
) -> Table:
    """Validate `fields` as `table_type`. Raise LessonError with a line for each faulty field."""
    try:
        return table_type.model_validate(fields)
    except ValidationError as error:
        names = list(table_type.model_fields)
        messages = {x[:60]: _suggest_field(x, names) for x in fields if x not in names}
        # A field that is missing beside an unknown one has probably been misspelt.
        checked_names = fields.keys() & names if messages else names
        for name in (str(details["loc"][0]) for details in error.errors()):
            if name in checked_names:
                hint = " Start each step with [[steps]]." * (
                    name == "steps" and not fields.get(name)
                )
                messages[name] = describe_invalid_value(error, name) + hint
        lines = (f"{location}, {name}: {message}" for name, message in messages.items())
        raise LessonError("\n".join(lines)) from None


def _suggest_field(name: str, valid_names: Sequence[str]) -> str:
    if name in LessonTable.model_fields:
        return "Move it above the first [[steps]]."
    if name in StepTable.model_fields:
        return "Move it below a line [[steps]]."
    if nearest := get_close_matches(name.lower(), valid_names, 1):
        return f"There is no such field. Did you mean {nearest[0]}?"
    return f"There is no such field. There are: {', '.join(valid_names)}."


def _describe_syntax_error(error: tomllib.TOMLDecodeError, file_name: str) -> str:
    lines = error.doc.split("\n")[: error.lineno]
    step_number = sum(line.strip().startswith("[[steps]]") for line in lines)
    field = re.match(r"\s*(\w+)\s*=", lines[-1])
    location = [file_name, step_number and f"step {step_number}", field and field[1][:60]]
    hints = (hint for pattern, hint in SYNTAX_HINTS.items() if re.search(pattern, lines[-1][:2000]))
    return (
        f"{', '.join(str(x) for x in location if x)}: "
        f"Line {error.lineno} is not valid TOML ({error.msg}). {next(hints, '')}"
    ).strip()
