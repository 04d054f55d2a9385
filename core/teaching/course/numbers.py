"""Parse a number as people type it, in any language."""

import re
import unicodedata
from decimal import Decimal

MAX_NUMBER_CHARACTERS = 40
# Minus signs, the Arabic separators and percent sign, and apostrophes that group digits.
_ASCII_SIGNS = str.maketrans("−–٫٬٪⁄", "--.'%/") | dict.fromkeys(map(ord, "’\u200e\u200f\u061c"))
_PLAIN = re.compile(r"[-+]?(\d+[.,]?\d*|[.,]\d+)(e[-+]?\d{1,3})?")
# Groups of three digits or, as in India, of two before the last.
_GROUPED = re.compile(r"([-+]?[1-9]\d{0,2}([ '.,])(?:\d{2,3}\2)*\d{3})(?!\2)([.,]\d+)?")


def list_number_readings(text: str) -> list[Decimal]:
    """Return the numbers that `text` can mean, or an empty list if it is not a number.

    A lone comma or point before three digits has two readings. The decimal one comes first.

    >>> [str(x) for text in ("0,5", "1/4", "95%", "1,500") for x in list_number_readings(text)]
    ['0.5', '0.25', '0.95', '95', '1.500', '1500']
    """
    if len(text) > MAX_NUMBER_CHARACTERS or re.search("[⁰¹²³⁴-⁹]|\\d[¼-¾⅐-⅞]", text):
        return []  # Normalisation would turn 10² into 102.
    text = unicodedata.normalize("NFKC", text).translate(_ASCII_SIGNS).strip().lower()
    text = re.sub(r"\d", lambda digit: str(int(digit[0])), text)
    if text.endswith("%"):
        percentages = _read_decimal(text[:-1].strip())[:1]
        return [x / 100 for x in percentages] + percentages
    if "/" in text:
        match [_read_decimal(part.strip()) for part in text.split("/")]:
            case [[numerator, *_], [denominator, *_]] if denominator:
                return [numerator / denominator]
        return []
    return _read_decimal(text)


def _read_decimal(text: str) -> list[Decimal]:
    readings = [text] if _PLAIN.fullmatch(text) else []
    if grouped := _GROUPED.fullmatch(text):
        readings.append(grouped[1].replace(grouped[2], "") + (grouped[3] or ""))
    return [Decimal(reading.replace(",", ".")) for reading in readings]
