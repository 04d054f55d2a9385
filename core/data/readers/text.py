"""Reading text files as lines and cells."""

import csv
import io
import json
import re
from collections.abc import Iterator
from contextlib import contextmanager
from typing import IO

from ...common.errors import LabError
from .entries import Entry

SEPARATORS = "\t;|, "  # The comma comes late because it is also a decimal mark.
TABLE_SUFFIXES = {".csv", ".tsv", ".txt"}
ROW_OF_NUMBERS = re.compile(r"\d(?:[\t;|, ]++[-+.\de]++){8}")
NUMBER = re.compile(r"[-+]?(\d+([.,]\d*)?|[.,]\d+)(e[-+]?\d+)?", re.IGNORECASE)
NOT_UTF8 = 'is not UTF-8 text. Save it as "CSV UTF-8".'


def is_table_candidate(entry: Entry) -> bool:
    """Return whether `entry` has a table suffix or contains rows of numbers.

    The content is checked because public tables have names such as zip.train.
    """
    if entry.suffix in {*TABLE_SUFFIXES, ".arff"}:
        return True
    start = entry.read(100_000)
    text = start.decode(json.detect_encoding(start), "replace")
    return "\0" not in text and bool(ROW_OF_NUMBERS.search(text))


@contextmanager
def open_text(entry: Entry, errors: str = "strict") -> Iterator[IO[str]]:
    """Open `entry` as UTF-8 or UTF-16. Legacy encodings are undeclared, so none is guessed."""
    try:
        with io.TextIOWrapper(entry.open(), json.detect_encoding(entry.read(4)), errors) as file:
            yield file
    except UnicodeError:
        raise LabError(f"{entry.path.name} {NOT_UTF8}") from None


def split_cells(lines: list[str], separator: str, quote: str = '"') -> list[list[str]]:
    """Split each of `lines` into one row of cells, even if it has an unclosed quotation mark."""
    rows = (
        next(csv.reader([line], delimiter=separator, quotechar=quote, skipinitialspace=True), [])
        for line in lines
    )
    return [[cell.strip() for cell in row] for row in rows]
