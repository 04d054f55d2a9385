"""Lists that give names to numeric labels, like `class_names` or batches.meta.txt."""

import re

from .entries import Entry
from .manifest import Column, Manifest
from .splits import split_words
from .text import open_text

CLASS_NAMES = re.compile(r"(?<!feature_)names|classes|mapping|\.meta\b", re.IGNORECASE)
MAX_FILE_SIZE = 100_000


def read_class_names(entry: Entry) -> dict[str, str]:
    """Parse the class names in `entry`, one per line.

    A line is a name, "0 cat", or EMNIST's "10 65", where 65 is the code point of "A".
    """
    is_named = CLASS_NAMES.search(entry.path.name) or entry.path.stem.lower() == "labels"
    if not is_named or entry.suffix not in {".txt", ".names"} or entry.size > MAX_FILE_SIZE:
        return {}
    with open_text(entry, errors="replace") as file:
        lines = [line.strip() for line in file if line.strip()]
    names = parse_class_lines(lines)
    codes = {label: re.match(r"\d{2,4}\b", name) for label, name in names.items()}
    if "mapping" in entry.path.name.lower() and all(codes.values()):
        return {label: chr(int(code[0])) for label, code in codes.items() if code}
    is_valid = len(set(names.values())) == len(names) and "\ufffd" not in "".join(lines)
    return names if is_valid else {}


def parse_class_lines(lines: list[str]) -> dict[str, str]:
    """Map labels to names: by each line's number if all are like "0 cat", or else by position."""
    pairs = [
        (match[1], match[2]) for line in lines if (match := re.fullmatch(r"(\d+)[\s,:]+(.+)", line))
    ]
    return dict(pairs) if len(pairs) == len(lines) else {str(n): x for n, x in enumerate(lines)}


def apply_class_names(column: Column, manifest: Manifest) -> Column:
    """Map the labels in `column` to names, using a name list in `manifest` that covers them all.

    The list is tried with zero-based indices first, and then with one-based indices.
    """
    labels, words = set(filter(None, column.values)), set(split_words(column.key))
    for file in sorted(manifest.class_names, key=lambda file: -len(words & {*split_words(file)})):
        names = manifest.class_names[file]
        one_based = {str(n): name for n, name in enumerate(names.values(), start=1)}
        # scikit-learn's `target_names` can be the labels themselves.
        mapping = names if labels <= {*names} or labels <= {*names.values()} else one_based
        if labels <= mapping.keys():
            manifest.notes.append(f"The classes are named by {file}.")
            manifest.other_files = [e for e in manifest.other_files if str(e.path) != file]
            return column._replace(values=[value and mapping[value] for value in column.values])
    return column
