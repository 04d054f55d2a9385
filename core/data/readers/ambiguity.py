"""The error for data that has several interpretations, and the options that resolve it."""

import shlex
from collections.abc import Iterable
from typing import Literal, NamedTuple

from ...common.errors import LabError

MAX_LISTED_NAMES = 5
NO_TEST_SET = "none"


class LoadOptions(NamedTuple):
    labels: str | None = None  # The label column's key: "folder2", "name1", "last", or a heading.
    test: str | None = None  # The directory, file or array that is the test set, or NO_TEST_SET.
    transpose: bool | None = None  # Whether arrays store their images in column-major order.
    skip_unused: bool = False  # Whether to load the data although `validation` finds unused parts.


class Choice(NamedTuple):
    option: Literal["labels", "test", "transpose", "skip_unused"]
    value: str | bool
    description: str

    def format_argument(self) -> str:
        flag = self.option.replace("_", "-")
        if isinstance(self.value, str):
            return f"--{flag} {shlex.quote(self.value)}"
        return f"--{flag}" if self.value else f"--no-{flag}"


class DatasetAmbiguityError(LabError):
    """`str()` is for the command line. A page shows `text`, and a button for each choice."""

    def __init__(self, text: str, choices: list[Choice]) -> None:
        super().__init__(text, choices)
        self.text, self.choices = text, choices

    def __str__(self) -> str:
        lines = (f"  {choice.format_argument()}: {choice.description}" for choice in self.choices)
        return "\n".join([f"{self.text} Answer with one of:", *lines])


def format_names(names: Iterable[object]) -> str:
    """Join the first few distinct non-empty `names`, for a message."""
    distinct = [str(name)[:60] for name in dict.fromkeys(names) if name]
    omitted_count = len(distinct) - MAX_LISTED_NAMES
    suffix = f" and {omitted_count:,} more" if omitted_count > 0 else ""
    return ", ".join(distinct[:MAX_LISTED_NAMES]) + suffix
