"""Columns from the images' paths: one for each directory level and each token of a file name."""

import re
from itertools import groupby, zip_longest
from pathlib import PurePosixPath

from .manifest import Column, Source
from .splits import get_named_splits

# A dash separates tokens too, unless it starts the name, as the classes "-" and "-1" do.
TOKEN = re.compile(r"^-\d*|[^\s_.,()\[\]-]+")
WORD_OR_NUMBER = re.compile(r"[^\W\d_]+|\d+")
MAX_CLASS_NUMBER_LENGTH = 4  # Longer numbers are dates, times or serial numbers.
type Row = tuple[str, ...]


def get_directory_columns(paths: list[PurePosixPath]) -> list[Column]:
    """Return a column for each directory level below those that all the paths share."""
    # A Teachable Machine project writes its directory separator as "-!-".
    rows = [(*path.parts[:-1], *path.name.split("-!-")[:-1]) for path in paths]
    while len({row[0] for row in rows if row}) == 1 and any(len(row) > 1 for row in rows):
        rows = [row[1:] for row in rows]
    # With cats/ and dogs/ beside test/cats/, the first two are the training split.
    outer = {row[0] for row in rows if row}
    named = get_named_splits(outer)
    classes = outer - named.keys()
    if splits := {row[0] for row in rows if row[1:] and row[0] in named and row[1] in classes}:
        rows = [row if row and row[0] in splits else ("train", *row) for row in rows]
    return [
        Column(f"folder{level}", f"the directories at level {level}", values, Source.DIRECTORY)
        for level, values in enumerate(zip_longest(*rows), start=1)
    ]


def get_name_columns(paths: list[PurePosixPath]) -> list[Column]:
    """Return columns of recurring file name tokens, such as "cat" in cat.12.jpg.

    Numeric tokens are included, such as "7" in img0042_7.png.
    """
    rows = [tuple(TOKEN.findall(path.stem)) for path in paths]
    columns = _find_recurring_tokens(rows) if len(set(map(len, rows))) == 1 else []
    return columns or _find_recurring_tokens([_split_at_numbers(path.stem) for path in paths])


def _split_at_numbers(stem: str) -> Row:
    """Split a name at its numbers, keeping adjacent words together, as in great_dane_12."""
    tokens: list[str] = []
    for is_number, run in groupby(WORD_OR_NUMBER.findall(stem), str.isdecimal):
        items = list(run)
        tokens += items if is_number else [" ".join(items)]
    return tuple(tokens)


def _find_recurring_tokens(rows: list[Row]) -> list[Column]:
    """Return a column for each position whose values occur at least twice on average."""
    columns = []
    for position, tokens in enumerate(zip_longest(*rows, fillvalue=""), start=1):
        # Unlabelled test images are often just numbered, beside training images with names.
        numbers = [token for token in tokens if token.isdecimal()]
        is_numbered = len(set(numbers)) > len(numbers) / 2
        values = ["" if is_numbered and token.isdecimal() else token for token in tokens]
        if len({re.sub(r"\d+$", "0", value) for value in values}) == 1:  # digit7 is 7.
            values = [re.sub(r".*\D", "", value) for value in values]
        distinct = set(values) - {""}
        is_serial = any(v.isdecimal() and len(v) > MAX_CLASS_NUMBER_LENGTH for v in distinct)
        if 2 <= len(distinct) <= sum(map(bool, values)) / 2 and not is_serial:
            description, cells = f"part {position} of the file names", [v or None for v in values]
            columns.append(Column(f"name{position}", description, cells, Source.FILE_NAME))
    return columns
