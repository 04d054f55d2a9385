"""Parsing a table's cells as numbers in chunks, with the line and column of any error."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from functools import partial
from itertools import batched
from typing import IO

import numpy as np
import pandas as pd

from ...common.arrays import Array
from ...common.errors import LabError
from .entries import Entry
from .table_layout import Layout
from .text import open_text

CHUNK_CELLS = 3_000_000
TOO_MANY_VALUES = "Line {} of {} has too many values. Remove those after the last column."


def read_chunks(entry: Entry, layout: Layout, text_columns: list[int]) -> Iterator[pd.DataFrame]:
    """Yield the table in chunks, each indexed by line number.

    Most tables contain only byte values, which NumPy parses twice as fast as pandas. Parsing
    falls back to pandas from the first chunk that contains any other value.
    """
    rows_per_chunk, parsed_count = max(CHUNK_CELLS // layout.width, 1), 0
    with _open_body(entry, layout) as file, suppress(ValueError):
        for lines in batched(file, rows_per_chunk, strict=False):
            chunk = _parse_byte_rows(lines, layout, text_columns)
            chunk.index += layout.header_line_count + 1 + parsed_count
            parsed_count += len(chunk)
            yield chunk
        return
    with _translate_parser_errors(entry.path.name):
        yield from _read_chunks_with_pandas(
            entry, layout, text_columns, parsed_count, rows_per_chunk
        )


def _read_chunks_with_pandas(
    entry: Entry, layout: Layout, text_columns: list[int], start_row: int, rows_per_chunk: int
) -> Iterator[pd.DataFrame]:
    """Yield chunks from `start_row` onwards. Reject a row with a value beyond `layout.width`."""
    first_line = layout.header_line_count + 1 + start_row
    column_count = layout.width + 1  # The extra column allows a trailing separator.
    read_csv = partial(
        pd.read_csv,
        sep=layout.separator,
        quotechar=layout.quote,
        comment="%" if entry.suffix == ".arff" else None,
        header=None,
        skiprows=start_row,
        skip_blank_lines=False,
        skipinitialspace=True,
    )
    # pandas rejects every row that has more than `column_count` cells, except the first.
    with _open_body(entry, layout) as file, suppress(pd.errors.EmptyDataError):
        if len(read_csv(file, nrows=1).columns) > column_count:
            raise LabError(TOO_MANY_VALUES.format(first_line, entry.path.name))
    with _open_body(entry, layout) as file:
        for chunk in read_csv(
            file,
            decimal=layout.decimal,
            names=range(column_count),
            # Far quicker than naming dtypes, for which pandas rebuilds every column.
            converters=dict.fromkeys(text_columns, lambda text: text or None),
            keep_default_na=False,
            na_values=[""],
            low_memory=False,
            chunksize=rows_per_chunk,
        ):
            chunk.index += first_line
            if (is_too_long := chunk[layout.width].notna()).any():
                raise LabError(TOO_MANY_VALUES.format(is_too_long.idxmax(), entry.path.name))
            yield chunk


@contextmanager
def _open_body(entry: Entry, layout: Layout) -> Iterator[IO[str]]:
    """Open `entry` as text, positioned after its header lines."""
    with open_text(entry) as file:
        for _ in range(layout.header_line_count):
            file.readline()
        yield file


def _parse_byte_rows(lines: Sequence[str], layout: Layout, text_columns: list[int]) -> pd.DataFrame:
    """Parse `lines`. Raise ValueError unless each is a full row of integers from 0 to 255."""
    if any(line.isspace() for line in lines):
        raise ValueError
    values = np.loadtxt(lines, np.uint8, delimiter=layout.separator, comments=None, ndmin=2)
    chunk = pd.DataFrame(values, columns=range(layout.width), copy=False)
    for column in text_columns:  # As they were written: the label 07 is not 7.
        chunk[column] = [_extract_cell(line, column, layout) for line in lines]
    return chunk


def _extract_cell(line: str, column: int, layout: Layout) -> str:
    """Return one cell of `line`, splitting from the nearer end to avoid a string per pixel."""
    after = layout.width - column
    if column < after:
        return line.split(layout.separator, column + 1)[column].strip()
    return line.rsplit(layout.separator, after)[-after].strip()


@contextmanager
def _translate_parser_errors(name: str) -> Iterator[None]:
    """Convert pandas' `ParserError` to a `LabError` that names the file `name`."""
    try:
        yield
    except pd.errors.ParserError as error:
        cause = str(error).rpartition("error: ")[2].strip()
        raise LabError(f"{name} has rows of different lengths. {cause}.") from None


def parse_pixel_cells(cells: pd.DataFrame, name: str) -> Array:
    """Convert `cells` to uint8 if that is lossless, or else float32. Reject non-numeric cells."""
    if set(cells.dtypes) == {np.dtype(np.uint8)}:
        return cells.to_numpy()
    numbers = cells
    if any(kind.kind not in "iuf" for kind in cells.dtypes):
        numbers = cells.apply(_parse_numeric_column)
    values = numbers.to_numpy(np.float32)
    if np.isnan(values).any():
        row, column = np.argwhere(np.isnan(values))[0]
        cell = cells.iat[row, column]
        description = "an empty cell" if pd.isna(cell) else f'"{str(cell)[:30]}"'
        location = f"Line {cells.index[row]}, column {cells.columns[column] + 1} of {name}"
        raise LabError(f"{location} has {description} where a pixel should be.")
    as_bytes = values.clip(0, 255).astype(np.uint8)
    return as_bytes if np.array_equal(as_bytes, values) else values  # A quarter of the memory.


def _parse_numeric_column(column: pd.Series) -> pd.Series:
    if column.dtype.kind in "iuf":
        return column
    return pd.to_numeric(column.astype(str).str.strip().str.replace(",", "."), errors="coerce")
