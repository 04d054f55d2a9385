"""Encode the presenter's CSV files."""

import csv
import io
from collections.abc import Iterable

from ..common.escaping import escape_formula


def encode_csv(rows: Iterable[Iterable[object]]) -> bytes:
    """Return `rows` as CSV, with formulas escaped, and the byte order mark that Excel needs."""
    file = io.StringIO()
    writer = csv.writer(file, quoting=csv.QUOTE_NONNUMERIC)
    writer.writerows(map(escape_formula, row) for row in rows)
    return file.getvalue().encode("utf-8-sig")
