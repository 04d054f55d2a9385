"""Choosing the column of a manifest that holds the labels."""

import re
from collections import Counter, defaultdict
from itertools import zip_longest
from typing import NamedTuple

from .ambiguity import Choice, DatasetAmbiguityError, LoadOptions, format_names
from .class_names import apply_class_names
from .manifest import MULTIPLE_LABELS, Column, Manifest, Source, has_recurring_values
from .split_selection import describe_splits, infer_splits
from .splits import Split, get_named_splits, remove_split_words, split_words
from .text import NUMBER

# The first tier that has a column which varies within the training split supplies the labels.
TIERS = (
    {Source.LABEL_FIELD},
    {Source.DIRECTORY, Source.FIELD},
    {Source.WEAK_FIELD, Source.FILE_NAME},
)
MIN_COVERAGE = 0.9  # Of the best column's. A level that labels fewer images is a side directory.
MAX_SPLIT_COUNT, DIGIT_CLASS_COUNT = 3, 10
MISSING_LABEL = re.compile(r"nan|NaN|<NA>|#?N/A|(?i:unlabell?ed)")
MISSING_NUMBER = re.compile(r"(?i:nan|n/?a|null)|None|\?|#.+")  # Only among numbers.


class Labelling(NamedTuple):
    column: Column  # Its values are the labels of all splits.
    splits: list[Split]
    alternatives: list[Column]  # Other columns that could hold the labels.


def infer_labelling(manifest: Manifest, options: LoadOptions) -> Labelling:
    """Select the label column and each image's split from `manifest`, subject to `options`."""
    split_column, splits = infer_splits(manifest, options)
    columns = [c for c in manifest.columns if c is not split_column]
    columns = [_normalise_labels(c) for c in columns if c.source != Source.CONTAINER]
    if split_column and split_column.source == Source.DIRECTORY:
        # One level may give both, as with cats_train and cats_test.
        rests = {name: remove_split_words(name) for name in split_column.distinct_values}
        if len({rest for rest in rests.values() if not rest.isdecimal()}) <= len(rests) / 2:
            values = [rests.get(name or "") or None for name in split_column.values]
            columns.insert(0, split_column._replace(values=values))
    training_rows = [index for index, split in enumerate(splits) if split == "train"]
    candidates = list(
        filter(_is_label_column_candidate, (c.select_rows(training_rows) for c in columns))
    )
    selected = _select_label_column(candidates, split_column, options)
    if selected is None:  # `validation` refuses this column, which has one class or none.
        directories = {entry.path.parent.name or None for entry in manifest.image_files}
        label = directories.pop() if len(directories) == 1 else None
        return Labelling(Column("", "", [label] * len(splits), Source.DIRECTORY), splits, [])
    column = next(c for c in columns if c.key == selected.key and c.source == selected.source)
    if split_column:
        column = _label_each_split(column, _get_casefolded_values(selected), columns, split_column)
        rows = zip(column.values, splits, strict=True)
        column = column._replace(values=[None if s == "unlabelled" else v for v, s in rows])
        manifest.notes.append(describe_splits(split_column, splits, column))
    column = apply_class_names(column, manifest)
    manifest.notes.append(f"The classes come from {column.summary}.")
    alternatives = [c for c in candidates if c is not selected and has_recurring_values(c.values)]
    return Labelling(column, splits, alternatives)


def get_label_choices(columns: list[Column]) -> list[Choice]:
    return [Choice("labels", c.key, f"The classes are {c.summary}") for c in columns]


def _is_label_column_candidate(column: Column) -> bool:
    if column.source == Source.LABEL_FIELD:  # Even if constant, so that no other replaces it.
        return any(column.values)
    # File numbers recur across splits when each counts from 1, but not within training.
    is_counter = column.source == Source.FILE_NAME and not has_recurring_values(column.values)
    return len(column.distinct_values) > 1 and not is_counter


def _select_label_column(
    columns: list[Column], split_column: Column | None, options: LoadOptions
) -> Column | None:
    """Select the label column from `columns`, which contain only the training rows."""
    if options.labels and columns:
        # "y_train" selects y, and "fine" selects fine_label.
        words = set(split_words(remove_split_words(options.labels)))
        matches = [c for c in columns if c.has_key(options.labels)]
        fields = (column for column in columns if words and not column.is_from_paths)
        if matches := matches or [c for c in fields if words <= set(split_words(c.key))]:
            return matches[0]
        text = f'There are no labels in "{options.labels}".'
        raise DatasetAmbiguityError(text, get_label_choices(columns))
    tiers = ([column for column in columns if column.source in tier] for tier in TIERS)
    candidates = _remove_redundant_columns(_remove_counter_column(next(filter(None, tiers), [])))
    if len(candidates) > 1:
        test_choices = [] if split_column else _suggest_test_set(candidates)
        choices = get_label_choices(candidates) + test_choices
        raise DatasetAmbiguityError("Which of these are the classes?", choices)
    if not candidates and split_column and split_column.is_from_paths:
        raise DatasetAmbiguityError(
            f"These images are sorted only into {format_names(split_column.values)}, which sounds "
            "like a split. If so, put each class in a directory of its own inside those.",
            get_label_choices([split_column]),
        )
    return candidates[0] if candidates else None


