"""Images with their labels as text, before classes are numbered and missing splits are made."""

import re
import unicodedata
from dataclasses import dataclass, field
from typing import NamedTuple

from ...common.arrays import Array
from ...common.errors import LabError
from ...common.limits import limits
from .splits import Split


class Batch(NamedTuple):
    split: Split
    images: Array  # uint8, (N, H, W, C).
    labels: list[str]
    sources: Array | None = None  # The images' hashes before any resizing or cropping.


@dataclass
class RawDataset:
    batches: list[Batch] = field(default_factory=list)
    skipped: list[tuple[str, str]] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)  # How the files were interpreted, in sentences.


def check_example_and_class_counts(example_count: int, class_count: int = 2) -> None:
    """Raise LabError if either count exceeds its limit, or if `class_count` is below 2."""
    if example_count > limits.data_examples:
        raise LabError(f"The limit is {limits.data_examples:,} examples, and this has more.")
    if class_count > limits.data_classes:
        raise LabError(f"The limit is {limits.data_classes} classes, and this has {class_count:,}.")
    if class_count < 2:
        raise LabError(
            f"This data has {'only one class' if class_count else 'no classes'}, and training "
            "needs at least two. Give each class a directory, or add a column or array of labels."
        )


def normalise_name(label: str) -> str:
    """Normalise `label` to NFC, replacing control characters and collapsing whitespace."""
    text = re.sub(r"[\x00-\x1f\ud800-\udfff]", " ", unicodedata.normalize("NFC", label))
    return " ".join(text.split()) or "(blank)"


def get_class_key(label: str) -> str:
    """Return a comparison key for `label`, case-folded unless it is a single character.

    "Cat" and "cat" are therefore one class, but "A" and "a" are two.
    """
    name = normalise_name(label)
    return name.casefold() if name[1:] else name


def get_natural_sort_key(name: str) -> list[str]:
    return [token.zfill(20) if token.isdecimal() else token for token in re.split(r"(\d+)", name)]
