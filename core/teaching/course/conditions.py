"""A task's conditions, such as "accuracy >= 0.95". They are parsed, and never evaluated as code."""

import operator
import re
from annotationlib import get_annotations
from collections.abc import Callable, Iterable, Sequence
from difflib import get_close_matches
from typing import Annotated, Any, NamedTuple, get_args, get_origin

from ...common.errors import LabError
from .numbers import list_number_readings
from .page_values import FRACTION, PageValues, list_value_types

OPERATORS: dict[str, Callable[[Any, Any], bool]] = {
    "=": operator.eq,
    "!=": operator.ne,
    "<": operator.lt,
    "<=": operator.le,
    ">": operator.gt,
    ">=": operator.ge,
}
_OPERATOR_ALIASES = {"==": "=", "≠": "!=", "≤": "<=", "≥": ">="}
_CONDITION = re.compile(r"\s*(\w+)\s*([<>!=]=|[<>=≠≤≥])\s*(\S.*)")
FLOAT_DECIMALS = 9  # Rounding removes the error of a slider's steps, such as 0.1 + 0.2.


class Condition(NamedTuple):
    name: str
    operator: str
    expected: float | str | bool  # A str is case-folded.

    def is_met(self, values: PageValues) -> bool:
        actual = getattr(values, self.name, None)
        if actual is None:
            return False
        actual = actual.casefold() if isinstance(actual, str) else round(actual, FLOAT_DECIMALS)
        return bool(OPERATORS[self.operator](actual, self.expected))


def list_value_names(page: str) -> list[list[str]]:
    """Return the names of the values of `page`, in the groups that it reports together."""
    return [list(annotations) for annotations in _list_annotations(page)]


def parse_conditions(texts: Sequence[str], page: str) -> tuple[Condition, ...]:
    """Parse conditions on the values of `page`. Raise LabError for one that cannot ever be met."""
    groups = _list_annotations(page)
    if not groups:
        raise LabError(f"The page {page} reports no values, so it cannot have a task.")
    parts = [_split_condition(text) for text in texts]
    names = [name for name, _, _ in parts]
    for name in names:
        _require_option(name, (x for group in groups for x in group), f"a value of the page {page}")
    annotations = next((group for group in groups if group.keys() >= set(names)), None)
    if not annotations:
        raise LabError(
            f"{', '.join(names)} belong to different views of the page {page}. Use one of "
            f"these groups: {'; '.join(map(', '.join, groups))}."
        )
    return tuple(
        Condition(name, symbol, _parse_expected_value(name, symbol, text, annotations[name]))
        for name, symbol, text in parts
    )


def _list_annotations(page: str) -> list[dict[str, Any]]:
    return [get_annotations(x) for x in list_value_types(page)]


def _split_condition(text: str) -> tuple[str, str, str]:
    if not (match := _CONDITION.fullmatch(text)):
        raise LabError(
            f"Expected a name, one of {' '.join(OPERATORS)} and a value, "
            f'as in "epoch >= 30", got {text[:60]!r}.'
        )
    return match[1], _OPERATOR_ALIASES.get(match[2], match[2]), match[3].strip().strip("'\"")


def _parse_expected_value(name: str, symbol: str, text: str, annotation: Any) -> float | str | bool:
    is_annotated = get_origin(annotation) is Annotated
    value_type, constraint = get_args(annotation) if is_annotated else (annotation, None)
    if value_type in (str, bool):
        if symbol not in {"=", "!="}:
            raise LabError(f"{name} is not a number, so compare it with = or !=, got {symbol}.")
        if options := ("true", "false") if value_type is bool else constraint:
            _require_option(text.casefold(), map(str.casefold, options), f"an option of {name}")
        return text.casefold() == "true" if value_type is bool else text.casefold()
    if not (readings := list_number_readings(text)):
        raise LabError(f"{name} must be compared with one number, got {text[:60]!r}.")
    number = float(readings[-1] if value_type is int else readings[0])  # A count has no decimals.
    if constraint == FRACTION and not 0 <= number <= 1:
        raise LabError(f"{name} is {FRACTION}, got {text}. Write 95% or 0.95, for example.")
    return number


def _require_option(text: str, options: Iterable[str], description: str) -> None:
    """Raise LabError, with the nearest option, unless `text` is one of `options`."""
    if text not in (valid := list(dict.fromkeys(options))):
        (nearest,) = get_close_matches(text, valid, 1, 0)
        raise LabError(
            f"{text[:60]!r} is not {description}. Did you mean {nearest!r}? "
            f"There are: {', '.join(valid)}."
        )
