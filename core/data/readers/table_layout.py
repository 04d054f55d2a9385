"""Inferring the layout of a table of pixels from a sample of its lines."""

import re
from collections import Counter
from itertools import islice
from typing import NamedTuple

from ...common.errors import LabError
from ...common.limits import limits
from .entries import Entry
from .manifest import is_label_name
from .pixels import get_square_side
from .text import NUMBER, SEPARATORS, open_text, split_cells

HEAD_LINE_COUNT, SAMPLE_LINE_COUNT, MAX_LINE_LENGTH = 60, 200, 500_000
MIN_PACKED_COUNT = 16  # Of numbers in one cell, for it to be an image.
ID_HEADING = re.compile(
    r"(?i)|(image|img|row|sample)?[ _]?(id|index)|unnamed: 0|row|#|file_?(name)?"
)
ARFF_ATTRIBUTE = re.compile(r"""(?i)\s*@attribute\s+('[^']*'|"[^"]*"|\S+)""")


class Layout(NamedTuple):
    separator: str
    decimal: str
    quote: str
    header_line_count: int  # Titles, empty lines and the header.
    headings: dict[int, str]
    sample: list[list[str]]  # Rows of equal width.
    pixels: list[int]  # Column indices.
    fields: list[int]  # Columns of labels, identifiers or notes.
    one_hot: list[int]
    has_label_at_end: bool  # Whether the first or the last of `pixels` is the label.

    @property
    def width(self) -> int:
        return len(self.sample[0])


def infer_layout(entry: Entry, label_heading: str | None) -> Layout:
    """Infer the separator, header and column roles of the table `entry` from its first lines."""
    name, headings, is_arff = entry.path.name, {}, entry.suffix == ".arff"
    header, quote = [], "'" if is_arff else '"'
    with open_text(entry, errors="replace") as file:
        lines = iter(lambda: file.readline(MAX_LINE_LENGTH), "")
        # After its header, an ARFF file is a CSV file.
        for line in lines if is_arff else ():
            header.append(ARFF_ATTRIBUTE.match(line))
            if line.strip().lower() == "@data":
                break
        head = list(islice(lines, HEAD_LINE_COUNT))
    separator, rows = _find_separator(head, quote, name)
    min_count = max(sum(map(bool, row)) for row in rows) / 2
    body = [row for row in rows if sum(map(bool, row)) > min_count]
    start = len(header) + rows.index(body[0])
    width = Counter(map(len, body[1:] or body)).most_common(1)[0][0]
    if is_arff:
        headings = dict(enumerate(match[1].strip("'\"") for match in header if match))
    elif _is_header(body[0]):
        headings, start = dict(enumerate(body.pop(0))), start + 1
    if not body:
        raise LabError(f"{name} has a header but no images.")
    body = [(row + [""] * width)[:width] for row in body]
    roles = _assign_columns(headings, body, label_heading, name)
    has_comma = separator != "," and any("," in row[c] for row in body for c in roles[0])
    if roles[-1]:  # A sorted table's first rows do not show which end varies like labels.
        step = entry.size // max(map(len, head)) // SAMPLE_LINE_COUNT + 1
        with open_text(entry, errors="replace") as file:
            rest = list(islice(file, start + len(head), 2 * SAMPLE_LINE_COUNT * step, step))
        body += [row for row in split_cells(rest, separator, quote) if len(row) == width]
    return Layout(separator, "," if has_comma else ".", quote, start, headings, body, *roles)


