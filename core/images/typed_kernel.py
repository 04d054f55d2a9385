"""A user-entered kernel, stored as text so that 1/9 stays 1/9."""

import math
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Self

import numpy as np

from ..common.arrays import Array
from ..common.errors import LabError

MAX_SIDE = 7
MAX_WEIGHT = 1000
MAX_CHARACTERS = 12  # In one cell.
SEPARATOR = "_"  # Between the cells, in a URL.

type Position = tuple[int, int]


def parse_weight(text: str) -> float:
    """Parse a decimal (with a point or a comma) or a fraction. Empty `text` is zero."""
    numerator, slash, denominator = (_normalise_text(text) or "0").partition("/")
    with suppress(ValueError, ZeroDivisionError):
        weight = float(numerator) / (float(denominator) if slash else 1)
        if abs(weight) <= MAX_WEIGHT and len(text) <= MAX_CHARACTERS and SEPARATOR not in text:
            return weight
    raise LabError(f"Type a number from −{MAX_WEIGHT} to {MAX_WEIGHT}, such as 2, −0.5 or 1/9.")


@dataclass
class TypedKernel:
    """An editable kernel that resizes about its centre. Hidden cells keep their values."""

    side: int = 3
    cells: dict[Position, str] = field(default_factory=dict)
    errors: dict[Position, str] = field(default_factory=dict)  # Error messages of invalid cells.

    @classmethod
    def from_link(cls, link: str) -> Self:
        texts = link.split(SEPARATOR, MAX_SIDE**2)
        kernel = cls(math.isqrt(len(texts)))
        if kernel.side**2 == len(texts):
            kernel.set_cells(texts)
            if not kernel.errors:
                return kernel
        raise LabError("The kernel in this link is damaged. Copy the whole link.")

    def to_link(self) -> str:
        return SEPARATOR.join(self.texts)

    @property
    def texts(self) -> list[str]:
        """Each cell's text, in row-major order."""
        return [self.cells.get(position, "0") for position in _list_cell_offsets(self.side)]

    @property
    def weights(self) -> Array:
        return np.reshape([parse_weight(text) for text in self.texts], (self.side, self.side))

    @property
    def cell_errors(self) -> list[str | None]:
        """Each cell's error message or None, in row-major order."""
        return [self.errors.get(position) for position in _list_cell_offsets(self.side)]

    def set_cells(self, texts: list[str]) -> None:
        """Set the cells from row-major `texts`. An invalid cell keeps its previous value."""
        self.errors = {}
        for position, text in zip(_list_cell_offsets(math.isqrt(len(texts))), texts, strict=True):
            try:
                parse_weight(text)
                self.cells[position] = _normalise_text(text) or "0"
            except LabError as error:
                self.errors[position] = (
                    f"{error} Until then, it counts as {self.cells.get(position, 0)}."
                )

    def resize(self, side: int) -> None:
        self.side, self.errors = side, {}


def _normalise_text(text: str) -> str:
    """Strip `text`, and convert decimal commas and Unicode minus signs to Python's syntax."""
    return text.strip().replace(",", ".").replace("−", "-")


def _list_cell_offsets(side: int) -> list[Position]:
    """Return each cell's (row, column) offset from the centre, in row-major order."""
    offsets = range(-((side - 1) // 2), side // 2 + 1)
    return [(row, column) for row in offsets for column in offsets]
