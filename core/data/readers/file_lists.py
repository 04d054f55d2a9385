"""Columns from tables that list image files, like labels.csv or metadata.jsonl."""

import json
from collections import defaultdict
from pathlib import PurePosixPath

import numpy as np

from ...common.errors import LabError
from ...common.tasks import report_progress
from .ambiguity import format_names
from .entries import Entry, normalise_path
from .manifest import (
    MULTIPLE_LABELS,
    Column,
    Source,
    Values,
    decode_one_hot,
    has_recurring_values,
    is_label_name,
)
from .splits import count_common_prefix, find_split_word, get_named_splits, split_words
from .text import NOT_UTF8, NUMBER, SEPARATORS, TABLE_SUFFIXES, open_text, split_cells

SAMPLE_ROW_COUNT, MAX_COLUMN_COUNT = 60, 200
JSON_SUFFIXES = {".json", ".jsonl", ".ndjson"}
type Record = dict[str, str]  # Cells by their headings.


class ImageIndex:
    """Finds images by name, with or without their directories and their extension."""

    def __init__(self, paths: list[PurePosixPath]) -> None:
        self.paths = paths
        self.by_path = {path: index for index, path in enumerate(paths)}
        self.by_name: dict[str, list[int]] = defaultdict(list)
        for index, path in enumerate(paths):
            for name in {path.name, path.stem}:
                self.by_name[name.casefold()].append(index)

    def find_image(self, cell: str, table: PurePosixPath) -> int | None:
        """Find the image that `cell` names.

        Break ties by the directories of `cell`, then those of `table`, then its split.
        """
        path = normalise_path(cell)
        matches = self.by_name.get(path.name.casefold(), [])
        if len(matches) < 2 or table.parent / path in self.by_path:
            return self.by_path.get(table.parent / path, matches[0] if matches else None)

        def score_match(index: int) -> tuple[int, int, bool]:
            directory = self.paths[index].parent
            splits = get_named_splits([str(directory), table.name])
            return (
                count_common_prefix([directory.parts[::-1], path.parent.parts[::-1]]),
                count_common_prefix([directory.parts, table.parent.parts]),
                splits.get(str(directory), "train") == splits.get(table.name, "train"),
            )

        second, best = sorted(matches, key=score_match)[-2:]
        return best if score_match(best) > score_match(second) else None


def read_list_columns(
    files: list[Entry], paths: list[PurePosixPath]
) -> tuple[list[Column], list[Entry]]:
    """Read metadata columns for `paths` from `files`. Return the columns and the files used."""
    tables = [file for file in files if file.suffix in TABLE_SUFFIXES | JSON_SUFFIXES]
    # Kaggle's sample submission has placeholder labels.
    tables = [table for table in tables if "submission" not in table.path.name.lower()]
    image_index = ImageIndex(paths if tables else [])
    cells: dict[str, list[str | None]] = defaultdict(lambda: [None] * len(paths))
    split_lists: list[str | None] = [None] * len(paths)
    origins: dict[str, list[str]] = defaultdict(list)
    lists = []
    for table in tables:
        report_progress()
        records = _read_records(table, image_index)
        is_split = bool(records and find_split_word(table.path.name))
        lists += [table] * (is_split or any(records.values()))
        for index, record in records.items():
            if is_split:
                split_lists[index] = table.path.name
            for heading, cell in record.items():
                cells[heading][index] = cell
        for heading in set().union(*records.values()):
            origins[heading].append(table.path.name)
    columns = [Column("list", "the names of the lists", split_lists, Source.CONTAINER)]
    for heading, values in cells.items():
        source = _classify_column(heading, values, len(cells))
        if source == Source.LABEL_FIELD or has_recurring_values(values):
            description = f'the column "{heading}" of {format_names(origins[heading])}'
            columns.append(Column(heading, description, values, source))
    return columns, lists


def _classify_column(heading: str, values: Values, column_count: int) -> Source:
    """Return the `Source` type of a column, based on its `heading` and numeric `values`."""
    if is_label_name(heading) and "y" not in split_words(heading):  # Here y is a coordinate.
        return Source.LABEL_FIELD
    cells = list(filter(None, values))
    is_numeric = sum(bool(NUMBER.fullmatch(cell)) for cell in cells) > len(cells) / 2
    return Source.WEAK_FIELD if is_numeric and column_count > 1 else Source.FIELD


