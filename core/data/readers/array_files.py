"""Parsing binary files into named arrays: IDX, NumPy and CIFAR."""

import re
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import PurePosixPath
from tokenize import TokenError

import numpy as np

from ...common.arrays import Array
from ...common.errors import LabError
from .archives import list_zip_entries
from .entries import Entry, check_unpacked_size
from .idx import read_idx
from .manifest import Column, is_label_name
from .splits import find_split_word
from .text import TABLE_SUFFIXES, open_text, split_cells

QMNIST_LABEL_WIDTH = 8  # The class, and then seven columns about the writer and the scan.
CIFAR_NAME = re.compile(r"(data_batch_\d+|test_batch|train|test)\.bin")
CIFAR_SHAPE, CIFAR_PIXEL_COUNT = (3, 32, 32), 3072


@dataclass(eq=False)
class NamedArray:
    path: PurePosixPath
    values: Array
    columns: list[Column] = field(default_factory=list)  # Possible labels, if it holds images.
    row_ids: list[str] | None = None
    skipped_rows: list[tuple[str, str]] = field(default_factory=list)
    error: str = ""  # Why it could not be parsed.
    file_size: int = 0  # Of a file with an error.

    @property
    def name(self) -> str:
        return self.path.name.removesuffix(".npy")


def read_idx_files(entries: list[Entry]) -> Iterator[NamedArray]:
    # A download often sits beside its own unpacked copy, perhaps in a directory of that name.
    def get_deduplication_key(entry: Entry) -> tuple[str, str]:
        name = entry.path.name.lower().removesuffix(".gz").replace(".idx", "-idx")
        return name, find_split_word(str(entry.path))

    for entry in {get_deduplication_key(entry): entry for entry in entries}.values():
        values = read_idx(entry.read())
        is_qmnist = values.shape[1:] == (QMNIST_LABEL_WIDTH,) and values.dtype == ">i4"
        yield NamedArray(entry.path, values[:, 0] if is_qmnist else values)


def is_cifar_file(entry: Entry) -> bool:
    is_whole = any(entry.size % (CIFAR_PIXEL_COUNT + count) == 0 for count in (1, 2))
    return entry.suffix == ".bin" and (is_whole or bool(CIFAR_NAME.fullmatch(entry.path.name)))


def read_cifar_files(entries: list[Entry]) -> Iterator[NamedArray]:
    """Parse CIFAR records: one label byte (CIFAR-10) or two (CIFAR-100), then three planes."""
    for entry in entries:
        content = np.frombuffer(entry.read(), np.uint8)
        is_cifar_10 = len(content) % (CIFAR_PIXEL_COUNT + 1) == 0
        names = ["label"] if is_cifar_10 else ["coarse_label", "fine_label"]
        if len(content) % (record_size := CIFAR_PIXEL_COUNT + len(names)):
            raise LabError(f"{entry.path} is cut short, or is not in CIFAR's binary format.")
        records = content.reshape(-1, record_size)
        yield NamedArray(entry.path / "images", records[:, len(names) :].reshape(-1, *CIFAR_SHAPE))
        for index, name in enumerate(names):
            yield NamedArray(entry.path / name, records[:, index])


def read_numpy_files(entries: list[Entry]) -> list[NamedArray]:
    files = [entry for entry in entries if entry.suffix == ".npy"]
    for entry in entries:
        if entry.suffix == ".npz":
            members = list_zip_entries(entry)
            is_unnamed = [member.path.name for member in members] == ["arr_0.npy"]
            files += [m._replace(path=entry.path / ("" if is_unnamed else m.path)) for m in members]
    check_unpacked_size(sum(file.size for file in files))
    return _stack_single_images(list(map(_read_npy, files)))


def read_label_file(entry: Entry, row_counts: set[int]) -> NamedArray | None:
    """Read the last cell of each line as a label, skipping any header line.

    Return None unless `entry` is named like a label file.
    """
    if entry.suffix not in TABLE_SUFFIXES or not is_label_name(entry.path.stem):
        return None
    with open_text(entry) as file:
        rows = split_cells(
            file.read().rstrip().splitlines(), "\t" if entry.suffix == ".tsv" else ","
        )
    cells = [row[-1] if row else "" for row in rows]
    has_header = len(cells) not in row_counts and len(cells) - 1 in row_counts
    return NamedArray(entry.path.with_suffix(""), np.array(cells[has_header:], object))


def _stack_single_images(arrays: list[NamedArray]) -> list[NamedArray]:
    """Stack `arrays` into one array per directory, if each contains a single square image."""
    directories = defaultdict(list)
    for array in arrays:
        directories[array.path.parent].append(array)
    shape, *other_shapes = {array.values.shape for array in arrays} or [()]
    is_image = len(shape) > 1 and shape[0] == shape[1] and shape[2:] in {(), (1,), (3,)}
    if other_shapes or not is_image or len(directories) == len(arrays):
        return arrays
    return [
        NamedArray(path, np.stack([a.values for a in group]), row_ids=[a.path.name for a in group])
        for path, group in directories.items()
    ]


def _read_npy(entry: Entry) -> NamedArray:
    try:
        with entry.open() as file:
            return NamedArray(entry.path, np.lib.format.read_array(file, allow_pickle=False))
    except ValueError, MemoryError, OverflowError, SyntaxError, TokenError, TypeError:
        error = "It is damaged, or holds Python objects, which are never loaded. Save plain arrays."
        return NamedArray(entry.path, np.empty(0), error=error, file_size=entry.size)