def _remove_counter_column(columns: list[Column]) -> list[Column]:
    """Drop a column of sequence numbers, as in cat_1 to cat_50 and dog_1 to dog_50."""
    if len(columns) < 2 or columns[-1].source != Source.FILE_NAME:
        return columns
    *others, last = (column.distinct_values for column in columns)
    is_counter = len(last) > max(DIGIT_CLASS_COUNT, *map(len, others))
    return columns[:-1] if is_counter and all(map(str.isdecimal, last)) else columns


def _remove_redundant_columns(columns: list[Column]) -> list[Column]:
    """Remove sparse path columns, and columns that partition the images identically to another."""
    coverages = [sum(map(bool, column.values)) for column in columns]
    outer = next((c.values for c in columns if c.source == Source.DIRECTORY), [])
    named = get_named_splits(set(filter(None, outer)))
    inside_train = [index for index, name in enumerate(outer) if named.get(name or "") == "train"]
    distinct: list[Column] = []
    for column, coverage in zip(columns, coverages, strict=True):
        is_rare = column.is_from_paths and coverage < MIN_COVERAGE * max(coverages)
        covers_train = inside_train and all(column.select_rows(inside_train).values)
        is_new = all(column.varies_within(c) or c.varies_within(column) for c in distinct)
        if is_new and (covers_train or not is_rare):
            distinct.append(column)
    return distinct


def _suggest_test_set(candidates: list[Column]) -> list[Choice]:
    """Suggest a test split if one of two or three outer directories is much smaller."""
    outer, inner, *others = candidates
    counts = Counter(filter(None, outer.values)).most_common()
    (_, max_count), (name, min_count) = counts[0], counts[-1]
    is_small = len(counts) <= MAX_SPLIT_COUNT and max_count > 1.5 * min_count
    if others or outer.source != Source.DIRECTORY or not (is_small and outer.varies_within(inner)):
        return []
    description = f"{name} is the test set, and the classes are {format_names(inner.values)}"
    return [Choice("test", name, description)]


def _label_each_split(
    column: Column, classes: set[str], columns: list[Column], split_column: Column
) -> Column:
    """Label each split from a column that has the training `classes`, preferring `column`.

    Tiny ImageNet, for example, has directories for training and a list for validation.
    """

    def matches_training_classes(other: Column) -> bool:
        found = _get_casefolded_values(other)
        # Coordinates and counters can equal a few numeric classes by chance.
        is_weak = other.source in TIERS[-1] and all(map(NUMBER.fullmatch, found))
        if is_weak and other.key != column.key:
            return found == classes and has_recurring_values(other.values)
        return len(found & classes) > len(found) / 2

    labels, groups = list(column.values), defaultdict(list)
    for index, name in enumerate(split_column.values):
        groups[name].append(index)
    for rows in groups.values():
        subset = column.select_rows(rows)
        match = next(
            filter(matches_training_classes, (c.select_rows(rows) for c in [column, *columns])),
            None,
        )
        # Unlabelled images have one placeholder, like test/unknown, or else row numbers.
        names = subset.distinct_values
        is_numbered = all(map(str.isdecimal, names)) and not has_recurring_values(subset.values)
        is_placeholder = len(names) == 1 and (subset.is_from_paths or names <= {"-1", "unknown"})
        values = match.values if match else () if is_placeholder or is_numbered else subset.values
        for index, value in zip_longest(rows, values):
            labels[index] = value
    return column._replace(values=labels)


def _normalise_labels(column: Column) -> Column:
    """Replace missing-value markers in `column` with "".

    In a field column, also normalise numbers, so that 7.0 and 7,00 both become 7.
    """
    names = {value: value.strip() for value in column.distinct_values}
    missing = set(filter(MISSING_LABEL.fullmatch, names.values()))
    if not column.is_from_paths:
        for value, name in names.items():
            if NUMBER.fullmatch(name) and re.search(r"[.,]0*$|e[-+]", name, re.IGNORECASE):
                names[value] = f"{float(name.replace(',', '.')):.12g}"
        numbers = set(filter(NUMBER.fullmatch, names.values()))
        words = set(names.values()) - numbers - {"", MULTIPLE_LABELS}
        if numbers and all(map(MISSING_NUMBER.fullmatch, words - missing)):
            missing |= words
        if numbers >= {"0", "1", "2"} and "-2" not in numbers:  # scikit-learn's "unlabelled".
            missing.add("-1")
    names = {value: "" if name in missing else name for value, name in names.items()}
    return column._replace(values=[value and names[value] for value in column.values])


def _get_casefolded_values(column: Column) -> set[str]:
    return {value.casefold() for value in column.distinct_values}
