"""Describing a dataset of arrays: which hold images, and which could be the labels of each."""

import math
import re
from collections import Counter
from collections.abc import Iterable

import numpy as np

from ...common.arrays import Array
from ..examples import hash_images
from .ambiguity import format_names
from .array_files import NamedArray
from .array_roles import IMAGE_WORDS, MAX_FIELD_COUNT, is_metadata_array, select_images
from .class_names import CLASS_NAMES
from .manifest import Column, Manifest, Source, create_field_column, decode_one_hot, is_label_name
from .pixels import BYTE_SCALE, Scale, infer_scales
from .raw import check_example_and_class_counts
from .splits import (
    count_common_prefix,
    find_split_word,
    get_named_splits,
    remove_split_words,
    split_words,
)

GROUPS_NAME = "recordings"  # Images that share a value in this array stay in one split.


def describe_arrays(arrays: Iterable[NamedArray], scale: Scale | None = None) -> Manifest:
    """Build the manifest of `arrays`. Without `scale`, the pixel range is inferred."""
    manifest, arrays = Manifest(), list(arrays)
    parsed = [array for array in arrays if array.values.ndim and array.values.size]
    for array in (array for array in arrays if array.error):
        peers = (a.values.nbytes for a in parsed if a.path.suffix == array.path.suffix)
        is_large = array.file_size > max(peers, default=math.inf) / 4
        is_named = is_label_name(array.name) or bool(find_split_word(array.name))
        _report_unusable_array(array, array.error, manifest, is_large or is_named)
    fields = list(filter(is_metadata_array, parsed))
    images = select_images([array for array in parsed if array not in fields], fields, manifest)
    check_example_and_class_counts(sum(len(array.values) for array in images))
    depth = count_common_prefix(array.path.parent.parts for array in images + fields)
    names = {a: "/".join(a.path.parts[depth:]).removesuffix(".npy") for a in images + fields}
    for array in [array for array in fields if not _attach_field(array, images, names, manifest)]:
        image_counts = format_names(f"{len(other.values):,}" for other in images)
        cause = f"It has {len(array.values):,} labels for {image_counts} images, or another split."
        is_expected = bool(find_split_word(array.name)) or not any(a.columns for a in images)
        _report_unusable_array(array, cause, manifest, is_expected and is_label_name(array.name))

    pixels = [array.values for array in images]
    scales = [scale] * len(images) if scale else infer_scales(pixels)
    manifest.arrays = list(map(Scale.to_bytes, scales, pixels, strict=True))
    if scales[0] != BYTE_SCALE:
        black, white = scales[0]
        manifest.notes.append(f"Values from {black:g} to {white:g} are read as black to white.")
    for array in images:
        manifest.files += [names[array]] * len(array.values)
        manifest.row_ids += array.row_ids or map(str, range(1, len(array.values) + 1))
        manifest.skipped += array.skipped_rows
    manifest.columns = _concatenate_columns(images) or [
        _derive_labels_from_array_names(manifest.files)
    ]
    manifest.columns.insert(0, Column("", "the arrays", manifest.files, Source.CONTAINER))
    labelled = sorted((a for a in images if a.columns), key=lambda array: -len(array.values))
    if [path.suffix for path in {array.path.parent for array in labelled}] == [".npz"]:
        manifest.test_candidates = [names[array] for array in labelled[1:]]
    return manifest


def _report_unusable_array(
    array: NamedArray, cause: str, manifest: Manifest, is_required: bool
) -> None:
    """Record `array` and `cause` in `manifest`: as rejected if required, or else as skipped."""
    is_required = is_required and not CLASS_NAMES.search(array.name)
    (manifest.rejected if is_required else manifest.skipped).append((str(array.path), cause))


