"""The description of a dataset's files: one row for each image, before labels are chosen."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from enum import Enum, auto
from typing import NamedTuple

from ...common.arrays import Array
from .ambiguity import format_names
from .entries import Entry
from .splits import split_words

LABEL_WORD = re.compile(r"(label|target|digit|character|letter)s?|class(es)?|categor(y|ies)|y")
MULTIPLE_LABELS = "(several labels)"
type Values = Sequence[str | None]  # None if the source omits the image, "" for a missing value.


class Source(Enum):
    """Where a column comes from, which determines its priority as the label column."""

    LABEL_FIELD = auto()  # A table column or an array that is named as the labels.
    FIELD = auto()  # Any other whose values recur.
    WEAK_FIELD = auto()  # One that is probably a measurement or an identifier.
    DIRECTORY = auto()
    FILE_NAME = auto()  # A token of the images' file names, or the name of a per-class array.
    CONTAINER = auto()  # The array, table or list that has the image. It only gives splits.


class Column(NamedTuple):
    key: str  # The value of the `labels` option that selects it.
    description: str
    values: Values
    source: Source

    @property
    def summary(self) -> str:
        return f"{self.description} ({format_names(self.values)})"

    @property
    def is_from_paths(self) -> bool:
        return self.source in {Source.DIRECTORY, Source.FILE_NAME}

    @property
    def distinct_values(self) -> set[str]:
        return set(filter(None, self.values))

    def select_rows(self, rows: Sequence[int]) -> Column:
        return self._replace(values=[self.values[index] for index in rows])

    def varies_within(self, groups: Column) -> bool:
        """Return whether any two images that share a value of `groups` differ in this column."""
        pairs = {pair for pair in zip(groups.values, self.values, strict=True) if pair[1]}
        return len(pairs) > len({group for group, _ in pairs})

    def has_key(self, key: str | None) -> bool:
        return self.key.casefold() == (key or "").casefold()


@dataclass
class Manifest:
    """The images are either `image_files` or the concatenation of `arrays`."""

    files: list[str] = field(default_factory=list)  # For each image, its file or array.
    row_ids: list[str] = field(default_factory=list)  # For each image of `arrays`.
    columns: list[Column] = field(default_factory=list)
    image_files: list[Entry] = field(default_factory=list)
    arrays: list[Array] = field(default_factory=list)  # uint8, (N, H, W, C).
    group_keys: Array | None = None  # Images that share a key stay in one split.
    test_candidates: list[str] = field(default_factory=list)  # Arrays that may be a test set.
    class_names: dict[str, dict[str, str]] = field(default_factory=dict)  # By file, then by label.
    other_files: list[Entry] = field(default_factory=list)  # Those that no reader has used.
    rejected: list[tuple[str, str]] = field(default_factory=list)  # Unusable data, and the cause.
    skipped: list[tuple[str, str]] = field(default_factory=list)  # Harmless omissions.
    notes: list[str] = field(default_factory=list)


def is_label_name(name: str) -> bool:
    """Return whether `name` denotes labels, as "Label", "class_id" and "y_train" do."""
    return any(map(LABEL_WORD.fullmatch, split_words(name)))


def has_recurring_values(values: Values) -> bool:
    """Return whether values recur as labels do, unlike row numbers, captions and file sizes."""
    present = list(filter(None, values))
    return len(set(present)) < len(present)


def create_field_column(key: str, description: str, values: Values) -> Column:
    """Create a metadata column, inferring its `Source` type from `key` and `values`."""
    source = Source.FIELD if has_recurring_values(values) else Source.WEAK_FIELD
    return Column(key, description, values, Source.LABEL_FIELD if is_label_name(key) else source)


def decode_one_hot(is_set: Array, names: Sequence[str]) -> list[str]:
    """Convert (N, classes) booleans to labels. A row with no True has a missing label."""
    pairs = zip(is_set.sum(axis=1).tolist(), is_set.argmax(axis=1).tolist(), strict=True)
    return [MULTIPLE_LABELS if count > 1 else names[index] * count for count, index in pairs]
