"""Load real handwriting, split by writer. docs/credits.md gives the origin of each file."""

import gzip
import json
from pathlib import Path
from typing import Literal

import numpy as np

from core.common.arrays import Array
from tests.support.strokes import LabelledStrokes

Split = Literal["train", "validation", "test"]
HELD_OUT_SWISS: dict[int, Split] = {5: "validation", 14: "validation", 8: "test", 17: "test"}
LETTERS = ("w", "x", "y", "z")


def load_pen_digits(directory: Path, split: Split) -> list[LabelledStrokes]:
    """Load `split` of the pen strokes from gzipped JSON, [{label, writer, strokes}]."""

    def get_split(writer: int) -> Split:
        return "test" if writer % 6 == 0 else "validation" if writer % 10 == 5 else "train"

    return [
        LabelledStrokes(
            entry["label"], [np.array(stroke, float) for stroke in entry["strokes"] if stroke]
        )
        for entry in json.loads(
            gzip.decompress((directory / "training-writers.json.gz").read_bytes())
        )
        if get_split(entry["writer"]) == split
    ]


def load_swiss_digits(directory: Path, split: Split) -> list[tuple[Array, str]]:
    """Load `split` of the Swiss scans: 80×80, dark on light."""
    with np.load(directory / "swiss-digits.npz") as file:
        mask = [HELD_OUT_SWISS.get(writer, "train") == split for writer in file["writers"]]
        return list(zip(file["images"][mask], map(str, file["labels"][mask]), strict=True))


def load_symbols(directory: Path, split: Split) -> list[tuple[Array, str]]:
    """Load the 28×28 dark-on-light symbol scans of `split`, as (image, label) pairs.

    The scans have no writer IDs, so only letters are held out.
    """
    with np.load(directory / "symbols.npz") as file:
        is_letter = np.isin(file["labels"], LETTERS)
        is_in_half = np.arange(len(is_letter)) % 2 == (split == "test")
        mask = ~is_letter if split == "train" else is_letter & is_in_half
        return list(zip(file["images"][mask], map(str, file["labels"][mask]), strict=True))
