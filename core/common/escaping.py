"""Escaping users' text, so that it is not run as a spreadsheet formula or parsed as Markdown."""

import re

FORMULA_PREFIXES = tuple("=+-@＝＋－＠\t\r")
SIGNED_NUMBER = re.compile(r"[-+]\d+(\.\d+)?")
WORD_JOINER = "\u2060"  # Invisible. It ends a bare URL, and keeps two delimiters apart.


def escape_formula(cell: object) -> object:
    """Prefix an apostrophe to a string that starts like a formula and is not a number."""
    is_formula = isinstance(cell, str) and cell.startswith(FORMULA_PREFIXES)
    return f"'{cell}" if is_formula and not SIGNED_NUMBER.fullmatch(str(cell)) else cell


def escape_text(text: str) -> str:
    """Return Markdown that displays `text` as it is, on one line.

    Emoji codes and bare links ignore backslashes, so a word joiner is inserted into them.
    """
    line = re.sub(r"[\r\n]+", " ", text)
    line = re.sub(r"(:(?=\S)|@|www(?=\.))", rf"\1{WORD_JOINER}", line, flags=re.IGNORECASE)
    return re.sub(r"[\\`*_\[\]<>$~|&#:!]|^[-+=]|(?<=\d)[.)](?=\s|$)", r"\\\g<0>", line)