def _assign_columns(
    headings: dict[int, str], body: list[list[str]], label_heading: str | None, name: str
) -> tuple[list[int], list[int], list[int], bool]:
    """Classify the columns into a `Layout`'s `pixels`, `fields` and `one_hot` indices.

    Return those three lists and `has_label_at_end`.
    """
    columns = [c for c in range(len(body[0])) if any(row[c] for row in body)]
    names = {c: headings.get(c, "?") for c in columns}
    # Headings like pixel12 or 3x4 give the pixels' order, and show which columns are not pixels.
    numbers = {c: list(map(int, re.findall(r"\d{1,9}", names[c]))) for c in columns}
    ids = [c for c in columns if ID_HEADING.fullmatch(names[c])][:2]
    labels = [c for c in columns if label_heading and names[c].lower() == label_heading.lower()]
    labels += [c for c in columns if is_label_name(names[c]) and not numbers[c] and c not in labels]
    pixels = [c for c in columns if numbers[c] and c not in ids + labels]
    if get_square_side(len(pixels)):
        others = sorted(set(columns) - {*pixels, *ids})
        one_hot = others if len(others) > 1 and _is_one_hot(others, body) else []
        fields = ids if one_hot else ids + others
        return sorted(pixels, key=numbers.__getitem__), fields, one_hot, False
    pixels = [c for c in columns if c not in ids + labels]
    one_hot = [] if labels else _find_one_hot_columns(pixels, body)
    pixels = [c for c in pixels if c not in one_hot]
    has_label_at_end = not (labels or one_hot) and bool(get_square_side(len(pixels) - 1))
    if has_label_at_end or get_square_side(len(pixels)):
        return pixels, ids + labels, one_hot, has_label_at_end
    raise LabError(
        f"{name} has {len(pixels)} {'pixel ' * bool(labels)}columns with values. Each row needs "
        "one label and the pixels of a square image, such as 1 + 784."
    )


def _find_one_hot_columns(columns: list[int], body: list[list[str]]) -> list[int]:
    """Return the leading or trailing one-hot columns, if the others form a square image."""
    is_complete = get_square_side(len(columns)) or get_square_side(len(columns) - 1)
    for count in range(2, min(limits.data_classes, len(columns) - 4) + 1):
        ends = (columns[-count:], columns[:count]) if get_square_side(len(columns) - count) else ()
        for end in ends:
            # A label of 1 beside a blank margin looks the same, unless the 1 changes its column.
            rows = {tuple(row[c] for c in end) for row in body}
            is_varied = sum("1" in "".join(row) for row in rows) > 1
            if (is_varied or not is_complete) and _is_one_hot(end, body):
                return end
    return []


def _is_one_hot(columns: list[int], body: list[list[str]]) -> bool:
    """Return whether the cells are zeros and ones, with exactly one 1 in nearly every row."""
    cells = [[row[c].replace(",", ".") for c in columns] for row in body]
    if not all(NUMBER.fullmatch(cell) and float(cell) in {0, 1} for row in cells for cell in row):
        return False
    return sum(sum(map(float, row)) == 1 for row in cells) >= 0.9 * len(cells)


def _find_separator(lines: list[str], quote: str, name: str) -> tuple[str, list[list[str]]]:
    """Return the separator that splits `lines` into numeric cells, and the resulting rows."""
    for separator in SEPARATORS:
        rows = split_cells(lines, separator, quote)
        body = [[cell for cell in row if cell] for row in rows[len(rows) // 4 :] if any(row)]
        if body and all(map(_is_packed_row, body)):
            raise LabError(
                f"{name} has all of an image's pixels in one cell. Give each pixel a column of "
                "its own, as a spreadsheet's Text to Columns does."
            )
        if any(sum(bool(NUMBER.fullmatch(cell)) for cell in row) >= 4 for row in body):
            return separator, rows
    raise LabError(f"{name} is not a table of pixels. It needs one image and its label a row.")


def _is_packed_row(row: list[str]) -> bool:
    """Return whether `row` has a label in one cell and all pixels in another, as in FER2013."""
    if not 1 < len(row) < MIN_PACKED_COUNT:
        return False
    counts = (len(NUMBER.findall(cell)) for cell in row)
    return any(count >= MIN_PACKED_COUNT and get_square_side(count) for count in counts)


def _is_header(row: list[str]) -> bool:
    """Return whether `row` is mostly words, or is column indices as pandas writes them."""
    inner = [cell for cell in row if cell][1:-1]
    is_counting = all(cell.isdecimal() and len(cell) < 9 for cell in inner) and len(inner) > 7
    if is_counting and [int(cell) - int(inner[0]) for cell in inner] == list(range(len(inner))):
        return True
    return sum(not NUMBER.fullmatch(cell) for cell in inner) > len(inner) / 2
