"""Parsing tables that have one image in each row into named arrays."""

from collections import Counter

import numpy as np
import pandas as pd

from ...common.errors import LabError
from ...common.tasks import report_progress
from .ambiguity import Choice, DatasetAmbiguityError, format_names
from .array_files import NamedArray
from .entries import Entry, check_unpacked_size
from .manifest import Column, Source, create_field_column, decode_one_hot
from .raw import check_example_and_class_counts
from .table_cells import parse_pixel_cells, read_chunks
from .table_layout import ID_HEADING, Layout, infer_layout
from .text import NUMBER

MAX_PLAUSIBLE_CLASSES = 128  # A column of pixels has more distinct values than this, or gaps.
TOTAL = r"(?i)(grand )?totals?|sum|average|mean"  # What a spreadsheet calls its last row.
END_INDICES = {"first": 0, "last": -1}


def read_tables(entries: list[Entry], label_key: str | None) -> list[NamedArray]:
    """Return an array for each table of pixels, and an error for any other file."""
    layouts: dict[Entry, Layout] = {}
    errors: dict[Entry, str] = {}
    for entry in sorted(entries, key=lambda entry: -entry.size):
        try:
            layout = infer_layout(entry, label_key)
            largest = next(iter(layouts.values()), layout)
            if abs(len(layout.pixels) - len(largest.pixels)) > 1:
                raise LabError("Its rows do not have as many pixels as those of the largest table.")
            layouts[entry] = layout
        except LabError as error:
            errors[entry] = str(error)
    # The tables decide together, so that a long one settles it for a short one.
    undecided = {e: layout for e, layout in layouts.items() if layout.has_label_at_end}
    end = _select_label_position(undecided, label_key) if undecided else None
    arrays: list[NamedArray] = []
    for entry in filter(layouts.__contains__, entries):
        arrays.append(_read_table(entry, layouts[entry], end if entry in undecided else None))
        check_example_and_class_counts(sum(len(array.values) for array in arrays))
    failures = errors.items()
    return arrays + [
        NamedArray(e.path, np.empty(0), error=text, file_size=e.size) for e, text in failures
    ]


def _read_table(entry: Entry, layout: Layout, end: str | None) -> NamedArray:
    """Parse the table `entry` into an array.

    If no heading identifies the label column, `end` selects the first or last of `layout.pixels`.
    """
    pixels, name = list(layout.pixels), entry.path.name
    label = [pixels.pop(END_INDICES[end])] if end else []
    fields, blocks, frames, skipped_rows = layout.fields + label, [], [], []
    for chunk in read_chunks(entry, layout, fields):
        report_progress()
        if (is_blank := chunk[pixels[0]].isna()).any():
            is_blank[is_blank] = chunk.loc[is_blank, pixels].isna().all(axis=1)
            lines = chunk.index[is_blank & chunk[fields].notna().any(axis=1)]
            skipped_rows += [(f"{name}, line {line}", "It has no pixels.") for line in lines]
            chunk = chunk[~is_blank]
        blocks.append(parse_pixel_cells(chunk[pixels], name))
        frames.append(chunk[fields + layout.one_hot])
        check_example_and_class_counts(sum(map(len, blocks)))
        check_unpacked_size(sum(block.nbytes for block in blocks))
    frame = pd.concat(frames)
    for index in fields:
        is_total = ~frame[index].duplicated() & frame[index].astype(str).str.fullmatch(TOTAL)
        if is_total.tail(1).any():
            raise LabError(f"Line {frame.index[-1]} of {name} is a total, not an image. Remove it.")
    array = NamedArray(entry.path, np.concatenate(blocks), skipped_rows=skipped_rows)
    array.row_ids = row_numbers = list(map(str, range(1, len(frame) + 1)))
    for index in fields:
        heading = layout.headings.get(index, "")
        cells = frame[index].replace("?", "") if entry.suffix == ".arff" else frame[index]
        values = [cell.strip() if isinstance(cell, str) else "" for cell in cells]
        is_id = index not in label and ID_HEADING.fullmatch(heading)
        if is_id or (not heading and values[1:] == row_numbers[:-1] and len(values) > 10):
            array.row_ids = values
        if end and index in label:
            array.columns.append(Column(end, f"the {end} column", values, Source.LABEL_FIELD))
        elif not is_id:
            array.columns.append(
                create_field_column(heading, f'the column "{heading[:40]}"', values)
            )
    if one_hot := layout.one_hot:
        headings = [layout.headings.get(index, "") for index in one_hot]
        # Headings that only number the columns, like V257, say less than their order does.
        if any(not heading or heading[-1].isdecimal() for heading in headings):
            headings = list(map(str, range(len(one_hot))))
        values = decode_one_hot(parse_pixel_cells(frame[one_hot], name) != 0, headings)
        description = f"the one-hot columns {one_hot[0] + 1} to {one_hot[-1] + 1}"
        array.columns.append(Column("label", description, values, Source.LABEL_FIELD))
    return array


def _select_label_position(layouts: dict[Entry, Layout], label_key: str | None) -> str:
    """Select the first or last column as the label, preferring words or consecutive integers."""

    def score_cells(cells: list[str]) -> int:
        """Return a score from 0 to 3 for how likely `cells` are to be class labels."""
        counts = Counter(float(c.replace(",", ".")) for c in cells if NUMBER.fullmatch(c))
        if counts.total() < len(cells) / 2:
            return 3
        if len(counts) < 2 or not all(number.is_integer() for number in counts):
            return 0
        is_dense = max(counts) - min(counts) < 2 * len(counts) <= 2 * MAX_PLAUSIBLE_CLASSES
        return 2 if is_dense and max(counts.values()) < 0.95 * counts.total() else 1

    if label_key and label_key in END_INDICES:
        return label_key
    samples = {
        end: [row[layout.pixels[index]] for layout in layouts.values() for row in layout.sample]
        for end, index in END_INDICES.items()
    }
    scores = {end: score_cells(cells) for end, cells in samples.items()}
    if label_key or scores["first"] == scores["last"]:
        raise DatasetAmbiguityError(
            f"The label in {next(iter(layouts)).path.name} could be the first column or the last.",
            [
                Choice("labels", e, f"The {e} column ({format_names(c)})")
                for e, c in samples.items()
            ],
        )
    return max(scores, key=scores.__getitem__)