def _read_records(table: Entry, image_index: ImageIndex) -> dict[int, Record]:
    """Return the record of each image that `table` names, by the image's index."""
    with open_text(table, errors="replace") as file:
        text = file.read()
    if table.suffix in JSON_SUFFIXES:
        rows = _parse_json(text, is_lines=table.suffix != ".json")
        score, key = _find_name_column(rows, image_index)
    else:
        lines = text.splitlines()
        samples = {mark: split_cells(lines[:SAMPLE_ROW_COUNT], mark) for mark in SEPARATORS}
        found = {mark: _find_name_column(rows, image_index) for mark, rows in samples.items()}
        separator = max(found, key=lambda mark: (found[mark][0], mark in text))
        score, key = found[separator]
        rows = split_cells(lines, separator) if any(score) else []
    # A README may have any encoding. A list may name no image only because of its encoding.
    if "\ufffd" in text and (
        any(score) or (table.suffix == ".csv" and not "".join(image_index.by_name).isascii())
    ):
        raise LabError(f"{table.path.name} {NOT_UTF8}")

    headings: dict[int, str] = {}
    records: dict[int, Record] = {}
    for row in rows if any(score) else ():
        if not key < len(row) <= MAX_COLUMN_COUNT or not row[key]:
            continue
        if (index := image_index.find_image(row[key], table.path)) is not None:
            record = records.setdefault(index, {})
            for n, cell in enumerate(row):
                heading = headings.get(n) or f"column{n + 1}"
                if n != key and record.setdefault(heading, cell) != cell:
                    record[heading] = MULTIPLE_LABELS
        elif not records and not any(map(str.isdecimal, row[key])) and "." not in row[key]:
            headings = dict(enumerate(row))
    _add_one_hot_labels(list(records.values()))
    return records


def _find_name_column(
    rows: list[list[str]], image_index: ImageIndex
) -> tuple[tuple[int, int], int]:
    """Return the score and index of the column that names the most images.

    A row number can match a file such as 3.png, so names with an extension take precedence.
    """
    rows = [row for row in rows[:SAMPLE_ROW_COUNT] if 0 < len(row) <= MAX_COLUMN_COUNT]
    best = (0, 0), 0
    for column in range(max(map(len, rows), default=0)):
        paths = {normalise_path(row[column]) for row in rows if len(row) > column}
        names = [path.name for path in paths if path.name.casefold() in image_index.by_name]
        score = sum("." in name for name in names), len(names)
        if score > best[0] and len(names) > len(rows) / 4:
            best = score, column
    return best


def _parse_json(text: str, is_lines: bool) -> list[list[str]]:
    """Convert objects, or a mapping from file names to labels, to a header and rows."""

    def format_cell(value: object) -> str:
        if isinstance(value, list):
            return MULTIPLE_LABELS if value[1:] else "".join(map(format_cell, value))
        return "" if value is None or isinstance(value, dict) else str(value)

    try:
        lines = filter(str.strip, text.split("\n"))
        items = list(map(json.loads, lines)) if is_lines else json.loads(text)
        if isinstance(items, dict):
            items = [{"file": name, "label": label} for name, label in items.items()]
        headings = list({heading: None for item in items for heading in item})[:MAX_COLUMN_COUNT]
        return [headings, *([format_cell(item.get(h)) for h in headings] for item in items)]
    except ValueError, TypeError, AttributeError, RecursionError:
        return []  # `validation` reports the file as unused.


def _add_one_hot_labels(records: list[Record]) -> None:
    """Add a label to each record, if there is a column of zeros and ones for each class."""
    headings = list(records[0]) if records else []
    names = [h for h in headings if all(r.get(h) in {"0", "1", "0.0", "1.0"} for r in records)]
    if len(names) > max(1, len(headings) / 2) and "label" not in map(str.lower, headings):
        is_set = np.array([[record[name][0] == "1" for name in names] for record in records])
        redundant = list(filter(is_label_name, names))  # "class_a" would pass for the labels.
        for record, label in zip(records, decode_one_hot(is_set, names), strict=True):
            for name in redundant:
                del record[name]
            record["label"] = label
