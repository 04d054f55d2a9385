"""Class names for an imported network, from a list or from a text or JSON file."""

import csv
import json
from collections import Counter
from collections.abc import Iterable, Mapping
from contextlib import suppress
from itertools import chain, count
from pathlib import Path
from typing import Any

from ...common.errors import LabError
from ...common.files import read_source
from ...data.assembly import compute_class_key, normalise_class_name
from ...data.readers.class_names import parse_class_lines
from ...data.readers.text import split_cells

MAX_FILE_MB = 1
type ClassNames = str | Path | bytes | Iterable[object]


def read_class_names(source: ClassNames) -> tuple[str, ...]:
    """Return the names in `source`: a file's path or bytes, text such as "cat,dog", or a list."""
    if isinstance(source, str) and not _is_file_path(source):
        return parse_class_names(source)
    if isinstance(source, str | Path | bytes):
        content = read_source(source, MAX_FILE_MB, "class names file")
        try:
            return parse_class_names(content.decode(json.detect_encoding(content)))
        except UnicodeError:
            raise LabError("The class names file is not UTF-8 text. Save it as UTF-8.") from None
    if isinstance(source, Mapping):
        return _sort_names_by_index(source)
    if isinstance(source, set | frozenset) or not isinstance(source, Iterable):
        raise LabError(
            f"class_names must be a list in the order of the outputs, or a file, got {source!r}."
        )
    return tuple(map(str, source))


def parse_class_names(text: str) -> tuple[str, ...]:
    """Parse a JSON list or object, a name on each line, or one line of names with commas."""
    document = None
    with suppress(ValueError, RecursionError):
        document = json.loads(text)
    match document:
        case {"id2label": dict(names)} | dict(names):
            return _sort_names_by_index(names)
        case list(names):
            return tuple(map(str, names))
    lines = [line.strip() for line in text.splitlines() if line.strip()]
    if not lines or lines[0].startswith(("[", "{")):
        raise LabError("The class names are empty or invalid JSON. Give one name on each line.")
    if max(map(len, lines)) >= csv.field_size_limit():
        raise LabError("A line of the class names is too long. Give one name on each line.")
    if len(lines) == 1:
        return tuple(split_cells(lines, ",")[0])
    lines = _join_numbered_cells(lines)
    names_by_index = parse_class_lines(lines)
    return (
        _sort_names_by_index(names_by_index) if len(names_by_index) == len(lines) else tuple(lines)
    )


def shorten_synonym_lists(synonym_lists: Iterable[str]) -> tuple[str, ...]:
    """Return the first name of each synonym list, such as "tabby" for "tabby, tabby cat".

    If several lists have the same first name, use their last names.
    """
    lists = [synonyms.split(",") for synonyms in synonym_lists]
    counts = Counter(compute_class_key(names[0]) for names in lists)
    return tuple(names[0 if counts[compute_class_key(names[0])] == 1 else -1] for names in lists)


def deduplicate_class_names(names: Iterable[str]) -> tuple[str, ...]:
    """Normalise and truncate `names`, and add the class index to any that would collide."""
    normalised = list(map(normalise_class_name, names))
    counts, unique = Counter(map(compute_class_key, normalised)), []
    for index, name in enumerate(normalised):
        if counts[compute_class_key(name)] > 1:
            suffixes = chain([str(index)], (f"{index}.{number}" for number in count(2)))
            candidates = (f"{name[:40]} ({suffix})" for suffix in suffixes)
            name = next(x for x in candidates if compute_class_key(x) not in counts)
        unique.append(name)
    return tuple(unique)


def _join_numbered_cells(lines: list[str]) -> list[str]:
    """Rewrite a spreadsheet's rows of an index and a name as lines such as "0 cat"."""
    for separator in "\t;,":
        rows = [list(filter(None, row)) for row in split_cells(lines, separator)]
        is_numbered = [len(row) > 1 and row[0].isdecimal() for row in rows]
        if all(is_numbered):
            return [f"{index} {', '.join(names)}" for index, *names in rows]
        if sum(is_numbered) > len(rows) / 2:
            raise LabError(
                f"In the class names, the line {lines[is_numbered.index(False)][:80]!r} has no "
                "index and name, as the others do. Correct it, or delete it."
            )
    return lines


def _is_file_path(text: str) -> bool:
    """Return whether `text` is an existing file's path, or has no comma or newline separator."""
    with suppress(OSError, ValueError):
        if Path(text).is_file():
            return True
    return not any(separator in text for separator in ",\n")


def _sort_names_by_index(mapping: Mapping[Any, Any]) -> tuple[str, ...]:
    """Order a mapping from index to name, or from name to index. Indices start at 0 or 1."""
    is_inverse = all(isinstance(value, int) for value in mapping.values())
    # Keras lists each ImageNet class as [identifier, name].
    names = {
        str(index): str(name[-1] if isinstance(name, list) and name else name)
        for index, name in (pair[::-1] if is_inverse else pair for pair in mapping.items())
    }
    for start in 0, 1:
        indices = [str(index) for index in range(start, start + len(mapping))]
        if names.keys() == set(indices):
            return tuple(names[index] for index in indices)
    raise LabError(
        f"The {len(mapping):,} class names must be numbered from 0 to {len(mapping) - 1:,}, "
        "without a gap. Or give them as a JSON list."
    )