def _attach_field(
    array: NamedArray, images: list[NamedArray], names: dict[NamedArray, str], manifest: Manifest
) -> bool:
    """Attach `array` to the matching array in `images`, and return whether one matched.

    The match has the same length and split, and the most similar name.
    """
    splits, lengths = get_named_splits(names.values()), {len(a.values) for a in images}
    values = array.values if len(array.values) in lengths else array.values.T
    split, words = splits.get(names[array], "train"), split_words(array.name)
    same_split = [other for other in images if splits.get(names[other], "train") == split]

    def score_match(other: NamedArray) -> tuple[int, ...]:
        other_words = set(split_words(other.name))
        is_sibling, is_named = other.path.parent == array.path.parent, other_words & IMAGE_WORDS
        return is_sibling, len(other_words & set(words)), bool(is_named), -len(other.columns)

    if array.name == GROUPS_NAME and [len(values)] == [len(a.values) for a in images]:
        # Teach exports keys, which are used as they are, so each recording keeps its split.
        is_keys = values.dtype == np.uint64 and values.ndim == 1
        manifest.group_keys = values if is_keys else hash_images(values[:, None])
    elif matches := [a for a in same_split if len(a.values) == len(values)]:
        match = max(matches, key=score_match)
        # Without the words of the split and of the images, one key serves y_train and y_test.
        shared = set(split_words(match.name))
        key = " ".join(w for w in words if w not in shared and not find_split_word(w))
        is_unnamed = words[:1] == ["arr"] and len(images) > 1
        match.columns += _make_columns("y" if is_unnamed else key or "y", array.name, values)
    elif CLASS_NAMES.search(array.name):
        manifest.class_names[str(array.path)] = {
            str(index): name for index, name in enumerate(_format_values(values.ravel()))
        }
    else:
        return False
    return True


def _make_columns(key: str, name: str, values: Array) -> list[Column]:
    """Return one column for a vector or a one-hot matrix, or else one for each matrix column."""
    if values.ndim == 1 or values.shape[1] == 1:
        cells = {key: _format_values(values.ravel())}
    elif values.dtype.kind in "buif" and not (values > 1).any():
        cells = {key: decode_one_hot(values > 0.5, list(map(str, range(values.shape[1]))))}
    else:
        fields = values.T[:MAX_FIELD_COUNT]
        cells = {f"{key}{n}": _format_values(field) for n, field in enumerate(fields, start=1)}
    return [
        create_field_column(key, f'the array "{name}"', labels) for key, labels in cells.items()
    ]


def _format_values(values: Array) -> list[str]:
    """Return each value as text, which is empty for None."""
    if values.dtype.kind == "S":
        return [value.decode(errors="replace") for value in values.tolist()]
    items = values if values.dtype.kind == "f" else values.tolist()  # tolist widens float32.
    return ["" if item is None else str(item) for item in items]


def _concatenate_columns(images: list[NamedArray]) -> list[Column]:
    by_key = [{column.key.casefold(): column for column in array.columns} for array in images]
    by_size = sorted(images, key=lambda array: len(array.values))  # The largest describes it.
    templates = {column.key.casefold(): column for array in by_size for column in array.columns}
    columns = []
    for key, template in templates.items():
        values: list[str | None] = []
        for array, array_columns in zip(images, by_key, strict=True):
            column = array_columns.get(key)
            values += column.values if column else [None] * len(array.values)
        columns.append(template._replace(values=values))
    return columns


def _derive_labels_from_array_names(files: list[str]) -> Column:
    """Derive a label column from the unique part of each array's name, as for Quick, Draw!"""
    names = list(dict.fromkeys(files))
    splits = get_named_splits(names)
    # A split has several classes. Otherwise "train" is a class, as in car, plane and train.
    sizes = Counter(splits.get(name, "train") for name in names)
    is_split = len(splits) == len(names) or (len(sizes) > 1 and min(sizes.values()) > 1)
    stems = [re.sub(r"\.(np[yz]|csv|tsv|txt)\b", "", name) for name in names]
    rows = [re.findall(r"[^\W_]+", remove_split_words(s) if is_split else s) for s in stems]
    start, end = (count_common_prefix(row[::step] for row in rows) for step in (1, -1))
    classes = {n: " ".join(row[start : len(row) - end]) for n, row in zip(names, rows, strict=True)}
    values = [classes[file] or None for file in files]
    return Column("file", "the arrays' names", values, Source.FILE_NAME)
