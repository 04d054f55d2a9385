"""The bars of a poll's histogram: one for each choice, or for each number or range of numbers."""

from collections import Counter
from collections.abc import Mapping
from decimal import ROUND_FLOOR, Context, Decimal
from statistics import median_low
from typing import NamedTuple

from ..teaching.course import Question
from ..teaching.course.numbers import list_number_readings

MAX_DISTINCT_VALUES = 8  # With more, the numbers are binned.
BIN_COUNT = 5  # Aligning the edges can add one, and outliers add one at each end.
OUTLIER_FENCE = 2  # In interquartile ranges beyond each quartile.
_ROUNDING = Context(prec=10)


class Bar(NamedTuple):
    label: str  # Markdown.
    vote_count: int
    is_correct: bool


def build_bars(question: Question, counts: Mapping[str, int]) -> list[Bar]:
    """Return the histogram of `counts`, which maps each answer as typed to its vote count.

    No bar is correct if `question` has no `correct_answer`.
    """
    if question.kind == "choice":
        return [Bar(x, counts.get(x, 0), x == question.correct_answer) for x in question.choices]
    values = _parse_votes(question, counts)
    if len(set(values)) <= MAX_DISTINCT_VALUES:
        return [_build_value_bar(question, *item) for item in Counter(values).items()]
    return _build_binned_bars(question, values)


def format_decimal(value: Decimal) -> str:
    """Format `value` with at most ten significant digits, and an exponent only if it is extreme."""
    value = _ROUNDING.plus(value).normalize()
    return format(value, "f" if -7 < value.adjusted() < 12 else "e").replace("-", "−")


def _parse_votes(question: Question, counts: Mapping[str, int]) -> list[Decimal]:
    """Return the votes in ascending order.

    An ambiguous one, such as "1,500", has its correct reading, or else the one nearest the median.
    """
    readings = [x for text in Counter(counts).elements() if (x := list_number_readings(text))]
    unambiguous = [x[0] for x in readings if len(x) == 1]
    median = median_low(unambiguous) if unambiguous else None

    def get_sort_key(value: Decimal) -> tuple[bool, Decimal | int]:
        return not _is_correct(question, value), 0 if median is None else abs(value - median)

    return sorted(_ROUNDING.plus(min(x, key=get_sort_key)) for x in readings)


def _build_binned_bars(question: Question, values: list[Decimal]) -> list[Bar]:
    """Bin the sorted `values`. Outliers go in an open-ended bar, so they cannot widen the bins."""
    lower, upper = values[len(values) // 4], values[-1 - len(values) // 4]
    margin = OUTLIER_FENCE * (upper - lower)
    inliers = [x for x in values if lower - margin <= x <= upper + margin]
    start, end = inliers[0], inliers[-1]
    answer = Decimal(question.correct_answer) if question.correct_answer else None
    if start == end:
        bars = [_build_value_bar(question, start, len(inliers))]
    else:
        width = _round_up_bin_width((end - start) / BIN_COUNT)
        are_integers = all(x == x.to_integral_value() for x in inliers)
        width = max(width, Decimal(are_integers))
        start = end = (start / width).to_integral_value(ROUND_FLOOR) * width
        bars = []
        while end <= inliers[-1]:
            low, end = end, end + width
            bars.append(
                Bar(
                    f"{format_decimal(low)} ≤ x < {format_decimal(end)}",
                    sum(low <= x < end for x in values),
                    answer is not None and low <= answer < end,
                )
            )
    below_count = sum(x < start for x in values)
    above_count = len(values) - below_count - sum(bar.vote_count for bar in bars)
    is_unmarked = answer is not None and not any(bar.is_correct for bar in bars)
    is_answer_below = answer is not None and answer < start
    below = Bar(f"x < {format_decimal(start)}", below_count, is_unmarked and is_answer_below)
    above_label = f"x {'>' if start == end else '≥'} {format_decimal(end)}"
    above = Bar(above_label, above_count, is_unmarked and not is_answer_below)
    return [below] * bool(below_count) + bars + [above] * bool(above_count)


def _round_up_bin_width(width: Decimal) -> Decimal:
    """Return the smallest of 1, 2 or 5 times a power of ten that is at least `width`."""
    return next(x for n in (1, 2, 5, 10) if (x := Decimal(n).scaleb(width.adjusted())) >= width)


def _build_value_bar(question: Question, value: Decimal, vote_count: int) -> Bar:
    return Bar(format_decimal(value), vote_count, _is_correct(question, value))


def _is_correct(question: Question, value: Decimal) -> bool:
    if not question.correct_answer:
        return False
    error = value - Decimal(question.correct_answer)
    return abs(error) <= question.tolerance or value == _ROUNDING.plus(value - error)
